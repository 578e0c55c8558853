package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // a name in backticks or double quotes
	stringToken
	numberToken
	symbolToken
)

type token struct {
	kind    tokenKind
	text    string // without quotes
	key     string // a word in upper case, or a symbol
	at, end int
}

// String leaves out the text of a string, which may be a password.
func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end of the query"
	case stringToken:
		return "a string"
	}
	return fmt.Sprintf("%.40q", t.text)
}

// scan reads the first token at or after an offset.
func (p *parser) scan(at int) token {
	at = p.skipSpace(at)
	rest := p.text[at:]
	first, size := utf8.DecodeRuneInString(rest)
	kind := symbolToken
	switch {
	case rest == "":
		return token{at: at, end: at}
	case first == '\'':
		return p.scanQuoted(stringToken, at)
	case first == '`' || first == '"':
		return p.scanQuoted(quotedToken, at)
	case digitsIn(rest) > 0 || (first == '.' && digitsIn(rest[1:]) > 0):
		kind, size = numberToken, numberLength(rest)
		if wordLength(rest[size:]) > 0 {
			p.failAt(at, "a number runs into letters; put a name that starts with a digit in backticks")
		}
	case wordLength(rest) > 0:
		kind, size = wordToken, wordLength(rest)
	case len(rest) > 1:
		switch rest[:2] {
		case "<=", ">=", "<>", "!=", "||", "::":
			size = 2
		}
	}
	return token{kind: kind, text: rest[:size], key: strings.ToUpper(rest[:size]), at: at, end: at + size}
}

func (p *parser) skipSpace(at int) int {
	for {
		rest := strings.TrimLeftFunc(p.text[at:], unicode.IsSpace)
		at = len(p.text) - len(rest)
		var closed bool
		switch {
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			if _, rest, closed = strings.Cut(rest[2:], "*/"); !closed {
				p.failAt(at, "this comment is not closed")
			}
		default:
			return at
		}
		at = len(p.text) - len(rest)
	}
}

func (p *parser) scanQuoted(kind tokenKind, at int) token {
	quote := p.text[at : at+1]
	for end := at + 1; end < len(p.text); end++ {
		if p.text[end] != quote[0] {
			continue
		}
		if strings.HasPrefix(p.text[end+1:], quote) {
			end++
			continue
		}
		if kind == quotedToken && end == at+1 {
			p.failAt(at, "a name cannot be empty; a string takes single quotes")
		}
		return token{kind: kind, text: strings.ReplaceAll(p.text[at+1:end], quote+quote, quote), at: at, end: end + 1}
	}
	p.failAt(at, "this quote is not closed")
	return token{}
}

func digitsIn(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }

func numberLength(text string) int {
	n := digitsIn(text)
	if strings.HasPrefix(text[n:], ".") {
		n += 1 + digitsIn(text[n+1:])
	}
	if n+1 < len(text) && text[n]|0x20 == 'e' {
		exponent := n + 1
		if text[exponent] == '+' || text[exponent] == '-' {
			exponent++
		}
		if digits := digitsIn(text[exponent:]); digits > 0 {
			return exponent + digits
		}
	}
	return n
}

func wordLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || r == '$' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	}))
}
