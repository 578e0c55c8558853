package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/checkpoint"
	"github.com/culvert-data/culvert/internal/columns"
)

var errKilled = errors.New("killed")

// world is everything that outlives the engine's process: a source log, two databases and the
// state folder. Every call into it is a step at which the process can die, before or after the call's effect.
type world struct {
	mu     sync.Mutex
	random *rand.Rand
	aim    string // the step that the fault is for
	fuse   int    // how often it is passed before then
	fault  func() error
	dead   bool
	faults map[string]int // by the step that they hit
	broken []string       // contracts that the engine did not keep

	spans       []span // of ids
	plansInTurn bool   // the source plans one span at a time, as a snapshot before a stream does
	positions   int    // one batch in this many has a position
	batchRows   int
	acked       map[int64]int64 // by span; the log has dropped everything before

	stored   []byte
	appended map[int64]int      // the two-phase table: how often each id is there
	staged   map[string][]int64 // by token
	keyed    map[int64]int64    // the upsert table
	finished bool
}

type span struct{ Start, From, To int64 }

// A row's key recurs within its span, so the last id for each key must win.
func keyOf(s span, id int64) int64 { return s.Start + id%5 }

func (w *world) step(name string, effect func() error) error {
	w.mu.Lock()
	pause := w.random.IntN(8) == 0
	w.mu.Unlock()
	if pause {
		time.Sleep(20 * time.Microsecond) // lets checkpoints fall between any two steps
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.burn("before " + name); err != nil {
		return err
	}
	if err := effect(); err != nil {
		return err
	}
	return w.burn("after " + name)
}

func (w *world) burn(where string) error {
	if w.dead {
		return errKilled
	}
	if !strings.HasSuffix(where, w.aim) {
		return nil
	}
	if w.fuse--; w.fuse != 0 {
		return nil
	}
	w.faults[where]++
	return w.fault()
}

func (w *world) Begin() error { return nil }

func (w *world) Latest() (c *checkpoint.Checkpoint, err error) {
	err = w.step("load", func() error {
		if w.stored != nil {
			c, err = checkpoint.Decode(w.stored)
		}
		return err
	})
	return c, err
}

func (w *world) Save(c *checkpoint.Checkpoint) error {
	return w.step("store", func() (err error) {
		w.stored, err = c.Encode()
		return err
	})
}

func (w *world) connectors() []connector.Definition {
	return []connector.Definition{
		connector.DefineSource("Log", "", func(connector.Env, struct{}) (connector.Source[span], error) {
			id, key := connector.Column{Name: "id", Type: connector.Int64.Type()}, connector.Column{Name: "key", Type: connector.Int64.Type()}
			return logSource{w, &connector.Table{ID: connector.TableID{Name: "log"}, Columns: []connector.Column{id, key}}}, nil
		}),
		connector.DefineSink("TwoPhase", "", func(env connector.Env, _ struct{}) (connector.Sink, error) {
			return twoPhaseSink{&simulatedSink{world: w, owner: env.Owner, target: connector.Target{Delivery: connector.Transactional}}}, nil
		}),
		connector.DefineSink("Upsert", "", func(connector.Env, struct{}) (connector.Sink, error) {
			return &simulatedSink{world: w, target: connector.Target{Delivery: connector.Idempotent, Key: []int{1}}}, nil
		}),
	}
}

type logSource struct {
	*world
	table *connector.Table
}

func (s logSource) Tables(context.Context) ([]*connector.Table, error) {
	return []*connector.Table{s.table}, nil
}

func (s logSource) Plan(_ context.Context, state []byte, done []span) (plan connector.Plan[span], err error) {
	next := len(state)
	switch {
	case !s.plansInTurn:
		plan.Finite = s.spans
	case next > 0 && len(done) == 0:
		plan.State, plan.More = state, true
	case next == len(s.spans)-1:
		plan.Endless = s.spans[next:]
	default:
		plan = connector.Plan[span]{Finite: s.spans[next : next+1], State: make([]byte, next+1), More: true}
	}
	return plan, s.step("plan", func() error { return nil })
}

func (s logSource) Read(_ context.Context, rest span, emit connector.Emit[span]) error {
	for b := connector.NewBuilder(s.table); rest.From < rest.To; {
		var position *span
		err := s.step("read", func() error {
			if rest.From < s.acked[rest.Start] {
				s.broken = append(s.broken, fmt.Sprintf("row %d was acknowledged, and is needed again", rest.From))
			}
			if s.random.IntN(s.positions) == 0 {
				position = &rest
			}
			return nil
		})
		if err != nil {
			return err
		}
		for ; rest.From < rest.To && b.Len() < s.batchRows; rest.From++ {
			b.Column(0).AppendInt64(rest.From)
			b.Column(1).AppendInt64(keyOf(rest, rest.From))
			b.EndRow(connector.Insert)
		}
		if err := emit(b.Take(), position); err != nil {
			return err
		}
	}
	return nil
}

func (s logSource) Ack(_ context.Context, durable span) error {
	return s.step("acknowledge", func() error {
		s.acked[durable.Start] = max(s.acked[durable.Start], durable.From)
		return nil
	})
}

type simulatedSink struct {
	*world
	owner   string
	target  connector.Target
	resumed bool
}

func (s *simulatedSink) Inspect(_ context.Context, _ []*connector.Table, resumed bool) ([]connector.Target, error) {
	s.resumed = resumed
	return []connector.Target{s.target}, nil
}

func (s *simulatedSink) Prepare(context.Context) error {
	return s.step("save mode", func() error {
		if s.resumed {
			return nil
		}
		if len(s.appended)+len(s.keyed) > 0 {
			s.broken = append(s.broken, "a save mode ran after rows were written")
		}
		return nil
	})
}

func (s *simulatedSink) Finish(context.Context) error {
	return s.step("finish", func() error {
		s.finished = true
		return nil
	})
}

func (s *simulatedSink) Open(_ context.Context, id connector.WriterID, _ []*connector.Table) (connector.Writer, error) {
	return &simulatedWriter{simulatedSink: s, id: id}, nil
}

type simulatedWriter struct {
	*simulatedSink
	id        connector.WriterID
	ids, keys []int64 // lost in a crash
	token     string
	flushes   int
}

func (w *simulatedWriter) Write(_ context.Context, b connector.Batch) error {
	return w.step("write", func() error {
		if w.staged[w.token] != nil {
			w.broken = append(w.broken, "a writer was used before its tokens were committed")
		}
		w.ids, w.keys = append(w.ids, columns.Values[int64](b.Rows.Column(0))...), append(w.keys, columns.Values[int64](b.Rows.Column(1))...)
		if w.owner == "" && w.random.IntN(3) == 0 {
			w.upsert() // such a sink may write early
		}
		return nil
	})
}

func (w *simulatedWriter) upsert() {
	for i, key := range w.keys {
		w.keyed[key] = w.ids[i]
	}
	w.ids, w.keys = nil, nil
}

func (w *simulatedWriter) Flush(context.Context) (tokens []connector.Token, err error) {
	err = w.step("flush", func() error {
		if w.owner == "" {
			w.upsert()
			return nil
		}
		w.flushes++
		w.token = fmt.Sprint(w.owner, w.id, w.flushes)
		w.staged[w.token], w.ids, w.keys, tokens = w.ids, nil, nil, []connector.Token{[]byte(w.token)}
		return nil
	})
	return tokens, err
}

func (w *simulatedWriter) Close() error { return nil }

type twoPhaseSink struct{ *simulatedSink }

func (s twoPhaseSink) Commit(_ context.Context, tokens []connector.Token) error {
	for _, token := range tokens {
		err := s.step("commit", func() error {
			for _, id := range s.staged[string(token)] {
				s.appended[id]++
			}
			delete(s.staged, string(token))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s twoPhaseSink) Sweep(context.Context) error {
	return s.step("sweep", func() error {
		maps.DeleteFunc(s.staged, func(token string, _ []int64) bool { return strings.HasPrefix(token, s.owner) })
		return nil
	})
}
