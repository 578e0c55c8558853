package jdbc

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/dbtest"
)

// withPostgres runs cases on MySQL and on MariaDB, each beside a PostgreSQL database.
func withPostgres(t *testing.T, cases map[string]func(t *testing.T, my, pg *dbtest.DB)) {
	dbtest.Each(t, func(t *testing.T, my *dbtest.DB) {
		pg := dbtest.New(t, dbtest.Postgres)
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, my.In(t), pg.In(t)) })
		}
	}, dbtest.MySQL, dbtest.MariaDB)
}

func postgresTypes(pg *dbtest.DB, table string) []string {
	return pg.Rows("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0 AND attrelid = '" + table + "'::regclass ORDER BY attnum")
}

func TestFromMySQL(t *testing.T) {
	withPostgres(t, map[string]func(t *testing.T, my, pg *dbtest.DB){
		"unsigned": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE meter(id INT PRIMARY KEY, m MEDIUMINT UNSIGNED, b BIGINT UNSIGNED); INSERT INTO meter VALUES (1,12000000,17000000000000000001)")
			mustTransfer(t, my, "table_path = meter", pg, "")
			wantEqual(t, pg.Rows("SELECT * FROM meter"), "1|12000000|17000000000000000001")
			wantEqual(t, postgresTypes(pg, "meter"), "integer", "integer", "numeric(20,0)")
		},
		"tinyint(1)": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE task(id INT PRIMARY KEY, stage TINYINT(1)); INSERT INTO task VALUES (1,0),(2,7),(3,-3)")
			pg.Run("CREATE TABLE counted(id int PRIMARY KEY, stage int)")
			mustTransfer(t, my, "table_path = task", my, "table = same")
			mustTransfer(t, my, "table_path = task", pg, "table = counted")
			mustTransfer(t, my, "table_path = task, int_type_narrowing = false", pg, "table = wide")
			for _, got := range [][]string{my.Rows("SELECT * FROM same"), pg.Rows("SELECT * FROM counted"), pg.Rows("SELECT * FROM wide")} {
				wantEqual(t, got, "1|0", "2|7", "3|-3")
			}
			wantError(t, second(transfer(t, my, "table_path = task", pg, "")), "column stage", "id=2", "int_type_narrowing")
			wantError(t, second(capture(t, my, "table_path = task")), "column stage", "id=2", "int_type_narrowing")
			wantCaptured(t, my, `table_path = task, where_condition = "where id = 1"`, "1|false")
		},
		"zero dates": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run(`CREATE TABLE loan(id INT PRIMARY KEY, due DATE NOT NULL DEFAULT '0000-00-00', at TIMESTAMP NULL);
				INSERT INTO loan VALUES (1,'0000-00-00','0000-00-00 00:00:00'),(2,'2019-06-00',NULL),(3,'2019-06-01',NULL)`)
			mustTransfer(t, my, "table_path = loan", my, "table = kept")
			wantEqual(t, my.Rows("SELECT * FROM kept"), "1|0000-00-00|0000-00-00 00:00:00", "2|2019-06-00|NULL", "3|2019-06-01|NULL")
			wantError(t, second(transfer(t, my, "table_path = loan", pg, "")), "column due", "id=1", "invalid_date_handling")
			result := mustTransfer(t, my, "table_path = loan", pg, "table = nulled, invalid_date_handling = SET_NULL")
			wantEqual(t, pg.Rows("SELECT * FROM nulled"), "1|NULL|NULL", "2|NULL|NULL", "3|2019-06-01|NULL")
			wantText(t, result.Log, "written as NULL", "values=3")
			result = wantCaptured(t, my, "table_path = loan, properties { zeroDateTimeBehavior = convertToNull }", "1|NULL|NULL", "2|NULL|NULL", "3|2019-06-01|NULL")
			wantText(t, result.Log, "values=3")
		},
		"time": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE shift(id INT PRIMARY KEY, span TIME(3)); INSERT INTO shift VALUES (1,'61:15:00'),(2,'-00:00:02.250')")
			mustTransfer(t, my, "table_path = shift", pg, "")
			wantEqual(t, pg.Rows("SELECT * FROM shift"), "1|61:15:00", "2|-00:00:02.25")
			my.Run("DELETE FROM shift")
			mustTransfer(t, pg, "table_path = shift", my, "")
			wantEqual(t, my.Rows("SELECT * FROM shift"), "1|61:15:00.000", "2|-00:00:02.250")
			pg.Run("CREATE TABLE clock(id int, span time)")
			wantError(t, second(transfer(t, my, "table_path = shift", pg, "table = clock")), "column span", "id=1")
		},
		"NUL": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE memo(id INT PRIMARY KEY, t TEXT); INSERT INTO memo VALUES (1,'fine'),(2,CONCAT('left',CHAR(0 USING utf8mb4),'right'))")
			wantError(t, second(transfer(t, my, "table_path = memo", pg, "")), ".memo", "column t", "id=2", "nul_character_handling")
			wantText(t, mustTransfer(t, my, "table_path = memo", pg, "nul_character_handling = STRIP").Log, "values=1")
			wantEqual(t, pg.Rows("SELECT t FROM memo ORDER BY id"), "fine", "leftright")
			mustTransfer(t, my, "table_path = memo", pg, "nul_character_handling = REPLACE")
			wantEqual(t, pg.Rows("SELECT t FROM memo ORDER BY id"), "fine", "left\uFFFDright")
		},
		"JSON": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE cart(id INT PRIMARY KEY, j JSON); INSERT INTO cart VALUES (1,JSON_OBJECT('fee',4.50,'w',3e0,'ref',9100000000000000123))")
			mustTransfer(t, my, "table_path = cart", pg, "")
			wantEqual(t, pg.Rows("SELECT j FROM cart"), my.Rows("SELECT j FROM cart")...)
			wantText(t, pg.Rows("SELECT j FROM cart")[0], "4.50", "9100000000000000123")
		},
		"geometry": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE pin(id INT PRIMARY KEY, g POINT); INSERT INTO pin VALUES (1,ST_GeomFromText('POINT(1200.123456789 -88.5)',3857))")
			mustTransfer(t, my, "table_path = pin", pg, "")
			my.Run("DELETE FROM pin")
			mustTransfer(t, pg, "table_path = pin", my, "")
			mustTransfer(t, my, "table_path = pin", my, "table = pin2")
			wantEqual(t, my.Rows("SELECT ST_SRID(g), ST_AsText(g) FROM pin2"), "3857|POINT(1200.123456789 -88.5)")
		},
		"time zones": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE visit(id INT PRIMARY KEY, ts TIMESTAMP(3) NULL, dt DATETIME); INSERT INTO visit VALUES (1,'2024-07-01 00:00:00.5','2024-03-31 02:20:00')")
			const tokyo, row = `properties { sessionVariables = "time_zone='+09:00'" }, `, "1|2024-07-01 00:00:00.500Z|2024-03-31 02:20:00"
			wantCaptured(t, my, tokyo+"table_path = visit", row)
			// A user's SQL means the server's wall time.
			wantCaptured(t, my, tokyo+`query = "select * from visit where ts > '2024-07-01 08:00:00'"`, row)
			wantCaptured(t, my, tokyo+`table_path = visit, where_condition = "where tmp.ts > '2024-07-01 08:00:00'"`, row)
			mustTransfer(t, my, tokyo+"table_path = visit", my, tokyo+"table = visit2")
			wantEqual(t, my.Rows("SELECT * FROM visit2"), my.Rows("SELECT * FROM visit")...)
			my.Run("CREATE TABLE crossed(id INT, ts DATETIME(3), dt TIMESTAMP NULL)")
			mustTransfer(t, my, "table_path = visit", my, `table = crossed, properties { serverTimezone = "GMT+8" }`)
			wantEqual(t, my.Rows("SELECT * FROM crossed"), "1|2024-07-01 08:00:00.500|2024-03-30 18:20:00")
		},
		"character sets": func(t *testing.T, my, pg *dbtest.DB) {
			my.Run("CREATE TABLE sign(id INT PRIMARY KEY, a TEXT CHARSET latin1, b TEXT CHARSET gbk, c TEXT CHARSET utf8mb4); INSERT INTO sign VALUES (1,'œuf 5€','山水','🦉')")
			mustTransfer(t, my, "table_path = sign", pg, "")
			mustTransfer(t, my, "table_path = sign", my, "table = sign2")
			wantEqual(t, append(pg.Rows("SELECT * FROM sign"), my.Rows("SELECT * FROM sign2")...), "1|œuf 5€|山水|🦉", "1|œuf 5€|山水|🦉")
			wantEqual(t, my.Rows("SELECT charset(a), charset(b) FROM sign2"), "latin1|gbk")
			pg.Run("UPDATE sign SET id = 2, a = '山'")
			wantError(t, second(transfer(t, pg, "table_path = sign", my, "")), "column a", "id=2")
		},
		"other types": func(t *testing.T, my, _ *dbtest.DB) {
			my.Run(`CREATE TABLE odd(id INT AUTO_INCREMENT PRIMARY KEY, y YEAR, b1 BIT(1), b12 BIT(12), e ENUM('it''s','2','1'), s SET('a','b'), f FLOAT(7,2),
					z INT(5) ZEROFILL, bin BINARY(3), rev INT INVISIBLE DEFAULT 3, twice INT AS (z * 2) STORED);
				INSERT INTO odd (id, y, b1, b12, e, s, f, z, bin) VALUES (5, 0, 1, b'100100001010', 'it''s', 'b,a', 1.25, 42, X'5c0009'), (6, 2155, 0, 0, '1', '', 0, 0, '');
				UPDATE odd SET id = 0 WHERE id = 5; CREATE TABLE odd_like LIKE odd`)
			const columns = "SELECT id, y, b1 + 0, b12 + 0, e, s, f, z, hex(bin), rev, twice FROM "
			for _, sink := range []string{"table = odd_new", "table = odd_new", "table = odd_like", "table = odd_inserted, properties { allowLoadLocalInfile = false }"} {
				mustTransfer(t, my, "table_path = odd", my, sink)
				wantEqual(t, my.Rows(columns+strings.Trim(strings.Fields(sink)[2], ",")), my.Rows(columns+"odd")...)
			}
		},
	})
}

func TestFromPostgres(t *testing.T) {
	withPostgres(t, map[string]func(t *testing.T, my, pg *dbtest.DB){
		"numeric": func(t *testing.T, my, pg *dbtest.DB) {
			pg.Run("CREATE TABLE rate(id int PRIMARY KEY, r numeric); INSERT INTO rate VALUES (1,6),(2,0.1234567890123456789012345),(3,1e45)")
			mustTransfer(t, pg, "table_path = rate", pg, "table = rate2")
			wantEqual(t, pg.Rows("SELECT * FROM rate2"), "1|6", "2|0.1234567890123456789012345", "3|1"+strings.Repeat("0", 45))
			wantError(t, second(transfer(t, pg, "table_path = rate", my, "")), "column r", "id=3")
			pg.Run("CREATE TABLE narrow(id int, r numeric(60,2))")
			wantError(t, second(transfer(t, pg, "table_path = rate", pg, "table = narrow")), "column r", "id=2")
		},
		"not finite": func(t *testing.T, my, pg *dbtest.DB) {
			pg.Run("CREATE TABLE probe(id int PRIMARY KEY, f float8, n numeric, ends timestamptz(0)); INSERT INTO probe VALUES (1,'-Infinity','NaN','infinity')")
			mustTransfer(t, pg, "table_path = probe", pg, "table = probe2")
			wantEqual(t, pg.Rows("SELECT * FROM probe2"), "1|-Infinity|NaN|infinity")
			for _, column := range []string{"f", "n", "ends"} {
				wantError(t, second(transfer(t, pg, `query = "select id, `+column+` from probe"`, my, "table = "+column)), "column "+column, "id=1", "MySQL has no")
			}
		},
		"arrays": func(t *testing.T, _, pg *dbtest.DB) {
			pg.Run(`CREATE TABLE grid(id int PRIMARY KEY, a text[]); INSERT INTO grid VALUES (1,'{{p,NULL},{"NULL",""}}'),(2,'{}'),(3,NULL),(4,'[0:0]={x}'),(5,'{NULL,"NULL"}')`)
			mustTransfer(t, pg, "table_path = grid", pg, "table = grid2")
			wantEqual(t, pg.Rows("SELECT * FROM grid2"), pg.Rows("SELECT * FROM grid")...)
			wantEqual(t, postgresTypes(pg, "grid2"), "integer", "text[]")
			wantError(t, second(capture(t, pg, "table_path = grid")), "column a", "id=1", "array_as_string")
			wantCaptured(t, pg, `table_path = grid, where_condition = "where id in (2, 3, 5)"`, "2|[]", "3|NULL", `5|[null,"NULL"]`)
			wantCaptured(t, pg, `table_path = grid, where_condition = "where id = 4", array_as_string = true`, "4|[0:0]={x}")
		},
		"types without a codec": func(t *testing.T, _, pg *dbtest.DB) {
			pg.Run(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(6,2); CREATE TYPE pair AS (a int, b text);
				CREATE TABLE rare(id uuid PRIMARY KEY, m mood, p price, c pair, ip inet, span interval, r tstzrange, bits bit(3), x xml, at timetz, pt point,
					padded char(4), j jsonb, hundreds numeric(3,-2), ms mood[], n int GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (p * 2) STORED);
				INSERT INTO rare VALUES (gen_random_uuid(), 'glad', 1.5, '(,)', '10.0.0.1', '1 mon -2 days 00:00:00.5', '[2020-01-01,)', '101', '<a>é</a>',
					'10:00+02', '(0.1,1e-300)', 'a', '{"b": 1.50}', 99900, '{sad}');
				CREATE TABLE moods(m mood PRIMARY KEY); INSERT INTO moods VALUES ('sad')`)
			elsewhere := dbtest.Absent(t, dbtest.Postgres)
			for range 2 { // the second time merges
				mustTransfer(t, pg, "table_list = [{table_path = rare}, {table_path = moods}]", pg, "tableSuffix = 2")
				mustTransfer(t, pg, "table_path = rare", elsewhere, "")
				wantEqual(t, pg.Rows("SELECT * FROM rare2, moods2"), pg.Rows("SELECT * FROM rare, moods")...)
				wantEqual(t, elsewhere.Rows("SELECT * FROM rare"), pg.Rows("SELECT * FROM rare")...)
			}
			wantEqual(t, postgresTypes(pg, "rare2"), postgresTypes(pg, "rare")...)
			wantEqual(t, postgresTypes(elsewhere, "rare")[:5], "uuid", "text", "numeric(6,2)", "text", "inet")
		},
	})
}

func TestDoublesInJSONKeepTheirLastBit(t *testing.T) {
	t.Parallel()
	const seed = 1
	r, db := rand.New(rand.NewPCG(seed, 0)), dbtest.New(t, dbtest.MySQL)
	tuples := []string{"(-1, json_array(5e-324, 1.7976931348623157e308, 1e23, 0e0, -9223372036854775808, 65483.599626041156e0, -0.12286603703015615e0, 1.0017258483434785e-57, -4.1259715797313136e-07, 2.0716060103032985e307))"}
	for id := range 5000 {
		tuples = append(tuples, fmt.Sprintf("(%d, json_array(%.17e, %.17e))", id, r.NormFloat64()*math.Pow10(r.IntN(12)-6), math.Float64frombits(r.Uint64N(0x7ff<<52))))
	}
	db.Run("CREATE TABLE t (id int PRIMARY KEY, j json); INSERT INTO t VALUES " + strings.Join(tuples, ", "))
	for range 2 { // the second time merges
		mustTransfer(t, db, "table_path = t", db, "table = u")
		wantEqual(t, db.Rows("SELECT * FROM u"), db.Rows("SELECT * FROM t")...)
	}
}

func TestSQLiteDoesNotEnforceTypes(t *testing.T) {
	t.Parallel()
	db := dbtest.New(t, dbtest.SQLite)
	db.Run("CREATE TABLE tally(n INTEGER, loose); INSERT INTO tally VALUES (7000000000,1),('unknown','two')")
	wantError(t, second(capture(t, db, "table_path = tally")), "column n", `"unknown"`)
	wantCaptured(t, db, `query = "select loose from tally"`, "1", "two")
	wantCaptured(t, db, `table_path = tally, where_condition = "where loose = 1"`, "7000000000|1")
	result := wantCaptured(t, db, `query = "select count(*) as n, 0.5 as half from tally"`, "2|0.5")
	if got := result.Tables[0].Columns; got[0].Type.String() != "bigint" || got[1].Type.String() != "double" {
		t.Errorf("computed columns are %s and %s", got[0].Type, got[1].Type)
	}
}

func TestValuesThatAServerWouldAlter(t *testing.T) {
	const mysql, postgres, sqlite = "mysql mariadb", "postgres", "sqlite"
	cases := []struct{ on, column, field, value string }{
		{mysql + postgres + sqlite, "decimal(5,2)", `"decimal(6,3)"`, `"1.005"`},
		{mysql + postgres + sqlite, "decimal(5,2)", "double", "0.001"},
		{mysql + postgres + sqlite, "int", "double", "1.5"},
		{mysql + postgres + sqlite, "date", "timestamp", `"2024-01-01T10:00:00"`},
		{mysql + postgres + sqlite, "int NOT NULL", "int", "null"},
		{mysql + postgres + sqlite, "int CHECK (v < 5)", "int", "5"},
		{mysql + postgres, "varchar(3)", "string", `"abc "`},
		{mysql + postgres, "time(0)", "time", `"10:00:00.5"`},
		{mysql + postgres, "timestamp(3)", "timestamp", `"2024-01-01T10:00:00.0005"`},
		{mysql + postgres, "smallint", "int", "40000"},
		{mysql + postgres, "float4", "double", "0.123456789012"},
		{mysql, "char(5)", "string", `"a "`},
		{mysql, "tinytext", "string", `"` + strings.Repeat("a", 255) + ` "`},
		{mysql, "binary(4)", "bytes", `"YQ=="`},
		{mysql, "int unsigned", "int", "-1"},
		{mysql, "year", "int", "24"},
		{mysql, "enum('a','b')", "string", `"2"`},
		{mysql, "double(6,1)", "double", "0.25"},
		{mysql, "varchar(5) charset utf8mb3", "string", `"🦉"`},
		{mysql, "timestamp NOT NULL DEFAULT '2020-01-01'", "timestamp", "null"},
		{postgres, "uuid", "string", `"nope"`},
		{postgres, "inet", "string", `"nope"`},
		{postgres, "numeric(3,-2)", "int", "150"},
		{sqlite, "decimal(30,10)", `"decimal(30,10)"`, `"1234567890.0123456789"`},
		{sqlite, "string", "string", `"007"`},
	}
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		for _, c := range cases {
			if !strings.Contains(c.on, string(db.Kind)) {
				continue
			}
			t.Run(c.column, func(t *testing.T) {
				db := db.In(t)
				db.Run("DROP TABLE IF EXISTS t; CREATE TABLE t(id int PRIMARY KEY, v " + c.column + ")")
				for _, sink := range []string{"table = t", `query = "insert into t values (?, ?)", properties { allowLoadLocalInfile = false }`} {
					err := second(feed(t, "fields { id = int, v = "+c.field+" }", db, sink, "+I 7, "+c.value))
					if wantError(t, err, "key id=7"); !strings.Contains(c.column, "CHECK") {
						wantError(t, err, "column v,")
					}
					wantEqual(t, db.Rows("SELECT id FROM t"))
				}
			})
		}
	})
}
