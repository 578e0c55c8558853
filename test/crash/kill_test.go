//go:build unix

package crash_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/culvert-data/culvert/internal/dbtest"
	"github.com/culvert-data/culvert/internal/state"
)

// tally says what the kills hit, so that a proof that hit nothing shows.
type tally struct {
	jobs, kills int
	partWay     int // a checkpoint had rows behind it
	inDoubt     int // prepared transactions were left for the resume
}

// TestKill goes through the kinds of source and sink in turn. The seed chooses all else, but
// which instruction a moment falls on is up to the machine.
func TestKill(t *testing.T) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		var total tally
		for ; total.kills*len(systems) < *kills || total.jobs < 4; total.jobs++ {
			random := rand.New(rand.NewPCG(*seed, uint64(total.jobs*len(systems)+slices.Index(systems, system))))
			r := route{
				from: pick(random, systems...), to: system, start: pick(random, absent, empty, dropData, recreate),
				delivery: []delivery{upsert, twoPhase}[total.jobs%2], keyedSource: total.jobs%4 < 2,
			}
			if r.delivery == twoPhase && r.keyedSource {
				r.start = pick(random, empty, dropData) // a created table would get the source's key
			}
			name := fmt.Sprintf("%d_from_%s_keyed=%t_%s_%s", total.jobs, r.from, r.keyedSource, r.delivery, r.start)
			ran := false
			if !t.Run(name, func(t *testing.T) { ran = true; killUntilFinished(newJob(t, r), random, &total) }) {
				t.Fatalf("failed with -seed %d", *seed)
			}
			if !ran && total.jobs > *kills {
				return // -run has left the other jobs out
			}
		}
		t.Logf("%d jobs, %d kills of a running job: %d after a checkpoint with rows, %d with prepared transactions open",
			total.jobs, total.kills, total.partWay, total.inDoubt)
		if total.partWay == 0 {
			t.Error("no kill fell after a checkpoint, so no resume was tested")
		}
	})
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func killUntilFinished(j *job, random *rand.Rand, total *tally) {
	var behind int64
	for range 6 {
		j.parallelism, j.interval = 1+random.IntN(4), pick(random, 1, 10, 50, 200)
		j.rowsPerSecond = pick(random, 0, sourceRows/2, sourceRows, sourceRows)
		p := j.resume()
		awaitMoment(p, random, behind)
		if !p.kill() {
			p.exits(0)
		}
		run := j.latestRun()
		if run != nil && run.Status == state.Finished {
			j.verify()
			return
		}
		if run == nil || run.Status != state.Running || run.PID != p.cmd.Process.Pid {
			continue // it had not begun
		}
		behind = inspectKill(j, behind, total)
	}
	j.finish()
	j.verify()
}

// awaitMoment waits a random time from the start, which covers recovery and save modes, or from
// a checkpoint; or it waits for a prepared transaction, which chance alone would seldom hit.
func awaitMoment(p *process, random *rand.Rand, behind int64) {
	delay, kind := time.Duration(random.Int64N(int64(200*time.Millisecond))), random.IntN(3)
	if kind > 0 {
		p.await("a checkpoint", func() bool {
			now, _ := p.checkpointed()
			return now > behind || p.ended()
		})
	}
	if kind == 2 && p.delivery == twoPhase {
		for len(p.prepared()) == 0 && !p.ended() {
			runtime.Gosched()
		}
		delay /= 200
	}
	select {
	case <-time.After(delay):
	case <-p.done:
	}
}

// inspectKill checks what must hold even before the resume, and returns the rows behind the checkpoint.
func inspectKill(j *job, before int64, total *tally) int64 {
	behind, err := j.checkpointed()
	if must(j.t, err); behind < before {
		j.t.Fatalf("the job went back from %d rows to %d", before, behind)
	}
	if total.kills++; len(j.prepared()) > 0 {
		total.inDoubt++
	}
	if behind == 0 {
		return 0
	}
	total.partWay++
	missing, extra := j.compare()
	if visible := int64(sourceRows - len(missing)); len(extra) > 0 || (j.delivery == twoPhase && visible > behind) {
		j.t.Fatalf("%d rows and %d repeats are visible with %d behind the checkpoint", visible, len(extra), behind)
	}
	return behind
}
