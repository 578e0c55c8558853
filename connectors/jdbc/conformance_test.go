package jdbc

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connector/connectortest"
	"github.com/culvert-data/culvert/internal/dbtest"
)

func TestSourceConformance(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		skip := connectortest.Skip{"types/map": "no database has the type", "types/row": "no database has the type"}
		if db.Kind == dbtest.Postgres {
			skip["types/duration"] = "an interval has months and days too, so it is read as text"
		} else {
			skip["types/array"], skip["types/array_of_string"] = "no such type", "no such type"
		}
		connectortest.Source(t, Source, connectortest.SourceFixture{Skip: skip, Load: func(t *testing.T, table *connector.Table, rows []connectortest.Row) (string, error) {
			return db.Options() + "split.size = 40, table_path = " + table.ID.Name, store(db.In(t), table, rows)
		}})
	})
}

func TestSinkConformance(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		skip := connectortest.Skip{}
		if db.Kind == dbtest.SQLite || db.IsMariaDB() {
			const reason = "the database stores -0 as 0, the number that it equals"
			skip["types/float/negative_zero"], skip["types/double/negative_zero"] = reason, reason
		}
		sinkConformance(t, db, db.Options(), skip)
	})
}

func TestSinkConformanceExactlyOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		sinkConformance(t, db, db.Options()+"is_exactly_once = true, ", connectortest.Skip{"types": "values take the same path as without it"})
	}, dbtest.MySQL, dbtest.MariaDB, dbtest.Postgres)
}

func sinkConformance(t *testing.T, db *dbtest.DB, options string, skip connectortest.Skip) {
	connectortest.Sink(t, Sink, connectortest.SinkFixture{Skip: skip, Target: func(t *testing.T, table *connector.Table) (string, func() []connectortest.Row) {
		return options + "table = " + table.ID.Name, func() []connectortest.Row { return fetch(t, db, table) }
	}})
}

// nativeType is the type that a user of each database would pick.
func nativeType(kind dbtest.Kind, t connector.Type) string {
	names := map[connector.Kind][3]string{
		connector.Bool:        {"boolean", "boolean", "BOOLEAN"},
		connector.Int8:        {"tinyint", "smallint", "INT"},
		connector.Int16:       {"smallint", "smallint", "INT"},
		connector.Int32:       {"int", "int", "INT"},
		connector.Int64:       {"bigint", "bigint", "INT"},
		connector.Uint64:      {"bigint unsigned", "numeric(20)", "DECIMAL_TEXT(20)"},
		connector.Float32:     {"float", "real", "REAL"},
		connector.Float64:     {"double", "float8", "REAL"},
		connector.Decimal:     {t.String(), t.String(), strings.Replace(t.String(), "decimal(3", "DECIMAL_TEXT(3", 1)},
		connector.Numeric:     {"decimal(65,30)", "numeric", "DECIMAL_TEXT"},
		connector.String:      {"longtext", "text", "TEXT"},
		connector.JSON:        {"json", "json", "JSON_TEXT"},
		connector.Bytes:       {"longblob", "bytea", "BLOB"},
		connector.Date:        {"date", "date", "DATE"},
		connector.Time:        {"time(6)", "time", "TIME"},
		connector.Duration:    {"time(6)", "interval", "DURATION"},
		connector.Timestamp:   {"datetime(6)", "timestamp", "DATETIME"},
		connector.TimestampTZ: {"timestamp(6) NULL", "timestamptz", "TIMESTAMPTZ"},
	}
	if t.Kind == connector.Array {
		return nativeType(kind, *t.Elem) + "[]"
	}
	return names[t.Kind][map[dbtest.Kind]int{dbtest.Postgres: 1, dbtest.SQLite: 2}[kind]]
}

// store fills a new table through the independent client, and fails if a value did not stay as it was.
func store(db *dbtest.DB, table *connector.Table, rows []connectortest.Row) error {
	t := table.Columns[1].Type
	db.Run(fmt.Sprintf("CREATE TABLE %s (id bigint NOT NULL PRIMARY KEY, v %s)", table.ID.Name, nativeType(db.Kind, t)))
	if len(rows) == 0 {
		return nil
	}
	var tuples []string
	for _, row := range rows {
		tuples = append(tuples, fmt.Sprintf("(%d, %s)", row.ID, literal(db.Kind, t, row.V)))
	}
	if _, err := db.Exec("INSERT INTO " + table.ID.Name + " VALUES " + strings.Join(tuples, ", ")); err != nil {
		return err
	}
	stored, err := fetchRows(db, table)
	if err == nil && !slices.EqualFunc(stored, rows, func(a, b connectortest.Row) bool { return canonical(t, a.V) == canonical(t, b.V) }) {
		return errors.New("the database changed the value")
	}
	return err
}

func canonical(t connector.Type, text *string) string {
	if text == nil {
		return "NULL"
	}
	if t.Kind == connector.Numeric && strings.Contains(*text, ".") {
		return strings.TrimSuffix(strings.TrimRight(*text, "0"), ".")
	}
	if t.Kind == connector.JSON {
		return strings.ReplaceAll(*text, " ", "")
	}
	values := connector.NewColumnBuilder(t)
	if values.AppendParsed([]byte(*text)) != nil {
		return *text
	}
	return string(t.AppendText(nil, values.Take(), 0))
}

func literal(kind dbtest.Kind, t connector.Type, value *string) string {
	if value == nil {
		return "NULL"
	}
	text := *value
	switch {
	case t.Kind == connector.Bool:
		return text
	case t.Kind == connector.Bytes:
		raw, _ := base64.StdEncoding.DecodeString(text)
		if kind == dbtest.Postgres {
			return `'\x` + hex.EncodeToString(raw) + "'"
		}
		return "X'" + hex.EncodeToString(raw) + "'"
	case t.Kind == connector.Array:
		return fmt.Sprintf("ARRAY(SELECT json_array_elements_text(%s))::%s", literal(kind, connector.String.Type(), value), nativeType(kind, t))
	case t.Kind == connector.Float32 && kind != dbtest.Postgres:
		f, _ := strconv.ParseFloat(text, 32)
		text = strconv.FormatFloat(f, 'g', -1, 64)
	case t.Kind == connector.TimestampTZ && kind != dbtest.SQLite:
		text = strings.TrimSuffix(text, "Z")
	case t.Kind == connector.Date && kind == dbtest.Postgres && strings.HasPrefix(text, "-0"):
		year, _ := strconv.Atoi(text[:5])
		text = fmt.Sprintf("%04d%s BC", 1-year, text[5:])
	}
	switch kind {
	case dbtest.Postgres:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case dbtest.SQLite:
		return "CAST(X'" + hex.EncodeToString([]byte(text)) + "' AS TEXT)"
	}
	return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'"
}

func fetch(t *testing.T, db *dbtest.DB, table *connector.Table) []connectortest.Row {
	rows, err := fetchRows(db, table)
	if err != nil && !strings.Contains(err.Error(), "exist") && !strings.Contains(err.Error(), "no such table") {
		t.Fatal(err)
	}
	return rows
}

// fetchRows reads the table in the suite's spelling.
func fetchRows(db *dbtest.DB, table *connector.Table) ([]connectortest.Row, error) {
	kind, selected := table.Columns[1].Type.Kind, "v"
	switch {
	case db.Kind == dbtest.SQLite:
		selected = "+v"
	case db.Kind == dbtest.Postgres && kind == connector.Array:
		selected = "to_json(v)"
	case db.Kind != dbtest.Postgres && kind == connector.Float32:
		selected = "CAST(v AS DOUBLE)"
	}
	values, err := db.Values(fmt.Sprintf("SELECT id, %s FROM %s ORDER BY id", selected, table.ID.Name))
	var rows []connectortest.Row
	for _, value := range values {
		id, _ := strconv.ParseInt(string(value[0]), 10, 64)
		row := connectortest.Row{ID: id}
		if value[1] != nil {
			row.V = new(respell(db.Kind, kind, string(value[1])))
		}
		rows = append(rows, row)
	}
	return rows, err
}

func respell(system dbtest.Kind, kind connector.Kind, text string) string {
	switch {
	case kind == connector.Bytes && system == dbtest.Postgres:
		raw, _ := hex.DecodeString(text[2:])
		return base64.StdEncoding.EncodeToString(raw)
	case kind == connector.Bytes:
		return base64.StdEncoding.EncodeToString([]byte(text))
	case kind == connector.Date && strings.HasSuffix(text, " BC"):
		year, _ := strconv.Atoi(text[:4])
		return fmt.Sprintf("%05d%s", 1-year, text[4:10])
	case (kind == connector.Float32 || kind == connector.Float64) && strings.HasSuffix(text, "Inf"):
		return strings.TrimPrefix(text, "+") + "inity"
	case kind == connector.JSON && system == dbtest.MySQL && json.Valid([]byte(text)):
		return strings.NewReplacer(`": `, `":`, ", ", ",").Replace(text)
	}
	return text
}
