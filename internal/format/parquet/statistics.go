package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// order is how a leaf's plain values compare.
type order uint8

const (
	unordered order = iota
	asInt32
	asInt64
	asUint64
	asFloat32
	asFloat64
	byBytes
	bySignedBytes // big-endian two's complement
)

// maxBoundBytes keeps long values out of the footer.
const maxBoundBytes = 256

// bounds are the least and greatest values of a chunk, by which readers skip row groups.
type bounds struct {
	low, high []byte
	seen      bool
	hasNaN    bool // readers disagree on where it sorts, so such a chunk states no bounds
}

// widen takes in one or more plain values.
func (b *bounds) widen(l *leaf, plain []byte) {
	switch l.order {
	case asInt32:
		widenNumbers[int32](b, plain)
	case asInt64:
		widenNumbers[int64](b, plain)
	case asUint64:
		widenNumbers[uint64](b, plain)
	case asFloat32:
		widenNumbers[float32](b, plain)
	case asFloat64:
		widenNumbers[float64](b, plain)
	case byBytes:
		b.widenBytes(plain, l.width, 0)
	case bySignedBytes:
		b.widenBytes(plain, l.width, 1<<63)
	}
}

func widenNumbers[T int32 | int64 | uint64 | float32 | float64](b *bounds, plain []byte) {
	values := arrow.GetData[T](plain)
	low, high := values[0], values[0]
	if b.seen {
		low, high = arrow.GetData[T](b.low)[0], arrow.GetData[T](b.high)[0]
	}
	for _, v := range values {
		if v >= low && v <= high {
			continue
		}
		b.hasNaN = b.hasNaN || math.IsNaN(float64(v))
		low, high = min(low, v), max(high, v)
	}
	// Parquet wants a float's zero to be negative as the least value, and positive as the greatest.
	var zero T
	if low == 0 {
		low = -zero
	}
	if high == 0 {
		high = zero
	}
	b.low, b.high, b.seen = arrow.GetBytes([]T{low}), arrow.GetBytes([]T{high}), true
}

// widenBytes settles most comparisons by a value's first eight bytes, with the sign bit flipped if it has one.
func (b *bounds) widenBytes(plain []byte, width int, sign uint64) {
	low, high := b.low, b.high
	if !b.seen {
		low, _ = nextPlain(plain, width)
		high = low
	}
	lowHead, highHead := head(low)^sign, head(high)^sign
	for len(plain) > 0 {
		var v []byte
		v, plain = nextPlain(plain, width)
		h := head(v) ^ sign
		if h <= lowHead && cmp.Or(cmp.Compare(h, lowHead), bytes.Compare(v, low)) < 0 {
			low, lowHead = v, h
		}
		if h >= highHead && cmp.Or(cmp.Compare(h, highHead), bytes.Compare(v, high)) > 0 {
			high, highHead = v, h
		}
	}
	b.low, b.high, b.seen = append([]byte{}, low[:min(len(low), maxBoundBytes+1)]...), append([]byte{}, high[:min(len(high), maxBoundBytes+1)]...), true
}

func head(v []byte) uint64 {
	if cap(v) >= 8 {
		return binary.BigEndian.Uint64(v[:8]) &^ (math.MaxUint64 >> (8 * uint(len(v))))
	}
	var padded [8]byte
	copy(padded[:], v)
	return binary.BigEndian.Uint64(padded[:])
}

func nextPlain(plain []byte, width int) (value, rest []byte) {
	if width == 0 {
		width, plain = int(binary.LittleEndian.Uint32(plain)), plain[4:]
	}
	return plain[:width], plain[width:]
}

func (b *bounds) statistics(l *leaf, nulls int64) metadata.EncodedStatistics {
	s := metadata.EncodedStatistics{Signed: l.order != asUint64 && l.order < byBytes}
	s.SetNullCount(nulls)
	if b.seen && !b.hasNaN && len(b.low) <= maxBoundBytes && len(b.high) <= maxBoundBytes {
		s.SetMin(b.low).SetMax(b.high)
	}
	return s
}
