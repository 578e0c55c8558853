package expr

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/shopspring/decimal"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Decimals are computed in 128 bits where that is enough, and as big numbers elsewhere.

var (
	errDivideByZero = errors.New("division by zero")
	errNotFinite    = errors.New("the value is NaN or infinite, which exact arithmetic cannot use")
)

func errOverflow(t *connector.Type) error {
	return fmt.Errorf("the result does not fit %s; CAST to a wider type", t)
}

type rounding uint8

const (
	halfUp rounding = iota // halves go away from zero
	towardZero
	ceiling
	floor
)

// excess is zero for a value that fits 64 bits.
func excess(d decimal128.Num) int64 { return d.HighBits() ^ int64(d.LowBits())>>63 }

func isSmall(d decimal128.Num) bool { return excess(d) == 0 }

func widen(n int64) decimal128.Num { return decimal128.New(n>>63, uint64(n)) }

func tenTo(power int) decimal128.Num { return decimal128.GetScaleMultiplier(power) }

// fits is false for NaN too.
func fits(d decimal128.Num, precision int) bool {
	if n := int64(d.LowBits()); isSmall(d) {
		return precision > 18 || uint64(max(n, -n)) < tenTo(precision).LowBits()
	}
	size := d.Abs()
	return size.HighBits() >= 0 && size.Less(tenTo(precision))
}

func multiplySmall(a, b int64) decimal128.Num {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return decimal128.New(int64(high)-(a>>63&b)-(b>>63&a), low)
}

// multiply reports false for NaN and past 38 digits.
func multiply(a, b decimal128.Num) (decimal128.Num, bool) {
	if isSmall(a) && isSmall(b) {
		return multiplySmall(int64(a.LowBits()), int64(b.LowBits())), true
	}
	large, small := a.Abs(), b.Abs()
	if small.HighBits() != 0 {
		large, small = small, large
	}
	carry, low := bits.Mul64(large.LowBits(), small.LowBits())
	over, high := bits.Mul64(uint64(large.HighBits()), small.LowBits())
	high, carry = bits.Add64(high, carry, 0)
	product := decimal128.New(int64(high), low)
	if large == scalar.DecimalNaN || uint64(small.HighBits())|over|carry|high>>63 != 0 || !fits(product, scalar.MaxPrecision) {
		return product, false
	}
	if (a.HighBits() < 0) != (b.HighBits() < 0) {
		return product.Negate(), true
	}
	return product, true
}

func divide(n decimal128.Num, by uint64, mode rounding) decimal128.Num {
	negative, size := n.HighBits() < 0, n.Abs()
	var high, rest uint64
	if size.HighBits() != 0 {
		high, rest = uint64(size.HighBits())/by, uint64(size.HighBits())%by
	}
	low, rest := bits.Div64(rest, size.LowBits(), by)
	quotient := decimal128.New(int64(high), low)
	if rest != 0 && (mode == halfUp && rest >= by-rest || mode == ceiling && !negative || mode == floor && negative) {
		quotient = quotient.Add(widen(1))
	}
	if negative {
		return quotient.Negate()
	}
	return quotient
}

// shift multiplies by a power of ten. It reports false if that takes big numbers.
func shift(n decimal128.Num, power int, mode rounding) (decimal128.Num, bool) {
	switch {
	case n == scalar.DecimalNaN || power > scalar.MaxPrecision || power < -19:
		return n, false
	case power == 0:
		return n, true
	case power < 0:
		return divide(n, tenTo(-power).LowBits(), mode), true
	}
	return multiply(n, tenTo(power))
}

func roundBig(d decimal.Decimal, places int, mode rounding) decimal.Decimal {
	if -int(d.Exponent()) <= places {
		return d
	}
	switch mode {
	case halfUp:
		return d.Round(int32(places))
	case towardZero:
		d = d.RoundDown(int32(places))
	case ceiling:
		d = d.RoundCeil(int32(places))
	default:
		d = d.RoundFloor(int32(places))
	}
	return d.Round(int32(places)) // sets the scale of a value that was round already
}

// units reads an integer or a decimal of up to 38 digits, in units of its scale.
func (r *row) units(arg int, t *connector.Type) (decimal128.Num, bool) {
	switch formOf(t.Kind) {
	case intForm:
		return widen(r.int(arg)), true
	case decimalForm:
		return r.decimal(arg), r.decimal(arg) != scalar.DecimalNaN
	}
	return decimal128.Num{}, false
}

// setUnits is the inverse of units. It reports false if the value does not fit.
func (r *row) setUnits(n decimal128.Num) bool {
	switch k := r.typ.Kind; {
	case isSigned(k):
		r.result.ints[r.i] = int64(n.LowBits())
		return isSmall(n) && fitsInt(int64(n.LowBits()), k)
	case formOf(k) == decimalForm:
		if r.result.decimals[r.i] = n; k == connector.Uint64 {
			return n.HighBits() == 0
		}
		return fits(n, r.typ.Precision)
	}
	return false
}

func fitsInt(n int64, k connector.Kind) bool {
	spare := 64 - 8<<(k-connector.Int8)
	return n<<spare>>spare == n
}

// big reads any number. A float stands for its shortest decimal form.
func (r *row) big(arg int, t *connector.Type) (decimal.Decimal, error) {
	if n, ok := r.units(arg, t); ok {
		return decimal.NewFromBigInt(n.BigInt(), -int32(t.Scale)), nil
	}
	switch formOf(t.Kind) {
	case floatForm:
		if math.Abs(r.float(arg)) <= math.MaxFloat64 {
			r.scratch = scalar.AppendFloat(r.scratch[:0], r.float(arg), 64)
			return decimal.NewFromString(asString(r.scratch))
		}
	case textForm:
		if specialRank(r.text(arg)) == 0 {
			return decimal.NewFromString(r.text(arg))
		}
	}
	return decimal.Decimal{}, errNotFinite
}

// setBig stores a number that has no more places than the result's type.
func (r *row) setBig(d decimal.Decimal) error {
	switch t := r.typ; formOf(t.Kind) {
	case floatForm:
		return r.setParsedFloat([]byte(d.String()))
	case textForm:
		plain, err := scalar.PlainNumber([]byte(d.StringFixed(max(-d.Exponent(), 0))), t.Precision, t.Scale)
		if err == nil {
			return r.write(asString(plain))
		}
	default:
		if units := d.Shift(int32(t.Scale)).BigInt(); units.BitLen() < 128 && r.setUnits(decimal128.FromBigInt(units)) {
			return nil
		}
	}
	return errOverflow(r.typ)
}

// specialRank orders the values of a Numeric that are not numbers, as PostgreSQL does. Numbers are 0.
func specialRank(numeric string) int {
	switch numeric {
	case "-Infinity":
		return -1
	case "Infinity":
		return 1
	case "NaN":
		return 2
	}
	return 0
}

// round stores an argument, rounded to a number of places, in the result's type.
func (r *row) round(arg int, from *connector.Type, places int, mode rounding) error {
	if n, ok := r.units(arg, from); ok {
		kept := min(places, from.Scale)
		if n, ok = shift(n, kept-from.Scale, mode); ok {
			if n, ok = shift(n, r.typ.Scale-kept, mode); ok && r.setUnits(n) {
				return nil
			}
		}
	}
	d, err := r.big(arg, from)
	if err != nil {
		return err
	}
	return r.setBig(roundBig(d, places, mode))
}
