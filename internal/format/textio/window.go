// Package textio holds what the text formats share below the level of values:
// a window that slides over a file, the limits on records, and buffered output.
package textio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/culvert-data/culvert/internal/format"
)

// Limits of every text format.
const (
	MaxRecord  = 64 << 20 // bytes
	MaxColumns = 16_384
	MaxDepth   = 100 // of nested values
)

// ErrTooLong reports a record past MaxRecord.
var ErrTooLong = fmt.Errorf("the record is longer than the limit of %d MiB; look for a quote or bracket that is never closed, or a wrong row delimiter", MaxRecord>>20)

const windowSize = 256 << 10

// Window shows a stretch of a file. A scanner moves Pos past each whole record in Data,
// and calls Fill when what is left is only the start of one.
type Window struct {
	Data []byte
	Pos  int
	EOF  bool // nothing follows Data

	in     *format.Input
	reader io.Reader
	base   int64 // offset of Data
	end    int64
}

// Open returns a window on a file from one offset up to another, or to its end if that is 0.
// It skips a byte order mark.
func Open(in *format.Input, from, to int64) (*Window, error) {
	size := int64(windowSize)
	if in.Size >= 0 {
		size = min(size, in.Size+1)
	}
	w := &Window{in: in, Data: make([]byte, 0, max(size, 16))}
	return w, w.open(from, to)
}

func (w *Window) open(from, to int64) (err error) {
	if w.reader, err = w.in.Open(from); err != nil {
		return err
	}
	w.Data, w.Pos, w.EOF, w.base, w.end = w.Data[:0], 0, false, from, to
	if err := w.Fill(); err != nil || from > 0 {
		return err
	}
	if bytes.HasPrefix(w.Data, []byte("\ufeff")) {
		w.Pos = len("\ufeff")
	}
	return nil
}

// MoveTo makes the window show another stretch, and opens the file again only if it must.
func (w *Window) MoveTo(from, to int64) error {
	if from < w.base || from > w.base+int64(len(w.Data)) || w.end != 0 {
		return w.open(from, to)
	}
	w.Pos, w.end = int(from-w.base), to
	w.clip()
	return nil
}

func (w *Window) clip() {
	if w.end > 0 && w.base+int64(len(w.Data)) >= w.end {
		w.Data, w.EOF = w.Data[:max(w.end-w.base, int64(w.Pos))], true
	}
}

// Offset returns the place of Pos in the file.
func (w *Window) Offset() int64 { return w.base + int64(w.Pos) }

// Fill drops what is before Pos, and reads on. A long record doubles the window, so scanning
// it again from its start stays linear.
func (w *Window) Fill() error {
	kept := len(w.Data) - w.Pos
	if kept > MaxRecord {
		return w.ErrorAt(w.Offset(), "", ErrTooLong)
	}
	w.base += int64(w.Pos)
	w.Data, w.Pos = w.Data[:copy(w.Data, w.Data[w.Pos:])], 0
	if kept > cap(w.Data)/2 {
		w.Data = slices.Grow(w.Data, min(kept, MaxRecord+windowSize-kept))
	}
	// Not io.ReadFull, which would take a truncated gzip stream's error for the end of the file.
	for len(w.Data) < cap(w.Data) && !w.EOF {
		n, err := w.reader.Read(w.Data[len(w.Data):cap(w.Data)])
		w.Data = w.Data[:len(w.Data)+n]
		if w.EOF = err == io.EOF; err != nil && !w.EOF {
			return &format.Error{File: w.in.Name, Err: err}
		}
	}
	w.clip()
	if w.EOF && w.end > w.base+int64(len(w.Data)) {
		return &format.Error{File: w.in.Name, Err: errors.New("the file has become shorter since the job was planned")}
	}
	return nil
}

// ErrorAt reports a fault at an offset. Lines are only counted now, so the window is of no further use.
func (w *Window) ErrorAt(offset int64, column string, cause error) error {
	return &format.Error{File: w.in.Name, Line: w.lineAt(offset), Column: column, Err: cause}
}

// lineAt returns 0 if the file cannot be read again.
func (w *Window) lineAt(offset int64) int64 {
	var count lineCounter
	if w.base == 0 && offset <= int64(len(w.Data)) {
		count.add(w.Data[:offset])
		return count.lines + 1
	}
	reader, err := w.in.Open(0)
	if err == nil {
		_, err = io.CopyN(&count, reader, offset)
	}
	if err != nil {
		return 0
	}
	return count.lines + 1
}

// lineCounter counts LF, CRLF and CR.
type lineCounter struct {
	lines   int64
	afterCR bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.add(p)
	return len(p), nil
}

func (c *lineCounter) add(p []byte) {
	if len(p) == 0 {
		return
	}
	c.lines += int64(bytes.Count(p, []byte("\n")) + bytes.Count(p, []byte("\r")) - bytes.Count(p, []byte("\r\n")))
	if c.afterCR && p[0] == '\n' {
		c.lines--
	}
	c.afterCR = p[len(p)-1] == '\r'
}
