package connectortest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/culvert-data/culvert/connector"
)

// memory is a system with a source and a sink, which have the one fault that it names.
type memory struct {
	fault    string
	delivery connector.Delivery
	release  chan struct{} // ends the goroutines of the faults that hang

	mu      sync.Mutex
	table   *connector.Table
	visible []Row
	staged  map[string][]Row
}

type memoryOptions struct {
	Table string `opt:"table" required:"true"`
}

func newMemory(t *testing.T, fault string, delivery connector.Delivery) *memory {
	m := &memory{fault: fault, delivery: delivery, release: make(chan struct{})}
	t.Cleanup(func() { close(m.release) })
	return m
}

func (m *memory) reset(table *connector.Table, rows []Row) string {
	m.table, m.visible, m.staged = table, slices.Clone(rows), map[string][]Row{}
	return "table = " + table.ID.Name
}

// distort applies the faults that change values.
func (m *memory) distort(rows []Row) []Row {
	rows = slices.Clone(rows)
	for i, row := range rows {
		switch {
		case row.V == nil:
		case m.fault == "empty becomes NULL" && *row.V == "":
			rows[i].V = nil
		case m.fault == "drops microseconds":
			rows[i].V = new(strings.Replace(*row.V, ".999999", ".999", 1))
		case m.fault == "rounds JSON numbers":
			rows[i].V = new(strings.Replace(*row.V, "123.5", "124", 1))
		}
	}
	return rows
}

type memorySource struct {
	*memory
	streaming bool
	planned   bool
}

type span struct{ From, To int }

func (m *memory) source(streaming bool) sourceSuite {
	def := connector.DefineSource("Memory", "", func(env connector.Env, _ memoryOptions) (connector.Source[span], error) {
		return &memorySource{memory: m, streaming: env.Streaming}, nil
	})
	return sourceSuite{def, SourceFixture{Streaming: streaming, Load: func(_ *testing.T, table *connector.Table, rows []Row) (string, error) {
		return m.reset(table, rows), nil
	}}}
}

func (s *memorySource) Tables(context.Context) ([]*connector.Table, error) {
	return []*connector.Table{s.table}, nil
}

func (s *memorySource) Plan(_ context.Context, state []byte, _ []span) (connector.Plan[span], error) {
	s.planned = true
	half := len(s.visible) / 2
	first, second := span{0, half}, span{half, len(s.visible)}
	switch {
	case s.fault == "splits overlap":
		first.To++
	case s.fault == "no positions":
		return connector.Plan[span]{Finite: []span{{0, len(s.visible)}}}, nil
	case s.streaming && state == nil:
		return connector.Plan[span]{Finite: []span{first}, State: []byte("second"), More: true}, nil
	case s.streaming:
		return connector.Plan[span]{Endless: []span{second}}, nil
	}
	return connector.Plan[span]{Finite: []span{first, second}}, nil
}

func (s *memorySource) Read(ctx context.Context, at span, emit connector.Emit[span]) error {
	if s.fault == "split needs the planner" && !s.planned {
		return nil
	}
	if s.fault == "leaks" {
		go func() { <-s.release }()
	}
	for at.From < at.To {
		if ctx.Err() != nil {
			return s.cancelled(ctx)
		}
		end := at.To
		if s.table.Pace.Rows > 0 {
			end = min(end, at.From+s.table.Pace.Rows)
		}
		b, err := toBatch(s.table, s.distort(s.visible[at.From:end]))
		if err != nil {
			return err
		}
		rest := &span{end, at.To}
		switch s.fault {
		case "position lags":
			rest.From--
		case "no positions":
			rest = nil
		}
		if err := emit(b, rest); err != nil && s.fault != "ignores Emit's error" {
			return err
		}
		at.From = end
	}
	if s.streaming && at.To == len(s.visible) && at.To > 0 {
		<-ctx.Done()
		return s.cancelled(ctx)
	}
	return nil
}

func (m *memory) cancelled(ctx context.Context) error {
	switch m.fault {
	case "hangs when cancelled":
		<-m.release
	case "succeeds when cancelled":
		return nil
	}
	return ctx.Err()
}

type memorySink struct {
	*memory
	owner string
	known sync.Map // the tokens that this value made
	open  chan struct{}
}

func (s *memorySink) Close() error {
	close(s.open)
	return nil
}

type memoryWriter struct {
	*memorySink
	rows []Row
}

func (m *memory) sink() sinkSuite {
	def := connector.DefineSink("Memory", "", func(env connector.Env, _ memoryOptions) (connector.Sink, error) {
		s := &memorySink{memory: m, owner: env.Owner, open: make(chan struct{})}
		go func() { <-s.open }() // as a connection would
		return s, nil
	})
	return sinkSuite{def, SinkFixture{Target: func(_ *testing.T, table *connector.Table) (string, func() []Row) {
		return m.reset(table, nil), func() []Row { return slices.Clone(m.visible) }
	}}}
}

func (s *memorySink) Inspect(context.Context, []*connector.Table, bool) ([]connector.Target, error) {
	return []connector.Target{{Delivery: s.delivery}}, nil
}

func (s *memorySink) Prepare(context.Context) error {
	if s.fault == "repeats its save mode" {
		s.visible = nil
	}
	return nil
}

func (s *memorySink) Open(context.Context, connector.WriterID, []*connector.Table) (connector.Writer, error) {
	if s.fault == "leaks" {
		go func() { <-s.release }()
	}
	return &memoryWriter{memorySink: s}, nil
}

func (s *memorySink) Commit(_ context.Context, tokens []connector.Token) error {
	for _, token := range tokens {
		rows, staged := s.staged[string(token)]
		if _, known := s.known.Load(string(token)); !known && s.fault == "token needs its sink value" {
			continue
		}
		if !staged && s.fault == "stops at a committed token" {
			return nil
		}
		if s.publish(rows); s.fault != "commits twice" {
			delete(s.staged, string(token))
		}
	}
	return nil
}

func (s *memorySink) Sweep(context.Context) error {
	for token := range s.staged {
		if (strings.HasPrefix(token, s.owner) || s.fault == "sweeps everyone's work") && s.fault != "sweeps nothing" {
			delete(s.staged, token)
		}
	}
	return nil
}

func (m *memory) publish(rows []Row) {
	for _, row := range rows {
		if m.delivery == connector.Idempotent && m.fault != "appends a replayed key" {
			m.visible = slices.DeleteFunc(m.visible, func(old Row) bool { return old.ID == row.ID })
		}
		m.visible = append(m.visible, row)
	}
}

func (w *memoryWriter) Write(_ context.Context, b connector.Batch) error {
	for row := range b.Len() {
		if b.Rows.Column(1).IsNull(row) || (b.Table.Columns[1].Type.IsOrdinary(b.Rows.Column(1), row) && w.fault != "refuses everything") {
			continue
		}
		switch cause := errors.New("not a value of this system"); w.fault {
		case "refuses without a ValueError":
			return cause
		case "refuses without a key":
			return &connector.ValueError{Table: "t", Column: "v", Err: cause}
		case "retries a refusal":
			return connector.Retryable(b.ValueError(row, 1, cause))
		default:
			return b.ValueError(row, 1, cause)
		}
	}
	rows, err := fromBatch(b)
	w.rows = append(w.rows, w.distort(rows)...)
	return err
}

func (w *memoryWriter) Flush(ctx context.Context) ([]connector.Token, error) {
	if ctx.Err() != nil {
		return nil, w.cancelled(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	rows := w.rows
	if w.fault != "keeps flushed rows" {
		w.rows = nil
	}
	if w.delivery != connector.Transactional || w.fault == "shows staged rows" {
		w.publish(rows)
		return nil, nil
	}
	token := w.owner + randomHex(8)
	w.staged[token] = rows
	w.known.Store(token, true)
	return []connector.Token{connector.Token(token)}, nil
}

func (w *memoryWriter) Close() error {
	if w.fault == "flushes at Close" {
		w.publish(w.rows)
	}
	return nil
}
