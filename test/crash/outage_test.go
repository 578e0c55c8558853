//go:build unix

package crash_test

import (
	"fmt"
	"testing"

	"github.com/culvert-data/culvert/internal/dbtest"
)

const retried = "from the last checkpoint"

func TestCutConnections(t *testing.T) {
	eachDelivery(t, func(t *testing.T, j *job) {
		source, sink := j.through(j.source, &j.sourceOptions), j.through(j.target, &j.sinkOptions)
		p := j.resume()
		for i, cut := range []*proxy{sink, source, sink, source} {
			p.pass(int64(i) * sourceRows / 8)
			cut.cutAll()
		}
		p.exits(0, retried)
		j.verify()
	})
}

func twoPhaseStatements(system dbtest.Kind) (prepare, commit string) {
	if system == dbtest.Postgres {
		return "PREPARE TRANSACTION", "COMMIT PREPARED"
	}
	return "XA PREPARE", "XA COMMIT"
}

// TestCutsWithinTwoPhaseCommit loses each statement, then its answer, with the server aware and unaware.
func TestCutsWithinTwoPhaseCommit(t *testing.T) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		j := newJob(t, usualRoute(system, twoPhase))
		j.rowsPerSecond = sourceRows / 4
		sink := j.through(j.target, &j.sinkOptions)
		prepare, commit := twoPhaseStatements(system)
		p := j.resume()
		for _, statement := range []string{prepare, commit} {
			for way := range 4 {
				cut := &trap{statement: statement, delivered: way%2 == 1, lingers: way >= 2}
				sink.trap.Store(cut)
				p.await(fmt.Sprint("cut ", way, " at ", statement), cut.sprung.Load)
			}
		}
		p.exits(0, retried)
		j.verify()
	})
}

// TestServerRestart crashes a server under two jobs that read from it and write to it.
func TestServerRestart(t *testing.T) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		var running []*process
		var jobs []*job
		for _, how := range []delivery{upsert, twoPhase} {
			jobs = append(jobs, newJob(t, routeBetween(system, system, how)))
		}
		for _, j := range jobs {
			j.rowsPerSecond = sourceRows / 3
			j.source.SetMaxIdleConns(0) // the test's own connections would not survive
			j.target.SetMaxIdleConns(0)
			running = append(running, j.resume())
		}
		for _, p := range running {
			p.pass(0)
		}
		must(t, servers("restart", system))
		for _, p := range running {
			p.exits(0, retried)
		}
		for _, j := range jobs {
			j.verify()
		}
	})
}
