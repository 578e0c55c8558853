package connector

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// ColumnBuilder makes one Arrow array by appending to plain buffers, which is several times
// cheaper than Arrow's own builders. Use the Append method that matches the column's kind.
type ColumnBuilder struct {
	data     []byte
	ends     []int32 // offsets of a text, Array or Map column, starting with 0
	n        int
	nulls    []int32
	children []*ColumnBuilder
	typ      Type
	arrow    arrow.DataType
}

// NewColumnBuilder returns an empty builder for values of t.
func NewColumnBuilder(t Type) *ColumnBuilder {
	c := &ColumnBuilder{typ: t, arrow: t.Arrow()}
	if t.Key != nil {
		c.children = append(c.children, NewColumnBuilder(*t.Key))
	}
	if t.Elem != nil {
		c.children = append(c.children, NewColumnBuilder(*t.Elem))
	}
	for _, f := range t.Fields {
		c.children = append(c.children, NewColumnBuilder(f.Type))
	}
	c.reset()
	return c
}

// Type returns the type of the column's values.
func (c *ColumnBuilder) Type() *Type { return &c.typ }

// Len returns the number of values appended.
func (c *ColumnBuilder) Len() int { return c.n }

// AppendNull appends NULL to a column of any kind.
func (c *ColumnBuilder) AppendNull() {
	c.nulls = append(c.nulls, int32(c.n))
	c.n++
	switch {
	case c.ends != nil:
		c.ends = append(c.ends, c.ends[len(c.ends)-1])
	case c.typ.Kind == Row:
		for _, field := range c.children {
			field.AppendNull()
		}
	default:
		c.data = append(c.data, make([]byte, kinds[c.typ.Kind].width)...)
	}
}

// AppendBool appends to a Bool column.
func (c *ColumnBuilder) AppendBool(v bool) {
	var bit int8
	if v {
		bit = 1
	}
	c.AppendInt8(bit)
}

// AppendInt8 appends to an Int8 column.
func (c *ColumnBuilder) AppendInt8(v int8) { c.data = append(c.data, byte(v)); c.n++ }

// AppendInt16 appends to an Int16 column.
func (c *ColumnBuilder) AppendInt16(v int16) {
	c.data = binary.NativeEndian.AppendUint16(c.data, uint16(v))
	c.n++
}

// AppendInt32 appends to an Int32 or Date column.
func (c *ColumnBuilder) AppendInt32(v int32) {
	c.data = binary.NativeEndian.AppendUint32(c.data, uint32(v))
	c.n++
}

// AppendInt64 appends to an Int64, Time, Duration, Timestamp or TimestampTZ column.
func (c *ColumnBuilder) AppendInt64(v int64) { c.AppendUint64(uint64(v)) }

// AppendUint64 appends to a Uint64 column.
func (c *ColumnBuilder) AppendUint64(v uint64) {
	c.data = binary.NativeEndian.AppendUint64(c.data, v)
	c.n++
}

// AppendFloat32 appends to a Float32 column.
func (c *ColumnBuilder) AppendFloat32(v float32) { c.AppendInt32(int32(math.Float32bits(v))) }

// AppendFloat64 appends to a Float64 column.
func (c *ColumnBuilder) AppendFloat64(v float64) { c.AppendUint64(math.Float64bits(v)) }

// AppendDecimal appends to a Decimal column, in units of its scale.
func (c *ColumnBuilder) AppendDecimal(v decimal128.Num) {
	c.data = binary.NativeEndian.AppendUint64(c.data, v.LowBits())
	c.AppendInt64(v.HighBits())
}

// AppendBytes copies v, unchecked, to a Bytes, String, JSON or Numeric column.
func (c *ColumnBuilder) AppendBytes(v []byte) {
	c.data = append(c.data, v...)
	c.ends = append(c.ends, int32(len(c.data)))
	c.n++
}

// AppendString is AppendBytes for a string.
func (c *ColumnBuilder) AppendString(v string) {
	c.data = append(c.data, v...)
	c.ends = append(c.ends, int32(len(c.data)))
	c.n++
}

// Child returns the builder of an Array's elements (0), a Map's keys (0) and values (1), or a Row's field.
func (c *ColumnBuilder) Child(i int) *ColumnBuilder { return c.children[i] }

// EndNested makes one Array, Map or Row of the values appended to the children since the last one.
func (c *ColumnBuilder) EndNested() {
	if c.typ.Kind != Row {
		c.ends = append(c.ends, int32(c.children[0].n))
	}
	c.n++
}

// Truncate keeps the first n values, and drops any unfinished nested value.
func (c *ColumnBuilder) Truncate(n int) {
	c.n = n
	for len(c.nulls) > 0 && int(c.nulls[len(c.nulls)-1]) >= n {
		c.nulls = c.nulls[:len(c.nulls)-1]
	}
	size, childValues := n*kinds[c.typ.Kind].width, n
	if c.ends != nil {
		c.ends = c.ends[:n+1]
		size, childValues = int(c.ends[n]), int(c.ends[n])
	}
	c.data = c.data[:min(size, len(c.data))]
	for _, child := range c.children {
		child.Truncate(childValues)
	}
}

// Take returns the values so far and leaves the builder empty.
func (c *ColumnBuilder) Take() arrow.Array { return array.MakeFromData(c.takeData()) }

func (c *ColumnBuilder) takeData() arrow.ArrayData {
	defer c.reset()
	if width := kinds[c.typ.Kind].width; (width > 0 && len(c.data) != c.n*width) || len(c.data) > math.MaxInt32 {
		panic(fmt.Sprintf("connector: %d bytes are not %d values of %s", len(c.data), c.n, c.typ))
	}
	buffers := []*memory.Buffer{c.validity()}
	if c.ends != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(c.ends)))
	}
	var children []arrow.ArrayData
	for _, child := range c.children {
		children = append(children, child.takeData())
	}
	switch c.typ.Kind {
	case Null:
		buffers = []*memory.Buffer{nil}
	case Bool:
		bits := make([]byte, (c.n+7)/8)
		for i, v := range c.data {
			bits[i/8] |= v << (i % 8)
		}
		buffers = append(buffers, memory.NewBufferBytes(bits))
	case Map:
		entry := c.arrow.(*arrow.MapType).Elem()
		children = []arrow.ArrayData{array.NewData(entry, children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)}
	case Array, Row:
	default:
		buffers = append(buffers, memory.NewBufferBytes(c.data))
	}
	return array.NewData(c.arrow, c.n, buffers, children, len(c.nulls), 0)
}

func (c *ColumnBuilder) validity() *memory.Buffer {
	if len(c.nulls) == 0 {
		return nil
	}
	bits := make([]byte, (c.n+7)/8)
	bitutil.SetBitsTo(bits, 0, int64(c.n), true)
	for _, row := range c.nulls {
		bitutil.ClearBit(bits, int(row))
	}
	return memory.NewBufferBytes(bits)
}

// reset starts new buffers a little larger than the last ones, so that they seldom grow.
func (c *ColumnBuilder) reset() {
	c.data = make([]byte, 0, min(len(c.data)+len(c.data)/16, 2*batchBytes)+64)
	if kind := c.typ.Kind; kinds[kind].width == 0 && kind != Row && kind != Null {
		c.ends = make([]int32, 1, c.n+c.n/16+16)
	}
	c.n, c.nulls = 0, c.nulls[:0]
}

func (c *ColumnBuilder) size() int {
	size := len(c.data) + 4*len(c.ends)
	for _, child := range c.children {
		size += child.size()
	}
	return size
}
