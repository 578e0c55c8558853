package mysql

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// plainPrinter prints values that need no escaping anywhere. It is nil for text, bytes and bits.
func plainPrinter(c *sqldb.Column, values arrow.Array) sqldb.Printer {
	if c.Base == "bit" {
		return nil
	}
	switch c.Type.Kind {
	case connector.Bool:
		bools := values.(*array.Boolean)
		return func(dst []byte, row int) []byte { return append(dst, '0'+bit(bools.Value(row))) }
	case connector.Int8:
		return integerPrinter(columns.Values[int8](values))
	case connector.Int16:
		return integerPrinter(columns.Values[int16](values))
	case connector.Int32:
		v := columns.Values[int32](values)
		return func(dst []byte, row int) []byte {
			if v[row] == 0 && c.Base == "year" {
				return append(dst, "0000"...) // the text 0 means 2000
			}
			return strconv.AppendInt(dst, int64(v[row]), 10)
		}
	case connector.Int64:
		return integerPrinter(columns.Values[int64](values))
	case connector.Uint64:
		v := columns.Values[uint64](values)
		return func(dst []byte, row int) []byte { return strconv.AppendUint(dst, v[row], 10) }
	case connector.Float32:
		// The server reads a double first, so a float's own shortest form could round twice.
		v := columns.Values[float32](values)
		return func(dst []byte, row int) []byte { return strconv.AppendFloat(dst, float64(v[row]), 'e', -1, 64) }
	case connector.Float64:
		v := columns.Values[float64](values)
		return func(dst []byte, row int) []byte { return strconv.AppendFloat(dst, v[row], 'e', -1, 64) }
	case connector.Decimal:
		v := columns.Values[decimal128.Num](values)
		return func(dst []byte, row int) []byte { return scalar.AppendDecimal(dst, v[row], c.Type.Scale) }
	case connector.Numeric:
		v := sqldb.VaryingOf(values)
		return func(dst []byte, row int) []byte { return append(dst, v.At(row)...) }
	case connector.Date:
		v := columns.Values[int32](values)
		return func(dst []byte, row int) []byte { return scalar.AppendDate(dst, v[row]) }
	case connector.Time, connector.Duration:
		v := columns.Values[int64](values)
		return func(dst []byte, row int) []byte { return scalar.AppendClock(dst, v[row]) }
	case connector.Timestamp, connector.TimestampTZ:
		v := columns.Values[int64](values)
		return func(dst []byte, row int) []byte { return scalar.AppendTimestamp(dst, v[row]) }
	}
	return nil
}

func integerPrinter[T int8 | int16 | int64](v []T) sqldb.Printer {
	return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(v[row]), 10) }
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// rawBytes returns the values that plainPrinter declines. Each is valid until the next.
func rawBytes(c *sqldb.Column, values arrow.Array) func(row int) []byte {
	var scratch [8]byte
	if c.Base == "json" {
		var document []byte
		v := sqldb.VaryingOf(values)
		return func(row int) []byte {
			document, _ = appendExactJSON(document[:0], v.At(row)) // Accept's check has passed
			return document
		}
	}
	switch a := values.(type) {
	case *array.Boolean:
		return func(row int) []byte { return append(scratch[:0], bit(a.Value(row))) }
	case *array.Uint64:
		return func(row int) []byte { return binary.BigEndian.AppendUint64(scratch[:0], a.Value(row)) }
	}
	return sqldb.VaryingOf(values).At
}

// infileField prints values for LOAD DATA.
func infileField(c *sqldb.Column, values arrow.Array) sqldb.Field {
	if plain := plainPrinter(c, values); plain != nil {
		return sqldb.NewField(values, plain)
	}
	at := rawBytes(c, values)
	return sqldb.NewField(values, func(dst []byte, row int) []byte {
		value, start := at(row), 0
		for i, b := range value {
			if b == '\\' || b == '\t' || b == '\n' {
				dst, start = append(append(dst, value[start:i]...), '\\'), i
			}
		}
		return append(dst, value[start:]...)
	})
}

// literalField prints values for a statement.
func literalField(c *sqldb.Column, values arrow.Array, backslashes bool) sqldb.Field {
	plain := plainPrinter(c, values)
	switch kind := c.Type.Kind; {
	case plain != nil && (kind.IsNumber() || kind == connector.Bool):
		return sqldb.NewField(values, plain)
	case plain != nil:
		return sqldb.NewField(values, func(dst []byte, row int) []byte { return append(plain(append(dst, '\''), row), '\'') })
	case kind == connector.String, kind == connector.JSON:
		at := rawBytes(c, values)
		return sqldb.NewField(values, func(dst []byte, row int) []byte { return appendString(dst, at(row), backslashes) })
	}
	at := rawBytes(c, values)
	return sqldb.NewField(values, func(dst []byte, row int) []byte { return append(hex.AppendEncode(append(dst, "X'"...), at(row)), '\'') })
}

func appendString(dst, text []byte, backslashes bool) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		if b == '\'' || (b == '\\' && backslashes) {
			dst, start = append(dst, text[start:i+1]...), i
		}
	}
	return append(append(dst, text[start:]...), '\'')
}
