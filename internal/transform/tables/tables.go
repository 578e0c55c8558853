// Package tables holds the transforms that merge and drop whole tables.
package tables

import (
	"errors"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/transform"
)

// The transforms.
var (
	Merge  = transform.Define("TableMerge", "Gives several tables one name, so that a sink writes them as one.", newMerge)
	Filter = transform.Define("TableFilter", "Keeps or drops whole tables by name.", newFilter)
)

type mergeOptions struct {
	Database string `opt:"database" help:"The database of the merged table."`
	Schema   string `opt:"schema" help:"Its schema."`
	Table    string `opt:"table" required:"true" help:"Its name."`
}

func newMerge(_ transform.Env, o mergeOptions) (transform.Transform, error) {
	if o.Table == "" {
		return nil, connector.BadOption("table", "must not be empty")
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		out := transform.Same(in)
		out.Table.ID = connector.TableID{Database: o.Database, Schema: o.Schema, Name: o.Table}
		out.Table.Distinct = false // Another shard may hold the same key.
		return out.Step(), nil
	}), nil
}

type filterOptions struct {
	Database *string `opt:"database_pattern" help:"A regular expression for the whole name of the database."`
	Schema   *string `opt:"schema_pattern" help:"Likewise for the schema."`
	Table    *string `opt:"table_pattern" help:"Likewise for the table."`
	Mode     string  `opt:"pattern_mode" default:"INCLUDE" enum:"INCLUDE,EXCLUDE" help:"Whether to keep or drop the tables that match every pattern given."`
}

func newFilter(_ transform.Env, o filterOptions) (transform.Transform, error) {
	if o.Database == nil && o.Schema == nil && o.Table == nil {
		return nil, errors.New("give database_pattern, schema_pattern or table_pattern")
	}
	var patterns [3]*javaregex.Regexp
	var problems []error
	for i, text := range []*string{o.Database, o.Schema, o.Table} {
		if text == nil {
			continue
		}
		var err error
		if patterns[i], err = javaregex.Compile(*text); err != nil {
			problems = append(problems, &connector.OptionError{Option: []string{"database", "schema", "table"}[i] + "_pattern", Err: err})
		}
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		all := true
		for i, part := range []string{in.ID.Database, in.ID.Schema, in.ID.Name} {
			if patterns[i] != nil && all {
				var err error
				if all, err = patterns[i].Matches(part); err != nil {
					return nil, err
				}
			}
		}
		if all == (o.Mode == "INCLUDE") {
			return transform.Same(in).Step(), nil
		}
		return &transform.Step{Apply: func(connector.Batch, func(connector.Batch) error) error { return nil }}, nil
	}), errors.Join(problems...)
}
