package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// appendLevels appends a page's definition or repetition levels, after their size.
func appendLevels(dst []byte, levels []uint8, greatest uint8) []byte {
	if greatest == 0 {
		return dst
	}
	start := len(dst) + 4
	dst = appendHybrid(append(dst, 0, 0, 0, 0), levels, bits.Len8(greatest))
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// appendHybrid appends numbers of some bits each, as repeats and as packed groups of eight.
func appendHybrid[T uint8 | uint16](dst []byte, values []T, width int) []byte {
	const mostPacked = 63 * 8 // as the Java writer, whose runs every reader takes
	const shortestRepeat = 32 // shorter ones save little and slow the reader
	repeats := func(at int) int {
		v, end := values[at], at
		for same := [8]T{v, v, v, v, v, v, v, v}; end+8 <= len(values) && values[end+7] == v && [8]T(values[end:]) == same; {
			end += 8
		}
		return end - at
	}
	for len(values) > 0 {
		n := repeats(0)
		if n >= shortestRepeat {
			dst = append(binary.AppendUvarint(dst, uint64(n)<<1), byte(values[0]))
			if width > 8 {
				dst = append(dst, byte(uint16(values[0])>>8))
			}
		} else {
			for n = shortestRepeat; n < min(len(values), mostPacked) && repeats(n) < shortestRepeat; {
				n += shortestRepeat
			}
			n = min(n, len(values), mostPacked)
			dst = appendPacked(append(dst, byte((n+7)/8<<1|1)), values[:n], width)
		}
		values = values[n:]
	}
	return dst
}

// appendPacked appends groups of eight numbers, low bits first. Zeros fill the last.
func appendPacked[T uint8 | uint16](dst []byte, values []T, width int) []byte {
	at := len(dst)
	dst = slices.Grow(dst, (len(values)+7)/8*width+16)
	dst = dst[:cap(dst)]
	w := uint(width)
	for ; len(values) > 0; at += width {
		var g [8]T
		if len(values) >= 8 {
			g, values = [8]T(values), values[8:]
		} else {
			values = values[copy(g[:], values):]
		}
		first := uint64(g[0]) | uint64(g[1])<<(w&63) | uint64(g[2])<<(2*w&63) | uint64(g[3])<<(3*w&63)
		second := uint64(g[4]) | uint64(g[5])<<(w&63) | uint64(g[6])<<(2*w&63) | uint64(g[7])<<(3*w&63)
		binary.LittleEndian.PutUint64(dst[at:], first|second<<(4*w))
		binary.LittleEndian.PutUint64(dst[at+8:], second>>(64-4*w))
	}
	return dst[:at]
}
