// Package lzo reads and writes LZO1X blocks, and the lzop files that hold them.
// The Go ports of the original library share its GPL, so this one follows the format's description.
package lzo

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

var errDamaged = errors.New("damaged LZO data")

// An instruction below 16 means one of three things, by how many literals came before it.
const manyLiterals = 4

// Decode unpacks one block into dst, and returns its size. A block that is larger than dst is an error.
func Decode(dst, src []byte) (int, error) {
	in := input{rest: src}
	n, literals := 0, 0
	if len(src) > 0 && src[0] > 17 {
		literals = in.byte() - 17
	}
	for {
		if literals > len(in.rest) || literals > len(dst)-n {
			return 0, errDamaged
		}
		n += copy(dst[n:], in.rest[:literals])
		in.rest = in.rest[literals:]

		var length, distance int
		op := in.byte()
		last := op // its low two bits count the literals that follow
		switch {
		case in.short:
			return 0, errDamaged
		case op >= 64:
			length, distance = op>>5+1, op>>2&7+in.byte()<<3+1
		case op >= 32:
			length = in.length(op, 31) + 2
			last = in.byte()
			distance = last>>2 + in.byte()<<6 + 1
		case op >= 16:
			length = in.length(op, 7) + 2
			last = in.byte()
			distance = op&8<<11 + last>>2 + in.byte()<<6 + 16384
			if distance == 16384 && !in.short && len(in.rest) == 0 {
				return n, nil
			}
		case literals == 0:
			literals = in.length(op, 15) + 3
			continue
		case literals < manyLiterals:
			length, distance = 2, op>>2+in.byte()<<2+1
		default:
			length, distance = 3, op>>2+in.byte()<<2+2049
		}
		if in.short || distance > n || length > len(dst)-n {
			return 0, errDamaged
		}
		for from, end := n-distance, n+length; n < end; {
			n += copy(dst[n:end], dst[from:n])
		}
		literals = last & 3
	}
}

type input struct {
	rest  []byte
	short bool
}

func (in *input) byte() int {
	if len(in.rest) == 0 {
		in.short = true
		return 1 // ends a run of zeros
	}
	b := in.rest[0]
	in.rest = in.rest[1:]
	return int(b)
}

// length reads a count from the masked bits of op or, when those are zero, from the bytes after it.
func (in *input) length(op, mask int) int {
	if op&mask != 0 {
		return op & mask
	}
	for n := mask; ; n += 255 {
		if b := in.byte(); b != 0 {
			return n + b
		}
	}
}

// Append packs src as one block.
func Append(dst, src []byte) []byte {
	const hashBits, farthest = 13, 49151
	var seen [1 << hashBits]int32
	start, done := len(dst), 0
	for at := 1; at+8 <= len(src); {
		word := binary.LittleEndian.Uint32(src[at:])
		slot := &seen[word*2654435761>>(32-hashBits)]
		from := int(*slot)
		*slot = int32(at)
		if at-from > farthest || binary.LittleEndian.Uint32(src[from:]) != word {
			at += 1 + (at-done)>>5 // hurry through what does not repeat
			continue
		}
		length := commonPrefix(src[at:], src[from:])
		dst = appendMatch(appendLiterals(dst, src[done:at], len(dst) == start), at-from, length)
		at += length
		done = at
	}
	return append(appendLiterals(dst, src[done:], len(dst) == start), 17, 0, 0)
}

func commonPrefix(shorter, longer []byte) int {
	n := 0
	for ; n+8 <= len(shorter); n += 8 {
		if diff := binary.LittleEndian.Uint64(shorter[n:]) ^ binary.LittleEndian.Uint64(longer[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	return n
}

func appendLiterals(dst, literals []byte, first bool) []byte {
	switch n := len(literals); {
	case n == 0:
	case first && n <= 238:
		dst = append(dst, byte(17+n))
	case n < manyLiterals:
		dst[len(dst)-2] |= byte(n)
	default:
		dst = appendLength(dst, 0, 15, n-3)
	}
	return append(dst, literals...)
}

func appendMatch(dst []byte, distance, length int) []byte {
	switch {
	case length <= 8 && distance <= 2048:
		return append(dst, byte((length-1)<<5|(distance-1)&7<<2), byte((distance-1)>>3))
	case distance <= 16384:
		dst, distance = appendLength(dst, 32, 31, length-2), distance-1
	default:
		distance -= 16384
		dst = appendLength(dst, 16|distance>>11&8, 7, length-2)
	}
	return append(dst, byte(distance<<2), byte(distance>>6))
}

func appendLength(dst []byte, op, mask, n int) []byte {
	if n <= mask {
		return append(dst, byte(op|n))
	}
	dst = append(dst, byte(op))
	for n -= mask; n > 255; n -= 255 {
		dst = append(dst, 0)
	}
	return append(dst, byte(n))
}
