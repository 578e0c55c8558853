package jsonpath

import (
	"fmt"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Appender puts values into columns. The zero value is ready. It serves one goroutine.
type Appender struct {
	text  []byte
	dates map[*connector.ColumnBuilder]cells.Decode
}

// Append converts a value exactly, or returns an error and appends nothing. An array or object
// given for a string becomes JSON. A row takes its fields from an object by name or from an array by position.
func (a *Appender) Append(out *connector.ColumnBuilder, v Value) error {
	n := out.Len()
	err := a.append(out, v)
	if err != nil {
		out.Truncate(n)
	}
	return err
}

func (a *Appender) append(out *connector.ColumnBuilder, v Value) error {
	switch t, kind := out.Type(), v.Kind(); {
	case kind == Null:
		out.AppendNull()
		return nil
	case t.Kind == connector.JSON, t.Kind == connector.String && kind >= Array:
		a.text = v.AppendJSON(a.text[:0])
		out.AppendBytes(a.text)
		return nil
	case t.Kind == connector.String:
		out.AppendString(v.Text())
		return nil
	case kind < Array:
		return a.appendScalar(out, v.Text(), kind)
	case t.Kind == connector.Row:
		return a.appendRow(out, v)
	case t.Kind == connector.Array && kind == Array, t.Kind == connector.Map && kind == Object:
		return a.appendMembers(out, v)
	default:
		return fmt.Errorf("cannot read %.60s as %s", v.AppendJSON(nil), t)
	}
}

func (a *Appender) appendScalar(out *connector.ColumnBuilder, text string, kind Kind) error {
	a.text = append(a.text[:0], text...)
	err := out.AppendParsed(a.text)
	switch to := out.Type().Kind; {
	case err == nil:
	case to.IsInteger() && kind == Number:
		if whole, inexact := scalar.PlainNumber(a.text, 20, 0); inexact == nil {
			return out.AppendParsed(whole)
		}
	case to >= connector.Date && to <= connector.TimestampTZ:
		if a.otherSpellings(out)(a.text) == nil {
			return nil
		}
	}
	return err
}

// otherSpellings reads dates such as 2024/01/31, where they have only one meaning.
func (a *Appender) otherSpellings(out *connector.ColumnBuilder) cells.Decode {
	if a.dates == nil {
		a.dates = map[*connector.ColumnBuilder]cells.Decode{}
	}
	if a.dates[out] == nil {
		style, _ := cells.NewStyle(format.Spellings{}, "") // Only a pattern can be wrong.
		a.dates[out] = style.Decoder(out, cells.Habit{})
	}
	return a.dates[out]
}

func (a *Appender) appendRow(out *connector.ColumnBuilder, v Value) error {
	for i, f := range out.Type().Fields {
		field, ok := v.Field(f.Name)
		if !ok {
			field, ok = v.Element(i)
		}
		if !ok {
			out.Child(i).AppendNull()
		} else if err := a.append(out.Child(i), field); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	out.EndNested()
	return nil
}

func (a *Appender) appendMembers(out *connector.ColumnBuilder, v Value) error {
	values := out.Child(0)
	var last map[string]Value // Of the members that share a name, a map keeps the last.
	if v.Kind() == Object {
		values, last = out.Child(1), map[string]Value{}
		for member := range v.Members() {
			last[member.Key()] = member
		}
	}
	for member := range v.Members() {
		if last != nil {
			if last[member.Key()] != member {
				continue
			}
			a.text = append(a.text[:0], member.Key()...)
			if err := out.Child(0).AppendParsed(a.text); err != nil {
				return err
			}
		}
		if err := a.append(values, member); err != nil {
			return err
		}
	}
	out.EndNested()
	return nil
}
