package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// AppendLiteral appends a value written in a job file, or returns an error and appends nothing.
// Bytes are base64. A row is a list of its fields or a block of them by name, and those left out are NULL.
// A list or block given for text becomes JSON.
func AppendLiteral(out *connector.ColumnBuilder, value *connector.Config) error {
	n := out.Len()
	err := appendLiteral(out, value)
	if err != nil {
		out.Truncate(n)
	}
	return err
}

func appendLiteral(out *connector.ColumnBuilder, value *connector.Config) error {
	kind := out.Type().Kind
	switch {
	case value == nil || value.Kind == connector.ConfigNull:
		out.AppendNull()
		return nil
	case kind == connector.Null && value.Text == "null":
		out.AppendNull()
		return nil
	case value.Kind == connector.ConfigNumber && kind.IsInteger():
		if whole, err := scalar.PlainNumber([]byte(value.Text), 20, 0); err == nil {
			return out.AppendParsed(whole)
		}
		fallthrough
	case value.Kind < connector.ConfigList:
		return out.AppendParsed([]byte(value.Text))
	case kind == connector.String || kind == connector.JSON:
		return out.AppendParsed(value.AppendJSON(nil))
	case kind == connector.Row:
		return appendRow(out, value)
	case kind == connector.Array && value.Kind == connector.ConfigList:
		for _, item := range value.Items {
			if err := appendLiteral(out.Child(0), item); err != nil {
				return err
			}
		}
	case kind == connector.Map && value.Kind == connector.ConfigObject:
		for _, item := range value.Items {
			if err := errors.Join(out.Child(0).AppendParsed([]byte(item.Key)), appendLiteral(out.Child(1), item)); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("cannot read %.60s as %s", value.AppendJSON(nil), out.Type())
	}
	out.EndNested()
	return nil
}

func appendRow(out *connector.ColumnBuilder, value *connector.Config) error {
	fields := out.Type().Fields
	if value.Kind == connector.ConfigList && len(value.Items) > len(fields) {
		return fmt.Errorf("there are %d values for the %d fields of %s", len(value.Items), len(fields), out.Type())
	}
	for _, item := range value.Items {
		if value.Kind == connector.ConfigObject && !slices.ContainsFunc(fields, func(f connector.Field) bool { return f.Name == item.Key }) {
			return fmt.Errorf("%s has no field %q", out.Type(), item.Key)
		}
	}
	for i, f := range fields {
		if err := appendLiteral(out.Child(i), Member(value, i, f.Name)); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	out.EndNested()
	return nil
}

// Member returns one field of a row literal: by position from a list, by name from a block. It may be nil.
func Member(row *connector.Config, position int, name string) *connector.Config {
	if row.Kind == connector.ConfigList && position < len(row.Items) {
		return row.Items[position]
	}
	return row.Get(name)
}
