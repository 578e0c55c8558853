package console

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connector/connectortest"
)

func TestConformance(t *testing.T) {
	var screen *bytes.Buffer
	captured := connector.DefineSink(Sink.Name, "", func(_ connector.Env, o sinkOptions) (connector.Sink, error) { return sink{o, screen}, nil })
	visible := func() (rows []connectortest.Row) {
		for line := range strings.Lines(screen.String()) {
			_, values, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " : ")
			id, v, _ := strings.Cut(values, ", ")
			var row connectortest.Row
			if row.ID, _ = strconv.ParseInt(id, 10, 64); v != "" {
				row.V = &v
			}
			rows = append(rows, row)
		}
		return rows
	}
	const list, escaped = "a list is printed for people and cannot be read back; TestLine covers it", "control characters are escaped for display"
	connectortest.Sink(t, captured, connectortest.SinkFixture{
		Target: func(*testing.T, *connector.Table) (string, func() []connectortest.Row) {
			screen = new(bytes.Buffer)
			return "", visible
		},
		Skip: connectortest.Skip{
			"types/bytes": list, "types/array_of_string": list, "types/row": list,
			"types/string/empty":      "NULL is printed as nothing too",
			"types/string/separators": escaped, "types/string/line_breaks": escaped, "types/string/zero_byte": escaped,
		},
	})
}
