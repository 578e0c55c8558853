package expr

import (
	"bytes"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
)

// form is how values are held while they are computed. Kinds that share a form share kernels.
type form uint8

const (
	boolForm form = iota
	intForm
	floatForm
	decimalForm
	textForm
	nestedForm
)

func formOf(k connector.Kind) form {
	switch k {
	case connector.Bool, connector.Null:
		return boolForm
	case connector.Float32, connector.Float64:
		return floatForm
	case connector.Decimal, connector.Uint64:
		return decimalForm
	case connector.String, connector.JSON, connector.Numeric, connector.Bytes:
		return textForm
	case connector.Array, connector.Map, connector.Row:
		return nestedForm
	}
	return intForm
}

// vector holds a value for each row. It is never changed once made, so vectors share slices.
// Row i is at index i&mask, which lets a constant hold one value. Values under a NULL mean nothing.
type vector struct {
	mask     int
	null     []bool // nil if there is no NULL
	bools    []bool
	ints     []int64
	floats   []float64
	decimals []decimal128.Num
	offsets  []int32
	data     []byte
	nested   arrow.Array
}

const (
	everyRow = -1
	oneValue = 0
)

// allNull is NULL in every form.
var allNull = &vector{
	null: []bool{true}, bools: []bool{false}, ints: []int64{0}, floats: []float64{0},
	decimals: []decimal128.Num{{}}, offsets: []int32{0, 0},
}

func (v *vector) isNull(i int) bool { return v.null != nil && v.null[i&v.mask] }

func (v *vector) bytes(i int) []byte {
	i &= v.mask
	return v.data[v.offsets[i]:v.offsets[i+1]]
}

func (v *vector) text(i int) string { return asString(v.bytes(i)) }

// size returns about how many bytes the values take.
func (v *vector) size() int {
	switch {
	case v.nested != nil:
		return int(v.nested.Data().SizeInBytes())
	case v.offsets != nil:
		return 4*len(v.offsets) + int(v.offsets[len(v.offsets)-1]-v.offsets[0])
	}
	return len(v.bools) + 8*len(v.ints) + 8*len(v.floats) + 16*len(v.decimals)
}

// asString views bytes that will not change while the string is in use.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func convertEach[To, From int8 | int16 | int32 | int64 | float32 | float64](to []To, from []From) []To {
	to = to[:len(from)]
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

func load(s *scratch, t *connector.Type, a arrow.Array) *vector {
	n := a.Len()
	if t.Kind == connector.Null || a.NullN() == n {
		return allNull
	}
	v := &vector{mask: everyRow}
	if a.NullN() > 0 {
		v.null = unpack(a.NullBitmapBytes(), a.Data().Offset(), n, 0)
	}
	switch t.Kind {
	case connector.Bool:
		v.bools = unpack(a.Data().Buffers()[1].Bytes(), a.Data().Offset(), n, 1)
	case connector.Int8:
		v.ints = convertEach(temporary[int64](s, n), columns.Values[int8](a))
	case connector.Int16:
		v.ints = convertEach(temporary[int64](s, n), columns.Values[int16](a))
	case connector.Int32, connector.Date:
		v.ints = convertEach(temporary[int64](s, n), columns.Values[int32](a))
	case connector.Uint64:
		v.decimals = make([]decimal128.Num, n)
		for i, x := range columns.Values[uint64](a) {
			v.decimals[i] = decimal128.FromU64(x)
		}
	case connector.Float32:
		v.floats = convertEach(temporary[float64](s, n), columns.Values[float32](a))
	case connector.Float64:
		v.floats = columns.Values[float64](a)
	case connector.Decimal:
		v.decimals = columns.Values[decimal128.Num](a)
	case connector.String, connector.JSON, connector.Numeric, connector.Bytes:
		v.offsets = arrow.GetOffsets[int32](a.Data(), 1)
		if data := a.Data().Buffers()[2]; data != nil {
			v.data = data.Bytes()
		}
	case connector.Array, connector.Map, connector.Row:
		v.nested = a
	default:
		v.ints = columns.Values[int64](a)
	}
	return v
}

// store is the inverse of load, for a vector that is no constant. The result shares no scratch memory.
func store(t *connector.Type, v *vector, n int) arrow.Array {
	var values []byte
	switch t.Kind {
	case connector.Bool:
		values, _ = pack(v.bools, true)
	case connector.Int8:
		values = arrow.GetBytes(convertEach(make([]int8, n), v.ints))
	case connector.Int16:
		values = arrow.GetBytes(convertEach(make([]int16, n), v.ints))
	case connector.Int32, connector.Date:
		values = arrow.GetBytes(convertEach(make([]int32, n), v.ints))
	case connector.Uint64:
		low := make([]uint64, n)
		for i, x := range v.decimals {
			low[i] = x.LowBits()
		}
		values = arrow.GetBytes(low)
	case connector.Float32:
		values = arrow.GetBytes(convertEach(make([]float32, n), v.floats))
	case connector.Float64:
		values = bytes.Clone(arrow.GetBytes(v.floats))
	case connector.Decimal:
		values = bytes.Clone(arrow.GetBytes(v.decimals))
	case connector.String, connector.JSON, connector.Numeric, connector.Bytes:
		values = arrow.GetBytes(v.offsets)
	case connector.Array, connector.Map, connector.Row:
		return v.nested
	default:
		values = bytes.Clone(arrow.GetBytes(v.ints))
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(values)}
	if formOf(t.Kind) == textForm {
		buffers = append(buffers, memory.NewBufferBytes(v.data))
	}
	validity, valid := pack(v.null, false)
	if valid < len(v.null) {
		buffers[0] = memory.NewBufferBytes(validity)
	}
	return array.MakeFromData(array.NewData(t.Arrow(), n, buffers, nil, len(v.null)-valid, 0))
}

// unpack reports which bits equal want.
func unpack(bits []byte, offset, n int, want byte) []bool {
	flags := make([]bool, n)
	for i := range flags {
		at := uint(offset + i)
		flags[i] = bits[at/8]>>(at%8)&1 == want
	}
	return flags
}

// pack sets a bit for each flag that equals want, and counts them.
func pack(flags []bool, want bool) (bits []byte, set int) {
	bits = make([]byte, (len(flags)+7)/8)
	for i, flag := range flags {
		bit := count(flag == want)
		bits[uint(i)/8] |= byte(bit) << (uint(i) % 8)
		set += bit
	}
	return bits, set
}

// count compiles to no branch.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// appendTo copies one value to the builder of a nested column.
func (v *vector) appendTo(out *connector.ColumnBuilder, i int) {
	if i &= v.mask; v.isNull(i) {
		out.AppendNull()
		return
	}
	switch out.Type().Kind {
	case connector.Bool:
		out.AppendBool(v.bools[i])
	case connector.Int8:
		out.AppendInt8(int8(v.ints[i]))
	case connector.Int16:
		out.AppendInt16(int16(v.ints[i]))
	case connector.Int32, connector.Date:
		out.AppendInt32(int32(v.ints[i]))
	case connector.Uint64:
		out.AppendUint64(v.decimals[i].LowBits())
	case connector.Float32:
		out.AppendFloat32(float32(v.floats[i]))
	case connector.Float64:
		out.AppendFloat64(v.floats[i])
	case connector.Decimal:
		out.AppendDecimal(v.decimals[i])
	case connector.String, connector.JSON, connector.Numeric, connector.Bytes:
		out.AppendBytes(v.bytes(i))
	case connector.Array, connector.Map, connector.Row:
		columns.AppendValue(out, v.nested, i)
	default:
		out.AppendInt64(v.ints[i])
	}
}
