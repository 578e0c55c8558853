package excel

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// markup reads the tags of one part of an .xlsx file, without the allocations of encoding/xml.
// It knows no entities but the standard ones, and leaves it to the archive's checksum to notice damage.
type markup struct {
	in    io.Reader
	data  []byte
	at    int
	depth int
	err   error // io.EOF once the part has ended well

	// The current tag, and the text before it.
	name, attributes []byte
	opens, closes    bool // both for <a/>
	text             []byte
}

// more slides the unread data to the front and reads on.
func (m *markup) more() bool {
	if m.err != nil {
		return false
	}
	kept := copy(m.data, m.data[m.at:])
	if kept+len(m.text) > maxRowBytes {
		m.err = errWideRow
		return false
	}
	m.data, m.at = slices.Grow(m.data[:kept], max(kept, 64<<10)), 0
	for end := len(m.data) + max(kept, 1); len(m.data) < end; {
		n, err := m.in.Read(m.data[len(m.data):cap(m.data)])
		if m.data = m.data[:len(m.data)+n]; err == io.EOF {
			break
		} else if err != nil {
			m.err = damaged("%w", err)
			return false
		}
	}
	if len(m.data) == kept {
		if m.err = io.EOF; m.depth != 0 || m.name == nil {
			m.err = damaged("its XML is not complete")
		}
	}
	return m.err == nil
}

// next moves to the next tag.
func (m *markup) next() bool {
	m.text = m.text[:0]
	for m.err == nil {
		rest, start := m.data[m.at:], 0
		if len(rest) == 0 || rest[0] != '<' {
			start = bytes.IndexByte(rest, '<')
		}
		size := -1
		if start >= 0 {
			size = tagSize(rest[start:])
		}
		if size < 0 {
			m.more()
			continue
		}
		m.at += start + size
		if start > 0 {
			m.text = appendUnescaped(m.text, rest[:start])
		}
		switch tag := rest[start : start+size]; {
		case tag[1] != '!' && tag[1] != '?':
			m.take(tag[1 : size-1])
			return true
		case bytes.HasPrefix(tag, []byte("<![CDATA[")):
			m.text = append(m.text, tag[len("<![CDATA["):size-len("]]>")]...)
		case bytes.HasPrefix(tag, []byte("<!D")):
			m.err = damaged("its XML has a DOCTYPE")
		}
	}
	return false
}

// tagSize returns the length of the tag that starts data, or -1 if its end is not there.
func tagSize(data []byte) int {
	if len(data) > 1 && data[1] == '!' {
		for _, marks := range [][2]string{{"<![CDATA[", "]]>"}, {"<!--", "-->"}} {
			if rest, ok := bytes.CutPrefix(data, []byte(marks[0])); ok {
				if i := bytes.Index(rest, []byte(marks[1])); i >= 0 {
					return len(marks[0]) + i + len(marks[1])
				}
				return -1
			}
		}
	}
	for i := 1; i < len(data); i++ {
		switch c := data[i]; c {
		case '>':
			return i + 1
		case '"', '\'':
			for i++; i < len(data) && data[i] != c; {
				i++
			}
		}
	}
	return -1
}

func (m *markup) take(tag []byte) {
	m.opens, m.closes = true, false
	if n := len(tag); n > 0 && tag[0] == '/' {
		m.opens, m.closes, tag = false, true, tag[1:]
		m.depth--
	} else if n > 0 && tag[n-1] == '/' {
		m.closes, tag = true, tag[:n-1]
	} else {
		m.depth++
	}
	m.name, m.attributes = cutName(tag)
}

// cutName returns a name without its namespace prefix, and what follows.
func cutName(text []byte) (name, rest []byte) {
	start, end := 0, 0
	for ; end < len(text) && text[end] > ' ' && text[end] != '='; end++ {
		if text[end] == ':' {
			start = end + 1
		}
	}
	return text[start:end], text[end:]
}

// nextAttribute consumes one attribute of the current tag. Its value is as written.
func (m *markup) nextAttribute() (name, value []byte, ok bool) {
	rest := m.attributes
	for len(rest) > 0 && rest[0] <= ' ' {
		rest = rest[1:]
	}
	name, rest = cutName(rest)
	for start, c := range rest {
		if c == '"' || c == '\'' {
			end := start + 1
			for end < len(rest) && rest[end] != c {
				end++
			}
			m.attributes = rest[min(end+1, len(rest)):]
			return name, rest[start+1 : end], true
		}
	}
	return nil, nil, false
}

func (m *markup) attribute(want string) string {
	defer func(all []byte) { m.attributes = all }(m.attributes)
	for name, value, ok := m.nextAttribute(); ok; name, value, ok = m.nextAttribute() {
		if string(name) == want {
			return string(appendUnescaped(nil, value))
		}
	}
	return ""
}

func (m *markup) starts(name string) bool { return m.opens && string(m.name) == name }

func (m *markup) ends(name string) bool { return m.closes && string(m.name) == name }

// fault returns why next was false, unless the part just ended.
func (m *markup) fault() error {
	if m.err == io.EOF { //nolint:errorlint // a wrapped one is a fault
		return nil
	}
	return m.err
}

// appendString appends the text of the current <si> or <is>, without its phonetic guides.
func (m *markup) appendString(dst []byte) []byte {
	guide, limit := false, len(dst)+maxRowBytes
	for depth := m.depth; m.depth >= depth && m.next(); {
		switch {
		case string(m.name) == "rPh":
			guide = !m.closes
		case m.ends("t") && !m.opens && !guide:
			if dst = appendDecoded(dst, m.text); len(dst) > limit {
				m.err = errWideRow
			}
		}
	}
	return dst
}

func appendUnescaped(dst, text []byte) []byte {
	if bytes.IndexByte(text, '\r') >= 0 { // as XML reads the ends of lines
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	for {
		i := bytes.IndexByte(text, '&')
		if i < 0 {
			return append(dst, text...)
		}
		entity, rest, whole := bytes.Cut(text[i+1:], []byte(";"))
		r, known := entityRune(entity)
		if !whole || !known {
			return append(dst, text...)
		}
		dst, text = utf8.AppendRune(append(dst, text[:i]...), r), rest
	}
}

func entityRune(entity []byte) (rune, bool) {
	if i := slices.Index([]string{"amp", "lt", "gt", "quot", "apos"}, string(entity)); i >= 0 {
		return rune(`&<>"'`[i]), true
	}
	digits, numeric := bytes.CutPrefix(entity, []byte("#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(string(digits), base, 21)
	return rune(n), numeric && err == nil
}

// escapedUnit reads Excel's own escape, as in _x000D_, for a character that XML cannot hold.
func escapedUnit[T string | []byte](text T) (rune, bool) {
	if len(text) < len("_x0000_") || text[0] != '_' || text[1] != 'x' || text[6] != '_' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

func appendDecoded(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '_')
		if i < 0 {
			return append(dst, text...)
		}
		r, ok := escapedUnit(text[i:])
		if !ok {
			dst, text = append(dst, text[:i+1]...), text[i+1:]
			continue
		}
		dst, text = append(dst, text[:i]...), text[i+7:]
		if low, ok := escapedUnit(text); ok && utf16.IsSurrogate(r) {
			r, text = utf16.DecodeRune(r, low), text[7:]
		}
		dst = utf8.AppendRune(dst, r)
	}
}
