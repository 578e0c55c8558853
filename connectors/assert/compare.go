package assert

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

// seaTunnelKind is the kind that a column has in SeaTunnel, which has fewer.
func seaTunnelKind(k connector.Kind) connector.Kind {
	switch k {
	case connector.JSON:
		return connector.String
	case connector.Uint64, connector.Numeric:
		return connector.Decimal
	case connector.Duration:
		return connector.Time
	case connector.TimestampTZ:
		return connector.Timestamp
	}
	return k
}

// hasType looks at the value rather than the column: NULL has every type, a decimal needs the scale
// and must fit the precision, and the fields of a row go by position.
func hasType(t, want *connector.Type, values arrow.Array, row int) bool {
	if columns.IsNull(values, row) {
		return true
	}
	if want.Precision > 0 && seaTunnelKind(t.Kind) == connector.Decimal {
		_, err := scalar.PlainNumber(t.AppendText(nil, values, row), want.Precision, want.Scale)
		return err == nil && (t.Scale == want.Scale || t.Kind == connector.Numeric && t.Precision == 0)
	}
	if t.Kind != want.Kind && seaTunnelKind(t.Kind) != want.Kind || len(t.Fields) != len(want.Fields) {
		return false
	}
	switch a := values.(type) {
	case *array.List:
		for i, end := a.ValueOffsets(row); i < end; i++ {
			if !hasType(t.Elem, want.Elem, a.ListValues(), int(i)) {
				return false
			}
		}
	case *array.Map:
		for i, end := a.ValueOffsets(row); i < end; i++ {
			if !hasType(t.Key, want.Key, a.Keys(), int(i)) || !hasType(t.Elem, want.Elem, a.Items(), int(i)) {
				return false
			}
		}
	case *array.Struct:
		for i := range t.Fields {
			if !hasType(&t.Fields[i].Type, &want.Fields[i].Type, a.Field(i), row) {
				return false
			}
		}
	}
	return true
}

// comparer compares values by their exact text. It serves one goroutine.
type comparer struct{ a, b []byte }

func (c *comparer) equal(t *connector.Type, a arrow.Array, i int, b arrow.Array, j int) bool {
	if aNull, bNull := columns.IsNull(a, i), columns.IsNull(b, j); aNull || bNull {
		return aNull == bNull
	}
	switch t.Kind {
	case connector.Row:
		for f := range t.Fields {
			if !c.equal(&t.Fields[f].Type, a.(*array.Struct).Field(f), i, b.(*array.Struct).Field(f), j) {
				return false
			}
		}
		return true
	case connector.Array, connector.Map:
		return c.equalMembers(t, a.(array.ListLike), i, b.(array.ListLike), j)
	}
	c.a, c.b = t.AppendText(c.a[:0], a, i), t.AppendText(c.b[:0], b, j)
	return bytes.Equal(c.a, c.b) || t.Kind == connector.Numeric && scalar.SameNumber(c.a, c.b)
}

// equalMembers compares arrays in order, and maps in any order.
func (c *comparer) equalMembers(t *connector.Type, a array.ListLike, i int, b array.ListLike, j int) bool {
	aFrom, aTo := a.ValueOffsets(i)
	bFrom, bTo := b.ValueOffsets(j)
	same := aTo-aFrom == bTo-bFrom
	for y := int(bFrom); same && y < int(bTo); y++ {
		if t.Kind == connector.Array {
			same = c.equal(t.Elem, a.ListValues(), int(aFrom-bFrom)+y, b.ListValues(), y)
			continue
		}
		have, want := a.(*array.Map), b.(*array.Map)
		same = false
		for x := int(aFrom); !same && x < int(aTo); x++ {
			same = c.equal(t.Key, have.Keys(), x, want.Keys(), y) && c.equal(t.Elem, have.Items(), x, want.Items(), y)
		}
	}
	return same
}
