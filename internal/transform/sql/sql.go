// Package sql is the Sql transform: one SELECT over the rows of one table.
package sql

import (
	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/transform"
	"github.com/culvert-data/culvert/internal/transform/sql/syntax"
)

// Options are the transform's options.
type Options struct {
	Query  string `opt:"query" required:"true" help:"One SELECT over the input table, without joins, grouping or subqueries."`
	Engine string `opt:"engine" default:"ZETA" enum:"ZETA,INTERNAL" help:"The dialect. Both names mean the one that is built in."`
}

// Def defines the transform.
var Def = transform.Define("Sql", "Selects, computes and filters with a SQL query.", build)

type query struct {
	*syntax.Query
	text string
	env  transform.Env
}

func build(env transform.Env, o Options) (transform.Transform, error) {
	parsed, err := syntax.Parse(o.Query)
	if err != nil {
		return nil, &connector.OptionError{Option: "query", Err: err}
	}
	return &query{Query: parsed, text: o.Query, env: env}, nil
}
