package cells

import (
	"bytes"
	"fmt"

	"github.com/culvert-data/culvert/internal/scalar"
)

// Survey learns from a sample of cells what each column holds and how it is spelled.
type Survey struct {
	// Commas says that a comma between digits may be taken for a decimal mark without being
	// told, as in a file separated by semicolons. Elsewhere 1,2 is as likely a list.
	Commas bool

	style   *Style
	columns []evidence
	scratch [64]byte
	proven  *[2]bool // whether some column proves a decimal point, or a decimal comma
}

// NewSurvey returns a survey that has seen nothing.
func (s *Style) NewSurvey() *Survey { return &Survey{style: s} }

// evidence counts the cells of a column by what they could be.
type evidence struct {
	cells, bools, clocks int
	dates, zoned, timed  int
	ruledOut             order
	unordered            []byte // an example
	numbers              [2]tally
	marked               []byte // a number that depends on the decimal mark
	others               int
	other                []byte // the first cell that can only be text
	code                 bool
}

// tally describes the cells that are numbers under one decimal mark.
type tally struct {
	count, fractions, specials int
	whole, fewest, most        int // digits before the mark; places of those that have any
	exponent, grouped, padded  bool
	inexact                    bool // some number is no double
	wide                       bool // some whole number is no bigint
}

var marks = [2]byte{'.', ','}

// After this many cells of plain text a column is text, and nobody wonders why.
const plainlyText = 20

func (s *Survey) column(i int) *evidence {
	for len(s.columns) <= i {
		s.columns = append(s.columns, evidence{})
	}
	return &s.columns[i]
}

// Add notes one cell of a column. Blank cells count as NULL.
func (s *Survey) Add(column int, text []byte) {
	e := s.column(column)
	if e.others > plainlyText {
		return
	}
	if text = trim(text); len(text) == 0 {
		return
	}
	e.cells, s.proven = e.cells+1, nil
	switch {
	case s.style.patterned && s.addTemporal(e, text):
	case s.addNumber(e, text):
	case isBool(text):
		e.bools++
	case s.addTemporal(e, text):
	default:
		e.addOther(text)
	}
}

// AddText notes a value that its file marks as text. It may be a date or a time, but no number.
func (s *Survey) AddText(column int, text []byte) {
	if e := s.column(column); e.others <= plainlyText {
		if e.cells++; !s.addTemporal(e, text) {
			e.addOther(text)
		}
	}
}

func (e *evidence) addOther(text []byte) {
	if e.others++; e.others == 1 {
		e.other = fmt.Appendf(nil, "%.40s", text)
	}
}

func isBool(text []byte) bool {
	return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}

func (s *Survey) addNumber(e *evidence, text []byte) (found bool) {
	// Only three places can also be a thousand.
	if _, places, ok := quick(text); ok && places != 3 && (places == 0 || e.marked != nil) {
		n := number{plain: text, whole: countDigits(bytes.TrimPrefix(text, []byte("-"))), places: places}
		if e.numbers[0].add(&n); places == 0 {
			e.numbers[1].add(&n)
		}
		return true
	}
	if len(text) > len("1234-") && text[4] == '-' && countDigits(text) == 4 {
		return false
	}
	for i, mark := range marks {
		n, ok := respell(s.scratch[:0], text, mark)
		if !ok {
			continue
		}
		found, e.code = true, e.code || n.code
		e.numbers[i].add(&n)
		if n.places == 0 && !n.grouped && i == 0 {
			e.numbers[1].add(&n)
			break
		}
		if e.marked == nil {
			e.marked = fmt.Appendf(nil, "%.40s", text)
		}
	}
	return found
}

func (t *tally) add(n *number) {
	t.count++
	if n.special {
		t.specials++
		return
	}
	t.whole = max(t.whole, n.whole)
	t.exponent, t.grouped, t.padded = t.exponent || n.exponent, t.grouped || n.grouped, t.padded || n.padded()
	if n.places > 0 {
		if t.fractions++; t.fractions == 1 || n.places < t.fewest {
			t.fewest = n.places
		}
		t.most = max(t.most, n.places)
	} else if n.whole > 18 && !n.exponent {
		_, err := scalar.ParseInt(n.plain, 64)
		t.wide = t.wide || err != nil
	}
	if !t.inexact && (n.exponent || n.whole+n.places > floatDigits) {
		_, exact := n.float()
		t.inexact = !exact
	}
}

func (s *Survey) addTemporal(e *evidence, text []byte) bool {
	if !s.style.patterned && len(text) >= len("1000-01-01") && text[0] > '0' && text[4] == '-' {
		if _, zoned, err := scalar.ParseTimestamp(text, scalar.CalendarDates); err == nil {
			e.addDate(len(text) > len("1000-01-01"), zoned)
			return true
		}
	}
	if m, err := s.style.moment(text); err == nil {
		e.addDate(m.timed, m.zoned)
		if m.unordered {
			if e.ruledOut |= eitherOrder &^ m.orders(); e.unordered == nil {
				e.unordered = bytes.Clone(text)
			}
		}
		return true
	}
	if _, ok := s.style.clock(text, true); ok {
		e.clocks++
		return true
	}
	return false
}

func (e *evidence) addDate(timed, zoned bool) {
	if e.dates++; timed {
		e.timed++
	}
	if zoned {
		e.zoned++
	}
}
