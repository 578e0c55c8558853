package expr

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
)

const (
	// maxValueBytes is the longest text that a function may grow a value to.
	maxValueBytes = 256 << 20
	// maxColumnBytes is how much text is computed at once, unless two rows, which may be one update, need more.
	maxColumnBytes = 32 << 20
	// maxHeldBytes is the same for all the arguments of a function, and maxHeldRowBytes is what two rows may need.
	maxHeldBytes    = 4 * maxColumnBytes
	maxHeldRowBytes = 1 << 30
)

var (
	errTooLong     = fmt.Errorf("the result would be longer than %d MiB", maxValueBytes>>20)
	errTooMuchHeld = fmt.Errorf("the arguments together are longer than %d MiB", maxHeldRowBytes>>20)
)

// row is what a function sees of one row: its arguments by position, and where its result goes.
// Text is appended to out, and a nested value to nested.
type row struct {
	i           int
	args        []*vector
	typ         *connector.Type
	result      vector
	out         []byte
	nested      *connector.ColumnBuilder
	nestedBytes int
	wasNull     bool

	scratch []byte
	pieces  []string
	memo    map[memoKey]any
}

func (r *row) isNull(arg int) bool { return r.args[arg].isNull(r.i) }
func (r *row) bool(arg int) bool   { v := r.args[arg]; return v.bools[r.i&v.mask] }
func (r *row) int(arg int) int64   { v := r.args[arg]; return v.ints[r.i&v.mask] }
func (r *row) float(arg int) float64 {
	v := r.args[arg]
	return v.floats[r.i&v.mask]
}

func (r *row) decimal(arg int) decimal128.Num {
	v := r.args[arg]
	return v.decimals[r.i&v.mask]
}
func (r *row) bytes(arg int) []byte { return r.args[arg].bytes(r.i) }
func (r *row) text(arg int) string  { return r.args[arg].text(r.i) }

// has reports whether an optional argument is given, and is not NULL.
func (r *row) has(arg int) bool { return arg < len(r.args) && !r.isNull(arg) }

func (r *row) textOr(arg int, otherwise string) string {
	if r.has(arg) {
		return r.text(arg)
	}
	return otherwise
}

// countOr reads a length or a position, held within a range in which sums cannot overflow.
func (r *row) countOr(arg, otherwise int) int {
	const beyondAnyText = 1 << 40
	if r.has(arg) {
		return int(min(max(r.int(arg), -beyondAnyText), beyondAnyText))
	}
	return otherwise
}

// The setters return nil, so that a function can end with them.

func (r *row) setNull() error                    { r.wasNull = true; return nil }
func (r *row) setBool(v bool) error              { r.result.bools[r.i] = v; return nil }
func (r *row) setInt(v int64) error              { r.result.ints[r.i] = v; return nil }
func (r *row) setFloat(v float64) error          { r.result.floats[r.i] = v; return nil }
func (r *row) setDecimal(v decimal128.Num) error { r.result.decimals[r.i] = v; return nil }

// write appends to the row's text.
func (r *row) write(pieces ...string) error {
	for _, piece := range pieces {
		if len(r.out)-int(r.result.offsets[r.i])+len(piece) > maxValueBytes {
			return errTooLong
		}
		r.out = append(r.out, piece...)
	}
	return nil
}

func (r *row) writeRepeated(piece string, times int) error {
	if piece == "" || times <= 0 {
		return nil
	}
	if times > maxValueBytes/len(piece) {
		return errTooLong
	}
	start := len(r.out)
	r.out = append(slices.Grow(r.out, times*len(piece)), piece...)[:start+times*len(piece)]
	for done := len(piece); start+done < len(r.out); done *= 2 {
		copy(r.out[start+done:], r.out[start:start+done])
	}
	return nil
}

// copy makes an argument of the result's type the result.
func (r *row) copy(arg int) error { return r.copyFrom(r.args[arg], r.i) }

func (r *row) copyFrom(v *vector, i int) error {
	if i &= v.mask; v.isNull(i) {
		return r.setNull()
	}
	switch formOf(r.typ.Kind) {
	case boolForm:
		return r.setBool(v.bools[i])
	case intForm:
		return r.setInt(v.ints[i])
	case floatForm:
		return r.setFloat(v.floats[i])
	case decimalForm:
		return r.setDecimal(v.decimals[i])
	case textForm:
		r.out = append(r.out, v.bytes(i)...)
	default:
		columns.AppendValue(r.nested, v.nested, i)
		r.nestedBytes += ValueSize(v.nested, i)
	}
	return nil
}

// rows makes an expression from a function of one row. It is NULL where an argument is,
// unless that argument is marked by orNull.
func (s site) rows(t connector.Type, args []*Expr, compute func(*row) error) *Expr {
	return s.kernel(t, args, func(f frame, values []*vector) *vector {
		strict := make([]*vector, 0, len(args))
		for i, arg := range args {
			if !arg.seesNull {
				strict = append(strict, values[i])
			}
		}
		return s.eachRow(f, &t, values, f.nulls(strict...), compute)
	})
}

func (s site) eachRow(f frame, t *connector.Type, args []*vector, null []bool, compute func(*row) error) *vector {
	r := newRow(f, t, args)
	// What lies under a NULL leaves in the batch, so it must not be another batch's values.
	clear(r.result.ints)
	clear(r.result.floats)
	clear(r.result.decimals)
	ownsNull := false
	for r.i = 0; r.i < f.n; r.i++ {
		if r.wasNull = null != nil && null[r.i]; !r.wasNull {
			start := len(r.out)
			if err := compute(r); err != nil {
				if !s.lenient {
					return s.fail(f, r.i, err)
				}
				r.wasNull = true
			}
			if r.wasNull {
				if !ownsNull {
					null, ownsNull = append(make([]bool, 0, f.n), null...)[:f.n], true
				}
				null[r.i], r.out = true, r.out[:start]
			}
		}
		if r.result.offsets != nil {
			r.result.offsets[r.i+1] = int32(len(r.out))
		} else if r.nested != nil && r.wasNull {
			r.nested.Truncate(r.i)
			r.nested.AppendNull()
		}
		if len(r.out)+r.nestedBytes > maxColumnBytes && f.n > 2 {
			return s.fail(f, r.i, TooManyRowsError{Fit: r.i * 3 / 4})
		} else if len(r.out) > math.MaxInt32 {
			return s.fail(f, r.i, errTooLong)
		}
	}
	result := r.result
	if result.null, result.data = null, r.out; r.nested != nil {
		result.nested = r.nested.Take()
	}
	return &result
}

func newRow(f frame, t *connector.Type, args []*vector) *row {
	r, n := &row{args: args, typ: t, result: vector{mask: everyRow}}, f.n
	switch formOf(t.Kind) {
	case boolForm:
		r.result.bools = make([]bool, n)
	case intForm:
		r.result.ints = temporary[int64](f.scratch, n)
	case floatForm:
		r.result.floats = temporary[float64](f.scratch, n)
	case decimalForm:
		r.result.decimals = temporary[decimal128.Num](f.scratch, n)
	case textForm:
		guess := 0
		for _, v := range args {
			if v.offsets == nil {
				guess += 8 * n
			} else if v.mask == everyRow {
				guess += int(v.offsets[len(v.offsets)-1] - v.offsets[0])
			} else {
				guess += len(v.bytes(0)) * n
			}
		}
		r.result.offsets, r.out = make([]int32, n+1), make([]byte, 0, min(guess, 1<<20))
	default:
		r.nested = connector.NewColumnBuilder(*t)
	}
	return r
}
