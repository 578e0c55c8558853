// Package dbtest gives a test a database of its own, and a client that shares no code with the connector.
package dbtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the client
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the client
)

// Kind is a database system, named as scripts/servers does.
type Kind string

// The kinds.
const (
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	Postgres Kind = "postgres"
	SQLite   Kind = "sqlite"
)

// DB is an empty database that is dropped when its test ends. Its client works in UTC and takes
// several statements at once. On MySQL it quotes names with double quotes, and accepts zero dates.
type DB struct {
	*sql.DB
	Kind           Kind
	Name           string
	URL            string // for JDBC, without credentials
	Host           string // with its port
	User, Password string

	t testing.TB
}

// Each runs a test in parallel on a new database of each kind, or of all four.
func Each(t *testing.T, test func(*testing.T, *DB), kinds ...Kind) {
	t.Helper()
	t.Parallel()
	if len(kinds) == 0 {
		kinds = []Kind{MySQL, MariaDB, Postgres, SQLite}
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, kind))
		})
	}
}

// New creates a database.
func New(t testing.TB, kind Kind) *DB {
	t.Helper()
	db := Absent(t, kind)
	if kind != SQLite {
		db.administer("CREATE DATABASE " + db.Name)
	}
	if err := db.Ping(); err != nil {
		t.Fatal(err)
	}
	return db
}

// Absent is New for a database that the test itself will create.
func Absent(t testing.TB, kind Kind) *DB {
	t.Helper()
	db := &DB{Kind: kind, Name: "culvert_test_" + strings.ToLower(rand.Text()[:10]), t: t}
	if kind == SQLite {
		path := filepath.Join(t.TempDir(), "test.db")
		db.Name, db.URL, db.DB = "main", "jdbc:sqlite:"+path, db.open("sqlite", path+"?_pragma=busy_timeout(30000)&_pragma=synchronous(off)")
		t.Cleanup(func() { db.Close() })
		return db
	}
	variable := "CULVERT_TEST_" + strings.ToUpper(string(kind))
	server, err := url.Parse(os.Getenv(variable))
	if err != nil || server.Host == "" {
		t.Fatalf(`%s is not set; run: eval "$(scripts/servers up %s)"`, variable, kind)
	}
	db.Host, db.User = server.Host, server.User.Username()
	db.Password, _ = server.User.Password()
	db.URL, db.DB = "jdbc:"+db.scheme()+"://"+db.Host+"/"+db.Name, db.connect(db.Name)
	t.Cleanup(func() {
		db.Close()
		if kind == Postgres {
			db.administer("DROP DATABASE IF EXISTS " + db.Name + " WITH (FORCE)")
		} else {
			db.administer("SET lock_wait_timeout = 20, innodb_lock_wait_timeout = 20; DROP DATABASE IF EXISTS " + db.Name)
		}
	})
	return db
}

func (db *DB) scheme() string { return strings.Replace(string(db.Kind), "postgres", "postgresql", 1) }

func (db *DB) connect(database string) *sql.DB {
	if db.Kind == Postgres {
		return db.open("pgx", fmt.Sprintf("postgres://%s@%s/%s?default_query_exec_mode=simple_protocol&timezone=UTC&sslmode=disable",
			url.UserPassword(db.User, db.Password), db.Host, database))
	}
	return db.open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true&time_zone=%s&sql_mode=%s", db.User, db.Password, db.Host, database,
		url.QueryEscape("'+00:00'"), url.QueryEscape("'ANSI_QUOTES,STRICT_ALL_TABLES,ALLOW_INVALID_DATES'")))
}

func (db *DB) open(driver, address string) *sql.DB {
	client, err := sql.Open(driver, address)
	if err != nil {
		db.t.Fatal(err)
	}
	return client
}

func (db *DB) administer(statement string) {
	db.t.Helper()
	admin := db.connect(map[Kind]string{Postgres: "postgres"}[db.Kind])
	defer admin.Close()
	if _, err := admin.Exec(statement); err != nil {
		db.t.Fatalf("%s: %v", statement, err)
	}
}

// In returns the same database for a subtest to use.
func (db *DB) In(t testing.TB) *DB {
	other := *db
	other.t = t
	return &other
}

// IsMariaDB asks the server, since MariaDB stands in for MySQL where that cannot be installed.
func (db *DB) IsMariaDB() bool {
	return db.Kind != SQLite && strings.Contains(db.Rows("SELECT version()")[0], "MariaDB")
}

// Options returns the Jdbc connector's options for the database, as a job file has them.
func (db *DB) Options() string {
	if db.Kind == SQLite {
		return "url = " + strconv.Quote(db.URL) + "\n"
	}
	return fmt.Sprintf("url = %q, user = %q, password = %q\n", db.URL, db.User, db.Password)
}

// Address returns the database as the command line names it, with its credentials.
func (db *DB) Address() string {
	if db.Kind == SQLite {
		return strings.TrimPrefix(db.URL, "jdbc:")
	}
	return fmt.Sprintf("%s://%s@%s/%s", db.scheme(), url.UserPassword(db.User, db.Password), db.Host, db.Name)
}

// Run runs statements, and fails the test if one fails.
func (db *DB) Run(statements string, args ...any) {
	db.t.Helper()
	if _, err := db.Exec(statements, args...); err != nil {
		db.t.Fatalf("%s: %.300s: %v", db.Kind, statements, err)
	}
}

// Rows returns each row of a result as its values joined by "|", with NULL for a null.
func (db *DB) Rows(query string) []string {
	db.t.Helper()
	values, err := db.Values(query)
	if err != nil {
		db.t.Fatalf("%s: %.300s: %v", db.Kind, query, err)
	}
	rows := make([]string, len(values))
	for i, row := range values {
		texts := make([]string, len(row))
		for j, value := range row {
			if texts[j] = string(value); value == nil {
				texts[j] = "NULL"
			}
		}
		rows[i] = strings.Join(texts, "|")
	}
	return rows
}

// Values returns a result as the server prints it, with nil for NULL. SQLite's client
// respells a column that is declared as a date or time, unless it is selected as +column.
func (db *DB) Values(query string) (result [][][]byte, err error) {
	ctx := context.Background()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if db.Kind == Postgres {
		err = conn.Raw(func(driver any) error {
			results, err := driver.(*stdlib.Conn).Conn().PgConn().Exec(ctx, query).ReadAll()
			if err == nil {
				result = results[len(results)-1].Rows
			}
			return err
		})
		return result, err
	}
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		row, texts, targets := make([][]byte, len(names)), make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range targets {
			targets[i] = &texts[i]
		}
		err = rows.Scan(targets...)
		for i, text := range texts {
			if text.Valid {
				row[i] = append([]byte{}, text.String...)
			}
		}
		result = append(result, row)
	}
	if err != nil {
		return nil, err
	}
	return result, rows.Err()
}
