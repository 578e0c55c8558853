package validate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/bound"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/javatext"
	"github.com/culvert-data/culvert/internal/transform"
)

type fieldOptions struct {
	Field string `opt:"field_name" required:"true" help:"The column."`
	rule
	Rules []rule `opt:"rules" help:"Several rules for the column, each a block of the options above."`
}

type rule struct {
	Type          string  `opt:"rule_type" enum:"NOT_NULL,RANGE,LENGTH,REGEX,UDF" help:"What to test. NULL passes all but NOT_NULL."`
	Min           *string `opt:"min_value" help:"RANGE: the lower limit; a number, date, time or string, as the column is."`
	Max           *string `opt:"max_value" help:"RANGE: the upper limit."`
	MinInclusive  *bool   `opt:"min_inclusive" help:"RANGE: whether the lower limit itself passes; it does by default."`
	MaxInclusive  *bool   `opt:"max_inclusive" help:"RANGE: likewise for the upper limit."`
	MinLength     *int    `opt:"min_length" min:"0" help:"LENGTH: the fewest characters, bytes or elements."`
	MaxLength     *int    `opt:"max_length" min:"0" help:"LENGTH: the most."`
	ExactLength   *int    `opt:"exact_length" min:"0" help:"LENGTH: the only length."`
	Pattern       *string `opt:"pattern" help:"REGEX: a regular expression for the whole value."`
	CaseSensitive *bool   `opt:"case_sensitive" help:"REGEX: whether the case of ASCII letters matters; it does by default."`
	Function      *string `opt:"function_name" help:"UDF: EMAIL, the only one."`
	Message       string  `opt:"custom_message" help:"What to say of a value that breaks the rule."`
}

// test says what is wrong with a value that is not NULL, or returns "".
type test func(values arrow.Array, row int) (complaint string, err error)

// check is one rule for one column.
type check struct {
	rule
	field  string
	re     *javaregex.Regexp
	column int
	test   test // nil for NOT_NULL; REGEX and UDF get the column as strings
}

func (f fieldOptions) checks(env transform.Env) (checks []check, err error) {
	rules := f.Rules
	if len(rules) == 0 || f.rule != (rule{}) {
		rules = slices.Insert(slices.Clone(rules), 0, f.rule)
	}
	var problems []error
	for _, r := range rules {
		c := check{rule: r, field: f.Field}
		if err := c.prepare(env); err != nil {
			problems = append(problems, connector.BadOption("field_rules", "a rule for %s: %w", f.Field, err))
		}
		checks = append(checks, c)
	}
	return checks, errors.Join(problems...)
}

func (c *check) prepare(env transform.Env) (err error) {
	used := rule{Type: c.Type, Message: c.Message}
	switch c.Type {
	case "":
		return errors.New("give its rule_type")
	case "RANGE":
		if used.Min, used.Max, used.MinInclusive, used.MaxInclusive = c.Min, c.Max, c.MinInclusive, c.MaxInclusive; cmp.Or(c.Min, c.Max) == nil {
			return errors.New("RANGE needs min_value or max_value")
		}
	case "LENGTH":
		if used.MinLength, used.MaxLength, used.ExactLength = c.MinLength, c.MaxLength, c.ExactLength; cmp.Or(c.MinLength, c.MaxLength, c.ExactLength) == nil {
			return errors.New("LENGTH needs min_length, max_length or exact_length")
		}
	case "REGEX":
		if used.Pattern, used.CaseSensitive = c.Pattern, c.CaseSensitive; c.Pattern == nil {
			return errors.New("REGEX needs a pattern")
		}
		var flags javaregex.Flags
		if isFalse(c.CaseSensitive) {
			flags = javaregex.CaseInsensitive
		}
		c.re, err = javaregex.CompileFlags(*c.Pattern, flags)
	case "UDF":
		if used.Function = c.Function; c.Function == nil || !strings.EqualFold(*c.Function, "EMAIL") {
			return errors.New("a UDF is a Java class, which Culvert cannot load; use function_name = EMAIL, a REGEX rule or a Sql transform")
		}
	}
	all, kept := reflect.ValueOf(c.rule), reflect.ValueOf(used)
	for i := range all.NumField() {
		if !all.Field(i).Equal(kept.Field(i)) {
			env.Warn("field_rules", fmt.Sprintf("%s has no effect in the %s rule for %s", all.Type().Field(i).Tag.Get("opt"), c.Type, c.field))
		}
	}
	return err
}

func isFalse(option *bool) bool { return option != nil && !*option }

func (c *check) bind(t *connector.Type) (err error) {
	switch c.Type {
	case "RANGE":
		c.test, err = c.rangeTest(t)
	case "LENGTH":
		c.test = func(values arrow.Array, row int) (string, error) {
			switch n := javatext.Length(t, values, row); {
			case c.ExactLength != nil && n != *c.ExactLength:
				return fmt.Sprintf("the length is %d, not %d", n, *c.ExactLength), nil
			case c.MinLength != nil && n < *c.MinLength:
				return fmt.Sprintf("the length %d is below the minimum %d", n, *c.MinLength), nil
			case c.MaxLength != nil && n > *c.MaxLength:
				return fmt.Sprintf("the length %d is above the maximum %d", n, *c.MaxLength), nil
			}
			return "", nil
		}
	case "REGEX":
		complaint := "the value does not match " + *c.Pattern
		c.test = func(values arrow.Array, row int) (string, error) {
			if ok, err := c.re.Matches(values.(*array.String).Value(row)); ok || err != nil {
				return "", err
			}
			return complaint, nil
		}
	case "UDF":
		c.test = func(values arrow.Array, row int) (string, error) {
			if isEmail(values.(*array.String).Value(row)) {
				return "", nil
			}
			return "the value is not an email address", nil
		}
	}
	return err
}

func (c *check) rangeTest(t *connector.Type) (test, error) {
	type limit struct {
		compare   bound.Compare
		inside    bound.Order
		inclusive bool
		complaint string
	}
	var limits []limit
	for i, text := range []*string{c.Min, c.Max} {
		if text == nil {
			continue
		}
		compare, err := bound.New(*t, *text)
		if err != nil {
			return nil, err
		}
		l := limit{compare, bound.Above, !isFalse(c.MinInclusive), "the value must be above "}
		if i == 1 {
			l = limit{compare, bound.Below, !isFalse(c.MaxInclusive), "the value must be below "}
		}
		if l.inclusive {
			l.complaint += "or equal to "
		}
		l.complaint += *text
		limits = append(limits, l)
	}
	return func(values arrow.Array, row int) (string, error) {
		for _, l := range limits {
			if order := l.compare(values, row); order != l.inside && (order != bound.Equal || !l.inclusive) {
				return l.complaint, nil
			}
		}
		return "", nil
	}, nil
}

// isEmail accepts what SeaTunnel's EMAIL function does, which includes blank text.
func isEmail(text string) bool {
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	local, domain, _ := strings.Cut(text, "@")
	foreign := func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && r != '.' && r != '-'
	}
	return text == "" || local != "" && javatext.Units(local) <= 63 && javatext.Units(text) <= 254 &&
		!strings.ContainsAny(local, "\"'`\x00") && strings.Contains(domain, ".") && !strings.ContainsFunc(domain, foreign)
}
