// Package javatime prints and parses dates with the patterns of Java's DateTimeFormatter,
// in US English, and reads Java's names for time zones.
//
// Parsing is stricter than Java's default: February 30 is an error, not February 28.
package javatime

import (
	"errors"
	"fmt"
	"strings"
)

// Parts is a set of the parts that a pattern or a value has.
type Parts uint8

// The parts of a moment.
const (
	Date Parts = 1 << iota
	Time
	Offset
)

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	source   string
	items    []item
	needs    Parts
	mentions Parts
}

// item is a run of one pattern letter, literal text, or an optional section.
type item struct {
	letter  byte // 0 for text, '[' for a section
	count   int
	text    string
	reserve int    // digits that a number of open width leaves for the numbers that touch it
	section []item // of '['
	needs   Parts
}

const maxSectionDepth = 8

// Compile reads a pattern such as yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX.
func Compile(pattern string) (*Pattern, error) {
	c := compiler{rest: pattern}
	items, needs, err := c.sequence(0)
	if err == nil && c.seen['Y'] && !c.seen['w'] {
		err = errors.New("the letter Y is the week-based year, which is off by one around New Year; write y")
	}
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	return &Pattern{source: pattern, items: items, needs: needs, mentions: c.mentions}, nil
}

// String returns the pattern as written.
func (p *Pattern) String() string { return p.source }

// Needs returns the parts that the pattern uses outside its optional sections.
func (p *Pattern) Needs() Parts { return p.needs }

// Mentions returns the parts that the pattern uses anywhere.
func (p *Pattern) Mentions() Parts { return p.mentions }

type compiler struct {
	rest     string
	seen     [128]bool
	mentions Parts
}

func (c *compiler) sequence(depth int) (items []item, needs Parts, err error) {
	for c.rest != "" {
		var next item
		switch first := c.rest[0]; {
		case first == ']' && depth > 0:
			c.rest = c.rest[1:]
			return reserveDigits(items), needs, nil
		case first == '[' && depth == maxSectionDepth:
			err = errors.New("optional sections nest too deeply")
		case first == '[':
			c.rest, next.letter = c.rest[1:], '['
			next.section, next.needs, err = c.sequence(depth + 1)
		case first == '\'':
			next.text, err = c.quoted()
		case strings.IndexByte("]{}#", first) >= 0:
			err = fmt.Errorf("%c must be in single quotes", first)
		case isLetter(first):
			next, err = c.field(first)
			needs |= next.needs
		default:
			next.text, c.rest = c.rest[:1], c.rest[1:]
		}
		if err != nil {
			return nil, 0, err
		}
		items = append(items, next)
	}
	return reserveDigits(items), needs, nil
}

func (c *compiler) quoted() (string, error) {
	for end := 1; end < len(c.rest); end++ {
		if c.rest[end] != '\'' {
			continue
		}
		if end+1 < len(c.rest) && c.rest[end+1] == '\'' {
			end++
			continue
		}
		text := c.rest[1:end]
		if c.rest = c.rest[end+1:]; text == "" {
			return "'", nil
		}
		return strings.ReplaceAll(text, "''", "'"), nil
	}
	return "", errors.New("a quote is not closed")
}

func (c *compiler) field(letter byte) (item, error) {
	rest := strings.TrimLeft(c.rest, string(letter))
	it := item{letter: letter, count: len(c.rest) - len(rest)}
	var most int
	switch letter {
	case 'y', 'u', 'Y':
		it.needs, most = Date, 9
	case 'M', 'L', 'E', 'G', 'Q', 'q', 'e':
		it.needs, most = Date, 4
	case 'D':
		it.needs, most = Date, 3
	case 'd', 'w':
		it.needs, most = Date, 2
	case 'H', 'h', 'K', 'k', 'm', 's':
		it.needs, most = Time, 2
	case 'a':
		it.needs, most = Time, 1
	case 'S', 'n', 'A':
		it.needs, most = Time, 9
	case 'X', 'x', 'Z':
		it.needs, most = Offset, 5
	case 'z':
		it.needs, most = Offset, 3
	case 'V':
		it.needs, most = Offset, 2
	default:
		return it, fmt.Errorf("the letter %c is not supported; put it in single quotes if it is text", letter)
	}
	if it.count > most || (letter == 'V' && it.count == 1) {
		return it, fmt.Errorf("%.12s is not a supported width of %c", c.rest[:it.count], letter)
	}
	c.rest, c.seen[letter] = rest, true
	c.mentions |= it.needs
	return it, nil
}

// reserveDigits lets yyyyMMdd parse, although a year may have more than four digits.
func reserveDigits(items []item) []item {
	following := 0
	for i := len(items) - 1; i >= 0; i-- {
		items[i].reserve = following
		if least, most := items[i].digits(); least > 0 && least == most {
			following += least
		} else {
			following = 0
		}
	}
	return items
}

// digits returns the widths that a number may have, or zeros for any other item.
func (it *item) digits() (least, most int) {
	switch it.letter {
	case 'y', 'u', 'Y':
		if it.count == 2 {
			return 2, 2
		}
		return it.count, 9
	case 'M', 'L', 'Q', 'q', 'e', 'd', 'w', 'H', 'h', 'K', 'k', 'm', 's':
		if it.count <= 2 {
			return it.count, 2
		}
	case 'D':
		return it.count, 3
	case 'S':
		return it.count, it.count
	case 'n', 'A':
		return it.count, 9
	}
	return 0, 0
}

var (
	monthNames   = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	dayNames     = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
	quarterNames = []string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}
)

// name spells a value of a text field. Values count from 1.
func (it *item) name(value int) string {
	var full, short string
	switch it.letter {
	case 'M', 'L':
		full = monthNames[value-1]
		short = full[:3]
	case 'E', 'e':
		full = dayNames[value-1]
		short = full[:3]
	case 'Q', 'q':
		full, short = quarterNames[value-1], "Q1Q2Q3Q4"[2*value-2:2*value]
	case 'G':
		full, short = [...]string{"Before Christ", "Anno Domini"}[value-1], "BCAD"[2*value-2:2*value]
	case 'a':
		short = "AMPM"[2*value-2 : 2*value]
	}
	if it.count == 4 {
		return full
	}
	return short
}

// names returns how many values a text field has.
func (it *item) names() int {
	switch it.letter {
	case 'M', 'L':
		return 12
	case 'E', 'e':
		return 7
	case 'Q', 'q':
		return 4
	}
	return 2
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
