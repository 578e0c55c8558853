package jsonl

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

var (
	errShort = errors.New("the JSON ends in the middle of a record; it may be cut short")
	errDeep  = fmt.Errorf("the value is nested deeper than the limit of %d levels", textio.MaxDepth)
)

// scanner reads the tokens of JSON. Whatever runs off the end of data is errShort.
type scanner struct {
	data    []byte
	p       int
	scratch []byte
	sawNaN  bool // NaN or Infinity stood as a number, as Python writes them
}

// peek moves to the next byte that is not space and returns it, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.p < len(s.data); s.p++ {
		if c := s.data[s.p]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return c
		}
	}
	return 0
}

func (s *scanner) unexpected(wanted string) error {
	if s.p >= len(s.data) {
		return errShort
	}
	if c := s.data[s.p]; c == 0 || c > 0xf4 { // no text has these
		return cells.ErrEncoding
	}
	return fmt.Errorf("not JSON: expected %s at %.20q", wanted, s.data[s.p:])
}

// more reports whether an array or object has another item, and moves to it or past the closer.
// Before the first item the scanner is at the opening bracket.
func (s *scanner) more(closer byte, first bool) (bool, error) {
	if first {
		s.p++
	}
	switch c := s.peek(); {
	case c == closer:
		s.p++
		return false, nil
	case first:
		return true, nil
	case c == ',':
		s.p++
		return true, nil
	}
	return false, s.unexpected("a comma or " + string(closer))
}

// key reads a member's name and colon.
func (s *scanner) key() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.unexpected("a key in double quotes")
	}
	name, err := s.text()
	if err != nil {
		return nil, err
	}
	if s.peek() != ':' {
		return nil, s.unexpected("a colon")
	}
	s.p++
	return name, nil
}

// text reads the string at p. The result is UTF-8, and valid until the next call.
func (s *scanner) text() ([]byte, error) {
	data, start := s.data, s.p+1
	var all textio.Word
	escaped := false
	for p := start; p < len(data); p++ {
		for ; p+8 < len(data); p += 8 {
			w := binary.LittleEndian.Uint64(data[p : p+8])
			all |= w
			if found := textio.Equal(w, textio.Repeat('"')) | textio.Equal(w, textio.Repeat('\\')) | textio.Below(w, ' '); found != 0 {
				p += bits.TrailingZeros64(found) / 8
				break
			}
		}
		switch c := data[p]; {
		case c == '"':
			if textio.NotASCII(all) != 0 && !utf8.Valid(data[start:p]) {
				return nil, cells.ErrEncoding
			}
			if s.p = p + 1; escaped {
				return s.unescape(data[start:p])
			}
			return data[start:p], nil
		case c == '\\':
			escaped, p = true, p+1
		case c == 0:
			return nil, cells.ErrEncoding
		case c < ' ':
			s.p = p
			return nil, errors.New("not JSON: a string holds a line break or control character, or lacks its closing quote")
		default:
			all |= textio.Word(c)
		}
	}
	return nil, errShort
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (s *scanner) unescape(text []byte) ([]byte, error) {
	out := s.scratch[:0]
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			out = append(out, text[i])
			continue
		}
		if c := escapes[text[i+1]]; c != 0 {
			out, i = append(out, c), i+1
			continue
		}
		r := codeUnit(text[i:])
		if r < 0 {
			return nil, fmt.Errorf("not JSON: %.6q is no escape; write a backslash as two", text[i:])
		}
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, codeUnit(text[i+6:])); r == utf8.RuneError {
				return nil, fmt.Errorf("the escape %s is half of a character, which text cannot hold", text[i:i+6])
			}
			i += 6
		}
		out, i = utf8.AppendRune(out, r), i+5
	}
	s.scratch = out
	return out, nil
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(text []byte) (r rune) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	for _, c := range text[2:6] {
		switch {
		case c-'0' < 10:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' < 6:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// word reads true, false, null, NaN or an infinity.
func (s *scanner) word(word string) ([]byte, error) {
	rest := s.data[s.p:]
	if len(rest) >= len(word) && string(rest[:len(word)]) == word {
		s.p += len(word)
		return rest[:len(word)], nil
	}
	if len(rest) < len(word) && string(rest) == word[:len(rest)] {
		return nil, errShort
	}
	return nil, s.unexpected("a value")
}

// bare reads the value at p, which starts with c and is no string, array or object.
func (s *scanner) bare(c byte) ([]byte, error) {
	switch c {
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	case 'N':
		s.sawNaN = true
		return s.word("NaN")
	case 'I':
		s.sawNaN = true
		return s.word("Infinity")
	}
	data, start := s.data, s.p
	first := start
	if c == '-' {
		if first++; first < len(data) && data[first] == 'I' {
			s.sawNaN = true
			return s.word("-Infinity")
		}
	}
	p := skipDigits(data, first)
	ok := p == first+1 || (p > first && data[first] != '0')
	if ok && p < len(data) && data[p] == '.' {
		first = p + 1
		p = skipDigits(data, first)
		ok = p > first
	}
	if ok && p < len(data) && data[p]|0x20 == 'e' {
		if first = p + 1; first < len(data) && (data[first] == '+' || data[first] == '-') {
			first++
		}
		p = skipDigits(data, first)
		ok = p > first
	}
	if p >= len(data) {
		return nil, errShort
	} else if !ok {
		return nil, s.unexpected("a value")
	}
	s.p = p
	return data[start:p], nil
}

func skipDigits(data []byte, p int) int {
	for p < len(data) && data[p]-'0' < 10 {
		p++
	}
	return p
}

// skip checks one value and moves past it.
func (s *scanner) skip(depth int) (err error) {
	c := s.peek()
	switch {
	case c == '"':
		_, err = s.text()
		return err
	case c != '{' && c != '[':
		_, err = s.bare(c)
		return err
	case depth >= textio.MaxDepth:
		return errDeep
	}
	for first := true; ; first = false {
		if more, err := s.more(c+2, first); !more { // each closer is two after its opener
			return err
		}
		if c == '{' {
			if _, err := s.key(); err != nil {
				return err
			}
		}
		if err := s.skip(depth + 1); err != nil {
			return err
		}
	}
}

// raw returns one value as it is written.
func (s *scanner) raw(depth int) ([]byte, error) {
	s.peek()
	start := s.p
	s.sawNaN = false
	err := s.skip(depth)
	return s.data[start:s.p], err
}
