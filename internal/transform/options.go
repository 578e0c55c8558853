package transform

import (
	"errors"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
)

// Pairs is an option that holds a block of name = name, in written order.
type Pairs struct{ Items []*connector.Config }

// UnmarshalConfig implements [connector.ConfigUnmarshaler].
func (p *Pairs) UnmarshalConfig(c *connector.Config) error {
	if c = options.AsObject(c); c == nil {
		return errors.New("expected a block of name = name")
	}
	var problems []error
	for _, item := range c.Items {
		if item.Text == "" || item.Key == "" {
			problems = append(problems, item.Errorf("expected name = name"))
		}
	}
	p.Items = c.Items
	return errors.Join(problems...)
}

// FindColumns is [FindColumn] for the names in an option. It reports all that are missing.
func FindColumns(t *connector.Table, option string, names ...string) ([]int, error) {
	found, problems := make([]int, len(names)), make([]error, len(names))
	for i, name := range names {
		if found[i], problems[i] = FindColumn(t, name); problems[i] != nil {
			problems[i] = &connector.OptionError{Option: option, Err: problems[i]}
		}
	}
	return found, errors.Join(problems...)
}

// BindFunc is a transform that needs nothing but its Bind.
type BindFunc func(in *connector.Table) (*Step, error)

// Bind implements [Transform].
func (f BindFunc) Bind(in *connector.Table) (*Step, error) { return f(in) }
