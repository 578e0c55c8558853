package expr

import (
	"fmt"
	"math"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

const sameType = "the type of x"

func numberFunctions() []function {
	return []function{{
		"ABS", "x number", sameType, "The number without its sign.",
		examples{"ABS(-10.5)", "10.5", "ABS(CAST(-1.5 AS DECIMAL(4,2)))", "1.50"},
		site.abs,
	}, {
		"SIGN", "x number", "int", "-1, 0 or 1.",
		examples{"SIGN(-0.3)", "-1"},
		func(s site, args []*Expr) *Expr {
			return s.rows(integer, args, func(r *row) (err error) {
				r.result.ints[r.i], err = r.sign(&args[0].Type)
				return err
			})
		},
	}, {
		"MOD", "x number, y number", "the type of x % y", "The remainder, with the sign of x. Unlike `%`, it takes doubles by their decimal digits.",
		examples{"MOD(-13, 5)", "-3", "MOD(13, 5.4)", "2.2", "13 % 5.4", "2.1999999999999993"},
		site.mod,
	}, {
		"ROUND", "x number, places integer?", sameType, "Rounds halves away from zero. Negative places round to tens, hundreds and so on. A decimal loses the places that are rounded off.",
		examples{"ROUND(2.675, 2)", "2.68", "ROUND(1250, -2)", "1300", "ROUND(CAST(9.995 AS DECIMAL(4,3)), 2)", "10.00"},
		rounder(halfUp),
	}, {
		"TRUNC TRUNCATE", "x number, places integer?", sameType, "Like ROUND, but towards zero.",
		examples{"TRUNC(-2.679, 2)", "-2.67"},
		rounder(towardZero),
	}, {
		"CEIL CEILING", "x number, places integer?", "int, or with places the type of x", "Rounds up. A bigint stays a bigint. For other values beyond an int, write `CEIL(x, 0)`.",
		examples{"CEIL(13.2)", "14", "CEIL(13.21, 1)", "13.3"},
		rounder(ceiling),
	}, {
		"FLOOR", "x number, places integer?", "int, or with places the type of x", "Like CEIL, but rounds down.",
		examples{"FLOOR(-13.2)", "-14"},
		rounder(floor),
	}, {
		"TRIM_SCALE", "x number", "string", "The number as text, without zeros at the end of its fraction.",
		examples{"TRIM_SCALE(CAST(8.41 AS DECIMAL(10,4)))", "'8.41'", "TRIM_SCALE(1e10)", "'10000000000'"},
		func(s site, args []*Expr) *Expr {
			return s.rows(text, []*Expr{s.cast(s.cast(args[0], text), connector.Numeric.Type())}, func(r *row) error {
				if !strings.Contains(r.text(0), ".") {
					return r.write(r.text(0))
				}
				return r.write(strings.TrimSuffix(strings.TrimRight(r.text(0), "0"), "."))
			})
		},
	}}
}

func (r *row) sign(t *connector.Type) (int64, error) {
	if n, ok := r.units(0, t); ok {
		return int64(n.Sign()), nil
	}
	if isFloat(t.Kind) && !math.IsNaN(r.float(0)) {
		return int64(count(r.float(0) > 0) - count(r.float(0) < 0)), nil
	}
	if t.Kind == connector.Numeric && r.text(0) != "NaN" {
		sign, _, _ := splitNumeric(r.text(0))
		return int64(sign), nil
	}
	return 0, errNotFinite
}

func (s site) abs(args []*Expr) *Expr {
	t := args[0].Type
	return s.rows(t, args, func(r *row) error {
		switch formOf(t.Kind) {
		case floatForm:
			return r.setFloat(math.Abs(r.float(0)))
		case decimalForm:
			return r.setDecimal(r.decimal(0).Abs())
		case textForm:
			return r.write(strings.TrimPrefix(r.text(0), "-"))
		}
		if !r.setUnits(widen(r.int(0)).Abs()) {
			return errOverflow(&t)
		}
		return nil
	})
}

func (s site) mod(args []*Expr) *Expr {
	remainder := s.arithmetic('%', args[0], args[1])
	switch {
	case remainder.is(connector.Float64):
		return s.rows(double, args, bigArithmetic('%', &args[0].Type, &args[1].Type))
	case remainder.is(connector.Int64) && args[1].Type.Kind < connector.Int64:
		return remainder.as(integer) // smaller than the divisor, whose type it has in SeaTunnel
	}
	return remainder
}

func rounder(mode rounding) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		from := args[0].Type
		to := from
		switch {
		case len(args) == 1 && (mode == ceiling || mode == floor):
			if to = integer; from.Kind == connector.Int64 || from.Kind == connector.Uint64 {
				to = from
			}
		case from.Precision > 0:
			whole, scale := digitsOf(from)
			if len(args) == 1 || args[1].constant != nil {
				scale = 0
			}
			if len(args) == 2 && args[1].isValue() {
				places := args[1].constant.ints[0]
				scale = int(min(max(places, 0), int64(from.Scale)))
			}
			if whole += count(mode != towardZero); from.Kind == connector.Decimal {
				whole = min(whole, scalar.MaxPrecision-scale)
			}
			to = decimalWith(whole, scale)
		}
		return s.rows(to, allowNull(args, 1), func(r *row) error {
			// No type has more digits than this, and the cost of rounding grows with the places.
			const mostPlaces = 1 << 17
			places := min(max(r.countOr(1, 0), -maxDeclaredDigits), mostPlaces)
			var err error
			if isFloat(from.Kind) {
				err = r.roundFloat(&from, places, mode)
			} else {
				err = r.round(0, &from, places, mode)
			}
			if err != nil && len(args) == 1 && to.Kind == connector.Int32 {
				return fmt.Errorf("the result does not fit int; write %s(x, 0) to keep the type of x", s.name)
			}
			return err
		})
	}
}

// roundFloat rounds the decimal digits that a float prints as, so that 2.675 goes up.
func (r *row) roundFloat(from *connector.Type, places int, mode rounding) error {
	x := r.float(0)
	whole := [...]func(float64) float64{halfUp: math.Round, towardZero: math.Trunc, ceiling: math.Ceil, floor: math.Floor}[mode]
	switch {
	case r.typ.Kind == connector.Int32:
		if x = whole(x); x >= math.MinInt32 && x <= math.MaxInt32 {
			return r.setInt(int64(x))
		}
		return errOverflow(r.typ)
	case places == 0 || !(math.Abs(x) <= math.MaxFloat64):
		return r.setFloat(whole(x) + 0) // the sum turns -0 into 0
	}
	const scale = 19
	r.scratch = scalar.AppendFloat(r.scratch[:0], x, widthOf(from.Kind))
	if n, err := scalar.ParseDecimal(r.scratch, scalar.MaxPrecision, scale); err == nil && places > 0 && places < scale {
		n, _ = shift(n, places-scale, mode)
		r.scratch = scalar.AppendDecimal(r.scratch[:0], n, places)
		return r.setParsedFloat(r.scratch)
	}
	return r.round(0, from, places, mode)
}
