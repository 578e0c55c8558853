package columnar

import (
	"io"
	"sync"
)

const blockBytes = 32 << 10

var spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// Spool holds encoded bytes until their group is written. Its blocks pass from one group and
// file to the next, where a growing slice would leave five times its size to the collector.
type Spool struct {
	blocks []*[blockBytes]byte
	size   int
}

// Len returns the number of bytes held.
func (s *Spool) Len() int { return s.size }

// Append copies data.
func (s *Spool) Append(data []byte) {
	for len(data) > 0 {
		if s.size%blockBytes == 0 {
			s.blocks = append(s.blocks, spareBlocks.Get().(*[blockBytes]byte))
		}
		n := copy(s.blocks[len(s.blocks)-1][s.size%blockBytes:], data)
		s.size, data = s.size+n, data[n:]
	}
}

// Drain writes the bytes out and forgets them.
func (s *Spool) Drain(w io.Writer) (err error) {
	for i, block := range s.blocks {
		if err == nil {
			_, err = w.Write(block[:min(blockBytes, s.size-i*blockBytes)])
		}
		spareBlocks.Put(block)
	}
	*s = Spool{}
	return err
}
