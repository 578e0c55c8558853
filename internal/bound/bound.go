// Package bound compares the values of a column with a limit written in a job file, exactly.
package bound

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Order is where a value stands beside the limit.
type Order int

// The orders. NaN and dates that are on no calendar are Unordered.
const (
	Below Order = iota - 1
	Equal
	Above
	Unordered
)

// Compare places one value, which is not NULL.
type Compare func(values arrow.Array, row int) Order

// Number reads a limit that is a finite number.
func Number(text string) (*big.Rat, error) {
	if plain, err := scalar.PlainNumber([]byte(strings.TrimSpace(text)), 0, 0); err == nil {
		if number, ok := new(big.Rat).SetString(string(plain)); ok {
			return number, nil
		}
	}
	return nil, fmt.Errorf("%.40q is not a number", text)
}

// New reads a limit for values of t, which are numbers, strings, dates or times.
func New(t connector.Type, limit string) (Compare, error) {
	switch kind := t.Kind; {
	case kind.IsNumber():
		number, err := Number(limit)
		if err != nil {
			return nil, err
		}
		return forNumbers(t, number), nil
	case kind == connector.String:
		return func(values arrow.Array, row int) Order {
			return Order(strings.Compare(values.(*array.String).Value(row), limit))
		}, nil
	case kind < connector.Date || kind > connector.TimestampTZ:
		return nil, fmt.Errorf("values of type %s have no order", t)
	}
	parsed := connector.NewColumnBuilder(t)
	if err := parsed.AppendParsed([]byte(limit)); err != nil {
		return nil, err
	}
	at := columns.IntAt(parsed.Take(), 0)
	return func(values arrow.Array, row int) Order {
		v := columns.IntAt(values, row)
		infinite := v == scalar.TimestampInfinity || v == scalar.TimestampNegInfinity
		if t.Kind == connector.Date {
			infinite = v == scalar.DateInfinity || v == scalar.DateNegInfinity
		}
		if !infinite && !t.IsOrdinary(values, row) {
			return Unordered
		}
		return Order(cmp.Compare(v, at))
	}, nil
}

func forNumbers(t connector.Type, limit *big.Rat) Compare {
	switch t.Kind {
	case connector.Float32:
		nearest, _ := limit.Float32()
		return forFloats(nearest)
	case connector.Float64:
		nearest, _ := limit.Float64()
		return forFloats(nearest)
	case connector.Numeric:
		return func(values arrow.Array, row int) Order {
			text := values.(*array.String).Value(row)
			if v, ok := new(big.Rat).SetString(text); ok {
				return Order(v.Cmp(limit))
			}
			return map[string]Order{"Infinity": Above, "-Infinity": Below, "NaN": Unordered}[text]
		}
	}
	// Integers and decimals count whole units, so the limit is rounded down to one.
	units := new(big.Int).Mul(limit.Num(), decimal128.GetScaleMultiplier(t.Scale).BigInt())
	units, rest := units.DivMod(units, limit.Denom(), new(big.Int))
	floor, atFloor := decimal128.New(int64(units.Sign())*math.MaxInt64, 0), Equal
	if units.BitLen() < 128 {
		floor = decimal128.FromBigInt(units)
	}
	if rest.Sign() != 0 {
		atFloor = Below
	}
	return func(values arrow.Array, row int) Order {
		var v decimal128.Num
		switch a := values.(type) {
		case *array.Decimal128:
			if v = a.Value(row); v == scalar.DecimalNaN {
				return Unordered
			}
		case *array.Uint64:
			v = decimal128.FromU64(a.Value(row))
		default:
			v = decimal128.FromI64(columns.IntAt(values, row))
		}
		if v == floor {
			return atFloor
		}
		return Order(v.Cmp(floor))
	}
}

func forFloats[T float32 | float64](limit T) Compare {
	return func(values arrow.Array, row int) Order {
		v := values.(interface{ Value(int) T }).Value(row)
		if math.IsNaN(float64(v)) {
			return Unordered
		}
		return Order(cmp.Compare(v, limit))
	}
}
