//go:build unix

// Package crash_test breaks running jobs in every way that a deployment might, and checks that
// each target ends up exactly right. It drives the real binary against servers of its own,
// since it restarts them and counts their prepared transactions.
//
//	go test ./test/crash                                 a quick sample
//	go test ./test/crash -v -run Kill -kills 200         the full proof; add -seed N for other moments
package crash_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/culvert-data/culvert" // the binary's code, so that a change to it ends a cached result
	"github.com/culvert-data/culvert/internal/dbtest"
)

var (
	kills  = flag.Int("kills", 24, "how many times at least to kill a running job")
	seed   = flag.Uint64("seed", 1, "chooses the jobs and the moments")
	binary = flag.String("culvert", "", "test this binary instead of building one")
)

var systems = []dbtest.Kind{dbtest.MySQL, dbtest.Postgres, dbtest.MariaDB}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := withServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServers(m *testing.M) error {
	dir, err := os.MkdirTemp("", "culvert-crash-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil { // PostgreSQL may run as another user
		return err
	}
	if *binary == "" {
		*binary = filepath.Join(dir, "culvert")
		if out, err := exec.Command("go", "build", "-o", *binary, "../../cmd/culvert").CombinedOutput(); err != nil {
			return fmt.Errorf("building culvert: %w\n%s", err, out)
		}
	}
	os.Setenv("CULVERT_SERVERS_DIR", filepath.Join(dir, "servers"))
	defer func() {
		if err := servers("down", systems...); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}()
	if err := servers("up", systems...); err != nil {
		return err
	}
	m.Run()
	return nil
}

// servers runs scripts/servers, and sets the variables that it exports.
func servers(action string, kinds ...dbtest.Kind) error {
	script := exec.Command("../../scripts/servers", action)
	for _, kind := range kinds {
		script.Args = append(script.Args, string(kind))
	}
	var complaints strings.Builder
	script.Stderr = &complaints
	exports, err := script.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, &complaints)
	}
	for line := range strings.Lines(string(exports)) {
		if name, value, ok := strings.Cut(strings.TrimPrefix(line, "export "), "="); ok {
			os.Setenv(name, strings.TrimSpace(value))
		}
	}
	return nil
}

// eachSystem gives each target server to one subtest, so that all its prepared transactions are that test's.
func eachSystem(t *testing.T, test func(t *testing.T, system dbtest.Kind)) {
	var running sync.WaitGroup // the jobs are throttled, so they need no core each
	for _, system := range systems {
		running.Go(func() { t.Run(string(system), func(t *testing.T) { test(t, system) }) })
	}
	running.Wait()
}

// eachDelivery runs a test on a new job for both kinds of exactly-once sink in every system.
func eachDelivery(t *testing.T, test func(t *testing.T, j *job)) {
	eachSystem(t, func(t *testing.T, system dbtest.Kind) {
		for _, how := range []delivery{upsert, twoPhase} {
			t.Run(string(how), func(t *testing.T) { test(t, newJob(t, usualRoute(system, how))) })
		}
	})
}
