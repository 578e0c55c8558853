package jsonfields

import (
	"cmp"
	"errors"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/jsonpath"
	"github.com/culvert-data/culvert/internal/schema"
)

type options struct {
	Columns []columnOptions `opt:"columns" required:"true" help:"The columns to make."`
	OnError string          `opt:"row_error_handle_way" default:"FAIL" enum:"FAIL,SKIP" help:"What to do with a row whose JSON is broken, lacks a path or does not fit dest_type."`
}

type columnOptions struct {
	Source  string            `opt:"src_field" required:"true" help:"The column to read: string, json, bytes, array, map or row."`
	Path    connector.Config  `opt:"path" required:"true" help:"The path, or a list of paths."`
	Name    connector.Config  `opt:"dest_field" required:"true" help:"The new column, or one for each path. It replaces a column that has its name."`
	Type    *connector.Config `opt:"dest_type" help:"Its type, or one for each path. The default is string."`
	OnError string            `opt:"column_error_handle_way" enum:"FAIL,SKIP,SKIP_ROW" help:"In place of row_error_handle_way: fail, give NULL, or skip the row."`
}

// What a fault leads to, as column_error_handle_way spells it.
const (
	fail     = "FAIL"
	giveNull = "SKIP"
	skipRow  = "SKIP_ROW"
)

// field is one column to make.
type field struct {
	source  string
	path    *jsonpath.Path
	column  connector.Column
	onError string
}

func (o options) fields() (fields []field, err error) {
	if o.OnError == "SKIP" {
		o.OnError = skipRow
	}
	var problems []error
	for _, c := range o.Columns {
		paths, names := several(&c.Path), several(&c.Name)
		if len(paths) != len(names) || c.Type != nil && len(several(c.Type)) != len(paths) {
			problems = append(problems, c.Path.Errorf("path, dest_field and dest_type must be lists of one length, or all single"))
			continue
		}
		for i, name := range names {
			f := field{source: c.Source, column: connector.Column{Name: name.Text, Type: connector.String.Type()}, onError: cmp.Or(c.OnError, o.OnError)}
			if name.Text == "" {
				problems = append(problems, c.Name.Errorf("expected a name"))
			}
			if f.path, err = jsonpath.Compile(paths[i].Text); err != nil {
				problems = append(problems, c.Path.Errorf("%w", err))
			}
			if c.Type != nil {
				f.column.Type, err = schema.ParseType(several(c.Type)[i])
				problems = append(problems, err)
			}
			fields = append(fields, f)
		}
	}
	if len(fields)+len(problems) == 0 {
		return nil, connector.BadOption("columns", "list at least one column")
	}
	return fields, errors.Join(problems...)
}

// several does not split a string at commas as other lists do, since paths and types hold them.
func several(c *connector.Config) []*connector.Config {
	if c.Kind == connector.ConfigList {
		return c.Items
	}
	return []*connector.Config{c}
}
