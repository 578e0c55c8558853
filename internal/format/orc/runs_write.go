package orc

import (
	"encoding/binary"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"
)

func appendByteRuns(dst, values []byte) []byte {
	startsRepeat := func(at int) bool {
		return at+2 < len(values) && values[at] == values[at+1] && values[at] == values[at+2]
	}
	for len(values) > 0 {
		n := 1
		if startsRepeat(0) {
			for n < min(len(values), 130) && values[n] == values[0] {
				n++
			}
			dst = append(dst, byte(n-3), values[0])
		} else {
			for n < min(len(values), 128) && !startsRepeat(n) {
				n++
			}
			dst = append(append(dst, byte(-n)), values[:n]...)
		}
		values = values[n:]
	}
	return dst
}

// appendIntegerRuns writes even steps as delta runs, and the rest as direct ones. It overwrites values.
func appendIntegerRuns(dst []byte, values []int64, signed bool) []byte {
	const longest, shortestSequence = 512, 16
	encode := func(v int64) uint64 {
		if signed {
			return protowire.EncodeZigZag(v)
		}
		return uint64(v)
	}
	header := func(kind, code, n int) { dst = append(dst, byte(kind<<6|code<<1|(n-1)>>8), byte(n-1)) }
	for len(values) > 0 {
		run := values[:min(len(values), longest)]
		n := sequenceLength(run)
		if n >= shortestSequence {
			header(delta, 0, n)
			dst = binary.AppendVarint(binary.AppendUvarint(dst, encode(run[0])), run[1]-run[0])
			values = values[n:]
			continue
		}
		for n = shortestSequence; n < len(run) && sequenceLength(run[n:]) < shortestSequence; {
			n += shortestSequence
		}
		run = run[:min(n, len(run))]
		var all uint64
		for i, v := range run {
			run[i] = int64(encode(v))
			all |= uint64(run[i])
		}
		code := widthCode(bits.Len64(all))
		header(direct, code, len(run))
		dst, values = appendPacked(dst, run, uint(widths[code])), values[len(run):]
	}
	return dst
}

// sequenceLength returns how many values go by one step, which is small enough for no reader to overflow.
func sequenceLength(values []int64) int {
	if len(values) < 2 {
		return len(values)
	}
	step, n := values[1]-values[0], 1
	for n < len(values) && values[n]-values[n-1] == step && values[n] > values[n-1] == (step > 0) && step == int64(int32(step)) {
		n++
	}
	return n
}

func appendPacked(dst []byte, values []int64, width uint) []byte {
	var held uint64
	var count uint
	for _, v := range values {
		if count+width < 64 {
			held, count = held|uint64(v)<<(64-count-width), count+width
			continue
		}
		count += width - 64
		dst = binary.BigEndian.AppendUint64(dst, held|uint64(v)>>count)
		held = uint64(v) << (64 - count)
	}
	return binary.BigEndian.AppendUint64(dst, held)[:len(dst)+int(count+7)/8]
}
