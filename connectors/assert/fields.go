package assert

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/bound"
	"github.com/culvert-data/culvert/internal/javatext"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/schema"
)

// check is one rule bound to one column.
type check struct {
	column     int
	rule       string
	passesNull bool
	holds      func(values arrow.Array, row int) bool // for the other values
}

func (s *sink) checksFor(t *connector.Table) (checks []check, err error) {
	var problems []error
	for _, r := range s.rulesFor(t.ID.String()) {
		for _, field := range r.Fields {
			column := t.ColumnIndex(field.Name)
			if column < 0 {
				problems = append(problems, fmt.Errorf("table %s has no column %q for field_rules%s", t.ID, field.Name, options.Suggest(field.Name, t.ColumnNames())))
				continue
			}
			ready, err := field.bind(column, &t.Columns[column].Type)
			if err != nil {
				problems = append(problems, fmt.Errorf("table %s, column %s: %w", t.ID, field.Name, err))
			}
			checks = append(checks, ready...)
		}
	}
	return checks, errors.Join(problems...)
}

func (f fieldRule) bind(column int, t *connector.Type) (checks []check, err error) {
	if f.Type != nil && !f.Type.t.Equal(*t) {
		checks = append(checks, check{column, fmt.Sprintf("field_type %s (the column is %s)", f.Type.t, t), true,
			func(values arrow.Array, row int) bool { return hasType(t, &f.Type.t, values, row) }})
	}
	for _, rule := range f.Values {
		if rule.Type != "" {
			c, err := rule.bind(t)
			if c.column = column; err != nil {
				return nil, fmt.Errorf("the rule %s cannot hold: %w", rule.Type, err)
			}
			checks = append(checks, c)
		}
		if rule.Equals != nil {
			literal := connector.NewColumnBuilder(*t)
			if err := schema.AppendLiteral(literal, rule.Equals); err != nil {
				return nil, fmt.Errorf("the rule equals_to cannot hold: %w", err)
			}
			want, c := literal.Take(), new(comparer)
			checks = append(checks, check{column, fmt.Sprintf("equals_to %.200s", t.AppendJSON(nil, want, 0)), t.Kind == connector.Null,
				func(values arrow.Array, row int) bool { return c.equal(t, values, row, want, 0) }})
		}
	}
	return checks, nil
}

func (r valueRule) bind(t *connector.Type) (check, error) {
	if r.Type == "NULL" || r.Type == "NOT_NULL" {
		wantNull := r.Type == "NULL"
		return check{rule: r.Type, passesNull: wantNull, holds: func(arrow.Array, int) bool { return !wantNull }}, nil
	}
	c, allowed := check{rule: r.Type + " " + r.Limit.Text}, bound.Below
	if strings.HasPrefix(r.Type, "MIN") {
		allowed = bound.Above
	}
	if strings.HasSuffix(r.Type, "_LENGTH") {
		number, err := bound.Number(r.Limit.Text)
		if err != nil {
			return c, err
		}
		limit, _ := number.Float64()
		fits := func(length int) bool { return (float64(length)-limit)*float64(allowed) >= 0 }
		c.passesNull, c.holds = fits(0), func(values arrow.Array, row int) bool { return fits(javatext.Length(t, values, row)) }
		return c, nil
	}
	if !t.Kind.IsNumber() {
		return c, fmt.Errorf("it is for numbers, and the column is %s", t)
	}
	compare, err := bound.New(*t, r.Limit.Text)
	c.holds = func(values arrow.Array, row int) bool {
		order := compare(values, row)
		return order == bound.Equal || order == allowed
	}
	return c, err
}
