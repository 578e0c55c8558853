package packing

import (
	"fmt"
	"io"
	"math"
)

// freeBytes may be unpacked from a file of any size.
const freeBytes = 256 << 20

// Limit is how far one file may grow when it is unpacked.
type Limit struct {
	Packed int64 // the file's size
	Ratio  int64
}

// Check refuses a total that is past the limit.
func (l Limit) Check(unpacked uint64) error {
	if unpacked > freeBytes && (float64(unpacked) > float64(l.Packed)*float64(l.Ratio) || unpacked > math.MaxInt64/2) {
		return fmt.Errorf("it unpacks to more than %d times its size; if that is right, raise max_unpack_ratio", l.Ratio)
	}
	return nil
}

// Reader fails once r has given too much.
func (l Limit) Reader(r io.Reader) io.Reader { return &limited{r: r, limit: l} }

type limited struct {
	r     io.Reader
	limit Limit
	total uint64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.total += uint64(n)
	if err := l.limit.Check(l.total); err != nil {
		return 0, err
	}
	return n, err
}
