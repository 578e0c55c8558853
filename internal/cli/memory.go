package cli

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Up to this much, the garbage collector keeps its usual pace, at which a heap is twice its live data.
const roomyMemory = 104 << 20

// boundMemory collects garbage sooner in a larger job, unless the user has tuned the collector.
// The limit follows the live data, since a fixed one would make a job that needs more collect without pause.
func boundMemory() (stop func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	before := debug.SetMemoryLimit(roomyMemory)
	stopFollowing := every(50*time.Millisecond, func() { debug.SetMemoryLimit(memoryLimit()) })
	return func() {
		stopFollowing()
		debug.SetMemoryLimit(before)
	}
}

// memoryLimit leaves room for garbage of a third of the live data.
func memoryLimit() int64 {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	size := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	live, overhead := size(0), size(1)-size(2)-size(3)-size(4)
	return max(roomyMemory, overhead+live+live/3)
}
