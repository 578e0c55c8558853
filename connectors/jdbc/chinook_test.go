//go:build shared

package jdbc

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/dbtest"
)

func TestChinookRoundTrip(t *testing.T) {
	t.Parallel()
	origin := dbtest.New(t, dbtest.MySQL)
	script := string(must[[]byte](t)(os.ReadFile("../../../shared/data/chinook/Chinook_MySql.sql")))
	_, script, _ = strings.Cut(script, "USE `Chinook`;")
	origin.Run(script)
	tables := origin.Rows("SHOW TABLES")
	dump := func(db *dbtest.DB) (rows []string) {
		for _, table := range tables {
			columns := origin.Rows(fmt.Sprintf(`SELECT concat(IF(%t AND data_type = 'datetime', '+', ''), '"', column_name, '"') FROM information_schema.columns
				WHERE table_schema = database() AND table_name = '%s' ORDER BY ordinal_position`, db.Kind == dbtest.SQLite, table))
			for _, row := range db.Rows(fmt.Sprintf(`SELECT %s FROM "%s"`, strings.Join(columns, ", "), table)) {
				rows = append(rows, table+"|"+row)
			}
		}
		return slices.Sorted(slices.Values(rows))
	}
	want, from := dump(origin), origin
	if len(tables) != 11 || len(want) != 15_607 {
		t.Fatalf("%d tables with %d rows", len(tables), len(want))
	}
	for _, kind := range []dbtest.Kind{dbtest.Postgres, dbtest.SQLite, dbtest.MySQL} {
		to := dbtest.Absent(t, kind)
		mustTransfer(t, from, `use_regex = true, table_path = "`+from.Name+`.*"`, to, `generate_sink_sql = true, table = "${table_name}"`)
		wantEqual(t, dump(to), want...)
		from = to
	}
	const indexes = "SELECT table_name, column_name, seq_in_index, non_unique FROM information_schema.statistics WHERE table_schema = database() ORDER BY 1, 2, 3, 4"
	wantEqual(t, from.Rows(indexes), origin.Rows(indexes)...)
}
