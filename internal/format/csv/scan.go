package csv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/culvert-data/culvert/internal/format/textio"
)

var (
	errShort      = errors.New("the record goes on after the data")
	errOpenQuote  = errors.New(`a quote opens a field and is never closed; the file may be cut short, or a quote inside a field is not doubled ("")`)
	errAfterQuote = errors.New(`text follows the quote that closes a field; double a quote inside a field (""), or set field_delimiter if that is wrong`)
	errWide       = fmt.Errorf("the record has more than the limit of %d fields", textio.MaxColumns)
)

// field is a stretch of the scanner's data, without its quotes.
type field struct {
	start, end      int32
	quoted, escaped bool
}

// scanner finds the fields of one record at a time.
type scanner struct {
	dialect
	stops   [3]byte // the bytes at which a separator or row end may start
	data    []byte
	fields  []field
	scratch []byte
}

func newScanner(d dialect) *scanner {
	s := &scanner{dialect: d, stops: [3]byte{'\n', '\n', '\r'}}
	if d.rowEnd != "" {
		s.stops = [3]byte{d.rowEnd[0], d.rowEnd[0], d.rowEnd[0]}
	}
	if d.separator != "" {
		s.stops[0] = d.separator[0]
	}
	return s
}

// text returns the content of a field. It is valid until the next call.
func (s *scanner) text(f field) []byte {
	if f.escaped {
		return s.unescape(s.data[f.start:f.end])
	}
	return s.data[f.start:f.end]
}

func (s *scanner) unescape(text []byte) []byte {
	s.scratch = s.scratch[:0]
	for i := bytes.IndexByte(text, '"'); i >= 0; i = bytes.IndexByte(text, '"') {
		s.scratch, text = append(s.scratch, text[:i+1]...), text[i+2:]
	}
	s.scratch = append(s.scratch, text...)
	return s.scratch
}

// scan reads the record at p and returns where the next one starts. On an error it returns the place
// of the fault, and fields holds those before it. Unless final, a record needs its row end.
func (s *scanner) scan(data []byte, p int, final bool) (next int, err error) {
	s.data, s.fields = data, s.fields[:0]
	a, b, c := textio.Repeat(s.stops[0]), textio.Repeat(s.stops[1]), textio.Repeat(s.stops[2])
	simple := len(s.separator) == 1 && !s.padded && s.stops[0] != s.stops[1]
	for {
		f := field{start: int32(p)}
		if s.quotes && p < len(data) && data[p] == '"' {
			if f, p, err = s.scanQuoted(p, final); err != nil {
				return p, err
			}
		}
		for {
			if !f.quoted {
				for ; p+8 <= len(data); p += 8 {
					w := binary.LittleEndian.Uint64(data[p : p+8])
					if found := textio.Equal(w, a) | textio.Equal(w, b) | textio.Equal(w, c); found != 0 {
						p += bits.TrailingZeros64(found) / 8
						break
					}
				}
				f.end = int32(p)
			}
			if simple && p < len(data) && data[p] == s.stops[0] {
				p++
				break
			}
			size, kind := s.delimiterAt(p, final)
			if kind == separates {
				p += size
				break
			}
			switch {
			case kind == ends:
				s.fields = append(s.fields, f)
				return p + size, s.divide()
			case kind == undecided:
				return p, errShort
			case f.quoted && data[p] != ' ' && data[p] != '\t':
				return p, errAfterQuote
			}
			p++
		}
		if s.fields = append(s.fields, f); len(s.fields) >= textio.MaxColumns {
			return p, errWide
		}
	}
}

func (s *scanner) scanQuoted(open int, final bool) (f field, next int, err error) {
	f = field{start: int32(open + 1), quoted: true}
	for p := open + 1; ; p += 2 {
		i := bytes.IndexByte(s.data[p:], '"')
		if i < 0 && final {
			return f, open, errOpenQuote
		} else if i < 0 {
			return f, open, errShort
		}
		if p += i; p+1 == len(s.data) || s.data[p+1] != '"' {
			f.end = int32(p)
			return f, p + 1, nil
		}
		f.escaped = true
	}
}

type delimiter uint8

const (
	none delimiter = iota
	separates
	ends
	undecided
)

func (s *scanner) delimiterAt(p int, final bool) (size int, kind delimiter) {
	rest := s.data[p:]
	switch {
	case s.rowEnd == "" && len(rest) > 0 && rest[0] == '\n':
		return 1, ends
	case !final && len(rest) <= max(len(s.separator), len(s.rowEnd), 1):
		return 0, undecided
	case len(rest) == 0:
		return 0, ends
	case s.rowEnd == "" && rest[0] == '\r':
		if hasPrefix(rest, "\r\n") {
			return 2, ends
		}
		return 1, ends
	case s.rowEnd != "" && hasPrefix(rest, s.rowEnd):
		return len(s.rowEnd), ends
	case s.separator != "" && hasPrefix(rest, s.separator):
		if size = len(s.separator); s.padded && size < len(rest) && rest[size] == ' ' {
			size++
		}
		return size, separates
	}
	return 0, none
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// divide cuts the record, so far one field, where a regular expression matches.
func (s *scanner) divide() error {
	if s.pattern == nil {
		return nil
	}
	whole := s.fields[0]
	err := s.pattern.Each(string(s.text(whole)), func(m []int) bool {
		if m[1] > m[0] {
			s.fields[len(s.fields)-1].end = whole.start + int32(m[0])
			s.fields = append(s.fields, field{start: whole.start + int32(m[1]), end: whole.end})
		}
		return len(s.fields) <= textio.MaxColumns
	})
	if len(s.fields) > textio.MaxColumns {
		return errWide
	}
	return err
}

// next scans the window's next record and moves past it. At the end of the window it returns false.
func (s *scanner) next(w *textio.Window) (found bool, err error) {
	for w.Pos < len(w.Data) || !w.EOF {
		next, err := s.scan(w.Data, w.Pos, w.EOF)
		if err == nil {
			w.Pos = next
			return true, nil
		}
		if !errors.Is(err, errShort) {
			return false, w.ErrorAt(w.Offset()+int64(next-w.Pos), fmt.Sprint(len(s.fields)+1), err)
		}
		if err := w.Fill(); err != nil {
			return false, err
		}
	}
	return false, nil
}

// isBlank reports whether a field holds nothing but spaces, and no quotes.
func (s *scanner) isBlank(f field) bool {
	for _, c := range s.data[f.start:f.end] {
		if c != ' ' && c != '\t' {
			return false
		}
	}
	return !f.quoted
}

// blankFrom reports whether every field from this one on is blank.
func (s *scanner) blankFrom(i int) bool {
	for _, f := range s.fields[i:] {
		if !s.isBlank(f) {
			return false
		}
	}
	return true
}
