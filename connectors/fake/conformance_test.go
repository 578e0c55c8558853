package fake

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connector/connectortest"
	"github.com/culvert-data/culvert/internal/scalar"
)

func TestConformance(t *testing.T) {
	// Each reader emits all of rows, so the cases get one.
	single := connector.DefineSource(Source.Name, "", func(env connector.Env, o sourceOptions) (connector.Source[split], error) {
		env.Parallelism = 1
		return build(env, o)
	})
	load := func(_ *testing.T, table *connector.Table, rows []connectortest.Row) (string, error) {
		typ := table.Columns[1].Type
		name := typ.String()
		if typ.Kind == connector.Row {
			name = "{" + strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, "row<"), ">"), " ", "=") + "}"
		}
		text := fmt.Appendf(nil, "schema { table = %q, fields { id = bigint, v = %q }, primaryKey { columnNames = [id] } }\nrows = [", table.ID, name)
		for _, row := range rows {
			if text = fmt.Appendf(text, "{ fields = [%d, ", row.ID); row.V == nil {
				text = append(text, "null"...)
			} else if err := connector.NewColumnBuilder(typ).AppendParsed([]byte(*row.V)); err != nil {
				return "", err // A job file cannot spell the value.
			} else if typ.Kind.IsNested() {
				text = append(text, *row.V...)
			} else {
				text = scalar.AppendJSONString(text, *row.V)
			}
			text = append(text, "] }\n"...)
		}
		return string(text) + "]", nil
	}
	for name, streaming := range map[string]bool{"batch": false, "streaming": true} {
		t.Run(name, func(t *testing.T) {
			connectortest.Source(t, single, connectortest.SourceFixture{Load: load, Streaming: streaming})
		})
	}
}
