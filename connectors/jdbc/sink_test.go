package jdbc

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/dbtest"
)

const (
	keyed   = "fields { id = int, v = string }, primaryKey { name = pk, columnNames = [id] }"
	keyless = "fields { id = int, v = string }"
)

func TestSaveModes(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		const old, added = "1|old", "2|new"
		for sink, want := range map[string][]string{
			"table = t": {old, added},
			"table = t, schema_save_mode = RECREATE_SCHEMA":                                                                                      {added},
			"table = t, schema_save_mode = IGNORE, data_save_mode = DROP_DATA":                                                                   {added},
			"table = t, schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST":                                                                          {old, added},
			`query = "insert into t values (?,?)", data_save_mode = DROP_DATA`:                                                                   {added},
			`query = "INSERT INTO t (V, id) VALUES (:v, :id);", table = elsewhere`:                                                               {old, added},
			`query = "update t set v = '?:x' where id + 1 = :id -- :y ?"`:                                                                        {"1|?:x"},
			`query = "insert into t (id, v) select id + ?, upper(?) from t; /* ? */"`:                                                            {old, "3|NEW"},
			`table = t, data_save_mode = CUSTOM_PROCESSING, custom_sql = "update t set v = 'x'; update t set v = '${table_name}' where v = 'x'"`: {"1|it's", added},
		} {
			t.Log(sink)
			db.Run("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'old')")
			mustFeed(t, keyless+`, table = "it's"`, db, sink, `+I 2, "new"`)
			wantEqual(t, db.Rows("SELECT * FROM t ORDER BY id"), want...)
		}
		db.Run("DROP TABLE t; CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'old')")
		for sink, want := range map[string]string{
			"table = t, data_save_mode = ERROR_WHEN_DATA_EXISTS":                          "holds rows",
			"table = u, schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST":                   "does not exist",
			"table = u, schema_save_mode = IGNORE":                                        "does not exist",
			`query = "insert into u values (?, ?)"`:                                       "does not exist",
			`query = "insert into t values (?, ?, ?)"`:                                    "3 placeholders",
			`query = "insert into t values (:id, :w)"`:                                    "no column w",
			`query = "insert into t values (?, upper(?))", data_save_mode = DROP_DATA`:    "custom_sql",
			`query = "insert into t values (?, ?)", schema_save_mode = RECREATE_SCHEMA`:   "cannot be recreated",
			`table = t, data_save_mode = CUSTOM_PROCESSING`:                               "needs custom_sql",
			`table = t, data_save_mode = CUSTOM_PROCESSING, custom_sql = "${table_name}"`: "within quotes",
		} {
			wantError(t, second(feed(t, keyless+`, table = "delete from t"`, db, sink, `+I 2, "new"`)), want)
			wantEqual(t, db.Rows("SELECT * FROM t"), old)
		}
	})
}

func TestEveryProblemIsReportedBeforeAnythingIsWritten(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (ID int, at date, needed int NOT NULL); INSERT INTO t VALUES (1, NULL, 1)")
		err := second(feed(t, "fields { id = int, at = boolean, extra = int }", db, "table = t, data_save_mode = DROP_DATA", "+I 1, true, 1"))
		wantError(t, err, "no column extra", "column at is", "column needed is NOT NULL")
		wantEqual(t, db.Rows("SELECT count(*) FROM t"), "1")
	})
}

func TestMissingDatabaseIsCreatedOnlyForAValidJob(t *testing.T) {
	t.Parallel()
	for _, kind := range []dbtest.Kind{dbtest.MySQL, dbtest.Postgres, dbtest.SQLite} {
		db := dbtest.Absent(t, kind)
		wantError(t, second(feed(t, keyless, db, "table = t, primary_keys = [nope]", `+I 1, "a"`)), "no column nope")
		if _, err := os.Stat(strings.TrimPrefix(db.URL, "jdbc:sqlite:")); err == nil || (kind != dbtest.SQLite && db.Ping() == nil) {
			t.Errorf("%s: a refused job created the database", kind)
		}
		mustFeed(t, keyless, db, `table = "t", schema = "s", field_ide = UPPERCASE, tablePrefix = a_`, `+I 1, "a"`)
		wantEqual(t, db.Rows(`SELECT "ID", "V" FROM `+map[dbtest.Kind]string{dbtest.Postgres: "s."}[kind]+`"A_T"`), "1|a")
	}
}

func TestCreatedTables(t *testing.T) {
	withPostgres(t, map[string]func(t *testing.T, my, pg *dbtest.DB){
		"keys stay apart": func(t *testing.T, my, pg *dbtest.DB) {
			pg.Run("CREATE TABLE word(lang int, w text); INSERT INTO word VALUES (1,'Polish'),(1,'polish'),(1,'polish '),(1,'pólish')")
			mustTransfer(t, pg, "table_path = word", my, "primary_keys = [w, lang]")
			wantEqual(t, my.Rows("SELECT count(*) FROM word"), "4")
			wantEqual(t, my.Rows(`SELECT column_name, nullable FROM information_schema.statistics
				WHERE table_schema = database() AND table_name = 'word' AND index_name = 'PRIMARY' ORDER BY seq_in_index`), "w|", "lang|")
			my.Run("CREATE TABLE folded(lang int, w varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY)")
			wantText(t, mustTransfer(t, pg, "table_path = word", my, "table = folded, primary_keys = [w]").Log, "differ only in case")
		},
		"metadata": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run(`CREATE TABLE "we""ird ;" (id int PRIMARY KEY, "na` + "`" + `me" varchar(20) NOT NULL DEFAULT 'it''s \\' COMMENT 'it''s \\', n decimal(5,2) DEFAULT 1.5,
				at datetime(3), UNIQUE KEY u (n), KEY k (at, id)) COMMENT 'a table'; INSERT INTO "we""ird ;" (id) VALUES (1)`)
			mustTransfer(t, my, `use_regex = true, table_path = "we.*"`, pg, "")
			const table = `'"we""ird ;"'::regclass`
			wantEqual(t, pg.Rows(`SELECT attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid), col_description(attrelid, attnum)
				FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attnum > 0 AND attrelid = `+table+" ORDER BY attnum"),
				"id|integer|t|NULL|NULL", "na`me|character varying(20)|t|'it''s \\'::character varying|it's \\",
				"n|numeric(5,2)|f|1.50|NULL", "at|timestamp(3) without time zone|f|NULL|NULL")
			wantEqual(t, pg.Rows("SELECT indisprimary, indisunique, indkey FROM pg_index WHERE indrelid = "+table+" ORDER BY 1, 2"), "f|f|4 1", "f|t|3", "t|t|1")
			wantEqual(t, pg.Rows("SELECT contype, obj_description(conrelid) FROM pg_constraint WHERE contype <> 'n' AND conrelid = "+table), "p|a table")

			mustTransfer(t, pg, `use_regex = true, table_path = "we.*"`, my, "table = back")
			const columns = "SELECT column_name, column_type, is_nullable, column_default, column_comment, column_key, table_comment " +
				"FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name) WHERE table_schema = database() AND table_name "
			wantEqual(t, my.Rows(columns+"= 'back' ORDER BY 1"), my.Rows(columns+"LIKE 'we%' ORDER BY 1")...)
			mustTransfer(t, my, "table_path = back", pg, "create_index = false")
			wantEqual(t, pg.Rows("SELECT count(*) FROM pg_indexes WHERE tablename = 'back'"), "1")
		},
		"wide rows": func(t *testing.T, my, pg *dbtest.DB) {
			columns := "a text, b bytea, c text, u text UNIQUE, PRIMARY KEY (a, b)"
			for i := range 60 {
				columns += fmt.Sprintf(", long%d varchar(2000), short%[1]d varchar(60)", i)
			}
			pg.Run("CREATE TABLE wide(" + columns + "); CREATE INDEX ON wide (c, long1); INSERT INTO wide (a, b, long59) VALUES ('a', 'b', repeat('🦉', 2000))")
			mustTransfer(t, pg, "table_path = wide", my, "")
			wantEqual(t, my.Rows("SELECT a, b, char_length(long59) FROM wide"), "a|b|2000")
		},
		"long names": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE lengthy (" + strings.Repeat("é", 32) + " int)")
			wantError(t, second(transfer(t, my, "table_path = lengthy", pg, "")), "longer than the 63")
		},
		"shards": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run(`CREATE TABLE shard1 (id int PRIMARY KEY, n decimal(4,3), s varchar(2) NOT NULL, at date); INSERT INTO shard1 VALUES (1, 1.125, 'ab', '2020-01-01');
				CREATE TABLE shard2 (ID bigint unsigned PRIMARY KEY, n int, s varchar(4) NOT NULL, at datetime, more int NOT NULL);
				INSERT INTO shard2 VALUES (18446744073709551615, 100000, 'abcd', '2020-01-01 10:00', 1)`)
			mustTransfer(t, my, `use_regex = true, table_path = "shard\\d"`, pg, `table = merged, primary_keys = ["${primary_key}"]`)
			wantEqual(t, pg.Rows("SELECT * FROM merged ORDER BY 1"), "1|1.125|ab|2020-01-01 00:00:00|NULL", "18446744073709551615|100000.000|abcd|2020-01-01 10:00:00|1")
			wantEqual(t, postgresTypes(pg, "merged")[:3], "numeric(20,0)", "numeric(13,3)", "character varying(4)")
		},
	})
}

func TestUpsert(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY, v text, own int); INSERT INTO t VALUES (1, 'old', 5)")
		mustFeed(t, keyed, db, "table = t", `+I 1, "a"`, `+I 2, "b"`, `+I 2, "c"`)
		wantEqual(t, db.Rows("SELECT * FROM t ORDER BY id"), "1|a|5", "2|c|NULL")
		mustFeed(t, keyed, db, "table = t, batch_size = 1", `-U 1, "a"`, `+U 1, "d"`, `-U 2, "c"`, `+U 20, "c"`)
		wantEqual(t, db.Rows("SELECT * FROM t ORDER BY id"), "1|d|5", "20|c|NULL")

		wantError(t, second(feed(t, keyed, db, "table = t, enable_upsert = false", `+I 3, "e"`, `+I 20, "f"`)), "key id=20")
		wantError(t, second(feed(t, keyless, db, "table = t", `+I 4, "e"`, `+I 4, "f"`)), "key id=4", "primary_keys")
		wantError(t, second(feed(t, keyed, db, "table = t", `+I null, "e"`)), "column id", "NULL")
		wantError(t, second(feed(t, keyless, db, "table = t", `-D 1, "d"`)), "no key", "primary_keys")
		wantError(t, second(feed(t, keyed, db, `query = "insert into t (id, v) values (?, ?)"`, `-D 1, "d"`)), "key id=1", "deleted")
		wantEqual(t, db.Rows("SELECT * FROM t ORDER BY id"), "1|d|5", "20|c|NULL")

		db.Run("CREATE TABLE heap (id int, v text)")
		wantError(t, second(feed(t, keyed, db, "table = heap", `-D 1, "d"`)), "unique index on exactly (id)")
		result := mustFeed(t, keyless, db, "table = heap, primary_keys = [id]", `+I 4, "x"`, `+I 4, "x"`)
		wantText(t, strings.Join(result.Warnings, "\n"), "appended")
		wantEqual(t, db.Rows("SELECT * FROM heap"), "4|x", "4|x")
	})
}

func TestSecondaryUniqueKeys(t *testing.T) {
	const unique = keyed + ", constraintKeys = [{constraintName = u, constraintType = UNIQUE_KEY, constraintColumns = [{columnName = v}]}]"
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE desk (id int PRIMARY KEY, v varchar(5) UNIQUE, own int); INSERT INTO desk VALUES (1, 'L', 10), (2, 'R', 20)")
		swap := []string{`-U 1, "L"`, `+U 1, "T"`, `-U 2, "R"`, `+U 2, "L"`, `-U 1, "T"`, `+U 1, "R"`}
		for range 2 {
			mustFeed(t, keyed, db, "table = desk", swap...)
			wantEqual(t, db.Rows("SELECT * FROM desk ORDER BY id"), "1|R|10", "2|L|20")
		}
		// Another row's value is never taken from it, unless the source promises to bring that row back.
		for _, row := range []string{`+I 3, "L"`, `+U 3, "L"`, `+U 1, "L"`} {
			wantError(t, second(feed(t, keyed, db, "table = desk", `+I 2, "L"`, row)), "key id="+row[3:4])
			wantEqual(t, db.Rows("SELECT * FROM desk ORDER BY id"), "1|R|10", "2|L|20")
		}
		mustFeed(t, unique, db, "table = desk, batch_size = 1", append([]string{`+I 1, "L"`, `+I 2, "R"`}, swap...)...)
		wantEqual(t, db.Rows("SELECT id, v FROM desk ORDER BY id"), "1|R", "2|L")
	})
}

func TestChangesHaveTheEffectOfReplayingThem(t *testing.T) {
	const seed = 7
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		r, model := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
		var changes, want []string
		for n := range 600 {
			key, other := fmt.Sprintf(`%d, "%c"`, r.IntN(6), 'a'+r.IntN(4)), fmt.Sprintf(`%d, "a"`, r.IntN(9))
			old, exists := model[key]
			_, taken := model[other]
			switch delete(model, key); {
			case !exists:
				changes, model[key] = append(changes, fmt.Sprintf("+I %s, %d", key, n)), n
			case r.IntN(3) == 0:
				changes = append(changes, "-D "+key+", null")
			default:
				if taken || r.IntN(2) == 0 {
					other = key
				}
				changes, model[other] = append(changes, fmt.Sprintf("-U %s, %d", key, old), fmt.Sprintf("+U %s, %d", other, n)), n
			}
		}
		for key, n := range model {
			want = append(want, strings.NewReplacer(`, "`, "|", `"`, "|").Replace(key)+fmt.Sprint(n))
		}
		slices.Sort(want)
		for _, size := range []int{0, 37} {
			mustFeed(t, "fields { a = int, b = string, n = int }", db, fmt.Sprintf("table = t, primary_keys = [b, a], batch_size = %d, multi_table_sink_replica = 3", size), changes...)
			wantEqual(t, db.Rows("SELECT * FROM t ORDER BY a, b"), want...)
		}
	})
}

func TestTheRowAtFaultIsFoundAmongMany(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE src (id int PRIMARY KEY, n int); CREATE TABLE dst (id int, n int NOT NULL); INSERT INTO src SELECT n, nullif(n, 777) FROM " + series(1000))
		for _, sink := range []string{"table = dst", `query = "insert into dst values (?, ? + 0)"`} {
			wantError(t, second(transfer(t, db, "table_path = src", db, sink)), "column n, key id=777")
			wantEqual(t, db.Rows("SELECT count(*) FROM dst"), "0")
		}
	})
}

func TestOneSQLiteFileAsSourceAndTwoSinks(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t, dbtest.SQLite)
	// More than the queues between them hold.
	db.Run("CREATE TABLE t (n int, pad text); INSERT INTO t SELECT n, printf('%.*c', 4000, 'x') FROM " + series(10000))
	_, err := runJob(t, `source { Jdbc { %s table_path = t } }
		sink { Jdbc { %[1]s table = a }, Jdbc { %[1]s table = b, primary_keys = [n] } }`, db.Options())
	check(t, err)
	wantEqual(t, db.Rows("SELECT count(*), sum(n) FROM a UNION ALL SELECT count(*), sum(n) FROM b"), "10000|50005000", "10000|50005000")
}
