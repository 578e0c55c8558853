package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

func (s site) signed(e *Expr) *Expr {
	switch {
	case !e.Type.Kind.IsNumber() && !e.is(connector.Null):
		return s.refuse("%s needs a number, not %s", s.name, e.Type)
	case s.name == "+":
		return e
	case e.is(connector.Float64):
		return s.arithmetic('*', e, s.number("-1"))
	case e.is(connector.Decimal, connector.Numeric, connector.Float32):
		return s.cast(s.arithmetic('*', e, s.number("-1")), e.Type)
	}
	return s.arithmetic('-', s.number("0"), e)
}

func (s site) arithmetic(op byte, a, b *Expr) *Expr {
	for _, e := range []*Expr{a, b} {
		switch k := e.Type.Kind; {
		case hasDate(k) || isClock(k):
			return s.refuse("%c needs numbers, not %s; use DATEADD or DATEDIFF", op, e.Type)
		case !k.IsNumber() && k != connector.Null:
			return s.refuse("%c needs numbers, not %s; CAST it, or join text with ||", op, e.Type)
		}
	}
	// A quotient has the places of its columns; those of a written number do not count.
	places := max(a.Type.Scale, b.Type.Scale)
	args := s.keepExact([]*Expr{a, b}, false)
	if slices.Contains(args, invalid) {
		return invalid
	}
	a, b = args[0], args[1]
	t, _ := common(a.Type, b.Type)
	switch {
	case t.Kind <= connector.Int64:
		t.Kind = max(t.Kind, connector.Int32)
		return s.keepDigits(s.intArithmetic(op, t, s.cast(a, t), s.cast(b, t)), op, a, b)
	case isFloat(t.Kind) && !slices.ContainsFunc(args, isDecimal):
		return s.keepDigits(s.floatArithmetic(op, s.cast(a, double), s.cast(b, double)), op, a, b)
	case a.is(connector.Null) || b.is(connector.Null):
		return s.null(t)
	case isFloat(t.Kind):
		// A double counts as the digits that it prints as, however many places those have.
		if t = connector.Numeric.Type(); op == '/' && !isUnbounded(a.Type) && !isUnbounded(b.Type) {
			t = decimalWith(max(scalar.MaxPrecision, a.Type.Precision, b.Type.Precision)-places, places)
		}
	default:
		t = exactResult(op, a.Type, b.Type, places)
		if t.Kind == connector.Decimal && !a.is(connector.Numeric) && !b.is(connector.Numeric) {
			return s.decimalArithmetic(op, t, a, b)
		}
	}
	return s.rows(t, args, bigArithmetic(op, &a.Type, &b.Type))
}

// keepDigits lets 1 - 0.07 count as a written 0.93 beside a decimal.
func (s site) keepDigits(result *Expr, op byte, a, b *Expr) *Expr {
	isPlain := func(e *Expr) bool {
		return e.digits != "" && len(e.digits) <= scalar.MaxPrecision && !strings.ContainsAny(e.digits, "eE")
	}
	if !result.isValue() || !isPlain(a) || !isPlain(b) {
		return result
	}
	exact := result
	if op != '/' {
		exact = s.arithmetic(op, s.exactNumber(a.digits), s.exactNumber(b.digits))
	}
	if digits := s.cast(exact, text); digits.isValue() && specialRank(digits.constant.text(0)) == 0 {
		result.digits = digits.constant.text(0)
	}
	return result
}

// exactResult has room for any result, except that it stays within 38 digits, which every sink takes,
// as long as enough are left before the point: those of the operands in a sum, and otherwise 18.
func exactResult(op byte, a, b connector.Type, quotientPlaces int) connector.Type {
	if isUnbounded(a) || isUnbounded(b) {
		return connector.Numeric.Type()
	}
	wholeA, scaleA := digitsOf(a)
	wholeB, scaleB := digitsOf(b)
	whole, scale, enough := max(wholeA, wholeB)+1, max(scaleA, scaleB), 18
	switch op {
	case '+', '-':
		enough = max(wholeA, wholeB)
	case '*':
		whole, scale = wholeA+wholeB, scaleA+scaleB
	case '/':
		whole, scale = wholeA+scaleB+count(quotientPlaces < scaleA), quotientPlaces
	case '%':
		whole = min(wholeA, wholeB)
	}
	if room := scalar.MaxPrecision - scale; room >= enough && a.Kind != connector.Numeric && b.Kind != connector.Numeric {
		whole = min(whole, room)
	}
	return decimalWith(whole, scale)
}

func (s site) intArithmetic(op byte, t connector.Type, a, b *Expr) *Expr {
	return s.kernel(t, []*Expr{a, b}, func(f frame, v []*vector) *vector {
		out, null := temporary[int64](f.scratch, f.n), f.nulls(v...)
		left, right, leftMask, rightMask := v[0].ints, v[1].ints, v[0].mask, v[1].mask
		for i := range out {
			x, y := left[i&leftMask], right[i&rightMask]
			var z int64
			var ok bool
			switch op {
			case '+':
				z = x + y
				ok = (x^z)&(y^z) >= 0
			case '-':
				z = x - y
				ok = (x^y)&(x^z) >= 0
			case '*':
				z, ok = x*y, isSmall(multiplySmall(x, y))
			case '/':
				if ok = y != 0 && (y != -1 || x != math.MinInt64); ok {
					z = x / y
				}
			default:
				if ok = y != 0; ok {
					z = x % y
				}
			}
			if out[i] = z; (ok && (t.Kind == connector.Int64 || z == int64(int32(z)))) || (null != nil && null[i]) {
				continue
			}
			if y == 0 {
				return s.fail(f, i, errDivideByZero)
			}
			return s.fail(f, i, errOverflow(&t))
		}
		return &vector{mask: everyRow, null: null, ints: out}
	})
}

func (s site) floatArithmetic(op byte, a, b *Expr) *Expr {
	return s.kernel(double, []*Expr{a, b}, func(f frame, v []*vector) *vector {
		out := temporary[float64](f.scratch, f.n)
		left, right, leftMask, rightMask := v[0].floats, v[1].floats, v[0].mask, v[1].mask
		for i := range out {
			switch x, y := left[i&leftMask], right[i&rightMask]; op {
			case '+':
				out[i] = x + y
			case '-':
				out[i] = x - y
			case '*':
				out[i] = x * y
			case '/':
				out[i] = x / y
			default:
				out[i] = math.Mod(x, y)
			}
		}
		return &vector{mask: everyRow, null: f.nulls(v...), floats: out}
	})
}

// decimalArithmetic works in 64 and 128 bits, and hands the rows that need more to bigArithmetic.
func (s site) decimalArithmetic(op byte, t connector.Type, a, b *Expr) *Expr {
	a, b = s.cast(a, decimalWith(digitsOf(a.Type))), s.cast(b, decimalWith(digitsOf(b.Type)))
	shiftA, shiftB := t.Scale-a.Type.Scale, t.Scale-b.Type.Scale
	switch op {
	case '*':
		shiftA, shiftB = 0, 0
	case '/':
		shiftA, shiftB = max(shiftA+b.Type.Scale, 0), max(-shiftA-b.Type.Scale, 0)
	}
	slow := bigArithmetic(op, &a.Type, &b.Type)
	if shiftA > scalar.MaxPrecision {
		return s.rows(t, []*Expr{a, b}, slow)
	}
	factorA, factorB := tenTo(shiftA), tenTo(shiftB)
	return s.kernel(t, []*Expr{a, b}, func(f frame, v []*vector) *vector {
		r, null := newRow(f, &t, v), f.nulls(v...)
		out, left, right, leftMask, rightMask := r.result.decimals, v[0].decimals, v[1].decimals, v[0].mask, v[1].mask
		if smallArithmetic(op, out, v[0], v[1], shiftA, shiftB) {
			return &vector{mask: everyRow, null: null, decimals: out}
		}
		for i := range out {
			x, y, okX, okY := left[i&leftMask], right[i&rightMask], true, true
			if shiftA > 0 {
				x, okX = multiply(x, factorA)
			}
			if shiftB > 0 {
				y, okY = multiply(y, factorB)
			}
			var ok bool
			out[i], ok = wideArithmetic(op, x, y)
			if (ok && okX && okY) || (null != nil && null[i]) {
				continue
			}
			r.i = i
			if err := slow(r); err != nil {
				return s.fail(f, i, err)
			}
		}
		return &vector{mask: everyRow, null: null, decimals: out}
	})
}

// smallArithmetic is the common case, without a branch: sums and products of values that all fit 64 bits,
// which cannot overflow. It reports whether that was the case.
func smallArithmetic(op byte, out []decimal128.Num, a, b *vector, shiftA, shiftB int) bool {
	if op == '/' || op == '%' || max(shiftA, shiftB) > 18 {
		return false
	}
	var large int64
	left, right, leftMask, rightMask := a.decimals, b.decimals, a.mask, b.mask
	if op == '*' {
		for i := range out {
			x, y := left[i&leftMask], right[i&rightMask]
			large |= excess(x) | excess(y)
			out[i] = multiplySmall(int64(x.LowBits()), int64(y.LowBits()))
		}
		return large == 0
	}
	factorA, factorB := int64(tenTo(shiftA).LowBits()), int64(tenTo(shiftB).LowBits())
	if op == '-' {
		factorB = -factorB
	}
	for i := range out {
		x, y := left[i&leftMask], right[i&rightMask]
		large |= excess(x) | excess(y)
		out[i] = multiplySmall(int64(x.LowBits()), factorA).Add(multiplySmall(int64(y.LowBits()), factorB))
	}
	return large == 0
}

// wideArithmetic takes operands whose scales are already matched.
func wideArithmetic(op byte, x, y decimal128.Num) (z decimal128.Num, ok bool) {
	divisor := y.Abs()
	switch {
	case x == scalar.DecimalNaN || y == scalar.DecimalNaN:
		return z, false
	case op == '*':
		return multiply(x, y)
	case op == '+':
		z = x.Add(y)
	case op == '-':
		z = x.Sub(y)
	case divisor.HighBits() != 0 || divisor.LowBits() == 0:
		return z, false
	case op == '%':
		z = x.Sub(divide(x, divisor.LowBits(), towardZero).Mul(divisor))
	case y.HighBits() < 0:
		z = divide(x.Negate(), divisor.LowBits(), halfUp)
	default:
		z = divide(x, divisor.LowBits(), halfUp)
	}
	return z, fits(z, scalar.MaxPrecision)
}

func bigArithmetic(op byte, a, b *connector.Type) func(*row) error {
	return func(r *row) error {
		x, err := r.big(0, a)
		if err != nil {
			return err
		}
		y, err := r.big(1, b)
		switch {
		case err != nil:
			return err
		case op == '+':
			return r.setBig(x.Add(y))
		case op == '-':
			return r.setBig(x.Sub(y))
		case op == '*':
			return r.setBig(x.Mul(y))
		case y.IsZero():
			return errDivideByZero
		case op == '%':
			return r.setBig(x.Mod(y))
		case isUnbounded(*r.typ):
			const leastPlaces = 18
			return r.setBig(x.DivRound(y, max(leastPlaces, -x.Exponent(), -y.Exponent())))
		}
		return r.setBig(x.DivRound(y, int32(r.typ.Scale)))
	}
}
