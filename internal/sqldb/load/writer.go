package load

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
)

// queueBytes bounds what waits for one writer while the database works on the rows before it.
func (s *Sink) queueBytes() int64 { return 8 << 20 / int64(min(max(s.Env.Parallelism, 2), 8)) }

// writer queues batches for a goroutine that takes all there are whenever the database is free.
// A trickle is so written at once, and a flood in large statements without a pause between them.
type writer struct {
	id       connector.WriterID
	sink     *Sink
	ctx      context.Context
	cancel   context.CancelFunc
	sessions map[string]*session // by database; they belong to whoever is working

	mu      sync.Mutex
	queue   []connector.Batch
	bytes   int64
	working bool
	err     error
	changed chan struct{} // signalled when the queue is taken or the work ends
}

// Open implements [connector.Sink].
func (s *Sink) Open(ctx context.Context, id connector.WriterID, _ []*connector.Table) (connector.Writer, error) {
	w := &writer{id: id, sink: s, sessions: map[string]*session{}, changed: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w, nil
}

// await returns, holding the lock, once ready holds or the work has failed.
func (w *writer) await(ctx context.Context, ready func() bool) error {
	for w.mu.Lock(); w.err == nil && ctx.Err() == nil && !ready(); w.mu.Lock() {
		w.mu.Unlock()
		select {
		case <-w.changed:
		case <-ctx.Done():
		}
	}
	if w.err != nil {
		return w.err
	}
	return context.Cause(ctx)
}

func (w *writer) Write(ctx context.Context, b connector.Batch) error {
	if w.sink.bindings[b.Table] == nil {
		return errors.New("rows arrived for a table that the sink was not prepared for")
	}
	err := w.await(ctx, func() bool { return w.bytes < w.sink.queueBytes() })
	defer w.mu.Unlock()
	if err != nil {
		return err
	}
	w.queue, w.bytes = append(w.queue, b), w.bytes+columns.Size(b)
	if !w.working {
		w.working = true
		go w.work()
	}
	return nil
}

func (w *writer) work() {
	for err := error(nil); ; {
		w.mu.Lock()
		queue := w.queue
		w.queue, w.bytes, w.err = nil, 0, err
		working := len(queue) > 0 && err == nil
		w.working = working
		w.mu.Unlock()
		select {
		case w.changed <- struct{}{}:
		default:
		}
		if !working {
			return
		}
		err = w.send(queue)
	}
}

// send writes the batches table by table, in the order in which the tables first came.
func (w *writer) send(queue []connector.Batch) error {
	var order []*binding
	chunks := map[*binding]chunk{}
	for _, batch := range queue {
		b := w.sink.bindings[batch.Table]
		if chunks[b] == nil {
			order = append(order, b)
		}
		chunks[b] = append(chunks[b], w.sink.relax(b, batch))
	}
	for _, b := range order {
		s, err := w.session(b.target.home)
		for rest := chunks[b]; err == nil && len(rest) > 0; {
			var rows chunk
			if rows, rest = rest.cut(w.sink.BatchRows); len(rows) > 0 {
				err = s.write(w.ctx, b, rows)
			}
		}
		if err != nil {
			return b.target.fail(err)
		}
	}
	return nil
}

func (w *writer) session(home string) (s *session, err error) {
	if s = w.sessions[home]; s == nil {
		if s, err = w.sink.newSession(w.ctx, w.id, home); err == nil {
			w.sessions[home] = s
		}
	}
	return s, err
}

func (w *writer) Flush(ctx context.Context) ([]connector.Token, error) {
	err := w.await(ctx, func() bool { return !w.working })
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	var tokens []connector.Token
	for _, s := range w.sessions {
		token, err := s.flush(ctx)
		if err != nil {
			return nil, err
		}
		if token != nil {
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

func (w *writer) Close() error {
	w.cancel()
	_ = w.await(context.Background(), func() bool { return !w.working }) // its rows are being dropped anyway
	w.mu.Unlock()
	for home, s := range w.sessions {
		s.close()
		delete(w.sessions, home)
	}
	return nil
}

// chunk is consecutive rows of one table, in batches that are not empty.
type chunk []connector.Batch

func (c chunk) len() (rows int) {
	for _, b := range c {
		rows += b.Len()
	}
	return rows
}

// cut parts the rows after the first n, or after none if n is 0. It never parts the two rows of an update.
func (c chunk) cut(n int) (head, tail chunk) {
	for i, b := range c {
		if n > 0 && n < b.Len() && b.Op(n-1) == connector.UpdateBefore && b.Op(n) == connector.UpdateAfter {
			n++
		}
		switch {
		case n == b.Len():
			return c[: i+1 : i+1], c[i+1:]
		case n > 0 && n < b.Len():
			return append(c[:i:i], b.Slice(0, n)), append(chunk{b.Slice(n, b.Len())}, c[i+1:]...)
		}
		n -= b.Len()
	}
	return c, nil
}

func (c chunk) onlyInserts() bool {
	return !slices.ContainsFunc(c, func(b connector.Batch) bool {
		return slices.ContainsFunc(b.Ops, func(op connector.Op) bool { return op != connector.Insert })
	})
}
