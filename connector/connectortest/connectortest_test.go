package connectortest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-data/culvert/connector"
)

func TestSoundConnectorsPass(t *testing.T) {
	for name, streaming := range map[string]bool{"batch": false, "streaming": true} {
		s := newMemory(t, "", 0).source(streaming)
		t.Run(name, func(t *testing.T) { Source(t, s.def, s.fixture) })
	}
	for name, delivery := range map[string]connector.Delivery{
		"at least once": connector.AtLeastOnce, "idempotent": connector.Idempotent, "transactional": connector.Transactional,
	} {
		s := newMemory(t, "", delivery).sink()
		t.Run(name, func(t *testing.T) { Sink(t, s.def, s.fixture) })
	}
}

type brokenCase struct{ fault, check, message string }

func (c brokenCase) mustFail(t *testing.T, checks []check) {
	t.Helper()
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 200 * time.Millisecond
	err := checks[slices.IndexFunc(checks, func(other check) bool { return other.name == c.check })].try(t)
	if err == nil || !strings.Contains(err.Error(), c.message) {
		t.Errorf("%s gave %v, want an error with %q", c.check, err, c.message)
	}
}

func TestBrokenSourcesFail(t *testing.T) {
	for _, c := range []brokenCase{
		{"empty becomes NULL", "types/string/empty", `missing [(1, "")]`},
		{"drops microseconds", "types/timestamp/year_9999", "59.999999"},
		{"splits overlap", "splits", "got 20001 rows, want 20000"},
		{"position lags", "resume", "resuming at"},
		{"split needs the planner", "resume", "got 0 rows"},
		{"no positions", "resume", "only start from the top"},
		{"ignores Emit's error", "emit_error", "more batches"},
		{"succeeds when cancelled", "cancel", "would be lost"},
		{"hangs when cancelled", "cancel", "goes on after"},
		{"leaks", "splits", "goroutines outlive Close"},
	} {
		t.Run(c.fault, func(t *testing.T) { c.mustFail(t, newMemory(t, c.fault, 0).source(false).checks()) })
	}
}

func TestBrokenSinksFail(t *testing.T) {
	for _, c := range []brokenCase{
		{"empty becomes NULL", "types/bytes/empty", "(1, NULL)"},
		{"drops microseconds", "types/time/last_microsecond", "59.999999"},
		{"rounds JSON numbers", "types/json/long_number", "missing"},
		{"refuses everything", "types/int/ordinary", "not a value"},
		{"refuses without a ValueError", "types/date/zero", "not a value"},
		{"refuses without a key", "types/date/infinity", "must name"},
		{"retries a refusal", "types/decimal/nan", "retryable"},
		{"keeps flushed rows", "writers", "after a checkpoint"},
		{"flushes at Close", "unflushed", "got 20 rows, want 10"},
		{"repeats its save mode", "unflushed", "got 0 rows, want 10"},
		{"succeeds when cancelled", "cancel", "cancelled Flush"},
		{"hangs when cancelled", "cancel", "goes on after"},
		{"shows staged rows", "commit/invisible_before", "before Commit"},
		{"commits twice", "commit/twice", "second Commit"},
		{"token needs its sink value", "commit/after_restart", "next attempt"},
		{"stops at a committed token", "commit/partly_done", "got 10 rows, want 20"},
		{"sweeps everyone's work", "commit/sweep", "another job's Sweep"},
		{"sweeps nothing", "commit/sweep", "swept work"},
		{"leaks", "writers", "goroutines outlive Close"},
	} {
		t.Run(c.fault, func(t *testing.T) { c.mustFail(t, newMemory(t, c.fault, connector.Transactional).sink().checks()) })
	}
	c := brokenCase{"appends a replayed key", "replay", "writing keys again"}
	c.mustFail(t, newMemory(t, c.fault, connector.Idempotent).sink().checks())
}

func TestASkipNeedsACaseAndAReason(t *testing.T) {
	s := newMemory(t, "empty becomes NULL", connector.AtLeastOnce).sink()
	for _, skip := range []Skip{{"types/string": " "}, {"types/str": "no such case"}} {
		if skip.validate(s.checks()) == nil {
			t.Errorf("%q is accepted", skip)
		}
	}
	s.fixture.Skip = Skip{"types/string/empty": "stored as NULL", "types/bytes": "likewise"}
	Sink(t, s.def, s.fixture)
}

func TestFixturesMayKeepGoroutines(t *testing.T) {
	m := newMemory(t, "", 0)
	s := m.source(false)
	load := s.fixture.Load
	s.fixture.Load = func(t *testing.T, table *connector.Table, rows []Row) (string, error) {
		go func() { <-m.release }()
		return load(t, table, rows)
	}
	Source(t, s.def, s.fixture)
}
