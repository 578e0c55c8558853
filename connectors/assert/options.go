package assert

import (
	"errors"
	"slices"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/bound"
	"github.com/culvert-data/culvert/internal/schema"
)

type sinkOptions struct {
	Rules struct {
		rules
		TableNames []string     `opt:"table-names" help:"Exactly the tables that must have rows."`
		Tables     []namedRules `opt:"tables_configs" help:"Rules for single tables."`
	} `opt:"rules" required:"true" help:"What must hold. Rules outside tables_configs apply to each table."`
}

type namedRules struct {
	Table string `opt:"table_path" required:"true" help:"The table's full name."`
	rules
}

type rules struct {
	Rows    []rowRule    `opt:"row_rules" help:"Limits on a table's number of rows."`
	Fields  []fieldRule  `opt:"field_rules" help:"Rules for every value of a column."`
	Catalog *catalogRule `opt:"catalog_table_rule" help:"Rules for the table's name, columns and keys."`
}

type rowRule struct {
	Type  string `opt:"rule_type" required:"true" enum:"MIN_ROW,MAX_ROW" help:"Which limit this is."`
	Limit int64  `opt:"rule_value" required:"true" min:"0" help:"The number of rows."`
}

type fieldRule struct {
	Name   string      `opt:"field_name" required:"true" help:"The column."`
	Type   *typeOption `opt:"field_type" help:"The type that its values must have."`
	Values []valueRule `opt:"field_value" help:"Rules for each value."`
}

type valueRule struct {
	Type   string            `opt:"rule_type" enum:"NULL,NOT_NULL,MIN,MAX,MIN_LENGTH,MAX_LENGTH" help:"What to test."`
	Limit  *connector.Config `opt:"rule_value" help:"The limit of a MIN or MAX rule."`
	Equals *connector.Config `opt:"equals_to" help:"The value that it must equal, written as in FakeSource's rows."`
}

type typeOption struct{ t connector.Type }

func (o *typeOption) UnmarshalConfig(c *connector.Config) (err error) {
	o.t, err = schema.ParseType(c)
	return err
}

type catalogRule struct {
	Identifier *struct {
		Catalog string `opt:"catalog_name" help:"The kind of system that the table comes from, such as FakeSource."`
		Table   string `opt:"table" help:"The table's full name."`
	} `opt:"table_identifier_rule" help:"The table's name."`
	PrimaryKey *struct {
		Name    string   `opt:"primary_key_name" help:"The key's name."`
		Columns []string `opt:"primary_key_columns" help:"Its columns, in any order."`
	} `opt:"primary_key_rule" help:"The table's primary key."`
	Constraints []constraintRule `opt:"constraint_key_rule" help:"All of the table's other keys, in any order."`
	Columns     []columnRule     `opt:"column_rule" help:"All of the table's columns, in any order."`
}

type constraintRule struct {
	Name    string              `opt:"constraint_key_name" help:"The key's name."`
	Kind    connector.IndexKind `opt:"constraint_key_type" required:"true" enum:"INDEX_KEY,UNIQUE_KEY,FOREIGN_KEY,VECTOR_INDEX_KEY" help:"What it enforces."`
	Columns []struct {
		Name  string `opt:"constraint_key_column_name" required:"true" help:"The column."`
		Order string `opt:"constraint_key_sort_type" default:"ASC" enum:"ASC,DESC" help:"Its direction."`
	} `opt:"constraint_key_columns" required:"true" help:"Its columns, in order."`
}

type columnRule struct {
	Name     string     `opt:"name" required:"true" help:"The column."`
	Type     typeOption `opt:"type" required:"true" help:"Its type."`
	Length   *int64     `opt:"column_length" help:"Its length; 0 for none."`
	Nullable *bool      `opt:"nullable" help:"Whether it may hold NULL."`
	Default  *string    `opt:"default_value" help:"Its default."`
	Comment  *string    `opt:"comment" help:"Its comment."`
}

func (o *sinkOptions) countsRows() bool {
	return len(o.Rules.Rows)+len(o.Rules.TableNames) > 0 || slices.ContainsFunc(o.Rules.Tables, func(r namedRules) bool { return len(r.Rows) > 0 })
}

func (r *rules) isEmpty() bool { return len(r.Rows)+len(r.Fields) == 0 && r.Catalog == nil }

// checkForm refuses rules that could not be tested on any table.
func (r *rules) checkForm(env connector.Env) error {
	var problems []error
	for _, field := range r.Fields {
		for _, rule := range field.Values {
			switch limited := rule.Type != "" && rule.Type != "NULL" && rule.Type != "NOT_NULL"; {
			case limited && rule.Limit == nil:
				problems = append(problems, connector.BadOption("rules", "the %s rule of %s needs a rule_value", rule.Type, field.Name))
			case limited:
				if _, err := bound.Number(rule.Limit.Text); err != nil {
					problems = append(problems, rule.Limit.Errorf("%w", err))
				}
			case rule.Type == "" && rule.Equals == nil:
				env.Warn("rules", "a field_value of "+field.Name+" has no effect, as it has neither rule_type nor equals_to")
			case rule.Limit != nil:
				env.Warn("rules", "a rule_value of "+field.Name+" has no effect, as its rule_type is no MIN or MAX rule")
			}
		}
	}
	return errors.Join(problems...)
}
