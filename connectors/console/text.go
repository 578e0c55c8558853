package console

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

func appendRow(dst []byte, b connector.Batch, row int) []byte {
	for i := range b.Table.Columns {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if values := b.Rows.Column(i); !columns.IsNull(values, row) {
			dst = appendValue(dst, &b.Table.Columns[i].Type, values, row)
		}
	}
	return dst
}

// appendValue prints a value as Java does.
func appendValue(dst []byte, t *connector.Type, values arrow.Array, row int) []byte {
	if columns.IsNull(values, row) {
		return append(dst, "null"...)
	}
	switch a := values.(type) {
	case *array.String:
		return appendPrintable(dst, a.Value(row))
	case *array.Float32:
		return scalar.AppendJavaFloat(dst, float64(a.Value(row)), 32)
	case *array.Float64:
		return scalar.AppendJavaFloat(dst, a.Value(row), 64)
	case *array.Binary:
		v := a.Value(row)
		return appendList(dst, len(v), func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(int8(v[i])), 10) })
	case *array.List:
		from, to := a.ValueOffsets(row)
		return appendList(dst, int(to-from), func(dst []byte, i int) []byte { return appendValue(dst, t.Elem, a.ListValues(), int(from)+i) })
	case *array.Struct:
		return appendList(dst, len(t.Fields), func(dst []byte, i int) []byte { return appendValue(dst, &t.Fields[i].Type, a.Field(i), row) })
	case *array.Map:
		start := len(dst)
		if dst = t.AppendJSON(dst, a, row); bytes.ContainsFunc(dst[start:], isControl) {
			return appendPrintable(dst[:start], string(dst[start:]))
		}
		return dst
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

func isControl(r rune) bool { return r != '\t' && unicode.IsControl(r) }

// appendPrintable escapes control characters, so that a value can neither fake a line nor command the terminal.
func appendPrintable(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, isControl) {
		return append(dst, text...)
	}
	for _, r := range text {
		switch {
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case isControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, string(r)...)
		}
	}
	return dst
}
