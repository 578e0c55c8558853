package lzo

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"hash/crc32"
	"io"
	"slices"
)

const (
	magic        = "\x89LZO\x00\r\n\x1a\n"
	writtenBlock = 128 << 10 // Hadoop's readers hold 256 KiB, packed or not
	largestBlock = 64 << 20  // lzop's own limit
)

// The flags of a header.
const (
	adlerOfPlain  = 0x1
	adlerOfPacked = 0x2
	hasExtraField = 0x40
	crcOfPlain    = 0x100
	crcOfPacked   = 0x200
	hasFilter     = 0x800
	crcOfHeader   = 0x1000
)

type reader struct {
	in            *bufio.Reader
	flags         uint32
	inMember      bool
	packed, plain []byte
	rest          []byte
	err           error
}

// NewReader unpacks an lzop file, or several that were joined, and checks any checksums.
func NewReader(r io.Reader) io.Reader { return &reader{in: bufio.NewReaderSize(r, 64<<10)} }

func (r *reader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		if r.inMember {
			r.readBlock()
		} else if _, r.err = r.in.Peek(1); r.err == nil {
			r.readHeader()
		}
	}
	if len(r.rest) == 0 {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// take appends the next n bytes. After an error they mean nothing.
func (r *reader) take(dst []byte, n int) []byte {
	dst = slices.Grow(dst, n)[:len(dst)+n]
	if r.err != nil {
		return dst
	}
	if _, r.err = io.ReadFull(r.in, dst[len(dst)-n:]); r.err == io.EOF || r.err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one is the store's own fault
		r.err = fmt.Errorf("the LZO file is cut short: %w", io.ErrUnexpectedEOF)
	}
	return dst
}

func (r *reader) uint32() uint32 { return binary.BigEndian.Uint32(r.take(nil, 4)) }

func (r *reader) readHeader() {
	if string(r.take(nil, len(magic))) != magic {
		r.fail(errors.New("not an lzop file; check compress_codec"))
	}
	// Three versions, the method, the level, the flags, the mode, the time and the name's length.
	header := r.take(nil, 25)
	r.flags, r.inMember = binary.BigEndian.Uint32(header[8:]), true
	if version, method := binary.BigEndian.Uint16(header), header[6]; version < 0x0940 || method < 1 || method > 3 || r.flags&(hasFilter|hasExtraField) != 0 {
		r.fail(errors.New("the lzop file uses a filter, or a method other than LZO1X; pack it again with plain lzop"))
	}
	header = r.take(header, int(header[24]))
	sum := adler32.Checksum(header)
	if r.flags&crcOfHeader != 0 {
		sum = crc32.ChecksumIEEE(header)
	}
	if r.uint32() != sum {
		r.fail(errDamaged)
	}
}

func (r *reader) readBlock() {
	size := r.uint32()
	if size == 0 {
		r.inMember = false
		return
	}
	packedSize := r.uint32()
	if size > largestBlock || packedSize > size {
		r.fail(errDamaged)
		return
	}
	sum := func(flag uint32) uint32 {
		if r.flags&flag == 0 {
			return 0
		}
		return r.uint32()
	}
	adler, crc := sum(adlerOfPlain), sum(crcOfPlain)
	if packedSize < size { // the sums of the plain bytes say more than these
		sum(adlerOfPacked)
		sum(crcOfPacked)
	}
	r.packed = r.take(r.packed[:0], int(packedSize))
	block := r.packed
	if r.err == nil && packedSize < size {
		r.plain = slices.Grow(r.plain[:0], int(size))[:size]
		if n, err := Decode(r.plain, r.packed); err != nil || n != len(r.plain) {
			r.fail(errDamaged)
		}
		block = r.plain
	}
	if (r.flags&adlerOfPlain != 0 && adler32.Checksum(block) != adler) || (r.flags&crcOfPlain != 0 && crc32.ChecksumIEEE(block) != crc) {
		r.fail(errDamaged)
	}
	if r.err == nil {
		r.rest = block
	}
}

type writer struct {
	out           io.Writer
	plain, packed []byte
}

// NewWriter packs an lzop file. Close completes it, and does not close w.
func NewWriter(w io.Writer) io.WriteCloser {
	// No flags, so no checksums: the older Java readers refuse a file that has any.
	header := append([]byte("\x10\x10\x20\x50\x09\x40\x01\x05\x00\x00\x00\x00\x00\x00\x81\xa4"), bytes.Repeat([]byte{0}, 9)...)
	return &writer{out: w, packed: binary.BigEndian.AppendUint32(append([]byte(magic), header...), adler32.Checksum(header))}
}

func (w *writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), writtenBlock-len(w.plain))
		w.plain, rest = append(w.plain, rest[:n]...), rest[n:]
		if len(w.plain) == writtenBlock {
			w.packBlock()
			if err := w.flush(); err != nil {
				return len(p) - len(rest), err
			}
		}
	}
	return len(p), nil
}

func (w *writer) packBlock() {
	body := len(w.packed) + 8
	w.packed = Append(append(w.packed, make([]byte, 8)...), w.plain)
	if len(w.packed)-body >= len(w.plain) {
		w.packed = append(w.packed[:body], w.plain...)
	}
	binary.BigEndian.PutUint32(w.packed[body-8:], uint32(len(w.plain)))
	binary.BigEndian.PutUint32(w.packed[body-4:], uint32(len(w.packed)-body))
	w.plain = w.plain[:0]
}

func (w *writer) flush() error {
	_, err := w.out.Write(w.packed)
	w.packed = w.packed[:0]
	return err
}

func (w *writer) Close() error {
	if len(w.plain) > 0 {
		w.packBlock()
	}
	w.packed = append(w.packed, 0, 0, 0, 0)
	return w.flush()
}
