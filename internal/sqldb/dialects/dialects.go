// Package dialects picks the dialect for an address.
package dialects

import (
	"github.com/culvert-data/culvert/internal/sqldb"
	"github.com/culvert-data/culvert/internal/sqldb/mysql"
	"github.com/culvert-data/culvert/internal/sqldb/postgres"
	"github.com/culvert-data/culvert/internal/sqldb/sqlite"
)

// Open does no I/O. It leaves in the address the parameters that have no effect.
func Open(a *sqldb.Address) (sqldb.Database, error) {
	switch a.Scheme {
	case sqldb.Postgres:
		return postgres.Open(a)
	case sqldb.SQLite:
		return sqlite.Open(a)
	}
	return mysql.Open(a)
}
