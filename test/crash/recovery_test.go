//go:build unix

package crash_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-data/culvert/internal/dbtest"
)

// killAt kills the job as it sends a statement to its target, which must leave work prepared.
func (j *job) killAt(sink *proxy, statement string, delivered bool, unrelated []string) {
	j.t.Helper()
	behind, err := j.checkpointed()
	must(j.t, err)
	p := j.resume()
	p.pass(behind) // so that the statement is not one of recovery
	sink.trap.Store(&trap{statement: statement, delivered: delivered, then: func() { p.kill() }})
	p.exits(killed)
	// The server may still be working on the statement.
	for deadline := time.Now().Add(patience); len(j.prepared()) <= len(unrelated); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			j.t.Fatalf("a kill at %s left nothing prepared", statement)
		}
	}
}

// TestPreparedTransactionsInDoubt leaves work that must be rolled back, then work that must be
// committed, across a crash of the server and beside transactions that are not the job's.
func TestPreparedTransactionsInDoubt(t *testing.T) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		j := newJob(t, routeBetween(system, system, twoPhase))
		j.source.SetMaxIdleConns(0)
		j.target.SetMaxIdleConns(0) // also makes MySQL let go of a prepared transaction
		sink := j.through(j.target, &j.sinkOptions)
		prepare, commit := twoPhaseStatements(system)

		j.target.Run("CREATE TABLE other (n int)")
		unrelated := []string{"culvert-0123456789abcdef-another-job", "payroll"}
		for _, name := range unrelated {
			if name = "'" + name + "'"; system == dbtest.Postgres {
				j.target.Run("BEGIN; INSERT INTO other VALUES (1); PREPARE TRANSACTION " + name)
			} else {
				j.target.Run("XA START " + name + "; INSERT INTO other VALUES (1); XA END " + name + "; XA PREPARE " + name)
			}
		}
		j.killAt(sink, prepare, true, unrelated)
		j.killAt(sink, commit, false, unrelated)
		must(t, servers("restart", system))
		j.finish()
		j.verify(unrelated...)

		for _, name := range unrelated {
			j.resolve("COMMIT", name)
		}
		if rows := j.target.Rows("SELECT n FROM other"); len(rows) != len(unrelated) {
			t.Fatalf("the unrelated transactions gave %d rows", len(rows))
		}
	})
}

func TestSavepoints(t *testing.T) {
	eachDelivery(t, func(t *testing.T, j *job) {
		var behind int64
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
			p := j.resume()
			p.pass(behind)
			must(t, p.cmd.Process.Signal(signal))
			p.exits(128+int(signal), "Stopped at a checkpoint")
			var err error
			behind, err = j.checkpointed()
			must(t, err)
			missing, extra := j.compare()
			if visible := int64(sourceRows - len(missing)); visible != behind || len(extra) > 0 || len(j.prepared()) > 0 {
				t.Fatalf("a savepoint after %d rows left %d visible, %d repeated, and prepared %q", behind, visible, len(extra), j.prepared())
			}
			j.parallelism++
		}
		j.finish()
		j.verify()
	})
}

// TestSaveModesRunOnce covers the modes that leave no trace in the rows; TestKill covers those that clear.
func TestSaveModesRunOnce(t *testing.T) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		r := usualRoute(system, upsert)
		r.start = empty
		t.Run("custom_sql", func(t *testing.T) {
			j := newJob(t, r)
			j.target.Run("CREATE TABLE calls (n int)")
			j.sinkOptions += `data_save_mode = CUSTOM_PROCESSING, custom_sql = "INSERT INTO calls VALUES (1)"` + "\n"
			j.killPartWay()
			j.finish()
			j.verify()
			if calls := j.target.Rows("SELECT n FROM calls"); len(calls) != 1 {
				t.Fatalf("custom_sql ran %d times", len(calls))
			}
		})
		t.Run("error_when_data_exists", func(t *testing.T) {
			j := newJob(t, r)
			j.sinkOptions += "data_save_mode = ERROR_WHEN_DATA_EXISTS\n"
			j.killPartWay()
			j.finish()
			j.verify()
		})
	})
}

func TestDamagedCheckpoint(t *testing.T) {
	j := newJob(t, usualRoute(dbtest.Postgres, twoPhase))
	j.killPartWay()
	checkpoints := j.latestRun().Checkpoints(0)
	numbers, err := checkpoints.Numbers()
	must(t, err)
	file := filepath.Join(checkpoints.Path, "checkpoint-"+strconv.FormatUint(slices.Max(numbers), 10))
	sound, err := os.ReadFile(file)
	must(t, err)
	flipped := slices.Clone(sound)
	flipped[len(flipped)-10] ^= 1

	for _, damaged := range [][]byte{flipped, sound[:len(sound)/2], nil} {
		must(t, os.WriteFile(file, damaged, 0o600))
		j.resume().exits(1, file, "is damaged")
	}
	// The refusals must have changed nothing, or the sound file would no longer fit the target.
	must(t, os.WriteFile(file, sound, 0o600))
	j.finish()
	j.verify()
}

// TestFreshStartClearsWhatWasPrepared matters because a prepared transaction would block DROP_DATA for ever.
func TestFreshStartClearsWhatWasPrepared(t *testing.T) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		j := newJob(t, usualRoute(system, twoPhase))
		_, commit := twoPhaseStatements(system)
		j.killAt(j.through(j.target, &j.sinkOptions), commit, false, nil)
		j.rowsPerSecond = 0
		j.launch("--fresh").exits(0)
		j.verify()
	})
}
