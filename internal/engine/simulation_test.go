package engine

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/drive"
	"github.com/culvert-data/culvert/internal/job"
)

var (
	simulations = flag.Int("runs", 300, "seeds that the simulation tries")
	firstSeed   = flag.Uint64("seed", 1, "the first of them")
)

var steps = []string{"load", "plan", "sweep", "save mode", "read", "write", "flush", "store", "commit", "acknowledge", "finish"}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newWorld(seed uint64) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), faults: map[string]int{}, acked: map[int64]int64{},
		appended: map[int64]int{}, staged: map[string][]int64{"someone else's": {-1}}, keyed: map[int64]int64{},
	}
	w.plansInTurn, w.positions = w.random.IntN(4) == 0, 1+w.random.IntN(3)
	for from := int64(0); len(w.spans) == 0 || w.random.IntN(5) > 0; from += 1000 {
		w.spans = append(w.spans, span{from, from, from + w.random.Int64N(60)})
	}
	return w
}

// simulate runs one job through kills, dropped connections and savepoints, and returns what is wrong at its end.
// The seed fixes the job and its faults; the goroutines' schedule still varies.
func simulate(seed uint64, complete func(drive.Steps) error, faults map[string]int) error {
	w, random := newWorld(seed), rand.New(rand.NewPCG(seed, 1))
	sinks := []string{"TwoPhase {}", "Upsert {}", "TwoPhase {}\nUpsert { multi_table_sink_replica = 2 }"}[random.IntN(3)]
	for life, lives := 0, 1+random.IntN(6); ; life++ {
		text := fmt.Sprintf("env { parallelism = %d, job.retry.interval.seconds = 0 }\nsource { Log {} }\nsink { %s }", 1+random.IntN(4), sinks)
		j, err := job.Load(job.Input{File: "job.conf", Text: []byte(text)}, job.Registry{Connectors: w.connectors()})
		if err != nil {
			return err
		}
		stop := make(chan struct{})
		w.dead, w.batchRows, w.aim, w.fuse = false, 1+random.IntN(12), steps[random.IntN(len(steps))], 1+random.IntN(1+random.IntN(12))
		switch kind := random.IntN(10); {
		case life >= lives:
			w.fuse = -1
		case kind == 0:
			w.fault = func() error { return connector.Retryable(errKilled) }
		case kind == 1:
			w.fault = func() error { close(stop); return nil }
		default:
			w.fault = func() error { w.dead = true; return errKilled }
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		err = Run(ctx, Config{
			Job: j, Owner: "job", Store: w, Interval: time.Duration(1+random.IntN(1000)) * time.Microsecond, Timeout: time.Minute,
			Stop: stop, Log: slog.New(slog.DiscardHandler), Progress: &Progress{}, complete: complete,
		})
		cancel()
		if err == nil {
			break
		}
		if !errors.Is(err, errKilled) && !errors.Is(err, ErrStopped) {
			return err
		}
	}
	for where, n := range w.faults {
		faults[where] += n
	}
	return w.verify(sinks)
}

func (w *world) verify(sinks string) error {
	appended, keyed := map[int64]int{}, map[int64]int64{}
	for _, s := range w.spans {
		for id := s.From; id < s.To; id++ {
			appended[id], keyed[keyOf(s, id)] = 1, id
		}
	}
	switch {
	case strings.Contains(sinks, "TwoPhase") && !maps.Equal(w.appended, appended):
		return errors.New("the two-phase table lost or repeated rows")
	case strings.Contains(sinks, "Upsert") && !maps.Equal(w.keyed, keyed):
		return errors.New("the keyed table has missing or stale rows")
	case len(w.staged) != 1 || w.staged["someone else's"] == nil:
		return fmt.Errorf("staged work at the end: %v", w.staged)
	case !w.finished:
		return errors.New("the sinks were not finished")
	case len(w.broken) > 0:
		return errors.New(w.broken[0])
	}
	return nil
}

func TestSimulation(t *testing.T) {
	faults := map[string]int{}
	for i := range uint64(*simulations) {
		if err := simulate(*firstSeed+i, nil, faults); err != nil {
			t.Fatalf("-seed %d: %v", *firstSeed+i, err)
		}
	}
	t.Logf("%d runs; faults by step: %v", *simulations, faults)
	for _, step := range steps {
		if *simulations >= 300 && (faults["before "+step] == 0 || faults["after "+step] == 0) {
			t.Errorf("no fault hit both sides of %s", step)
		}
	}
}

func TestSimulationCatchesAWrongOrder(t *testing.T) {
	for name, reorder := range map[string]func(drive.Steps) drive.Steps{
		"store before flush": func(s drive.Steps) drive.Steps {
			s.Flush, s.Store = s.Store, s.Flush
			return s
		},
		"commit before store": func(s drive.Steps) drive.Steps {
			s.Store, s.Commit = s.Commit, s.Store
			return s
		},
		"acknowledge before store": func(s drive.Steps) drive.Steps {
			s.Store, s.Commit, s.Acknowledge = s.Acknowledge, s.Store, s.Commit
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(2000) {
				if err := simulate(seed, func(s drive.Steps) error { return drive.Complete(reorder(s)) }, map[string]int{}); err != nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("2000 runs found nothing wrong")
		})
	}
}
