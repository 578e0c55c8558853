// Package text holds the transforms that apply a pattern to a column.
package text

import (
	"fmt"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/javatext"
	"github.com/culvert-data/culvert/internal/transform"
)

// The transforms.
var (
	Replace = transform.Define("Replace", "Replaces text, or the matches of a regular expression, in columns.", newReplace)
	Split   = transform.Define("Split", "Cuts a column into several at a separator.", newSplit)
	Extract = transform.Define("RegexExtract", "Makes a column of each group of a regular expression.", newExtract)
)

type replaceOptions struct {
	Fields      []string `opt:"replace_field,replace_fields" required:"true" help:"The string column to change, or a list of them."`
	Pattern     string   `opt:"pattern" required:"true" help:"What to look for."`
	Replacement string   `opt:"replacement" required:"true" help:"What to put in its place. With is_regex, $1 and ${name} stand for groups."`
	IsRegex     bool     `opt:"is_regex" help:"Whether the pattern is a regular expression."`
	First       bool     `opt:"replace_first" help:"With is_regex, replace only the first match."`
}

func newReplace(env transform.Env, o replaceOptions) (transform.Transform, error) {
	if len(o.Fields) == 0 {
		return nil, connector.BadOption("replace_field", "name a column")
	}
	if !o.IsRegex {
		if o.Pattern = javaregex.Quote(o.Pattern); o.First {
			env.Warn("replace_first", "replace_first has no effect without is_regex = true")
		}
	}
	re, err := compile("pattern", o.Pattern)
	if err != nil {
		return nil, err
	}
	replacement := re.LiteralReplacement(o.Replacement)
	if o.IsRegex {
		if replacement, err = re.Replacement(o.Replacement); err != nil {
			return nil, &connector.OptionError{Option: "replacement", Err: err}
		}
	}
	rewrite := replacement.AppendAll
	if o.IsRegex && o.First {
		rewrite = replacement.AppendFirst
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		return transform.RewriteStrings(in, "replace_field", o.Fields, rewrite)
	}), nil
}

type splitOptions struct {
	Field     string   `opt:"split_field" required:"true" help:"The column to cut."`
	Separator string   `opt:"separator" required:"true" help:"A regular expression, or one character taken as it is."`
	Outputs   []string `opt:"output_fields" required:"true" help:"The new columns. The last holds the rest of the text; those with no piece are NULL."`
}

func newSplit(env transform.Env, o splitOptions) (transform.Transform, error) {
	if len(o.Separator) == 1 {
		if strings.Contains(".|^$", o.Separator) {
			env.Warn("separator", fmt.Sprintf(`%[1]s is taken as the character, where SeaTunnel reads a regular expression; "\\%[1]s" means the character to both`, o.Separator))
		}
		o.Separator = javaregex.Quote(o.Separator)
	}
	re, err := compile("separator", o.Separator)
	if err != nil {
		return nil, err
	}
	return newCutter("split_field", o.Field, o.Outputs, nil, func() cutFunc {
		var pieces []string
		return func(value string, out []*connector.ColumnBuilder) (found bool, err error) {
			pieces, err = re.Split(pieces[:0], value, len(out))
			appendPieces(out, pieces)
			return true, err
		}
	})
}

type extractOptions struct {
	Field    string   `opt:"source_field" required:"true" help:"The column to search."`
	Pattern  string   `opt:"regex_pattern" required:"true" help:"A regular expression with one group for each new column. Its first match counts."`
	Outputs  []string `opt:"output_fields" required:"true" help:"The new columns."`
	Defaults []string `opt:"default_values" help:"Their values where the column is NULL or nothing matches; NULL if not set."`
}

func newExtract(_ transform.Env, o extractOptions) (transform.Transform, error) {
	re, err := compile("regex_pattern", o.Pattern)
	switch {
	case err != nil:
		return nil, err
	case re.NumGroups() != len(o.Outputs):
		return nil, connector.BadOption("output_fields", "there are %d names for the %d groups of regex_pattern; write (?:...) for a group that makes no column", len(o.Outputs), re.NumGroups())
	case len(o.Defaults) > 0 && len(o.Defaults) != len(o.Outputs):
		return nil, connector.BadOption("default_values", "there are %d values for %d output_fields", len(o.Defaults), len(o.Outputs))
	}
	cut := func(value string, out []*connector.ColumnBuilder) (found bool, err error) {
		m, err := re.Groups(value)
		if m == nil {
			return false, err
		}
		for i, column := range out {
			if from, to := m[2*i+2], m[2*i+3]; from < 0 {
				column.AppendNull()
			} else {
				column.AppendString(value[from:to])
			}
		}
		return true, nil
	}
	return newCutter("source_field", o.Field, o.Outputs, o.Defaults, func() cutFunc { return cut })
}

// cutFunc appends one value to each new column, or reports that it found nothing. It serves one batch.
type cutFunc func(value string, out []*connector.ColumnBuilder) (found bool, err error)

// newCutter makes string columns from the text of one column of any type.
func newCutter(option, field string, outputs, defaults []string, newCut func() cutFunc) (transform.Transform, error) {
	if len(outputs) == 0 {
		return nil, connector.BadOption("output_fields", "name at least one column")
	}
	added := make([]connector.Column, len(outputs))
	for i, name := range outputs {
		added[i] = connector.Column{Name: name, Type: connector.String.Type()}
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		reads, err := transform.FindColumns(in, option, field)
		if err != nil {
			return nil, err
		}
		shape, column := transform.KeepAll(in), reads[0]
		at := shape.PutComputed(added...)
		out, err := shape.Output()
		apply := func(b connector.Batch, emit func(connector.Batch) error) (err error) {
			values, builders, cut := javatext.Strings(&in.Columns[column].Type, b.Rows.Column(column)), out.Builders(at), newCut()
			for row := range b.Len() {
				found := false
				if values.IsValid(row) {
					if found, err = cut(values.Value(row), builders); err != nil {
						return b.ValueError(row, column, err)
					}
				}
				if !found {
					appendPieces(builders, defaults)
				}
			}
			return emit(out.BatchAt(b, at, builders))
		}
		return &transform.Step{Outputs: []transform.Output{out}, Reads: reads, Apply: apply}, err
	}), nil
}

func appendPieces(out []*connector.ColumnBuilder, pieces []string) {
	for i, column := range out {
		if i < len(pieces) {
			column.AppendString(pieces[i])
		} else {
			column.AppendNull()
		}
	}
}

func compile(option, pattern string) (*javaregex.Regexp, error) {
	re, err := javaregex.Compile(pattern)
	if err != nil {
		return nil, &connector.OptionError{Option: option, Err: err}
	}
	return re, nil
}
