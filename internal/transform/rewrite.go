package transform

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
)

const maxRewrittenBytes = 1 << 30

// RewriteStrings returns the step that replaces each value of the string columns that an option names.
// NULL stays NULL. rewrite appends the new value to dst, and is called concurrently.
func RewriteStrings(in *connector.Table, option string, names []string, rewrite func(dst []byte, value string) ([]byte, error)) (*Step, error) {
	at, err := FindColumns(in, option, names...)
	if err != nil {
		return nil, err
	}
	at = slices.Compact(slices.Sorted(slices.Values(at)))
	shape := KeepAll(in)
	var problems []error
	for _, column := range at {
		c := in.Columns[column]
		if c.Type.Kind != connector.String && c.Type.Kind != connector.JSON {
			problems = append(problems, connector.BadOption(option, "the column %s of %s is %s; cast it to string in a Sql transform first", c.Name, in.ID, c.Type))
		}
		shape.Put(connector.Column{Name: c.Name, Type: connector.String.Type(), NotNull: c.NotNull, Comment: c.Comment, SinkType: c.SinkType}, Computed)
	}
	out, err := shape.Output()
	apply := func(b connector.Batch, emit func(connector.Batch) error) (err error) {
		var text []byte
		builders := out.Builders(at)
		for i, column := range at {
			values, size := b.Rows.Column(column).(*array.String), 0
			for row := range b.Len() {
				if values.IsNull(row) {
					builders[i].AppendNull()
					continue
				}
				if text, err = rewrite(text[:0], values.Value(row)); err != nil {
					return b.ValueError(row, column, err)
				}
				if size += len(text); size > maxRewrittenBytes {
					return b.ValueError(row, column, errors.New("the new values of one batch pass the limit of 1 GiB"))
				}
				builders[i].AppendBytes(text)
			}
		}
		return emit(out.BatchAt(b, at, builders))
	}
	return &Step{Outputs: []Output{out}, Reads: at, Apply: apply}, errors.Join(append(problems, err)...)
}
