package orc

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// byteRuns reads run-length encoded bytes, or the bits in them.
type byteRuns struct {
	in       *inStream
	left     int
	repeated bool
	value    byte
	bitsLeft uint
}

func (r *byteRuns) next() byte {
	if r.left == 0 {
		header := int(r.in.byte())
		if r.left, r.repeated = 256-header, header < 128; r.repeated {
			r.left, r.value = header+3, r.in.byte()
		}
	}
	if r.left--; !r.repeated {
		r.value = r.in.byte()
	}
	return r.value
}

func (r *byteRuns) nextBit() bool {
	if r.bitsLeft == 0 {
		r.next()
		r.bitsLeft = 8
	}
	r.bitsLeft--
	return r.value>>r.bitsLeft&1 == 1
}

// widths are the bit widths of the second version of runs, by their code.
var widths = [32]uint8{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

// widthCode returns the code of the narrowest width that holds some bits, which are at most 64.
func widthCode(bits int) int {
	code, _ := slices.BinarySearch(widths[:], uint8(bits))
	return code
}

// The kinds of run in the second version.
const (
	shortRepeat = iota
	direct
	patchedBase
	delta
)

// integerRuns reads run-length encoded integers.
type integerRuns struct {
	in         *inStream
	signed, v2 bool
	run        []int64
	at         int
	padded     []byte
}

func (r *integerRuns) next() int64 {
	if r.at == len(r.run) {
		r.readRun()
	}
	r.at++
	return r.run[r.at-1]
}

func (r *integerRuns) decode(v uint64) int64 {
	if r.signed {
		return protowire.DecodeZigZag(v)
	}
	return int64(v)
}

func (r *integerRuns) readRun() {
	r.run, r.at = r.run[:0], 0
	header := int(r.in.byte())
	switch {
	case !r.v2 && header < 128:
		step := int64(int8(r.in.byte()))
		r.sequence(r.decode(r.in.varint()), step, header+3)
		return
	case !r.v2:
		for range 256 - header {
			r.run = append(r.run, r.decode(r.in.varint()))
		}
		return
	case header>>6 == shortRepeat:
		r.sequence(r.decode(r.in.bigEndian(header>>3&7+1)), 0, header&7+3)
		return
	}
	code, n := header>>1&31, header&1<<8|int(r.in.byte())
	width, n := int(widths[code]), n+1
	switch header >> 6 {
	case direct:
		r.run = r.unpack(r.run, n, width)
		for i, v := range r.run {
			r.run[i] = r.decode(uint64(v))
		}
	case patchedBase:
		r.readPatched(n, width)
	case delta:
		first, step := r.decode(r.in.varint()), protowire.DecodeZigZag(r.in.varint())
		if code == 0 || n < 2 {
			r.sequence(first, step, n)
			return
		}
		r.run = r.unpack(append(r.run, first, first+step), n-2, width)
		for i, sign := 2, step>>63|1; i < n; i++ {
			r.run[i] = r.run[i-1] + sign*r.run[i]
		}
	}
}

func (r *integerRuns) sequence(v, step int64, n int) {
	for ; n > 0; n, v = n-1, v+step {
		r.run = append(r.run, v)
	}
}

// readPatched reads offsets from a base, and then the high bits of the few that are too wide.
func (r *integerRuns) readPatched(n, width int) {
	third, fourth := int(r.in.byte()), int(r.in.byte())
	baseBytes, patchWidth, gapWidth, patches := third>>5+1, int(widths[third&31]), fourth>>5+1, fourth&31
	base := int64(r.in.bigEndian(baseBytes))
	if sign := int64(1) << (8*baseBytes - 1); base&sign != 0 {
		base = -(base &^ sign)
	}
	r.run = r.unpack(r.run, n, width)
	if patchWidth+gapWidth > 64 {
		r.in.fail(damaged("a patch is too wide"))
		return
	}
	at := 0
	for _, entry := range r.unpack(make([]int64, 0, 32), patches, int(widths[widthCode(patchWidth+gapWidth)])) {
		if at += int(uint64(entry) >> patchWidth); at >= n {
			r.in.fail(damaged("a patch lies outside its run"))
			return
		}
		r.run[at] |= entry & (1<<patchWidth - 1) << width
	}
	for i := range r.run {
		r.run[i] += base
	}
}

// unpack appends n numbers of one of the widths, high bits first. None of them spans more than eight bytes.
func (r *integerRuns) unpack(dst []int64, n, width int) []int64 {
	size := (n*width + 7) / 8
	r.padded = slices.Grow(r.padded[:0], size+8)[:size+8]
	copy(r.padded, r.in.take(size))
	for bit := uint(0); n > 0; n, bit = n-1, bit+uint(width) {
		dst = append(dst, int64(binary.BigEndian.Uint64(r.padded[bit/8:])<<(bit%8)>>((64-uint(width))&63)))
	}
	return dst
}
