package csv

import (
	"bytes"
	"context"

	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/textio"
)

func (d *decoder) Cut(ctx context.Context, in *format.Input, size int64) ([]format.Part, error) {
	f, err := d.open(in)
	if err != nil {
		return nil, err
	}
	parts := []format.Part{{}}
	for from := f.window.Offset(); in.Size-from > size; {
		if from, err = f.boundary(ctx, from, from+max(size, 1)); err != nil {
			return nil, err
		}
		if from < in.Size {
			parts[len(parts)-1].To = from
			parts = append(parts, format.Part{From: from})
		}
	}
	return parts, nil
}

// boundary returns the start of a record near target and not before it, given an earlier one.
func (f *file) boundary(ctx context.Context, from, target int64) (int64, error) {
	w := f.window
	if f.rowEnd == "" {
		if err := w.MoveTo(target, 0); err != nil {
			return 0, err
		}
		if i := bytes.IndexByte(w.Data[w.Pos:], '\n'); i >= 0 && (!f.quotes || f.outsideQuotes(w.Data[w.Pos+i+1:])) {
			return target + int64(i+1), nil
		}
	}
	if err := w.MoveTo(from, 0); err != nil {
		return 0, err
	}
	for records := 0; w.Offset() < target; records++ {
		if records%1024 == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		f.skipUnquoted(w, target)
		if found, err := f.scanner.next(w); !found {
			return w.Offset(), err
		}
	}
	return w.Offset(), nil
}

// outsideQuotes proves that a line does not start within quotes: if it did, the quote that closes
// them would be followed by text. A file in which that is so anyway fails in the part before.
func (s *scanner) outsideQuotes(data []byte) bool {
	s.data = data
	_, after, err := s.scanQuoted(-1, false)
	if err != nil {
		return false
	}
	_, kind := s.delimiterAt(after, false)
	return kind == none && data[after] != ' ' && data[after] != '\t'
}

// skipUnquoted moves past the lines of the window that come before target and before any quote.
func (s *scanner) skipUnquoted(w *textio.Window, target int64) {
	if s.rowEnd != "" {
		return
	}
	rest := w.Data[w.Pos:]
	rest = rest[:min(int64(len(rest)), target-w.Offset()-1)]
	if i := bytes.IndexByte(rest, '\n'); i < 0 || bytes.IndexByte(rest[:i], '"') >= 0 {
		return
	}
	if i := bytes.IndexByte(rest, '"'); i >= 0 {
		rest = rest[:i]
	}
	w.Pos += bytes.LastIndexByte(rest, '\n') + 1
}
