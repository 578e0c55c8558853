package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/shopspring/decimal"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

func kindNamed(name string) (connector.Kind, bool) {
	switch name {
	case "STRING", "VARCHAR", "CHAR", "TEXT":
		return connector.String, true
	case "BOOLEAN", "BOOL":
		return connector.Bool, true
	case "TINYINT", "BYTE":
		return connector.Int8, true
	case "SMALLINT", "SHORT":
		return connector.Int16, true
	case "INT", "INTEGER":
		return connector.Int32, true
	case "BIGINT", "LONG":
		return connector.Int64, true
	case "FLOAT":
		return connector.Float32, true
	case "DOUBLE":
		return connector.Float64, true
	case "DECIMAL", "NUMERIC":
		return connector.Numeric, true
	case "BYTES", "BINARY":
		return connector.Bytes, true
	case "DATE":
		return connector.Date, true
	case "TIME":
		return connector.Time, true
	case "TIMESTAMP", "DATETIME":
		return connector.Timestamp, true
	case "TIMESTAMP_TZ":
		return connector.TimestampTZ, true
	}
	return 0, false
}

// castAs is CAST as written.
func (s site) castAs(e *Expr, name string, numbers []*Expr) *Expr {
	kind, ok := kindNamed(name)
	if !ok {
		return s.refuse("cannot CAST to %s; the types are STRING, BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s), BYTES, DATE, TIME, TIMESTAMP and TIMESTAMP_TZ", name)
	}
	to := kind.Type()
	if kind == connector.Numeric && len(numbers) > 0 {
		digits := [2]int{}
		for i, number := range numbers {
			n, err := strconv.Atoi(number.digits)
			if digits[min(i, 1)] = n; err != nil || i > 1 || n < 0 || digits[0] < max(digits[1], 1) || n > maxDeclaredDigits {
				return s.refuse("%s takes a precision from 1 to %d, and a scale from 0 to the precision", name, maxDeclaredDigits)
			}
		}
		to = connector.DecimalOf(digits[0], digits[1])
	} else if len(numbers) > 0 {
		s.warn("the size of %s has no effect: values are neither cut nor rounded", name)
	}
	switch {
	case e.digits != "" && kind == connector.Numeric:
		e = s.exactNumber(e.digits)
	case e.is(connector.Float32) && (kind == connector.Float64 || kind == connector.Numeric):
		e = s.cast(e, text) // 1.1 stays 1.1, as in SeaTunnel
	}
	result := s.cast(e, to)
	if result != invalid && e.constant != nil && result.constant == nil {
		if _, failure := tryOnce(result); failure != nil {
			return s.refuse("%w", failure.Err)
		}
	}
	return result.as(to)
}

// cast converts a value, or reports that no value of its type converts.
func (s site) cast(e *Expr, to connector.Type) *Expr {
	from := e.Type
	f, t := from.Kind, to.Kind
	var convert func(*row) error
	switch {
	case e == invalid || from.Equal(to):
		return e
	case f == connector.Null:
		return s.null(to)
	case holds(to, from):
		return e.as(to)
	case t == connector.String:
		convert = printer(e)
	case t == connector.Bytes && !f.IsNested():
		return s.cast(e, text).as(to)
	case isSigned(f) && t == connector.Decimal && to.Scale == 0 && to.Precision >= decimalWith(digitsOf(from)).Precision:
		return s.kernel(to, []*Expr{e}, widenEach)
	case f.IsNumber() && t.IsNumber():
		convert = numberConverter(&from, &to)
	case isText(f) && (t.IsNumber() || t == connector.Bool):
		convert = parseNumber
	case f == connector.Bool && t.IsNumber():
		return s.cast(s.rows(integer, []*Expr{e}, func(r *row) error { return r.setInt(int64(count(r.bool(0)))) }), to)
	case f.IsNumber() && t == connector.Bool:
		e, convert = s.cast(e, text), numberToBool
	case f == connector.Array && t == connector.Array:
		return s.convertArray(e, to)
	default:
		return s.castMoment(e, to)
	}
	return s.rows(to, []*Expr{e}, convert)
}

// holds reports whether values of one type are already right for the other.
func holds(to, from connector.Type) bool {
	switch f := from.Kind; to.Kind {
	case connector.Int16, connector.Int32, connector.Int64:
		return isSigned(f) && f < to.Kind
	case connector.Float64:
		return f == connector.Float32
	case connector.Decimal:
		whole, scale := digitsOf(from)
		return formOf(f) == decimalForm && scale == to.Scale && whole+scale <= to.Precision
	case connector.Numeric:
		return f == connector.Numeric && to.Precision == 0
	case connector.String, connector.Bytes:
		return formOf(f) == textForm && f != connector.Bytes
	case connector.Duration:
		return f == connector.Time
	}
	return false
}

func widenEach(f frame, v []*vector) *vector {
	out := temporary[decimal128.Num](f.scratch, len(v[0].ints))
	for i, n := range v[0].ints {
		out[i] = widen(n)
	}
	return &vector{mask: v[0].mask, null: v[0].null, decimals: out}
}

func (s site) convertArray(e *Expr, to connector.Type) *Expr {
	return s.kernel(to, []*Expr{e}, func(f frame, v []*vector) *vector {
		if v[0].nested == nil {
			return allNull
		}
		converted, row, err := columns.Convert(v[0].nested, e.Type, to)
		if err != nil {
			return s.fail(f, row, err)
		}
		return &vector{mask: v[0].mask, null: v[0].null, nested: converted}
	})
}

// numberConverter cuts the fraction off for an integer, and rounds for the other types.
func numberConverter(from, to *connector.Type) func(*row) error {
	places, mode, print := to.Scale, halfUp, numberPrinter(from)
	if to.Kind.IsInteger() {
		mode = towardZero
	}
	return func(r *row) error {
		switch {
		case to.Kind == connector.Float64 && isSigned(from.Kind):
			return r.setFloat(float64(r.int(0)))
		case to.Kind == connector.Float64 && from.Kind == connector.Decimal && from.Scale <= 22 && fits(r.decimal(0), 15):
			// Both are exact as doubles, so the quotient is the nearest.
			return r.setFloat(float64(int64(r.decimal(0).LowBits())) / math.Pow10(from.Scale))
		case isFloat(to.Kind) && isFloat(from.Kind) && math.Abs(r.float(0)) <= math.MaxFloat32:
			return r.setFloat(float64(float32(r.float(0))))
		case isSigned(to.Kind) && isFloat(from.Kind):
			if x := r.float(0); x >= math.MinInt64 && x < math.MaxInt64 && fitsInt(int64(x), to.Kind) {
				return r.setInt(int64(x))
			}
		case isFloat(from.Kind):
			r.scratch = scalar.AppendFloat(r.scratch[:0], r.float(0), 64)
			return r.setParsedNumber(r.scratch)
		case isFloat(to.Kind) || to.Kind == connector.Numeric:
			r.scratch = print(r.scratch[:0], r)
			return r.setParsedNumber(r.scratch)
		default:
			if r.round(0, from, places, mode) == nil {
				return nil
			}
		}
		shown := print(nil, r)
		if to.Kind == connector.Decimal && string(shown) == "NaN" {
			return r.setDecimal(scalar.DecimalNaN)
		}
		return fmt.Errorf("%.60s does not fit %s", shown, to)
	}
}

func parseNumber(r *row) error { return r.setParsedNumber(bytes.TrimSpace(r.bytes(0))) }

func (r *row) setParsedNumber(digits []byte) (err error) {
	switch t := r.typ; {
	case t.Kind == connector.Bool:
		r.result.bools[r.i], err = scalar.ParseBool(digits)
	case isSigned(t.Kind):
		r.result.ints[r.i], err = scalar.ParseInt(digits, 8<<(t.Kind-connector.Int8))
	case isFloat(t.Kind):
		err = r.setParsedFloat(digits)
	case formOf(t.Kind) == decimalForm:
		whole, scale := digitsOf(*t)
		r.result.decimals[r.i], err = scalar.ParseDecimal(digits, whole+scale, scale)
	default:
		var plain []byte
		plain, err = scalar.PlainNumber(digits, t.Precision, t.Scale)
		r.out = append(r.out, plain...)
	}
	if errors.Is(err, scalar.ErrFraction) && !r.typ.Kind.IsInteger() {
		err = r.setRounded(digits)
	}
	if err != nil {
		return errUnreadable(digits, r.typ, err)
	}
	return nil
}

func (r *row) setRounded(digits []byte) error {
	plain, err := scalar.PlainNumber(digits, 0, 0)
	if err != nil {
		return err
	}
	// One more place decides the rounding; the rest would only cost time.
	plain = plain[:min(len(plain), bytes.IndexByte(plain, '.')+r.typ.Scale+2)]
	if r.typ.Kind == connector.Decimal {
		if n, err := scalar.ParseDecimal(plain, scalar.MaxPrecision, r.typ.Scale+1); err == nil && r.setUnits(divide(n, 10, halfUp)) {
			return nil
		}
	}
	if d, err := decimal.NewFromString(string(plain)); err != nil || r.setBig(roundBig(d, r.typ.Scale, halfUp)) != nil {
		return scalar.ErrRange
	}
	return nil
}

func (r *row) setParsedFloat(digits []byte) (err error) {
	r.result.floats[r.i], err = scalar.ParseFloat(digits, widthOf(r.typ.Kind))
	return err
}

func widthOf(float connector.Kind) int { return 32 << (float - connector.Float32) }

func errUnreadable(value []byte, t *connector.Type, cause error) error {
	return fmt.Errorf("cannot read %.60q as %s: %w", value, t, cause)
}

func numberToBool(r *row) error {
	sign, whole, fraction := splitNumeric(r.text(0))
	if sign != 0 && (sign < 0 || whole != "1" || fraction != "") {
		return fmt.Errorf("%.60s is neither 0 nor 1", r.text(0))
	}
	return r.setBool(sign != 0)
}
