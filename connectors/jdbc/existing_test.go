package jdbc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/dbtest"
)

func TestSaveModesSpareATableThatTheJobReads(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE u (id int); INSERT INTO u VALUES (2)")
		respelled := strings.NewReplacer("127.0.0.1", "localhost", "sqlite:", "sqlite:file:").Replace(db.Options())
		for _, source := range []string{"table_path = t", `query = "select id from t"`} {
			for _, mode := range []string{"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA"} {
				_, err := runJob(t, "source { Jdbc { %s %s } }\nsink { Jdbc { %s %s } }", db.Options(), source, respelled, mode)
				wantError(t, err, "the job reads it")
				mustTransfer(t, db, source, db, "table = u, "+mode)
				wantEqual(t, db.Rows("SELECT id FROM t UNION ALL SELECT id FROM u"), "1", "1")
			}
		}
		mustTransfer(t, db, "table_path = t", db, "")
	})
}

func TestSaveModesEmptyRelatedTablesTogether(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		from, to := dbtest.New(t, dbtest.SQLite), *db
		from.Run("CREATE TABLE a (id int); CREATE TABLE b (id int)")
		const all = `table_path = "main.*", use_regex = true`
		db.Run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int, FOREIGN KEY (id) REFERENCES a (id)); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
		switch db.Kind {
		case dbtest.MySQL:
			wantError(t, second(transfer(t, from, all, db, "data_save_mode = DROP_DATA")), "sessionVariables=foreign_key_checks=0")
			to.URL += "?sessionVariables=foreign_key_checks=0"
		case dbtest.SQLite:
			to.URL += "?foreign_keys=on"
		}
		for _, mode := range []string{"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA"} {
			db.Run("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")
			mustTransfer(t, from, all, &to, mode)
			wantEqual(t, db.Rows("SELECT id FROM a UNION ALL SELECT id FROM b"))
		}
	}, dbtest.MySQL, dbtest.Postgres, dbtest.SQLite)
}

func TestTablesThatDifferOnlyInCase(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		if db.Rows("SELECT @@lower_case_table_names")[0] != "0" {
			wantError(t, second(db.Exec("CREATE TABLE Tag (id int); CREATE TABLE tag (id int)")), "exists")
			return
		}
		db.Run("CREATE TABLE Tag (id int PRIMARY KEY, v int); CREATE TABLE tag LIKE Tag; INSERT INTO Tag VALUES (1, 1); INSERT INTO tag VALUES (1, 2)")
		all := fmt.Sprintf(`table_path = "%s.*", use_regex = true`, db.Name)
		wantCaptured(t, db, all, "1|1", "1|2")
		file := dbtest.New(t, dbtest.SQLite)
		file.Run("CREATE TABLE tag (id int PRIMARY KEY, v int)")
		wantError(t, second(transfer(t, db, all, file, "")), "main.Tag and main.tag are one table")
		wantText(t, mustTransfer(t, db, all, file, "table = tag").Log, "equal keys replace one another")
	}, dbtest.MySQL, dbtest.MariaDB)
}

func TestKeysThatTheTargetCannotTellApart(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		for collation, twin := range map[string]string{"utf8mb4_general_ci": "Pölish", "utf8mb4_bin": "polish "} {
			from := dbtest.New(t, dbtest.SQLite)
			from.Run("CREATE TABLE t (k text NOT NULL PRIMARY KEY, v int); INSERT INTO t VALUES ('polish', 1)")
			db.Run("DROP TABLE IF EXISTS t; CREATE TABLE t (k varchar(9) COLLATE " + collation + " PRIMARY KEY, v int); INSERT INTO t VALUES ('polish', 0)")
			mustTransfer(t, from, "table_path = t", db, "")
			from.Run("INSERT INTO t VALUES (?, 2)", twin)
			wantError(t, second(transfer(t, from, "table_path = t", db, "")), twin, "collation")
			wantEqual(t, db.Rows("SELECT * FROM t"), "polish|1")
		}
	}, dbtest.MySQL, dbtest.MariaDB)
}

func TestTextThatAServerWouldBend(t *testing.T) {
	my, pg := dbtest.New(t, dbtest.MySQL), dbtest.New(t, dbtest.Postgres)
	for _, c := range []struct {
		db                       *dbtest.DB
		column, good, bad, error string
	}{
		{my, "set('x','z')", "x,z", "3", "labels"},
		{my, "set('x','z')", "", "x,Z", "labels"},
		{pg, `"char"`, "a", "abc", "would cut"},
		{pg, "name", "é", strings.Repeat("é", 40), "would cut"},
	} {
		c.db.Run("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, v " + c.column + ")")
		mustFeed(t, keyless, c.db, "table = t", fmt.Sprintf("+I 1, %q", c.good))
		wantError(t, second(feed(t, keyless, c.db, "table = t", fmt.Sprintf("+I 2, %q", c.bad))), "column v", c.error)
		wantEqual(t, c.db.Rows("SELECT v FROM t"), c.good)
	}
}

func TestCreatedIndexesAndLabels(t *testing.T) {
	my, pg := dbtest.New(t, dbtest.MySQL), dbtest.New(t, dbtest.Postgres)
	const long = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"
	pg.Run("CREATE TABLE hashed (v text); CREATE INDEX ON hashed USING hash (v); INSERT INTO hashed VALUES (" + long + ")")
	mustTransfer(t, pg, "table_path = hashed", pg, "table = copied")
	my.Run(`CREATE TABLE person (id int PRIMARY KEY, role int, bio text, pet enum('🦉', '🐸'), KEY role (role, bio(9)), KEY bio (bio(9))) CHARSET utf8mb4;
		CREATE TABLE person_role (id int)`)
	my.Run("INSERT INTO person VALUES (1, 2, ?, '🐸')", pg.Rows("SELECT v FROM copied")[0])
	for _, to := range []*dbtest.DB{pg, dbtest.New(t, dbtest.SQLite), dbtest.New(t, dbtest.MySQL)} {
		mustTransfer(t, my, fmt.Sprintf(`table_path = "%s.*", use_regex = true`, my.Name), to, "")
		wantEqual(t, to.Rows("SELECT length(bio), pet FROM person"), "12800|🐸")
	}
	wantEqual(t, pg.Rows("SELECT split_part(indexdef, 'USING ', 2) FROM pg_indexes WHERE tablename = 'person' ORDER BY 1"), "btree (id)", "btree (role)", "hash (bio)")
}

func TestDistinctKeysNeverBecomeOne(t *testing.T) {
	my, pg := dbtest.New(t, dbtest.MySQL), dbtest.New(t, dbtest.Postgres)
	for _, c := range []struct {
		from, first, second string
		db                  *dbtest.DB
		to, sink, error     string
	}{
		{"text", "7", "007", pg, "int PRIMARY KEY", "", "would become 7"},
		{"bytea", "abcd1", "abcd2", my, "blob, PRIMARY KEY (k(4))", "", "unique index"},
		{"timestamptz", "2024-10-27 00:30Z", "2024-10-27 01:30Z", my, "datetime PRIMARY KEY", `properties { serverTimezone = "Europe/Berlin" }`, "comes twice"},
		{"timestamp", "2024-03-31 03:20", "2024-03-31 02:20", pg, "timestamptz PRIMARY KEY", `properties { TimeZone = "Europe/Berlin" }`, "skip this time"},
	} {
		pg.Run(fmt.Sprintf("DROP TABLE IF EXISTS s; CREATE TABLE s (k %s PRIMARY KEY, v int); INSERT INTO s VALUES ('%s', 1)", c.from, c.first))
		c.db.Run("DROP TABLE IF EXISTS t; CREATE TABLE t (v int, k " + c.to + ")")
		mustTransfer(t, pg, "table_path = s", c.db, "table = t, "+c.sink)
		pg.Run(fmt.Sprintf("INSERT INTO s VALUES ('%s', 2)", c.second))
		wantError(t, second(transfer(t, pg, "table_path = s", c.db, "table = t, "+c.sink)), c.error)
		wantEqual(t, c.db.Rows("SELECT v FROM t"), "1")
	}
}

func TestPostgresDoesNotRoundWhatItParses(t *testing.T) {
	db := dbtest.New(t, dbtest.Postgres)
	for _, c := range []struct{ from, to, fits, rounds string }{
		{"numeric", "money", "1.250", "1.255"},
		{"numeric[]", "numeric(5,2)[]", "{1.25,NULL}", "{1.25,0.001}"},
		{"interval", "interval(0)", "1 day 00:00:02", "00:00:02.5"},
		{"timestamp[]", "timestamp(1) without time zone[]", `{"2020-01-02 03:04:05.6"}`, `{"2020-01-02 03:04:05.67"}`},
		{"interval", "interval day", "", "1 day 02:00"},
	} {
		db.Run(fmt.Sprintf("DROP TABLE IF EXISTS a, b; CREATE TABLE a (id int PRIMARY KEY, v %s); CREATE TABLE b (id int PRIMARY KEY, v %s)", c.from, c.to))
		db.Run(fmt.Sprintf("INSERT INTO a VALUES (1, nullif('%s', '')::%s)", c.fits, c.from))
		mustTransfer(t, db, "table_path = a", db, "table = b")
		wantEqual(t, db.Rows(fmt.Sprintf("SELECT count(*) FROM a, b WHERE a.v IS NOT DISTINCT FROM b.v::%s", c.from)), "1")
		db.Run(fmt.Sprintf("INSERT INTO a VALUES (2, '%s')", c.rounds))
		wantError(t, second(transfer(t, db, "table_path = a", db, "table = b")), "column v, key id=2: "+c.to)
	}
}
