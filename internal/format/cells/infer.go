package cells

import (
	"bytes"
	"fmt"
	"unicode"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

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
	if h.point != 0 {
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
	switch points, commas := s.proven[0], s.proven[1] && s.Commas; {
	case commas && !points && e.numbers[0].fractions == 0:
		h.point = ','
	case commas:
		h.point = contested
	case points && !s.proven[1] && e.numbers[0].grouped:
		h.point = '.'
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
	case e.others > 0 && hasUnit(e.other):
		return text, fmt.Sprintf("values like %q carry a unit; remove it, or convert them in a transform", e.other)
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

// hasUnit reports whether a cell is a number with a currency or percent sign.
func hasUnit(cell []byte) bool {
	bare := bytes.TrimFunc(cell, func(r rune) bool { return r == '%' || unicode.Is(unicode.Sc, r) })
	_, pointed := respell(nil, trim(bare), '.')
	_, commaed := respell(nil, trim(bare), ',')
	return len(bare) < len(cell) && (pointed || commaed)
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
