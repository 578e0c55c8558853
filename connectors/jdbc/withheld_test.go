package jdbc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/dbtest"
)

func TestAPatternReadsInheritedRowsOnce(t *testing.T) {
	db := dbtest.New(t, dbtest.Postgres)
	db.Run("CREATE TABLE city (id int PRIMARY KEY); CREATE TABLE capital () INHERITS (city); INSERT INTO city VALUES (1); INSERT INTO capital VALUES (2)")
	for _, pattern := range []string{"cit[y]", "c[a-z]+"} {
		wantCaptured(t, db, fmt.Sprintf(`table_path = "%s.public.%s", use_regex = true`, db.Name, pattern), "1", "2")
	}
}

func TestWhatAUserIsNotShownIsReported(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		limited := *db
		limited.User = "u" + db.Name[max(0, len(db.Name)-20):]
		db.Run("CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1, 1), (2, 2)")
		grant, drop := "CREATE USER %[1]s@'127.0.0.1' IDENTIFIED BY '%[2]s'; GRANT SELECT (id) ON t TO %[1]s@'127.0.0.1'", "DROP USER %s@'127.0.0.1'"
		rows, warning := []string{"1", "2"}, "without the columns"
		if db.Kind == dbtest.Postgres {
			grant = "CREATE USER %[1]s PASSWORD '%[2]s'; GRANT SELECT ON t TO %[1]s; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1)"
			drop, rows, warning = "DROP TABLE t; DROP USER %s", []string{"1|1"}, "without the rows"
		}
		db.Run(fmt.Sprintf(grant, limited.User, limited.Password))
		defer db.Run(fmt.Sprintf(drop, limited.User))
		wantText(t, strings.Join(wantCaptured(t, &limited, "table_path = t", rows...).Warnings, "\n"), warning)
		wantEqual(t, wantCaptured(t, db, "table_path = t", "1|1", "2|2").Warnings)
	}, dbtest.MySQL, dbtest.MariaDB, dbtest.Postgres)
}
