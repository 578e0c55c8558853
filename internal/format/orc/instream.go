package orc

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

// source is what the streams of one file share. The first fault sticks, and reads after it give zeros.
type source struct {
	at        io.ReaderAt
	size      uint64
	unpack    func(dst, packed []byte) (int, error) // nil without compression
	blockSize int
	packed    []byte
	plain     []byte
	err       error
}

func (s *source) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// stream opens a stretch of the file, which it reads in pieces of a given size.
func (s *source) stream(offset, length uint64, pieces int) *inStream {
	if offset > s.size || length > s.size-offset {
		s.fail(damaged("a stream lies outside the file"))
		offset, length = 0, 0
	}
	section := io.NewSectionReader(s.at, int64(offset), int64(length))
	return &inStream{source: s, in: bufio.NewReaderSize(section, int(min(length, uint64(pieces))))}
}

// message reads a footer.
func (s *source) message(offset, length uint64) message {
	const maxFooterBytes = 100 << 20
	var m message
	for in := s.stream(offset, length, 1<<20); in.fill(); {
		if m = append(m, in.rest...); len(m) > maxFooterBytes {
			s.fail(damaged("a footer is larger than %d MiB", maxFooterBytes>>20))
		}
	}
	if !m.valid() {
		s.fail(damaged("a footer cannot be read"))
	}
	return m
}

type inStream struct {
	*source
	in          *bufio.Reader
	chunk, rest []byte
}

// fill replaces rest with the next chunk, and reports whether there was one.
func (s *inStream) fill() bool {
	s.rest = nil
	if _, err := s.in.Peek(1); err != nil || s.err != nil {
		if err != io.EOF {
			s.fail(err)
		}
		return false
	}
	if s.unpack == nil {
		s.rest, _ = s.in.Peek(s.in.Buffered())
		_, _ = s.in.Discard(len(s.rest))
		return true
	}
	var header [4]byte
	_, err := io.ReadFull(s.in, header[:3])
	size, stored := int(binary.LittleEndian.Uint32(header[:])>>1), header[0]&1 == 1
	s.packed = slices.Grow(s.packed[:0], size)[:size]
	if err == nil {
		_, err = io.ReadFull(s.in, s.packed)
	}
	// Unpacking in shared memory keeps each of many small streams from holding a whole block.
	plain := s.packed
	if err == nil && !stored {
		s.plain = slices.Grow(s.plain[:0], s.blockSize)[:s.blockSize]
		size, err = s.unpack(s.plain, s.packed)
		plain = s.plain
	}
	if err != nil {
		s.fail(damaged("%v", err))
		return false
	}
	s.chunk = append(s.chunk[:0], plain[:size]...)
	s.rest = s.chunk
	return true
}

// need makes sure that rest is not empty.
func (s *inStream) need() bool {
	for len(s.rest) == 0 {
		if !s.fill() {
			s.fail(damaged("a stream ends before its values do"))
			return false
		}
	}
	return true
}

func (s *inStream) byte() byte {
	if len(s.rest) == 0 && !s.need() {
		return 0
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return b
}

// take returns the next n bytes, valid until the next call, or fewer after a fault.
// Its memory grows with the bytes that are really there.
func (s *inStream) take(n int) []byte {
	if n <= len(s.rest) {
		taken := s.rest[:n]
		s.rest = s.rest[n:]
		return taken
	}
	var joined []byte
	for len(joined) < n && s.need() {
		joined = append(joined, s.take(min(n-len(joined), len(s.rest)))...)
	}
	return joined
}

func (s *inStream) varint() (v uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := s.byte()
		if v |= uint64(b&0x7f) << shift; b < 0x80 {
			return v
		}
	}
	s.fail(damaged("a number is too long"))
	return 0
}

func (s *inStream) bigEndian(size int) (v uint64) {
	for range size {
		v = v<<8 | uint64(s.byte())
	}
	return v
}
