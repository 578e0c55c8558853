package connector

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/internal/scalar"
)

// AppendText prints a value that is not NULL, exactly: bytes as base64, an instant in UTC
// with a Z, and a nested value as JSON. [ColumnBuilder.AppendParsed] reads it back.
func (t *Type) AppendText(dst []byte, values arrow.Array, row int) []byte {
	switch a := values.(type) {
	case *array.Boolean:
		return strconv.AppendBool(dst, a.Value(row))
	case *array.Int8:
		return strconv.AppendInt(dst, int64(a.Value(row)), 10)
	case *array.Int16:
		return strconv.AppendInt(dst, int64(a.Value(row)), 10)
	case *array.Int32:
		return strconv.AppendInt(dst, int64(a.Value(row)), 10)
	case *array.Int64:
		return strconv.AppendInt(dst, a.Value(row), 10)
	case *array.Uint64:
		return strconv.AppendUint(dst, a.Value(row), 10)
	case *array.Float32:
		return scalar.AppendFloat(dst, float64(a.Value(row)), 32)
	case *array.Float64:
		return scalar.AppendFloat(dst, a.Value(row), 64)
	case *array.Decimal128:
		return scalar.AppendDecimal(dst, a.Value(row), t.Scale)
	case *array.String:
		return append(dst, a.Value(row)...)
	case *array.Binary:
		return base64.StdEncoding.AppendEncode(dst, a.Value(row))
	case *array.Date32:
		return scalar.AppendDate(dst, int32(a.Value(row)))
	case *array.Time64:
		return scalar.AppendClock(dst, int64(a.Value(row)))
	case *array.Duration:
		return scalar.AppendClock(dst, int64(a.Value(row)))
	case *array.Timestamp:
		micros := int64(a.Value(row))
		if dst = scalar.AppendTimestamp(dst, micros); t.Kind == TimestampTZ && scalar.IsCalendarTimestamp(micros) {
			dst = append(dst, 'Z')
		}
		return dst
	}
	return t.AppendJSON(dst, values, row)
}

// AppendJSON prints a value, or null, as JSON. What JSON has no number for (NaN, Infinity)
// becomes a string, as do dates, times and bytes.
func (t *Type) AppendJSON(dst []byte, values arrow.Array, row int) []byte {
	switch {
	case t.isNull(values, row):
		return append(dst, "null"...)
	case t.Kind == String:
		return scalar.AppendJSONString(dst, values.(*array.String).Value(row))
	case t.Kind == Bool, t.Kind == JSON, t.Kind.IsNumber() && t.isFinite(values, row):
		return t.AppendText(dst, values, row)
	case t.Kind == Array:
		list := values.(*array.List)
		from, to := list.ValueOffsets(row)
		return appendEach(dst, "[]", int(from), int(to), func(dst []byte, i int) []byte {
			return t.Elem.AppendJSON(dst, list.ListValues(), i)
		})
	case t.Kind == Map:
		entries := values.(*array.Map)
		from, to := entries.ValueOffsets(row)
		return appendEach(dst, "{}", int(from), int(to), func(dst []byte, i int) []byte {
			dst = scalar.AppendJSONString(dst, t.Key.AppendText(nil, entries.Keys(), i))
			return t.Elem.AppendJSON(append(dst, ':'), entries.Items(), i)
		})
	case t.Kind == Row:
		return appendEach(dst, "{}", 0, len(t.Fields), func(dst []byte, i int) []byte {
			dst = scalar.AppendJSONString(dst, t.Fields[i].Name)
			return t.Fields[i].Type.AppendJSON(append(dst, ':'), values.(*array.Struct).Field(i), row)
		})
	}
	return append(t.AppendText(append(dst, '"'), values, row), '"')
}

func appendEach(dst []byte, brackets string, from, to int, item func(dst []byte, i int) []byte) []byte {
	dst = append(dst, brackets[0])
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		dst = item(dst, i)
	}
	return append(dst, brackets[1])
}

// IsOrdinary is false for a date or timestamp that is infinite or on no calendar, and for
// a Decimal or Numeric that is NaN or infinite. It does not look inside nested values.
func (t *Type) IsOrdinary(values arrow.Array, row int) bool {
	switch t.Kind {
	case Date:
		return scalar.IsCalendarDate(int32(values.(*array.Date32).Value(row)))
	case Timestamp, TimestampTZ:
		return scalar.IsCalendarTimestamp(int64(values.(*array.Timestamp).Value(row)))
	case Decimal:
		return values.(*array.Decimal128).Value(row) != scalar.DecimalNaN
	case Numeric:
		text := values.(*array.String).Value(row)
		return text != "NaN" && text != "Infinity" && text != "-Infinity"
	}
	return true
}

func (t *Type) isFinite(values arrow.Array, row int) bool {
	switch a := values.(type) {
	case *array.Float32:
		return math.Abs(float64(a.Value(row))) <= math.MaxFloat32
	case *array.Float64:
		return math.Abs(a.Value(row)) <= math.MaxFloat64
	}
	return t.IsOrdinary(values, row)
}

// isNull covers Arrow's Null array, which has no bitmap and so calls its values valid.
func (t *Type) isNull(values arrow.Array, row int) bool {
	return t.Kind == Null || values.IsNull(row)
}
