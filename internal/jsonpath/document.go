// Package jsonpath picks values out of JSON as SeaTunnel's Jayway library does.
//
// That library predates RFC 9535 and differs from it: a path to one place fails when nothing is there,
// paths end in functions, and documents may have single quotes, bare words and spare commas.
package jsonpath

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth limits the nesting of documents and of filters.
const MaxDepth = 500

// Kind is the shape of a value.
type Kind uint8

// The shapes.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// node is one value. Those inside it follow it directly.
type node struct {
	key  string // within an object
	text string // of a scalar, without quotes or escapes
	size int32  // how many nodes it spans, itself included
	kind Kind
}

// Document is parsed JSON. The zero value is ready, and parsing again reuses its memory.
// It serves one goroutine.
type Document struct {
	nodes  []node // the document, then the values that paths have made of it
	parsed int
	picked []int32 // a stack of selections
	steps  int
	fault  error
}

// Parse replaces the document. Its values refer to text.
func (d *Document) Parse(text string) error {
	p := parser{text: strings.TrimPrefix(text, "\ufeff"), nodes: d.nodes[:0]}
	err := p.value("", "", 0)
	if p.skipSpace(); err == nil && p.at < len(p.text) {
		err = errors.New("more follows the value")
	}
	if d.nodes, d.parsed = p.nodes, len(p.nodes); err != nil {
		d.parsed = 0
		return fmt.Errorf("not JSON at byte %d: %w", p.at+1, err)
	}
	return nil
}

type parser struct {
	text  string
	at    int
	nodes []node
}

var errCutShort = errors.New("the text ends too soon")

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (p *parser) skipSpace() {
	for p.at < len(p.text) && isSpace(p.text[p.at]) {
		p.at++
	}
}

// value reads one value. A bare word runs up to one of the stops.
func (p *parser) value(key, stops string, depth int) error {
	if p.skipSpace(); p.at == len(p.text) {
		return errCutShort
	}
	switch p.text[p.at] {
	case '{':
		return p.members(node{key: key, kind: Object}, ",}", depth)
	case '[':
		return p.members(node{key: key, kind: Array}, ",]", depth)
	}
	text, quoted, err := p.scalar(stops)
	n := node{key: key, text: text, size: 1, kind: String}
	if !quoted {
		n.kind = kindOfWord(text)
	}
	p.nodes = append(p.nodes, n)
	return err
}

func (p *parser) members(n node, stops string, depth int) error {
	if depth == MaxDepth {
		return fmt.Errorf("it is nested more than %d deep", MaxDepth)
	}
	start := len(p.nodes)
	p.nodes = append(p.nodes, n)
	p.at++
	for separated := true; ; {
		switch p.skipSpace(); {
		case p.at == len(p.text):
			return errCutShort
		case p.text[p.at] == ',':
			p.at, separated = p.at+1, true
			continue
		case p.text[p.at] == stops[1]:
			p.at, p.nodes[start].size = p.at+1, int32(len(p.nodes)-start)
			return nil
		case !separated:
			return errors.New("a comma is missing")
		}
		var key string
		var err error
		if n.kind == Object {
			if key, _, err = p.scalar(":,}"); err != nil {
				return err
			}
			if p.skipSpace(); !strings.HasPrefix(p.text[p.at:], ":") {
				return errors.New("a colon is missing")
			}
			p.at++
		}
		if err = p.value(key, stops, depth+1); err != nil {
			return err
		}
		separated = false
	}
}

func (p *parser) scalar(stops string) (text string, quoted bool, err error) {
	rest := p.text[p.at:]
	if rest[0] == '"' || rest[0] == '\'' {
		text, length, err := readQuoted(rest)
		p.at += length
		return text, true, err
	}
	end := 0
	for end < len(rest) && (stops == "" || rest[end] != stops[0] && rest[end] != stops[1] && rest[end] != stops[len(stops)-1]) {
		// A quote shows that this is broken JSON, such as a missing comma, and no bare word.
		if rest[end] == '"' {
			p.at += end
			return "", false, errors.New("a comma or an opening quote is missing")
		}
		end++
	}
	if end == 0 || strings.IndexByte(":]}", rest[0]) >= 0 {
		return "", false, errors.New("a value is missing")
	}
	for p.at += end; isSpace(rest[end-1]); {
		end--
	}
	return rest[:end], false, nil
}

// readQuoted reads the string at the start of s, and returns how many bytes it takes.
func readQuoted(s string) (text string, length int, err error) {
	end := strings.IndexByte(s[1:], s[0]) + 1
	if end > 0 && strings.IndexByte(s[:end], '\\') < 0 {
		return s[1:end], end + 1, nil
	}
	var out strings.Builder
	out.Grow(end)
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == s[0]:
			return out.String(), i + 1, nil
		case c != '\\':
			out.WriteByte(c)
		default:
			r, length := readEscape(s[i:])
			if length == 0 {
				return "", i, errors.New("a backslash starts no valid escape")
			}
			out.WriteRune(r)
			i += length - 1
		}
	}
	return "", len(s), errCutShort
}

func readEscape(s string) (r rune, length int) {
	code := func(s string) rune {
		if len(s) >= 6 && s[:2] == `\u` {
			if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
				return rune(n)
			}
		}
		return -1
	}
	if len(s) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`"'\/bfnrt`, s[1]); i >= 0 {
		return rune("\"'\\/\b\f\n\r\t"[i]), 2
	}
	if r = code(s); r >= 0 && !utf16.IsSurrogate(r) {
		return r, 6
	} else if r >= 0 {
		if r = utf16.DecodeRune(r, code(s[6:])); r != utf8.RuneError {
			return r, 12
		}
	}
	return 0, 0
}

func kindOfWord(word string) Kind {
	switch {
	case word == "null":
		return Null
	case word == "true" || word == "false":
		return Bool
	case isNumber(word):
		return Number
	}
	return String
}

// isNumber follows JSON's grammar, so 007 stays text.
func isNumber(s string) bool {
	digits := func() bool {
		start := len(s)
		for s != "" && s[0]-'0' < 10 {
			s = s[1:]
		}
		return len(s) < start
	}
	skip := func(a, b byte) bool {
		found := s != "" && (s[0] == a || s[0] == b)
		if found {
			s = s[1:]
		}
		return found
	}
	if skip('-', '-'); !skip('0', '0') && !digits() || skip('.', '.') && !digits() {
		return false
	}
	if skip('e', 'E') {
		skip('+', '-')
		return digits() && s == ""
	}
	return s == ""
}
