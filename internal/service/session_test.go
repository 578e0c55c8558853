package service_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connectors/fake"
	"github.com/culvert-data/culvert/internal/job"
	"github.com/culvert-data/culvert/internal/service"
	"github.com/culvert-data/culvert/internal/state"
)

// twoPhase is a sink whose calls can fail.
type twoPhase struct{ flush, commit func() error }

func (s twoPhase) Open(context.Context, connector.WriterID, []*connector.Table) (connector.Writer, error) {
	return s, nil
}
func (s twoPhase) Write(context.Context, connector.Batch) error { return nil }
func (s twoPhase) Flush(context.Context) ([]connector.Token, error) {
	return []connector.Token{[]byte("x")}, s.flush()
}
func (s twoPhase) Commit(context.Context, []connector.Token) error { return s.commit() }
func (s twoPhase) Sweep(context.Context) error                     { return nil }
func (s twoPhase) Close() error                                    { return nil }

func succeed() error { return nil }

// run runs a job of five rows into the sink that makeSink returns.
func run(t *testing.T, req service.Request, makeSink func(*service.Session) twoPhase) (_ *state.Run, log string, err error) {
	t.Helper()
	var sink twoPhase
	definition := connector.DefineSink("TwoPhase", "", func(connector.Env, struct{}) (connector.Sink, error) { return sink, nil })
	text := "env { job.retry.interval.seconds = 3600 }, source { FakeSource { schema.fields { n = int } } }, sink { TwoPhase {} }"
	if req.Job, err = job.Load(job.Input{File: "job.conf", Text: []byte(text)}, job.Registry{Connectors: []connector.Definition{fake.Source, definition}}); err != nil {
		t.Fatal(err)
	}
	var lines strings.Builder
	req.Log = slog.New(slog.NewTextHandler(&lines, nil))
	s, err := service.Open(t.Context(), req)
	if err != nil {
		return nil, "", err
	}
	sink = makeSink(s)
	err = errors.Join(s.Execute(t.Context()), s.Close())
	return s.Run, lines.String(), err
}

func TestAStopDuringAnOutageIsNoSavepoint(t *testing.T) {
	req := service.Request{Home: state.Home{Dir: t.TempDir()}, Start: service.Launch}
	stopped, log, err := run(t, req, func(s *service.Session) twoPhase {
		return twoPhase{succeed, func() error {
			s.Stop()
			return connector.Retryable(errors.New("connection lost"))
		}}
	})
	if err != nil || stopped.Status != state.Stopped || !strings.Contains(log, "may be left, with its locks") {
		t.Fatalf("%+v, %v\n%s", stopped, err, log)
	}

	// The next launch rolls back the rows that the checkpoint has passed, so a restore would lose them.
	healthy := func(*service.Session) twoPhase { return twoPhase{succeed, succeed} }
	if _, log, err = run(t, req, healthy); err != nil || !strings.Contains(log, "can no longer be restored") || strings.Contains(log, "may be left") {
		t.Fatalf("%v\n%s", err, log)
	}
	req.Start, req.ID = service.Restore, stopped.ID
	if _, _, err = run(t, req, healthy); err == nil || !strings.Contains(err.Error(), "no checkpoint to restore") {
		t.Errorf("restoring it: %v", err)
	}
}

func TestAnUnfinishedRunCountsOnlyWhatItsCheckpointHolds(t *testing.T) {
	failed, log, err := run(t, service.Request{Home: state.Home{Dir: t.TempDir()}}, func(*service.Session) twoPhase {
		return twoPhase{func() error { return errors.New("no such table") }, succeed}
	})
	if err == nil || failed.Read != 0 || failed.Written != 0 || strings.Contains(log, "may be left") {
		t.Errorf("%+v, %v\n%s", failed, err, log)
	}
}
