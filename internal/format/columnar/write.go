package columnar

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

// MaxRowBytes is the most that one written row may hold.
const MaxRowBytes = 256 << 20

// Layout says how a format stores the columns of one table.
type Layout struct {
	Types   []connector.Type // as stored
	refuses []Refuse
	format  string
}

// Refuse returns why a format cannot store some ordinary value of a column that is not nested,
// and its row; or nil. It looks at the rows from one position up to another.
type Refuse func(t *connector.Type, values arrow.Array, from, to int) (int, error)

// NewLayout checks a table. standIn returns the type in which the format stores values of a type that is not nested.
func NewLayout(format string, t *connector.Table, standIn func(connector.Type) connector.Type, refuse func(connector.Column) Refuse) (*Layout, error) {
	l := &Layout{format: format}
	var problems []error
	for _, c := range t.Columns {
		stored, err := storedType(c.Type, standIn, 0)
		if err != nil {
			problems = append(problems, fmt.Errorf("table %s, column %s: %s cannot hold it: %w", t.ID, c.Name, format, err))
		}
		l.Types, l.refuses = append(l.Types, stored), append(l.refuses, refuse(c))
	}
	return l, errors.Join(problems...)
}

func storedType(t connector.Type, standIn func(connector.Type) connector.Type, depth int) (connector.Type, error) {
	var err error
	inner := func(t connector.Type) connector.Type {
		stored, problem := storedType(t, standIn, depth+1)
		if err == nil {
			err = problem
		}
		return stored
	}
	switch {
	case depth > MaxDepth:
		return t, ErrTooDeep
	case t.Kind == connector.Array:
		t = connector.ArrayOf(inner(*t.Elem))
	case t.Kind == connector.Map:
		t = connector.MapOf(inner(*t.Key), inner(*t.Elem))
	case t.Kind == connector.Row && len(t.Fields) == 0:
		return t, errors.New("a row has no fields")
	case t.Kind == connector.Row:
		t.Fields = slices.Clone(t.Fields)
		for i := range t.Fields {
			t.Fields[i].Type = inner(t.Fields[i].Type)
		}
	default:
		t = standIn(t)
	}
	return t, err
}

// Each hands over a batch's columns in their stored types, in pieces of modest size.
// A value that the format cannot hold is an error.
func (l *Layout) Each(b connector.Batch, write func(columns []arrow.Array) error) error {
	const pieceRows, pieceBytes = 8192, 4 << 20
	n := b.Len()
	var size int64
	for i, values := range b.Rows.Columns() {
		size += weigh(values, 0, n)
		if size > MaxRowBytes && n == 1 {
			return b.ValueError(0, i, fmt.Errorf("the row is larger than %d MiB", MaxRowBytes>>20))
		}
	}
	if n > pieceRows || (n > 1 && size > pieceBytes) {
		if err := l.Each(b.Slice(0, n/2), write); err != nil {
			return err
		}
		return l.Each(b.Slice(n/2, n), write)
	}
	stored := make([]arrow.Array, len(l.Types))
	for i := range stored {
		var err error
		if stored[i], err = columns.ConvertColumn(b, i, l.Types[i]); err != nil {
			return err
		}
		if row, err := l.check(l.refuses[i], &l.Types[i], stored[i], 0, n); err != nil {
			return b.ValueError(row, i, err)
		}
	}
	return write(stored)
}

// weigh returns about how many bytes some rows take. Unlike Arrow's own count, it heeds slices of nested arrays.
func weigh(values arrow.Array, from, to int) int64 {
	size := 8 * int64(to-from)
	if from == to {
		return 0
	}
	switch a := values.(type) {
	case array.BinaryLike:
		size += a.ValueOffset64(to-1) + int64(a.ValueLen(to-1)) - a.ValueOffset64(from)
	case array.ListLike:
		first, _ := a.ValueOffsets(from)
		_, end := a.ValueOffsets(to - 1)
		size += weigh(a.ListValues(), int(first), int(end))
	case *array.Struct:
		for i := range a.NumField() {
			size += weigh(a.Field(i), from, to)
		}
	}
	return size
}

func (l *Layout) check(refuse Refuse, t *connector.Type, values arrow.Array, from, to int) (int, error) {
	if !t.Kind.IsNested() {
		if row := firstExtraordinary(t, values, from, to); row >= 0 {
			return row, fmt.Errorf("%s cannot hold the %s %s; cast the column to string, or replace the value, in a transform", l.format, t.Kind, t.AppendText(nil, values, row))
		}
		return refuse(t, values, from, to)
	}
	for row := from; row < to; row++ {
		if values.IsValid(row) {
			if err := l.checkInside(refuse, t, values, row); err != nil {
				return row, err
			}
		}
	}
	return 0, nil
}

func (l *Layout) checkInside(refuse Refuse, t *connector.Type, values arrow.Array, row int) (err error) {
	switch a := values.(type) {
	case *array.Struct:
		for i := 0; i < len(t.Fields) && err == nil; i++ {
			_, err = l.check(refuse, &t.Fields[i].Type, a.Field(i), row, row+1)
		}
	case *array.List:
		from, to := a.ValueOffsets(row)
		_, err = l.check(refuse, t.Elem, a.ListValues(), int(from), int(to))
	case *array.Map:
		from, to := a.ValueOffsets(row)
		for i := from; i < to; i++ {
			if columns.IsNull(a.Keys(), int(i)) {
				return fmt.Errorf("%s cannot hold a map with a NULL key", l.format)
			}
		}
		if _, err = l.check(refuse, t.Key, a.Keys(), int(from), int(to)); err == nil {
			_, err = l.check(refuse, t.Elem, a.Items(), int(from), int(to))
		}
	}
	return err
}

// firstExtraordinary is [connector.Type.IsOrdinary] over many rows. It returns -1 if all are.
func firstExtraordinary(t *connector.Type, values arrow.Array, from, to int) int {
	switch t.Kind {
	case connector.Date:
		for i, days := range columns.Values[int32](values)[from:to] {
			if !scalar.IsCalendarDate(days) && values.IsValid(from+i) {
				return from + i
			}
		}
	case connector.Timestamp, connector.TimestampTZ:
		for i, micros := range columns.Values[int64](values)[from:to] {
			if !scalar.IsCalendarTimestamp(micros) && values.IsValid(from+i) {
				return from + i
			}
		}
	case connector.Decimal:
		for i, units := range columns.Values[decimal128.Num](values)[from:to] {
			if units.HighBits() == math.MaxInt64 && values.IsValid(from+i) {
				return from + i
			}
		}
	case connector.Numeric:
		for row := from; row < to; row++ {
			if values.IsValid(row) && !t.IsOrdinary(values, row) {
				return row
			}
		}
	}
	return -1
}

// FirstWithin returns the first row whose 64-bit value is from low to high, or -1. It serves a [Refuse].
func FirstWithin(values arrow.Array, from, to int, low, high int64) int {
	for i, v := range columns.Values[int64](values)[from:to] {
		if v >= low && v <= high && values.IsValid(from+i) {
			return from + i
		}
	}
	return -1
}

// ValidRows appends the positions of the values that are not NULL.
func ValidRows(rows []int32, values arrow.Array) []int32 {
	n, start := values.Len(), len(rows)
	rows = slices.Grow(rows, n)[:start+n]
	added, kept := rows[start:], 0
	switch values.NullN() {
	case n:
	case 0:
		for i := range added {
			added[i] = int32(i)
		}
		kept = n
	default:
		bits, offset := values.NullBitmapBytes(), uint(values.Data().Offset())
		for i := range uint(n) {
			added[kept] = int32(i)
			kept += int(bits[(i+offset)/8] >> ((i + offset) % 8) & 1)
		}
	}
	return rows[:start+kept]
}
