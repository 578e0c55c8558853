package expr

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

func (s site) comparable(args []*Expr) ([]*Expr, bool) {
	args, ok := s.unify(args, true)
	if ok && args[0].Type.Kind.IsNested() {
		s.refuse("cannot compare values of type %s", args[0].Type)
		return nil, false
	}
	return args, ok
}

func (s site) compare(op string, a, b *Expr) *Expr {
	args, ok := s.comparable([]*Expr{a, b})
	if !ok {
		return invalid
	}
	t := args[0].Type
	if hasDate(t.Kind) && op != "=" && op != "<>" {
		args = []*Expr{s.orderable(args[0]), s.orderable(args[1])}
	}
	if op == ">" || op == ">=" {
		op, args = "<"+op[1:], []*Expr{args[1], args[0]}
	}
	// The outcome when the left is less, equal or greater.
	outcomes := [3]bool{strings.Contains(op, "<"), strings.Contains(op, "="), strings.Contains(op, ">")}
	return s.kernel(boolean, args, func(f frame, v []*vector) *vector {
		out, null, a, b := temporary[bool](f.scratch, f.n), f.nulls(v...), v[0], v[1]
		switch formOf(t.Kind) {
		case intForm:
			compareEach(out, op, a.ints, b.ints, a.mask, b.mask)
		case floatForm:
			compareEach(out, op, a.floats, b.floats, a.mask, b.mask)
		case decimalForm:
			compareEachDecimal(out, outcomes, a, b)
		default:
			if t.Kind == connector.String && outcomes[0] == outcomes[2] {
				for i := range out {
					out[i] = (a.text(i) == b.text(i)) == outcomes[1]
				}
				break
			}
			for i := range out {
				out[i] = (null == nil || !null[i]) && outcomes[1+order(t.Kind, a, i, b, i)]
			}
		}
		return &vector{mask: everyRow, null: null, bools: out}
	})
}

func compareEach[T int64 | float64](out []bool, op string, left, right []T, leftMask, rightMask int) {
	switch op {
	case "<":
		for i := range out {
			out[i] = left[i&leftMask] < right[i&rightMask]
		}
	case "<=":
		for i := range out {
			out[i] = left[i&leftMask] <= right[i&rightMask]
		}
	default:
		equal := op == "="
		for i := range out {
			out[i] = (left[i&leftMask] == right[i&rightMask]) == equal
		}
	}
}

func compareEachDecimal(out []bool, outcomes [3]bool, a, b *vector) {
	left, right, leftMask, rightMask := a.decimals, b.decimals, a.mask, b.mask
	if outcomes[0] == outcomes[2] {
		for i := range out {
			out[i] = (left[i&leftMask] == right[i&rightMask]) == outcomes[1]
		}
		return
	}
	orEqual := uint64(count(outcomes[1]))
	for i := range out {
		out[i] = borrows(left[i&leftMask], right[i&rightMask], orEqual) != 0
	}
}

// borrows is 1 if x - y - extra is negative.
func borrows(x, y decimal128.Num, extra uint64) uint64 {
	const sign = 1 << 63
	highX, highY := uint64(x.HighBits())^sign, uint64(y.HighBits())^sign
	_, borrow := bits.Sub64(x.LowBits(), y.LowBits(), extra)
	_, borrow = bits.Sub64(highX, highY, borrow)
	return borrow
}

// order compares two values of one type that is not nested.
func order(k connector.Kind, a *vector, i int, b *vector, j int) int {
	switch i, j = i&a.mask, j&b.mask; formOf(k) {
	case boolForm:
		return count(a.bools[i]) - count(b.bools[j])
	case intForm:
		return cmp.Compare(a.ints[i], b.ints[j])
	case floatForm:
		return cmp.Compare(-b.floats[j], -a.floats[i]) // NaN comes last
	case decimalForm:
		return a.decimals[i].Cmp(b.decimals[j])
	}
	if k == connector.Numeric {
		return compareNumerics(a.text(i), b.text(j))
	}
	return strings.Compare(a.text(i), b.text(j))
}

func compareNumerics(x, y string) int {
	if rankX, rankY := specialRank(x), specialRank(y); rankX != 0 || rankY != 0 {
		return cmp.Compare(rankX, rankY)
	}
	signX, wholeX, fractionX := splitNumeric(x)
	signY, wholeY, fractionY := splitNumeric(y)
	size := cmp.Or(cmp.Compare(len(wholeX), len(wholeY)), strings.Compare(wholeX, wholeY), strings.Compare(fractionX, fractionY))
	return cmp.Or(cmp.Compare(signX, signY), signX*size)
}

// splitNumeric leaves out the zeros at both ends.
func splitNumeric(numeric string) (sign int, whole, fraction string) {
	whole, fraction, _ = strings.Cut(strings.TrimLeft(numeric, "-0"), ".")
	fraction = strings.TrimRight(fraction, "0")
	switch {
	case whole == "" && fraction == "":
		return 0, "", ""
	case numeric[0] == '-':
		return -1, whole, fraction
	}
	return 1, whole, fraction
}

// orderable fails on a date such as 2019-06-00, which is stored out of order.
// The infinities and 0000-00-00 are in their right places.
func (s site) orderable(e *Expr) *Expr {
	afterZeroDate, firstReal := scalar.PartialTimestamp(0, 0, 1, 0), scalar.PartialTimestamp(10_000, 0, 0, 0)
	if e.is(connector.Date) {
		afterZeroDate, firstReal = int64(scalar.PartialDate(0, 0, 1)), int64(scalar.PartialDate(10_000, 0, 0))
	}
	return s.kernel(e.Type, []*Expr{e}, func(f frame, v []*vector) *vector {
		for i, x := range v[0].ints {
			if x < firstReal && x >= afterZeroDate && !v[0].isNull(i) && (f.skip == nil || !f.skip[i]) {
				return s.fail(f, i, errNoCalendar(e.Type.Kind, x))
			}
		}
		return v[0]
	})
}

func errNoCalendar(k connector.Kind, value int64) error {
	shown := scalar.AppendTimestamp(nil, value)
	if k == connector.Date {
		shown = scalar.AppendDate(nil, int32(value))
	}
	return fmt.Errorf("%s is no day of the calendar; leave such values out with NULLIF or CASE", shown)
}
