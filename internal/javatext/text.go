// Package javatext prints and measures values as Java does, for rules that were written against that text.
package javatext

import (
	"bytes"
	"strconv"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Strings returns the text of each value of a column. NULL stays NULL.
func Strings(t *connector.Type, values arrow.Array) *array.String {
	if texts, ok := values.(*array.String); ok {
		return texts
	}
	var text []byte
	out := connector.NewColumnBuilder(connector.String.Type())
	for row := range values.Len() {
		if columns.IsNull(values, row) {
			out.AppendNull()
		} else {
			text = Append(text[:0], t, values, row)
			out.AppendBytes(text)
		}
	}
	return out.Take().(*array.String)
}

// Length returns the size of bytes, an array or a map, and else the UTF-16 units in the value's text.
// The value is not NULL.
func Length(t *connector.Type, values arrow.Array, row int) int {
	switch a := values.(type) {
	case *array.Binary:
		return a.ValueLen(row)
	case array.ListLike:
		from, to := a.ValueOffsets(row)
		return int(to - from)
	case *array.String:
		return Units(a.Value(row))
	}
	return Units(string(Append(nil, t, values, row)))
}

// Units returns the length of a Java string, in which an emoji counts twice.
func Units(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// Append prints a value, or null. A map is JSON; bytes, arrays and rows are lists in brackets.
func Append(dst []byte, t *connector.Type, values arrow.Array, row int) []byte {
	if columns.IsNull(values, row) {
		return append(dst, "null"...)
	}
	switch a := values.(type) {
	case *array.String:
		return append(dst, a.Value(row)...)
	case *array.Float32:
		return scalar.AppendJavaFloat(dst, float64(a.Value(row)), 32)
	case *array.Float64:
		return scalar.AppendJavaFloat(dst, a.Value(row), 64)
	case *array.Binary:
		v := a.Value(row)
		return appendList(dst, len(v), func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(int8(v[i])), 10) })
	case *array.List:
		from, to := a.ValueOffsets(row)
		return appendList(dst, int(to-from), func(dst []byte, i int) []byte { return Append(dst, t.Elem, a.ListValues(), int(from)+i) })
	case *array.Struct:
		return appendList(dst, len(t.Fields), func(dst []byte, i int) []byte { return Append(dst, &t.Fields[i].Type, a.Field(i), row) })
	case *array.Time64, *array.Timestamp:
		return appendMoment(dst, t, values, row)
	}
	return t.AppendText(dst, values, row)
}

// appendMoment puts a T between date and time, and leaves out zero seconds.
func appendMoment(dst []byte, t *connector.Type, values arrow.Array, row int) []byte {
	start := len(dst)
	dst = t.AppendText(dst, values, row)
	if space := bytes.IndexByte(dst[start:], ' '); space >= 0 {
		dst[start+space] = 'T'
	}
	if wall, zoned := bytes.CutSuffix(dst[start:], []byte("Z")); bytes.HasSuffix(wall, []byte(":00")) {
		if dst = dst[:start+len(wall)-len(":00")]; zoned {
			dst = append(dst, 'Z')
		}
	}
	return dst
}

func appendList(dst []byte, n int, item func(dst []byte, i int) []byte) []byte {
	dst = append(dst, '[')
	for i := range n {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = item(dst, i)
	}
	return append(dst, ']')
}
