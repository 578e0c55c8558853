package postgres

import (
	"encoding/hex"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// wireType returns the type in which a column's values are sent. Where that is text and the column
// is not, the server has to cast them.
func wireType(c *sqldb.Column) (name string, oid uint32) {
	if c.Type.Kind == connector.Duration {
		return "interval", 1186
	}
	if _, oid := codecOf(c.Base); oid != 0 {
		return c.Base, oid
	}
	return "text", textOID
}

// encoder prints values in the binary form of the column's wire type.
func encoder(c *sqldb.Column, values arrow.Array) sqldb.Printer {
	switch c.Type.Kind {
	case connector.Bool:
		bools := values.(*array.Boolean)
		return func(dst []byte, row int) []byte {
			if bools.Value(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case connector.Int16:
		v := columns.Values[uint16](values)
		return func(dst []byte, row int) []byte { return be.AppendUint16(dst, v[row]) }
	case connector.Int32, connector.Float32:
		v := columns.Values[uint32](values)
		return func(dst []byte, row int) []byte { return be.AppendUint32(dst, v[row]) }
	case connector.Int64, connector.Float64, connector.Time:
		v := columns.Values[uint64](values)
		return func(dst []byte, row int) []byte { return be.AppendUint64(dst, v[row]) }
	case connector.Duration:
		v := columns.Values[uint64](values)
		return func(dst []byte, row int) []byte { return be.AppendUint64(be.AppendUint64(dst, v[row]), 0) }
	case connector.Date:
		v := columns.Values[int32](values)
		return func(dst []byte, row int) []byte {
			if v[row] == math.MaxInt32 || v[row] == math.MinInt32 {
				return be.AppendUint32(dst, uint32(v[row]))
			}
			return be.AppendUint32(dst, uint32(v[row]-epochDays))
		}
	case connector.Timestamp, connector.TimestampTZ:
		v := columns.Values[int64](values)
		return func(dst []byte, row int) []byte {
			if v[row] == math.MaxInt64 || v[row] == math.MinInt64 {
				return be.AppendUint64(dst, uint64(v[row]))
			}
			return be.AppendUint64(dst, uint64(v[row]-epochMicros))
		}
	case connector.Decimal:
		v := columns.Values[decimal128.Num](values)
		return func(dst []byte, row int) []byte {
			if encoded, ok := appendSmallDecimal(dst, v[row], c.Type.Scale); ok {
				return encoded
			}
			return appendNumeric(dst, scalar.AppendDecimal(make([]byte, 0, 48), v[row], c.Type.Scale))
		}
	case connector.Array:
		return func(dst []byte, row int) []byte { return appendArray(dst, c.Type.Elem, values.(*array.List), row) }
	}
	v := sqldb.VaryingOf(values)
	switch c.Base {
	case "numeric":
		return func(dst []byte, row int) []byte { return appendNumeric(dst, v.At(row)) }
	case "jsonb":
		return func(dst []byte, row int) []byte { return append(append(dst, 1), v.At(row)...) }
	case "uuid":
		return func(dst []byte, row int) []byte {
			dst, _ = appendUUID(dst, v.At(row))
			return dst
		}
	}
	return func(dst []byte, row int) []byte { return append(dst, v.At(row)...) }
}

func appendUUID(dst, text []byte) ([]byte, bool) {
	digits := make([]byte, 0, 32)
	for _, c := range text {
		if c != '-' {
			digits = append(digits, c)
		}
	}
	dst, err := hex.AppendDecode(dst, digits)
	return dst, err == nil && len(digits) == 32
}

func fieldsOf(list []sqldb.Column, part sqldb.Part) []sqldb.Field {
	fields := make([]sqldb.Field, len(list))
	for i := range list {
		fields[i] = sqldb.NewField(part[i], encoder(&list[i], part[i]))
	}
	return fields
}

// appendField appends a value behind its length, as both rows and arrays hold it.
func appendField(dst []byte, f *sqldb.Field, row int) []byte {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if !f.IsNull(row) {
		start := len(dst)
		dst = f.Print(dst, row)
		be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

// appendColumn encodes one column of all rows as a binary array.
func appendColumn(dst []byte, c *sqldb.Column, position int, rows []sqldb.Part) []byte {
	count := 0
	for _, part := range rows {
		count += part.Len()
	}
	_, oid := wireType(c)
	for _, word := range [...]uint32{1, 1, oid, uint32(count), 1} {
		dst = be.AppendUint32(dst, word)
	}
	for _, part := range rows {
		field := sqldb.NewField(part[position], encoder(c, part[position]))
		for row := range part.Len() {
			dst = appendField(dst, &field, row)
		}
	}
	return dst
}

// copyStream encodes rows as the server takes them, so that both sides work at once.
type copyStream struct {
	columns []sqldb.Column
	parts   []sqldb.Part
	fields  []sqldb.Field
	row     int
	buffer  []byte
	sent    int
}

func (s *copyStream) Read(p []byte) (int, error) {
	if s.sent > 0 && len(s.buffer)-s.sent < len(p) {
		s.buffer, s.sent = s.buffer[:copy(s.buffer, s.buffer[s.sent:])], 0
	}
	for len(s.parts) > 0 && len(s.buffer) < len(p) {
		if s.row == 0 {
			s.fields = fieldsOf(s.columns, s.parts[0])
		}
		buffer, rows := s.buffer, s.parts[0].Len()
		for ; s.row < rows && len(buffer) < len(p); s.row++ {
			buffer = be.AppendUint16(buffer, uint16(len(s.fields)))
			for i := range s.fields {
				buffer = appendField(buffer, &s.fields[i], s.row)
			}
		}
		if s.buffer = buffer; s.row == rows {
			if s.parts, s.row = s.parts[1:], 0; len(s.parts) == 0 {
				s.buffer = append(s.buffer, 0xff, 0xff)
			}
		}
	}
	if s.sent == len(s.buffer) {
		return 0, io.EOF
	}
	n := copy(p, s.buffer[s.sent:])
	s.sent += n
	return n, nil
}
