package jdbc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/dbtest"
)

var twoPhaseKinds = []dbtest.Kind{dbtest.MySQL, dbtest.MariaDB, dbtest.Postgres}

// attempt is one attempt at a sink, driven by hand in the engine's order.
type attempt struct {
	connector.Sink
	t      *testing.T
	table  *connector.Table
	target connector.Target
}

func testTable(keyed bool) *connector.Table {
	t := &connector.Table{ID: connector.TableID{Name: "t"}, Columns: []connector.Column{{Name: "id", Type: connector.Int32.Type()}, {Name: "n", Type: connector.Int32.Type()}}}
	if keyed {
		t.PrimaryKey, t.Distinct = []string{"id"}, true
		t.Indexes = []connector.Index{{Name: "by_n", Kind: connector.PlainIndex, Columns: []connector.IndexColumn{{Name: "n"}}}}
	}
	return t
}

func newOwner() string { return strings.ToLower(rand.Text()[:16]) }

func inspected(t *testing.T, db *dbtest.DB, text, owner string, table *connector.Table, resumed bool) attempt {
	t.Helper()
	env, options := optionsOf(t, Sink, db.Options()+text)
	env.Owner = owner
	sink := must[connector.Sink](t)(Sink.NewSink(env, options))
	t.Cleanup(func() { sink.(io.Closer).Close() })
	targets := must[[]connector.Target](t)(sink.(connector.Preparer).Inspect(t.Context(), []*connector.Table{table}, resumed))
	return attempt{sink, t, table, targets[0]}
}

func (a attempt) prepared(tokens ...connector.Token) attempt {
	a.t.Helper()
	if committer, ok := a.Sink.(connector.Committer); ok {
		check(a.t, errors.Join(committer.Commit(a.t.Context(), tokens), committer.Sweep(a.t.Context())))
	}
	check(a.t, a.Sink.(connector.Preparer).Prepare(a.t.Context()))
	return a
}

// write gives a new writer the rows with ids from one up to another.
func (a attempt) write(index, from, to int) connector.Writer {
	a.t.Helper()
	w := must[connector.Writer](a.t)(a.Open(a.t.Context(), connector.WriterID{Attempt: rand.Text()[:10], Index: index}, []*connector.Table{a.table}))
	a.t.Cleanup(func() { w.Close() })
	check(a.t, w.Write(a.t.Context(), a.rows(from, to)))
	return w
}

func (a attempt) rows(from, to int) connector.Batch {
	b := connector.NewBuilder(a.table)
	for id := from; id < to; id++ {
		b.Column(0).AppendInt32(int32(id))
		b.Column(1).AppendInt32(int32(id))
		b.EndRow(connector.Insert)
	}
	return b.Take()
}

func (a attempt) flush(w connector.Writer) []connector.Token {
	a.t.Helper()
	return must[[]connector.Token](a.t)(w.Flush(a.t.Context()))
}

func indexCount(db *dbtest.DB) []string {
	return db.Rows(map[dbtest.Kind]string{
		dbtest.Postgres: "SELECT count(*) FROM pg_indexes WHERE tablename = 't'",
		dbtest.MySQL:    "SELECT count(*) FROM information_schema.statistics WHERE table_schema = database()",
	}[db.Kind])
}

func TestKeysAreBuiltAfterACrash(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		for _, resumed := range []bool{true, false} {
			db.Run("DROP TABLE IF EXISTS t")
			crashed := inspected(t, db, "", "", testTable(true), false).prepared()
			crashed.flush(crashed.write(0, 0, 60))
			wantEqual(t, indexCount(db), map[dbtest.Kind]string{dbtest.Postgres: "0", dbtest.MySQL: "1"}[db.Kind])

			next := inspected(t, db, "", "", testTable(true), resumed).prepared()
			if next.target.Delivery != connector.Idempotent || next.target.Key != nil {
				t.Errorf("target %+v", next.target)
			}
			next.flush(next.write(0, 40, 100))
			for range 2 {
				check(t, next.Sink.(connector.Finisher).Finish(t.Context()))
			}
			wantEqual(t, append(db.Rows("SELECT count(*) FROM t"), indexCount(db)...), "100", "2")
			mustTransfer(t, db, "table_path = t", db, "") // would fail if the keys still seemed pending
			wantEqual(t, indexCount(db), "2")
		}
	}, dbtest.MySQL, dbtest.Postgres)
}

func TestResumeRepeatsNoSaveMode(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (0, 0), (1, 1)")
		for _, mode := range []string{
			"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA", "data_save_mode = ERROR_WHEN_DATA_EXISTS",
			`data_save_mode = CUSTOM_PROCESSING, custom_sql = "delete from t"`, `query = "insert into t values (?, ?)", data_save_mode = DROP_DATA`,
		} {
			a := inspected(t, db, mode, "", testTable(false), true).prepared()
			a.flush(a.write(0, 1, 3))
			wantEqual(t, db.Rows("SELECT id FROM t ORDER BY id"), "0", "1", "2")
		}
	})
}

func TestKeylessRowsWaitForTheCheckpoint(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		a := inspected(t, db, "batch_size = 1000", "", testTable(false), false).prepared()
		// Write returns only once the batch before the previous one is with the server.
		w, large := a.write(0, 0, 10), a.rows(0, 530_000)
		check(t, errors.Join(w.Write(t.Context(), large), w.Write(t.Context(), large.Slice(0, 1)), w.Close()))
		if wantEqual(t, db.Rows("SELECT count(*) FROM t"), "0"); a.target.Delivery != connector.AtLeastOnce || a.target.Advice == "" {
			t.Errorf("target %+v", a.target)
		}
	})
}

func preparedBranches(db *dbtest.DB, owner string) (names []string) {
	query := map[bool]string{true: "SELECT gid FROM pg_prepared_xacts", false: "XA RECOVER"}[db.Kind == dbtest.Postgres]
	for _, row := range db.Rows(query) {
		if strings.Contains(row, owner) {
			names = append(names, row[strings.LastIndex(row, "|")+1:])
		}
	}
	return names
}

// The dead attempt's connections are left open, as when its machine vanishes.
func TestRecoveryBesideTheDeadProcessesSessions(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		const options = "is_exactly_once = true"
		owner, stranger := newOwner(), newOwner()
		dead := inspected(t, db, options, owner, testTable(false), false).prepared()
		unrelated := inspected(t, db, options, stranger, testTable(false), false).prepared()
		theirs := unrelated.flush(unrelated.write(0, 5000, 5001))
		stored := dead.flush(dead.write(0, 0, 600))
		dead.flush(dead.write(1, 600, 700))
		late := dead.write(2, 700, 701)
		check(t, dead.Sink.(connector.Committer).Commit(t.Context(), dead.flush(late)))
		check(t, late.Write(t.Context(), dead.rows(701, 800)))

		next := inspected(t, db, options, owner, testTable(false), true).prepared(stored...)
		if _, err := late.Flush(t.Context()); !connector.IsRetryable(err) {
			t.Errorf("a session of the dead attempt could still prepare: %v", err)
		}
		tokens := append(next.flush(next.write(0, 600, 700)), next.flush(next.write(1, 701, 1000))...)
		check(t, next.Sink.(connector.Committer).Commit(t.Context(), append(tokens, stored...)))
		wantEqual(t, db.Rows("SELECT count(*), count(DISTINCT id) FROM t"), "1000|1000")
		if wantEqual(t, preparedBranches(db, owner)); len(preparedBranches(db, stranger)) != 1 {
			t.Error("another job's transaction was resolved")
		}
		check(t, unrelated.Sink.(connector.Committer).Commit(t.Context(), theirs))
	}, twoPhaseKinds...)
}

func TestCommitOutlivesItsConnection(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
		owner := newOwner()
		// The first branch changes nothing, which MariaDB reports as a rollback.
		for _, rows := range []int{1, 3} {
			a := inspected(t, db, "is_exactly_once = true", owner, testTable(true), false).prepared()
			w := a.write(0, 1, 1+rows)
			tokens := a.flush(w)
			if db.Kind == dbtest.Postgres {
				db.Run("SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND datname = current_database()")
			} else {
				db.Run("KILL " + db.Rows("SELECT IS_USED_LOCK('culvert-" + owner + "-0')")[0])
			}
			check(t, errors.Join(a.Sink.(connector.Committer).Commit(t.Context(), tokens), w.Close()))
			wantEqual(t, append(db.Rows("SELECT count(*) FROM t"), preparedBranches(db, owner)...), fmt.Sprint(rows))
		}
	}, twoPhaseKinds...)
}

func TestRolledBackBranchIsNotTakenForCommitted(t *testing.T) {
	t.Parallel()
	db, owner := dbtest.New(t, dbtest.Postgres), newOwner()
	a := inspected(t, db, "is_exactly_once = true", owner, testTable(false), false).prepared()
	tokens := a.flush(a.write(0, 0, 5))
	db.Run("ROLLBACK PREPARED '" + preparedBranches(db, owner)[0] + "'")
	err := a.Sink.(connector.Committer).Commit(t.Context(), tokens)
	if wantError(t, err, "rolled it back"); connector.IsRetryable(err) {
		t.Error("lost rows are marked as retryable")
	}
}

func TestExactlyOnceIsRefusedWhereItCannotHold(t *testing.T) {
	t.Parallel()
	my, pg := dbtest.New(t, dbtest.MariaDB), dbtest.New(t, dbtest.Postgres)
	my.Run("CREATE TABLE t (id int, v text) ENGINE = MyISAM")
	wantError(t, second(feed(t, keyless, my, "table = t, is_exactly_once = true", `+I 1, "a"`)), "no transactions")
	wantError(t, second(feed(t, keyless, dbtest.New(t, dbtest.SQLite), "is_exactly_once = true", `+I 1, "a"`)), "SQLite has no prepared")
	env, options := optionsOf(t, Sink, pg.Options()+"is_exactly_once = true")
	env.Parallelism = 1 << 20
	sink := must[connector.Sink](t)(Sink.NewSink(env, options))
	defer sink.(io.Closer).Close()
	wantError(t, second(sink.(connector.Preparer).Inspect(t.Context(), []*connector.Table{testTable(false)}, false)), "max_prepared_transactions")
}

func TestAWaitForALockEndsWithItsContext(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Run("CREATE TABLE t (id int PRIMARY KEY, n int)")
		a := inspected(t, db, "", "", testTable(true), false).prepared()
		blocker, err := db.Begin()
		check(t, err)
		defer func() { check(t, blocker.Rollback()) }()
		check(t, second(blocker.Exec("INSERT INTO t VALUES (1, 1)")))
		w := a.write(0, 0, 3)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := w.Flush(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Flush returned %v", err)
		}
		check(t, w.Close())
	})
}
