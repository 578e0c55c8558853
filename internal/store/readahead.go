package store

import (
	"io"
)

const (
	firstPiece   = 64 << 10
	largestPiece = 8 << 20
)

// ReadAhead turns small reads that follow one another into few large ones. Its pieces grow
// while that lasts, so a look at a header stays cheap. It is for one goroutine at a time.
type ReadAhead struct {
	At     io.ReaderAt
	Size   int64
	Offset int64 // of the next Read

	piece []byte
	start int64 // of piece
}

func (r *ReadAhead) Read(p []byte) (int, error) {
	n, err := r.some(p, r.Offset)
	r.Offset += int64(n)
	return n, err
}

// ReadAt implements [io.ReaderAt], but not for concurrent use.
func (r *ReadAhead) ReadAt(p []byte, offset int64) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		n, err = r.some(p[total:], offset+int64(total))
		total += n
	}
	return total, err
}

func (r *ReadAhead) some(p []byte, offset int64) (int, error) {
	if offset >= r.Size || offset < 0 {
		return 0, io.EOF
	}
	if end := r.start + int64(len(r.piece)); offset < r.start || offset >= end {
		size := int64(max(firstPiece, len(p)))
		if offset == end {
			size = max(size, 4*int64(len(r.piece)))
		}
		if size = min(size, largestPiece, r.Size-offset); int64(cap(r.piece)) < size {
			r.piece = make([]byte, size)
		}
		r.start, r.piece = offset, r.piece[:size]
		if n, err := r.At.ReadAt(r.piece, offset); n < len(r.piece) {
			if r.piece = r.piece[:0]; err == io.EOF {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
	}
	return copy(p, r.piece[offset-r.start:]), nil
}
