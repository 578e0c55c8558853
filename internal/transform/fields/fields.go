// Package fields holds the transforms that pick, order, copy and annotate columns without reading them.
package fields

import (
	"errors"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/transform"
)

// The transforms.
var (
	Mapper   = transform.Define("FieldMapper", "Picks, renames and orders columns.", newMapper)
	Filter   = transform.Define("Filter", "Keeps or drops columns.", newFilter)
	Copy     = transform.Define("Copy", "Repeats columns under other names.", newCopy)
	SinkType = transform.Define("DefineSinkType", "Sets the types of columns in a table that the sink creates.", newSinkType)
)

type mapperOptions struct {
	Mapping transform.Pairs `opt:"field_mapper" required:"true" help:"A block of input name = output name. The output has exactly these columns, in this order."`
}

func newMapper(_ transform.Env, o mapperOptions) (transform.Transform, error) {
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		shape := transform.NewShape(in)
		var problems []error
		for _, pair := range o.Mapping.Items {
			if column, err := transform.FindColumn(in, pair.Key); err != nil {
				problems = append(problems, &connector.OptionError{Option: "field_mapper", At: pair.At, Err: err})
			} else {
				shape.Keep(column, pair.Text)
			}
		}
		return finish(shape, problems...)
	}), nil
}

type filterOptions struct {
	Include []string `opt:"include_fields,fields" help:"The columns to keep, in the order wanted."`
	Exclude []string `opt:"exclude_fields" help:"The columns to drop."`
}

func newFilter(_ transform.Env, o filterOptions) (transform.Transform, error) {
	if (o.Include == nil) == (o.Exclude == nil) {
		return nil, errors.New("give either include_fields or exclude_fields")
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		kept, includeErr := transform.FindColumns(in, "include_fields", o.Include...)
		dropped, excludeErr := transform.FindColumns(in, "exclude_fields", o.Exclude...)
		if err := errors.Join(includeErr, excludeErr); err != nil {
			return nil, err
		}
		for column := range in.Columns {
			if o.Exclude != nil && !slices.Contains(dropped, column) {
				kept = append(kept, column)
			}
		}
		shape := transform.NewShape(in)
		for _, column := range kept {
			shape.Keep(column, in.Columns[column].Name)
		}
		return finish(shape)
	}), nil
}

type copyOptions struct {
	Fields transform.Pairs `opt:"fields" help:"A block of new name = input column. A copy replaces a column that has its name."`
	From   string          `opt:"src_field" help:"One column to copy, in place of fields."`
	To     string          `opt:"dest_field" help:"The name of that copy."`
}

func newCopy(env transform.Env, o copyOptions) (transform.Transform, error) {
	option := "fields"
	switch {
	case len(o.Fields.Items) > 0:
		if o.From+o.To != "" {
			env.Warn("fields", "src_field and dest_field have no effect, as fields is set")
		}
	case o.From == "" || o.To == "":
		return nil, errors.New("give fields { new = existing }, or both src_field and dest_field")
	default:
		option, o.Fields.Items = "src_field", []*connector.Config{{Key: o.To, Text: o.From}}
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		shape := transform.KeepAll(in)
		var problems []error
		for _, pair := range o.Fields.Items {
			column, err := transform.FindColumn(in, pair.Text)
			if err != nil {
				problems = append(problems, &connector.OptionError{Option: option, At: pair.At, Err: err})
				continue
			}
			c := in.Columns[column]
			c.Name = pair.Key
			shape.Put(c, column)
		}
		return finish(shape, problems...)
	}), nil
}

type sinkTypeOptions struct {
	Columns []struct {
		Name string `opt:"column" required:"true" help:"The column."`
		Type string `opt:"type" required:"true" help:"Its type, as the sink's own DDL writes it."`
	} `opt:"columns" required:"true" help:"The columns whose types to set."`
}

func newSinkType(_ transform.Env, o sinkTypeOptions) (transform.Transform, error) {
	names := make([]string, len(o.Columns))
	for i, c := range o.Columns {
		if slices.Contains(names[:i], c.Name) {
			return nil, connector.BadOption("columns", "the column %q is listed twice", c.Name)
		}
		if names[i] = c.Name; strings.TrimSpace(c.Type) == "" {
			return nil, connector.BadOption("columns", "the type of %q must not be empty", c.Name)
		}
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		found, err := transform.FindColumns(in, "columns", names...)
		if err != nil {
			return nil, err
		}
		out := transform.Same(in)
		for i, column := range found {
			out.Table.Columns[column].SinkType = o.Columns[i].Type
		}
		return out.Step(), nil
	}), nil
}

func finish(shape *transform.Shape, problems ...error) (*transform.Step, error) {
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	out, err := shape.Output()
	return out.Step(), err
}
