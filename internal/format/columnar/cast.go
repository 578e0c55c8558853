package columnar

import (
	"fmt"
	"sort"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

// nameIndex finds a name as it is spelled or else in another letter case, since Hive and
// SeaTunnel write names in lower case. A name that could mean two is not found.
type nameIndex struct{ exact, folded map[string]int }

func newNameIndex(names []string) nameIndex {
	x := nameIndex{map[string]int{}, map[string]int{}}
	for i, name := range names {
		x.exact[name] = i
		folded := strings.ToLower(name)
		if _, taken := x.folded[folded]; taken {
			i = -1
		}
		x.folded[folded] = i
	}
	return x
}

func (x nameIndex) find(name string) int {
	if i, ok := x.exact[name]; ok {
		return i
	}
	if i, ok := x.folded[strings.ToLower(name)]; ok {
		return i
	}
	return -1
}

func fieldIndex(t connector.Type) nameIndex {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return newNameIndex(names)
}

func isMoment(k connector.Kind) bool { return k == connector.Timestamp || k == connector.TimestampTZ }

// decodeAs returns the type in which to decode a column on its way to the wanted type: its own,
// but with text for a time that is wanted as text, and bytes for text that is wanted as bytes.
// inferred says that nobody asked for the wanted type, so no part of a value may be left out.
func decodeAs(own, want connector.Type, inferred bool) (connector.Type, error) {
	var err error
	switch from, to := own.Kind, want.Kind; {
	case own.Equal(want), isMoment(from) && to == connector.Time && !inferred:
	case (isMoment(from) || from == connector.Time) && to == connector.String, from == connector.String && to == connector.Bytes:
		own = want
	case from == connector.Array && to == from:
		elem, err := decodeAs(*own.Elem, *want.Elem, inferred)
		return connector.ArrayOf(elem), err
	case from == connector.Map && to == from:
		key, err := decodeAs(*own.Key, *want.Key, inferred)
		if err != nil {
			return own, err
		}
		elem, err := decodeAs(*own.Elem, *want.Elem, inferred)
		return connector.MapOf(key, elem), err
	case from == connector.Row && to == from && (!inferred || len(own.Fields) == len(want.Fields)):
		index, fields := fieldIndex(own), append([]connector.Field(nil), own.Fields...)
		for _, f := range want.Fields {
			i := index.find(f.Name)
			if i < 0 {
				return own, fmt.Errorf("the file has no field %s in %s", f.Name, own)
			}
			if fields[i].Type, err = decodeAs(own.Fields[i].Type, f.Type, inferred); err != nil {
				return own, err
			}
		}
		own = connector.RowOf(fields...)
	case !columns.CanConvert(own, want):
		err = fmt.Errorf("the file has %s, which cannot be read as %s; declare a type in the schema that fits every file", own, want)
	}
	return own, err
}

// cast is [columns.Convert] for an array fresh from a builder, with two more ways: the fields
// of a row go by name, and a timestamp that is declared a time gives its time of day.
func cast(values arrow.Array, from, to connector.Type) (arrow.Array, int, error) {
	switch {
	case isMoment(from.Kind) && to.Kind == connector.Time:
		out := connector.NewColumnBuilder(to)
		for row, micros := range columns.Values[int64](values) {
			if _, clock := scalar.FloorDiv(micros, scalar.MicrosPerDay); values.IsValid(row) {
				out.AppendInt64(clock)
			} else {
				out.AppendNull()
			}
		}
		return out.Take(), 0, nil
	case !from.Kind.IsNested() || from.Kind != to.Kind || from.Equal(to):
		return columns.Convert(values, from, to)
	}

	var children []arrow.ArrayData
	var row int
	var err error
	castChild := func(child arrow.Array, from, to connector.Type) {
		if err == nil {
			if child, row, err = cast(child, from, to); err == nil {
				children = append(children, child.Data())
			}
		}
	}
	arrowType := to.Arrow()
	switch a := values.(type) {
	case *array.Struct:
		index := fieldIndex(from)
		for _, f := range to.Fields {
			i := index.find(f.Name)
			castChild(a.Field(i), from.Fields[i].Type, f.Type)
		}
	case *array.List:
		castChild(a.ListValues(), *from.Elem, *to.Elem)
	case *array.Map:
		castChild(a.Keys(), *from.Key, *to.Key)
		castChild(a.Items(), *from.Elem, *to.Elem)
		entries := a.ListValues().Data()
		children = []arrow.ArrayData{array.NewData(arrowType.(*arrow.MapType).Elem(), entries.Len(), entries.Buffers(), children, 0, 0)}
	}
	if err != nil {
		if list, ok := values.(array.ListLike); ok {
			element := int64(row)
			row = sort.Search(list.Len(), func(i int) bool { _, end := list.ValueOffsets(i); return end > element })
		}
		return nil, row, err
	}
	return array.MakeFromData(array.NewData(arrowType, values.Len(), values.Data().Buffers(), children, values.NullN(), 0)), 0, nil
}
