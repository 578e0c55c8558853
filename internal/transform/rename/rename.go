// Package rename holds the transforms that rename tables and columns by rule.
package rename

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/transform"
)

// The transforms.
var (
	Table  = transform.Define("TableRename", "Renames tables by rule.", newTable)
	Fields = transform.Define("FieldRename", "Renames columns by rule.", newFields)
)

type options struct {
	Case         string `opt:"convert_case" enum:"LOWER,UPPER" help:"The letter case to give the name. Replacements, prefix and suffix keep their own."`
	Prefix       string `opt:"prefix" help:"Text to put before the name."`
	Suffix       string `opt:"suffix" help:"Text to put after it."`
	Replacements []struct {
		From    string `opt:"replace_from" required:"true" help:"What to look for in the original name."`
		To      string `opt:"replace_to" required:"true" help:"What to put in its place, as it is."`
		IsRegex *bool  `opt:"is_regex" help:"Whether replace_from is a regular expression, rather than a whole name. The default is true for tables and false for columns."`
	} `opt:"replacements_with_regex" help:"Replacements. Only the last one that matches a name applies."`
}

type renamer struct {
	options
	patterns []*javaregex.Regexp
}

func newRenamer(env transform.Env, o options, regexByDefault bool) (*renamer, error) {
	const option = "replacements_with_regex"
	r := &renamer{options: o}
	var problems []error
	for _, rule := range o.Replacements {
		if rule.From == "" {
			problems = append(problems, connector.BadOption(option, "replace_from must not be empty"))
		}
		if isRegex := rule.IsRegex == nil && regexByDefault || rule.IsRegex != nil && *rule.IsRegex; !isRegex {
			if rule.IsRegex == nil && strings.ContainsAny(rule.From, `^\*+[(|`) {
				env.Warn(option, fmt.Sprintf("%q must equal a whole name; set is_regex = true if it is a regular expression", rule.From))
			}
			rule.From = `\A` + javaregex.Quote(rule.From) + `\z`
		} else if regexp.MustCompile(`\$[0-9{]`).MatchString(rule.To) {
			env.Warn(option, fmt.Sprintf("%q is taken as it is; replace_to cannot refer to groups", rule.To))
		}
		re, err := javaregex.Compile(rule.From)
		if r.patterns = append(r.patterns, re); err != nil {
			problems = append(problems, &connector.OptionError{Option: option, Err: err})
		}
	}
	return r, errors.Join(problems...)
}

func (o options) isEmpty() bool { return o.Case+o.Prefix+o.Suffix == "" && len(o.Replacements) == 0 }

func (r *renamer) convertCase(name string) string {
	switch r.Case {
	case "LOWER":
		return strings.ToLower(name)
	case "UPPER":
		return strings.ToUpper(name)
	}
	return name
}

func (r *renamer) rename(name string) (string, error) {
	renamed, done, matched := strings.TrimSpace(r.Prefix), 0, false
	for i := len(r.patterns) - 1; i >= 0 && !matched; i-- {
		err := r.patterns[i].Each(name, func(m []int) bool {
			renamed += r.convertCase(name[done:m[0]]) + strings.TrimSpace(r.Replacements[i].To)
			done, matched = m[1], true
			return true
		})
		if err != nil {
			return "", fmt.Errorf("renaming %q: %w", name, err)
		}
	}
	if renamed += r.convertCase(name[done:]) + strings.TrimSpace(r.Suffix); renamed == "" {
		return "", connector.BadOption("replacements_with_regex", "nothing would be left of the name %q", name)
	}
	return renamed, nil
}

func newTable(env transform.Env, o options) (transform.Transform, error) {
	if o.isEmpty() {
		env.Warn("", "no rule is set, so no table is renamed")
	}
	r, err := newRenamer(env, o, true)
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		name, err := r.rename(in.ID.Name)
		out := transform.Same(in)
		out.Table.ID = connector.TableID{Database: r.convertCase(in.ID.Database), Schema: r.convertCase(in.ID.Schema), Name: name}
		return out.Step(), err
	}), err
}

type fieldOptions struct {
	options
	Specific []struct {
		From string `opt:"field_name" required:"true" help:"The column."`
		To   string `opt:"target_name" required:"true" help:"Its new name."`
	} `opt:"specific" help:"New names for single columns, to which no other rule applies."`
}

func newFields(env transform.Env, o fieldOptions) (transform.Transform, error) {
	if o.isEmpty() && len(o.Specific) == 0 {
		env.Warn("", "no rule is set, so no column is renamed")
	}
	r, err := newRenamer(env, o.options, false)
	specific := map[string]string{}
	for _, s := range o.Specific {
		if _, twice := specific[s.From]; twice || s.To == "" {
			err = errors.Join(err, connector.BadOption("specific", "give the column %q exactly one new name", s.From))
		}
		specific[s.From] = s.To
	}
	return transform.BindFunc(func(in *connector.Table) (_ *transform.Step, err error) {
		for _, s := range o.Specific {
			if _, missing := transform.FindColumn(in, s.From); missing != nil {
				env.Warn("specific", "a new name has no effect: "+missing.Error())
			}
		}
		shape := transform.NewShape(in)
		for i, c := range in.Columns {
			name, ok := specific[c.Name]
			if !ok {
				if name, err = r.rename(c.Name); err != nil {
					return nil, err
				}
			}
			shape.Keep(i, name)
		}
		out, err := shape.Output()
		return out.Step(), err
	}), err
}
