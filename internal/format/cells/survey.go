package cells

import (
	"bytes"
	"fmt"

	"github.com/culvert-data/culvert/connector"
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

// Habit is how a column's cells are to be read. The zero Habit takes whatever is not ambiguous.
type Habit struct {
	// Inferred says that the column's type came from a sample. A cell that the type would
	// change, such as 007 or 1.10, is then an error.
	Inferred bool

	point byte // '.', ',' or contested; 0 when nothing is known
	order order
	typed bool
}

// Typed returns the habit for values that their file marks as numbers, as JSON does.
func (h Habit) Typed() Habit {
	h.point, h.typed = '.', true
	return h
}

// contested marks a column of numbers like 1.234 in a file that elsewhere has decimal commas.
const contested = '?'

// Or fills in what h does not know.
func (h Habit) Or(other Habit) Habit {
	if h.point == 0 || (h.point == contested && other.point != 0) {
		h.point = other.point
	}
	if h.order == 0 {
		h.order = other.order
	}
	h.Inferred = h.Inferred || other.Inferred
	return h
}

// Habit returns what the sample proves about a column's decimal mark and order of day and month.
func (s *Survey) Habit(column int) Habit {
	e := s.column(column)
	h := Habit{point: s.style.point, order: s.style.order}
	if h.order == 0 && e.ruledOut != 0 {
		h.order = eitherOrder &^ e.ruledOut
	}
	if h.point == 0 {
		h.point = e.provenMark()
	}
	if h.point != 0 || !s.Commas {
		return h
	}
	if s.proven == nil {
		s.proven = new([2]bool)
		for i := range s.columns {
			if mark := s.columns[i].provenMark(); mark != 0 {
				s.proven[bytes.IndexByte(marks[:], mark)] = true
			}
		}
	}
	if s.proven[1] {
		if h.point = contested; !s.proven[0] && e.numbers[0].fractions == 0 {
			h.point = ','
		}
	}
	return h
}

// provenMark returns the only decimal mark under which all of the column's numbers are numbers.
func (e *evidence) provenMark() byte {
	numbers := e.cells - e.others - e.bools - e.dates - e.clocks
	for i, mark := range marks {
		if t := e.numbers[i]; t.count == numbers && e.numbers[1-i].count < numbers && t.fractions > 0 && e.others <= numbers {
			return mark
		}
	}
	return 0
}

// Seen reports whether the column had any cell that is not blank.
func (s *Survey) Seen(column int) bool { return s.column(column).cells > 0 }

// Type returns the narrowest type that keeps every cell of the sample as it is. Where that is
// text although the column looks like something else, doubt completes "column x is read as text: ".
func (s *Survey) Type(column int) (t connector.Type, doubt string) {
	e, text := s.column(column), connector.String.Type()
	switch {
	case e.cells == 0 || e.code || e.others > plainlyText:
		return text, ""
	case e.others > 0:
		if e.cells >= 3*e.others {
			doubt = fmt.Sprintf("it holds %q among its numbers, dates or booleans; correct that, or name it in null_format", e.other)
		}
		return text, doubt
	case e.bools == e.cells:
		return connector.Bool.Type(), ""
	case e.clocks == e.cells:
		return connector.Time.Type(), ""
	case e.dates == e.cells:
		return e.dateType(s.Habit(column).order)
	case e.bools+e.clocks+e.dates > 0:
		return text, ""
	}
	point := s.Habit(column).point
	numbers := e.numbers[max(bytes.IndexByte(marks[:], point), 0)]
	told := s.style.point != 0
	if numbers.count < e.cells || point == contested && e.marked != nil || !told && (point == ',' && !s.Commas || numbers.grouped && numbers.fractions == 0) {
		return text, fmt.Sprintf(`the decimal mark in numbers like %q is not certain; set decimal_separator to "." or ","`, e.marked)
	}
	return numbers.numberType(), ""
}

func (e *evidence) dateType(known order) (t connector.Type, doubt string) {
	switch {
	case e.unordered != nil && known&^e.ruledOut == 0:
		return connector.String.Type(), fmt.Sprintf("in dates like %q, %v", e.unordered, errOrder)
	case e.zoned == e.cells:
		return connector.TimestampTZ.Type(), ""
	case e.zoned > 0:
		return connector.String.Type(), "only some of its timestamps have a time zone; declare it as timestamp_tz to read the others as UTC"
	case e.timed > 0:
		return connector.Timestamp.Type(), ""
	}
	return connector.Date.Type(), ""
}

func (t *tally) numberType() connector.Type {
	// Later rows may hold larger numbers than the sample.
	const headroom = 4
	plain := !t.exponent && t.specials == 0
	switch {
	case t.specials == t.count, plain && t.fractions == 0 && t.wide:
		return connector.String.Type()
	case plain && t.fractions == 0:
		return connector.Int64.Type()
	case plain && t.fewest == t.most && t.most <= 9 && t.whole+t.most+headroom <= 18:
		return connector.DecimalOf(18, t.most)
	case !t.inexact && !t.padded && (!plain || t.fewest < t.most || t.most > 9):
		return connector.Float64.Type()
	case plain && t.fewest == t.most && t.whole+t.most <= scalar.MaxPrecision:
		return connector.DecimalOf(scalar.MaxPrecision, t.most)
	}
	return connector.Numeric.Type()
}
