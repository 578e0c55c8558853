package jdbc

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/dbtest"
	"github.com/culvert-data/culvert/internal/sqldb/dialects"
)

// reading is one attempt at a source, driven by hand.
type reading struct {
	connector.OpenSource
	t      *testing.T
	tables []*connector.Table
}

func startReading(t *testing.T, db *dbtest.DB, text string) reading {
	t.Helper()
	source := must[connector.OpenSource](t)(Source.NewSource(optionsOf(t, Source, db.Options()+text)))
	t.Cleanup(func() { source.Unwrap().(io.Closer).Close() })
	return reading{source, t, must[[]*connector.Table](t)(source.Tables(t.Context()))}
}

func (r reading) splits() []json.RawMessage {
	return must[connector.Plan[json.RawMessage]](r.t)(r.Plan(r.t.Context(), nil, nil)).Finite
}

// read returns the last column of a split's rows, and the position after each row that has one.
func (r reading) read(split json.RawMessage) (values []string, rests map[int]json.RawMessage, err error) {
	rests = map[int]json.RawMessage{}
	err = r.Read(r.t.Context(), split, func(b connector.Batch, rest *json.RawMessage) error {
		last := len(b.Table.Columns) - 1
		for row := range b.Len() {
			values = append(values, b.Rows.Column(last).ValueStr(row))
		}
		if rest != nil {
			rests[len(values)] = *rest
		}
		return nil
	})
	return values, rests, err
}

func numbers(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(i + 1)
	}
	return slices.Sorted(slices.Values(list))
}

func TestSplitsHoldEveryRowOnce(t *testing.T) {
	const mysql, postgres, all = "mysql mariadb", "postgres", "mysql mariadb postgres sqlite"
	// Each key is made of n, which runs from 1 to 60.
	cases := []struct{ name, on, columns, key, values string }{
		{"dense", all, "k int NOT NULL", "k", "n"},
		{"sparse", all, "k bigint NOT NULL", "k", "CASE n WHEN 1 THEN -9000000000000000000 WHEN 60 THEN 9000000000000000000 ELSE n * n * n END"},
		{"unsigned", mysql, "k bigint unsigned NOT NULL", "k", "18446744073709551555 + n"},
		{"decimal", mysql + postgres, "k decimal(30,10) NOT NULL", "k", "10000000000000000000 + n * 0.0000000001"},
		{"collation", mysql, "k varchar(36) COLLATE utf8mb4_general_ci NOT NULL", "k", `concat(elt(n % 7 + 1, '3f', 'b', 'C', 'd', 'É', 'Y', '\\'''), n)`},
		{"text", postgres + "sqlite", "k text NOT NULL", "k", `substr('bC\''É', n % 5 + 1, 1) || n`},
		{"uuid", postgres, "k uuid NOT NULL", "k", "md5(n::text)::uuid"},
		{"bytes", mysql, "k varbinary(16) NOT NULL", "k", "unhex(md5(n))"},
		{"bytea", postgres, "k bytea NOT NULL", "k", "decode(md5(n::text), 'hex')"},
		{"dates", mysql, "k date NOT NULL", "k", "IF(n < 13, concat('2019-', n, '-00'), '2019-06-01' + INTERVAL n DAY)"},
		{"instants", mysql, "k timestamp(6) NOT NULL DEFAULT '2020-01-01'", "k", "'2024-03-31' + INTERVAL n MICROSECOND"},
		{"eras", postgres, "k timestamptz NOT NULL", "k", "'0030-01-01 BC'::timestamptz + n * interval '1 year'"},
		{"composite", all, "a int NOT NULL, b varchar(9) NOT NULL, c int NOT NULL", "a, b, c", "n % 2, CASE WHEN n % 3 = 0 THEN 'x' ELSE 'y' END, -n"},
		{"enum after the first column", mysql, "a int NOT NULL, e enum('z','a') NOT NULL", "a, e", "(n + 1) DIV 2, n % 2 + 1"},
		{"no key", "sqlite", "k int", "", "0"},
	}
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		for _, c := range cases {
			if !strings.Contains(c.on, string(db.Kind)) {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				key := ""
				if c.key != "" {
					key = ", PRIMARY KEY (" + c.key + ")"
				}
				db.In(t).Run(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (%s, n int%s); INSERT INTO t SELECT %s, n FROM %s", c.columns, key, c.values, series(60)))
				r := startReading(t, db, "table_path = t, split.size = 8, fetch_size = 3")
				var seen []string
				splits := r.splits()
				for _, split := range splits {
					values, rests, err := r.read(split)
					check(t, err)
					if seen = append(seen, values...); len(values) > 16 && c.name != "composite" {
						t.Errorf("%s holds %d rows", split, len(values))
					}
					for after, rest := range rests {
						again, _, err := r.read(rest)
						check(t, err)
						wantEqual(t, again, values[after:]...)
					}
				}
				if wantEqual(t, slices.Sorted(slices.Values(seen)), numbers(60)...); len(splits) < 2 || len(splits) > 12 {
					t.Errorf("%d splits", len(splits))
				}
			})
		}
	})
}

func TestPartitionColumn(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE bin(label varchar(5), shelf INT); INSERT INTO bin VALUES ('a',4),('b',NULL),('c',90)")
		const query = `query = "select * from bin; -- all of it", partition_num = 3, `
		for _, source := range []string{query + "partition_column = shelf", query + "partition_column = LABEL", "table_path = bin, partition_column = shelf"} {
			wantCaptured(t, db, source, "a|4", "b|NULL", "c|90")
		}
		if n := len(startReading(t, db, query+"partition_column = shelf").splits()); n != 4 {
			t.Errorf("%d splits, want three and one for NULL", n)
		}
		wantCaptured(t, db, query+"partition_column = shelf, partition_lower_bound = 5, partition_upper_bound = 90", "c|90")
		wantError(t, second(capture(t, db, query+`partition_column = shelf, partition_lower_bound = "0 or 1=1"`)), "cannot bound")
		wantError(t, second(capture(t, db, query+"partition_column = rack")), "no column rack")
		db.Run("UPDATE bin SET shelf = NULL")
		wantCaptured(t, db, query+"partition_column = shelf", "a|NULL", "b|NULL", "c|NULL")
		db.Run("DELETE FROM bin")
		wantCaptured(t, db, query+"partition_column = shelf")
	})
}

func TestPagesShareASnapshot(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t, dbtest.Postgres)
	db.Run("CREATE TABLE t (pad text, n int); INSERT INTO t SELECT repeat('x', 500), n FROM generate_series(1, 400) n; ANALYZE t")
	r := startReading(t, db, "table_path = t, split.size = 50")
	splits := r.splits()
	var seen []string
	for _, split := range splits {
		values, _, err := r.read(split)
		check(t, err)
		seen = append(seen, values...)
		db.Run("UPDATE t SET pad = pad WHERE n % 3 = 0") // moves rows to the last split
	}
	if wantEqual(t, slices.Sorted(slices.Values(seen)), numbers(400)...); len(splits) < 4 {
		t.Errorf("%d splits", len(splits))
	}
	wantText(t, r.Unwrap().(connector.Qualifier).Caveat(r.tables[0]), "not written to")
	check(t, r.Unwrap().(io.Closer).Close())
	db.Run("VACUUM FULL t")
	_, _, err := startReading(t, db, "table_path = t").read(splits[1])
	wantError(t, err, "rewritten", "afresh")
}

func TestStoredSplitsStayReadable(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t, dbtest.SQLite)
	db.Run("CREATE TABLE t (a text NOT NULL, n int NOT NULL, PRIMARY KEY (a, n)); INSERT INTO t VALUES ('a', 1), ('a', 2), ('b', 3), ('c', 4)")
	values, _, err := startReading(t, db, "table_path = t").read([]byte(`{"table":"main.t","by":["a","n"],"after":["a","1"],"through":["b"],"in_order":true}`))
	check(t, err)
	wantEqual(t, values, "2", "3")
}

func TestChoosingTables(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		for i, name := range []string{"user_1", "user_22", "users", `"odd.name"`} {
			db.Run(fmt.Sprintf("CREATE TABLE %s (n int); INSERT INTO %[1]s VALUES (%d)", name, i))
		}
		db.Run("CREATE VIEW user_3 AS SELECT n + 10 AS n FROM users")
		endpoint := must[dialects.Endpoint](t)(dialects.ParseAddress(db.Address()))
		prefix := map[dbtest.Kind]string{dbtest.Postgres: ".public"}[db.Kind] + "."
		for pattern, want := range map[string][]string{
			db.Name + prefix + `user_\d+`:      {"0", "1"},
			db.Name + prefix + `user\.*`:       {"0", "1", "2"},
			db.Name + `\.(public\.)?user_.*`:   {"0", "1"},
			`user_.*`:                          {"0", "1"},
			endpoint.TableRegex(""):            {"0", "1", "2", "3"},
			endpoint.TableRegex("user_?, *me"): {"0", "3"},
			endpoint.TableRegex("*s"):          {"2"},
		} {
			t.Log(pattern)
			wantCaptured(t, db, fmt.Sprintf("use_regex = true, table_path = %q", pattern), want...)
		}
		wantCaptured(t, db, `table_list = [{table_path = "\"odd.name\""}, {table_path = user_3}, {table_path = "`+db.Name+`.users"}]`, "2", "3", "12")
		wantCaptured(t, db, `table_list = [{table_path = "user.*", use_regex = true}, {table_path = users, query = "select n * 4 as n from users"}]`, "0", "1", "8")
		wantCaptured(t, db, `table_list = [{query = "select n from users"}, {query = "select n from users"}], where_condition = "WHERE n > 0 limit 1"`, "2", "2")
		wantError(t, second(capture(t, db, `table_list = [{table_path = gone}, {table_path = "x\\d", use_regex = true}, {query = "select nope from users"}, {query = "select n, n from users"}]`)),
			"there is no table", "gone", "no table matches", "nope", "two columns")
		wantError(t, second(capture(t, db, `table_path = users, where_condition = "where nope = 1"`)), "users", "nope")
	})
}

func TestQueryKeepsItsOrder(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 10), (2, 30), (3, 20)")
		r := startReading(t, db, `query = "select id, n from t order by n desc"`)
		r.Unwrap().(connector.Projector).Project(r.tables[0], []int{0})
		values, _, err := r.read(r.splits()[0])
		check(t, err)
		wantEqual(t, values, "2", "3", "1")
	})
}

func TestServersRowLimitCutsNoReadShort(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 10), (2, 20)")
		wantCaptured(t, db, `table_path = t, properties { sessionVariables = "sql_select_limit=1" }`, "1|10", "2|20")
	}, dbtest.MySQL, dbtest.MariaDB)
}

func TestPartitionsAndChildrenAreReadOnce(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t, dbtest.Postgres)
	db.Run(`CREATE TABLE sale(id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE sale_a PARTITION OF sale DEFAULT; INSERT INTO sale VALUES (7);
		CREATE TABLE city(id int PRIMARY KEY); CREATE TABLE capital() INHERITS (city); INSERT INTO city VALUES (1); INSERT INTO capital VALUES (1)`)
	wantCaptured(t, db, `use_regex = true, table_path = "public.*"`, "1", "1", "7")
	mustTransfer(t, db, "table_path = city", db, "table = copied")
	wantEqual(t, db.Rows("SELECT * FROM copied"), "1", "1")
}

func TestValuesLargerThanAPacket(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY, v longtext); INSERT INTO t VALUES (1, repeat('a\\tb', 6000000)), (2, 'after')")
		for range 2 { // the second time merges
			mustTransfer(t, db, "table_path = t", db, "table = u")
			wantEqual(t, db.Rows("SELECT count(*) FROM t JOIN u USING (id) WHERE md5(t.v) = md5(u.v)"), "2")
		}
	}, dbtest.MariaDB)
}
