package excel

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/culvert-data/culvert/internal/scalar"
)

type cellKind uint8

const (
	textCell cellKind = iota // also an error value, such as #N/A
	boolCell
	numberCell
	dateCell
	timestampCell
	timeCell
	durationCell
	faultyCell // text says what is wrong with it
	cellKinds
)

// cell is a cell that holds something.
type cell struct {
	text   []byte  // of a text cell, or the digits of a whole number that no double holds
	number float64 // of a number or boolean
	micros int64   // of a date or time
	column int32
	kind   cellKind
	zeros  uint8
	clock  bool // the number is shown as a time of day
}

// row is valid until the next is read. Its cells are in the order of their columns.
type row struct {
	number int64 // from 1
	cells  []cell
}

// sheet returns rows in rising order, and then io.EOF.
type sheet func() (row, error)

// workbook is what the two kinds of file have in common.
type workbook struct {
	names      []string // of the worksheets
	open       func(index int) (sheet, error)
	formats    []numberFormat // by style
	from1904   bool
	strings    []byte // the shared ones, one after another
	stringEnds []int32
}

func damaged(what string, args ...any) error {
	return fmt.Errorf("the workbook is damaged: "+what, args...)
}

var errWideRow = fmt.Errorf("a row holds more than %d MiB", maxRowBytes>>20)

// endString completes the shared string that was appended last.
func (w *workbook) endString() error {
	if w.stringEnds = append(w.stringEnds, int32(len(w.strings))); len(w.strings)+4*len(w.stringEnds) > maxHeldBytes {
		return fmt.Errorf("the workbook's distinct texts take more than %d MiB; save the sheet as CSV", maxHeldBytes>>20)
	}
	return nil
}

func (w *workbook) sharedString(i int64) (cell, error) {
	if i < 0 || i >= int64(len(w.stringEnds)) {
		return cell{}, damaged("a cell refers to a text that is missing")
	}
	start := int32(0)
	if i > 0 {
		start = w.stringEnds[i-1]
	}
	return cell{text: w.strings[start:w.stringEnds[i]]}, nil
}

// Serial numbers of 1970-01-01. Excel's 1900 has a 29 February, as day 60.
const (
	epochFrom1900 = 25_569
	epochFrom1904 = 24_107
	firstSoundDay = 61
	lastDay       = 2_958_465 // 9999-12-31
	millisPerDay  = 86_400_000
)

// number gives a stored number the meaning that its style has. Excel keeps time to the millisecond.
func (w *workbook) number(v float64, style int64) cell {
	var f numberFormat
	if style >= 0 && style < int64(len(w.formats)) {
		f = w.formats[style]
	}
	c := cell{kind: numberCell, number: v, zeros: uint8(f.zeros), clock: f.clock && !f.date}
	if !f.date && !f.clock || !(math.Abs(v) < lastDay+1) {
		return c
	}
	days := math.Floor(v)
	micros := (int64(days)*millisPerDay + int64(math.Round((v-days)*millisPerDay))) * 1000
	day, clock := scalar.FloorDiv(micros, scalar.MicrosPerDay)
	switch {
	case f.elapsed || (c.clock && (v < 0 || micros == scalar.MicrosPerDay)):
		c.kind, c.micros = durationCell, micros
		return c
	case day == 0 && (c.clock || !w.from1904):
		c.kind, c.micros = timeCell, micros
		return c
	case w.from1904:
		day -= epochFrom1904
	case day == firstSoundDay-1:
		return cell{kind: faultyCell, text: []byte("the cell holds 29 February 1900, a day that only Excel has")}
	case day > 0 && day < firstSoundDay:
		day -= epochFrom1900 - 1
	default:
		day -= epochFrom1900
	}
	if c.kind, c.micros = timestampCell, day*scalar.MicrosPerDay+clock; clock == 0 && !f.clock {
		c.kind = dateCell
	}
	return c
}

// appendText spells a cell's value, whatever its display.
func (c *cell) appendText(dst []byte) []byte {
	switch c.kind {
	case boolCell:
		return strconv.AppendBool(dst, c.number != 0)
	case dateCell:
		return scalar.AppendDate(dst, int32(c.micros/scalar.MicrosPerDay))
	case timestampCell:
		return scalar.AppendTimestamp(dst, c.micros)
	case timeCell, durationCell:
		return scalar.AppendClock(dst, c.micros)
	case numberCell:
		if c.text == nil && c.isWhole() {
			return strconv.AppendFloat(dst, c.number, 'f', -1, 64)
		} else if c.text == nil {
			return scalar.AppendFloat(dst, c.number, 64)
		}
	}
	return append(dst, c.text...)
}

func (c *cell) isWhole() bool {
	return c.number == math.Trunc(c.number) && math.Abs(c.number) < 1<<63
}

// isPadded reports a number that is shown with leading zeros, as codes are.
func (c *cell) isPadded() bool {
	return c.kind == numberCell && c.zeros > 0 && c.isWhole() && c.number >= 0 && c.number < math.Pow10(int(c.zeros)-1)
}

func (c *cell) fault() error { return errors.New(string(c.text)) }

// columnLetters returns A for 0, and AA for 26.
func columnLetters(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return columnLetters(column/26-1) + columnLetters(column%26)
}
