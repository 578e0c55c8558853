package textio

import (
	"io"

	"github.com/culvert-data/culvert/connector"
)

const flushSize = 128 << 10

// Writer is a [format.Writer] for a format that prints one row after another.
type Writer struct {
	To     io.Writer
	Buffer []byte // starts out with what comes before the rows
	Row    func(dst []byte, b connector.Batch, row int) ([]byte, error)
	RowEnd string
	Footer string
}

// Write prints the rows of a batch.
func (w *Writer) Write(b connector.Batch) error {
	for row := range b.Len() {
		buffer, err := w.Row(w.Buffer, b, row)
		if err != nil {
			return err
		}
		if w.Buffer = append(buffer, w.RowEnd...); len(w.Buffer) >= flushSize {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) flush() error {
	_, err := w.To.Write(w.Buffer)
	w.Buffer = w.Buffer[:0]
	return err
}

// Buffered returns the bytes held.
func (w *Writer) Buffered() int64 { return int64(cap(w.Buffer)) }

// Close completes the file.
func (w *Writer) Close() error {
	if w.Buffer = append(w.Buffer, w.Footer...); len(w.Buffer) == 0 {
		return nil
	}
	return w.flush()
}

// Discard drops what is held.
func (w *Writer) Discard() { w.Buffer = nil }
