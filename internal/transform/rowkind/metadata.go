package rowkind

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/transform"
)

type metadataOptions struct {
	Fields transform.Pairs `opt:"metadata_fields" required:"true" help:"A block of Key = new column. The keys are Database, Table, RowKind, EventTime, Delay and Partition."`
}

func newMetadata(env transform.Env, o metadataOptions) (transform.Transform, error) {
	carried, absent := []string{"Database", "Table", "RowKind"}, []string{"EventTime", "Delay", "Partition"}
	var problems []error
	for _, pair := range o.Fields.Items {
		if slices.Contains(absent, pair.Key) {
			env.Warn("metadata_fields", "the column "+pair.Text+" will be NULL, as no source gives a row's "+pair.Key)
		} else if !slices.Contains(carried, pair.Key) {
			problems = append(problems, pair.Errorf("expected one of %s, in that letter case", strings.Join(slices.Concat(carried, absent), ", ")))
		}
	}
	return transform.BindFunc(func(in *connector.Table) (*transform.Step, error) {
		shape := transform.KeepAll(in)
		for _, pair := range o.Fields.Items {
			kind := connector.String
			if pair.Key == "EventTime" || pair.Key == "Delay" {
				kind = connector.Int64
			}
			shape.Add(connector.Column{Name: pair.Text, Type: kind.Type()})
		}
		out, err := shape.Output()
		return &transform.Step{
			Outputs: []transform.Output{out},
			Apply: func(b connector.Batch, emit func(connector.Batch) error) error {
				added := make([]arrow.Array, len(o.Fields.Items))
				for i, pair := range o.Fields.Items {
					switch {
					case pair.Key == "RowKind":
						added[i] = spellOps(b, connector.Op.Short)
					case pair.Key == "Table":
						added[i] = spellOps(b, func(connector.Op) string { return in.ID.Name })
					case pair.Key == "Database" && in.ID.Database != "":
						added[i] = spellOps(b, func(connector.Op) string { return in.ID.Database })
					default:
						added[i] = columns.Nulls(out.Table.Columns[len(in.Columns)+i].Type, b.Len())
					}
				}
				return emit(out.Batch(b, added...))
			},
		}, err
	}), errors.Join(problems...)
}
