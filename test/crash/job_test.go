//go:build unix

package crash_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/checkpoint"
	"github.com/culvert-data/culvert/internal/dbtest"
	"github.com/culvert-data/culvert/internal/state"
)

type delivery string

const (
	upsert   delivery = "upsert"    // into a table with a key
	twoPhase delivery = "two-phase" // into one without, where a repeated row would show
)

// start is what the target holds before the job, and what the job does about it.
type start string

const (
	absent   start = "absent"
	empty    start = "empty"
	dropData start = "drop_data"
	recreate start = "recreate"
)

type route struct {
	from, to    dbtest.Kind
	keyedSource bool
	delivery    delivery
	start       start
}

func usualRoute(to dbtest.Kind, how delivery) route {
	from := dbtest.Postgres
	if to == dbtest.Postgres {
		from = dbtest.MySQL
	}
	return routeBetween(from, to, how)
}

// routeBetween has checkpoints all along the way, which a MySQL source without a key has not.
func routeBetween(from, to dbtest.Kind, how delivery) route {
	return route{from: from, to: to, keyedSource: how == upsert || from != dbtest.Postgres, delivery: how, start: dropData}
}

const (
	sourceRows = 10_000
	rowColumns = "id bigint NOT NULL, amount int, note varchar(100)"
)

// job copies the table src to the table dst. Its settings may change between runs.
type job struct {
	route
	t              *testing.T
	source, target *dbtest.DB
	file, stateDir string
	want           []string

	sourceOptions, sinkOptions string
	parallelism                int
	interval                   int // between checkpoints, in milliseconds
	rowsPerSecond              int // of all readers together; 0 is no limit
}

func newJob(t *testing.T, r route) *job {
	dir := t.TempDir()
	j := &job{
		route: r, t: t, source: dbtest.New(t, r.from), target: dbtest.New(t, r.to),
		file: filepath.Join(dir, "job.conf"), stateDir: filepath.Join(dir, "state"),
		parallelism: 2, interval: 50, rowsPerSecond: sourceRows / 2,
	}
	t.Cleanup(func() { // a failure must not leave locks for the next test
		for _, name := range j.prepared() {
			j.resolve("ROLLBACK", name)
		}
	})
	j.sourceOptions, j.sinkOptions = j.source.Options(), j.target.Options()
	j.fillSource()
	j.setUpTarget()
	return j
}

func keyIf(keyed bool) string {
	if keyed {
		return ", PRIMARY KEY (id)"
	}
	return ""
}

// fillSource gives a keyless route some equal rows, so that removing repeats is no way to pass.
func (j *job) fillSource() {
	values := make([]string, sourceRows)
	for i := range values {
		id := i
		if !j.keyedSource && j.delivery == twoPhase && i%10 == 1 {
			id--
		}
		note := fmt.Sprintf("'Zoë %d 数据'", id)
		if id%7 == 0 {
			note = "NULL"
		}
		values[i] = fmt.Sprintf("(%d, %d, %s)", id*7919%100_003, id, note)
	}
	j.source.Run("CREATE TABLE src (" + rowColumns + keyIf(j.keyedSource) + "); INSERT INTO src VALUES " + strings.Join(values, ","))
	j.want = j.source.Rows("SELECT * FROM src")
}

func (j *job) setUpTarget() {
	switch {
	case j.delivery == twoPhase:
		j.sinkOptions += "is_exactly_once = true\n"
	case !j.keyedSource:
		j.sinkOptions += "primary_keys = [id]\n"
	}
	if j.start != absent {
		j.target.Run("CREATE TABLE dst (" + rowColumns + keyIf(j.delivery == upsert) + ")")
	}
	mode, clears := map[start]string{dropData: "data_save_mode = DROP_DATA\n", recreate: "schema_save_mode = RECREATE_SCHEMA\n"}[j.start]
	if j.sinkOptions += mode; clears {
		j.target.Run("INSERT INTO dst VALUES (-1, 0, 'from before')")
	}
}

func (j *job) save() {
	limit := ""
	if j.rowsPerSecond > 0 {
		limit = fmt.Sprint("read_limit.rows_per_second = ", j.rowsPerSecond/j.parallelism)
	}
	text := fmt.Sprintf(`env {
  parallelism = %d
  checkpoint.interval = %d
  job.retry.times = 12
  job.retry.interval.seconds = 0.05
  %s
}
source { Jdbc { table_path = src, split.size = 400, %s } }
sink { Jdbc { table = dst, %s } }
`, j.parallelism, j.interval, limit, j.sourceOptions, j.sinkOptions)
	must(j.t, os.WriteFile(j.file, []byte(text), 0o600))
}

// latestRun returns nil before the job has recorded one.
func (j *job) latestRun() *state.Run {
	runs, err := state.Home{Dir: j.stateDir}.Runs()
	if must(j.t, err); len(runs) == 0 {
		return nil
	}
	return runs[0]
}

// checkpointed returns how many rows the newest checkpoint has behind it. Beside a running job,
// an error may only mean that the file was pruned meanwhile.
func (j *job) checkpointed() (int64, error) {
	var latest *checkpoint.Checkpoint
	var err error
	if run := j.latestRun(); run != nil {
		latest, err = run.Checkpoints(0).Latest()
	}
	if latest == nil {
		return 0, err
	}
	return latest.Counts.TotalRead(), nil
}

// prepared names all the prepared transactions on the target's server.
func (j *job) prepared() []string {
	if j.to == dbtest.Postgres {
		return j.target.Rows("SELECT gid FROM pg_prepared_xacts ORDER BY gid")
	}
	names := j.target.Rows("XA RECOVER")
	for i, row := range names {
		names[i] = row[strings.LastIndexByte(row, '|')+1:]
	}
	slices.Sort(names)
	return names
}

// resolve does a COMMIT or ROLLBACK of a prepared transaction.
func (j *job) resolve(verb, name string) {
	if j.to == dbtest.Postgres {
		j.target.Run(verb + " PREPARED '" + name + "'")
	} else {
		j.target.Run("XA " + verb + " '" + name + "'")
	}
}

// compare counts the source's rows that the target lacks, and the target's that are too many.
func (j *job) compare() (missing, extra []string) {
	surplus := map[string]int{}
	for _, row := range j.target.Rows("SELECT id, amount, note FROM dst") {
		surplus[row]++
	}
	for _, row := range j.want {
		surplus[row]--
	}
	for row, n := range surplus {
		missing, extra = append(missing, slices.Repeat([]string{row}, max(-n, 0))...), append(extra, slices.Repeat([]string{row}, max(n, 0))...)
	}
	return missing, extra
}

// verifyRows expects exactly the source's rows, and a keyed table to have its key.
func (j *job) verifyRows() {
	j.t.Helper()
	if missing, extra := j.compare(); len(missing)+len(extra) > 0 {
		j.t.Fatalf("%d rows are lost, such as %q; %d are repeated or foreign, such as %q",
			len(missing), missing[:min(len(missing), 3)], len(extra), extra[:min(len(extra), 3)])
	}
	keys := j.target.Rows("SELECT constraint_name FROM information_schema.table_constraints WHERE table_name = 'dst' AND " +
		"constraint_type = 'PRIMARY KEY' AND table_schema IN ('public', '" + j.target.Name + "')")
	if j.delivery == upsert && len(keys) != 1 {
		j.t.Fatal("the target has no primary key")
	}
}

// verify is verifyRows, and expects no prepared transactions but those named.
func (j *job) verify(unrelated ...string) {
	j.t.Helper()
	if left := j.prepared(); !slices.Equal(left, unrelated) {
		j.t.Fatalf("the server has the prepared transactions %q, want %q", left, unrelated)
	}
	j.verifyRows()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
