package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connector/connectortest"
)

// The fixtures speak JSON lines through the standard library. The formats have checks of their own.

func isRawJSON(t connector.Type) bool { return t.Kind.IsNested() || t.Kind == connector.JSON }

func typesOnlyOnDisk(p place) connectortest.Skip {
	if p.plugin == "LocalFile" {
		return connectortest.Skip{}
	}
	return connectortest.Skip{"types": "a store sees only bytes, and the types are covered on disk"}
}

func jsonSource(p place, name string, pack func(*testing.T, string) string, options string) connectortest.SourceFixture {
	return connectortest.SourceFixture{Skip: typesOnlyOnDisk(p), Load: func(t *testing.T, table *connector.Table, rows []connectortest.Row) (string, error) {
		var text strings.Builder
		typ := table.Columns[1].Type
		for _, row := range rows {
			value, err := json.Marshal(row.V)
			must(t, err)
			if row.V != nil && isRawJSON(typ) {
				if value = []byte(*row.V); *row.V == "null" {
					return "", errors.New("in a JSON file, null is NULL")
				}
			}
			fmt.Fprintf(&text, "{\"id\":%d,\"v\":%s}\n", row.ID, value)
		}
		p.put(table.ID.Name+"/"+name, pack(t, text.String()))
		typeName := typ.String()
		if typ.Kind == connector.Row {
			typeName = "{n = int, s = string}"
		}
		return p.options(fmt.Sprintf(`path = "@/%s", file_format_type = json, schema {fields {id = bigint, v = %q}, primaryKey {name = k, columnNames = [id]}}, %s`,
			table.ID.Name, typeName, options)), nil
	}}
}

func jsonSink(t *testing.T, open func(*testing.T) place, options string) connectortest.SinkFixture {
	return connectortest.SinkFixture{Skip: typesOnlyOnDisk(open(t)), Target: func(t *testing.T, table *connector.Table) (string, func() []connectortest.Row) {
		p := open(t)
		return p.options(`path = "@", file_format_type = json, ` + options), func() (rows []connectortest.Row) {
			for _, line := range p.lines() {
				var object struct {
					ID int64
					V  json.RawMessage
				}
				must(t, json.Unmarshal([]byte(line), &object))
				row := connectortest.Row{ID: object.ID, V: new(string(object.V))}
				if *row.V == "null" || object.V[0] == '"' && !isRawJSON(table.Columns[1].Type) {
					must(t, json.Unmarshal(object.V, &row.V))
				}
				rows = append(rows, row)
			}
			return rows
		}
	}}
}

func TestSourceConforms(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		plain := func(_ *testing.T, content string) string { return content }
		fixture := jsonSource(p, "a.json", plain, "file_split_size = 50000")
		for _, name := range []string{"date/zero", "date/zero_day", "timestamp/zero", "timestamp_tz/zero"} {
			fixture.Skip["types/"+name] = "it is refused by file, line and column, as a file's row may have no key"
		}
		connectortest.Source(t, definition(Definitions(), p.plugin, true), fixture)
	})
	t.Run("archive", func(t *testing.T) {
		fixture := jsonSource(onDisk(t), "a.tgz", func(t *testing.T, content string) string { return gzipped(t, tarred(t, "a.json", content)) }, "")
		fixture.Skip["types"] = "they are covered without the archive"
		connectortest.Source(t, definition(Definitions(), "LocalFile", true), fixture)
	})
}

func TestSinkConforms(t *testing.T) {
	for name, open := range places {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture := jsonSink(t, open, "")
			fixture.Skip["types/json/null"] = "a JSON file has one null, for the document and for NULL"
			connectortest.Sink(t, definition(Definitions(), open(t).plugin, false), fixture)
		})
	}
	for _, mode := range []string{"batch_size = 100", "single_file_mode = true", "is_enable_transaction = false, file_name_expression = rows"} {
		t.Run(mode, func(t *testing.T) {
			fixture := jsonSink(t, onDisk, mode)
			fixture.Skip["types"] = "they do not depend on how files are named"
			connectortest.Sink(t, definition(Definitions(), "LocalFile", false), fixture)
		})
	}
}
