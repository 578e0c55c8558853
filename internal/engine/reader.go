package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/drive"
	"github.com/culvert-data/culvert/internal/job"
)

// reader runs one split at a time, and the transforms on its batches.
type reader struct {
	p       *pipeline
	feed    *feed
	router  drive.Router
	written int64     // rows delivered for the current batch
	due     time.Time // of the next batch, under read_limit

	// Guarded by the pipeline's lock.
	aheadSince time.Time // when it first passed on a row beyond its position; zero while there is none
	lastEmit   time.Time
	waitingFor *writer
}

// newReader needs the lock.
func (p *pipeline) newReader(f *feed, index int) *reader {
	r := &reader{p: p, feed: f}
	r.router = drive.Router{Reader: index, Readers: f.Parallelism, Deliver: r.deliver}
	p.readers[r] = true
	return r
}

func (r *reader) String() string { return fmt.Sprintf("reader %d of %s", r.router.Reader, r.feed) }

func (r *reader) leave() { r.p.locked(func() { delete(r.p.readers, r) }) }

func (r *reader) readQueue() error {
	defer r.leave()
	for split := r.next(); split != nil; split = r.next() {
		if err := r.read(split); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) next() *drive.Split {
	r.p.mu.Lock()
	defer r.p.mu.Unlock()
	for r.p.ctx.Err() == nil {
		if split := r.feed.splits.Take(false); split != nil || !r.feed.splits.More() {
			return split
		}
		r.p.resumed.Wait()
	}
	return nil
}

func (r *reader) read(split *drive.Split) error {
	ctx := r.p.ctx
	err := r.feed.Connector.Read(ctx, split.Position, func(b connector.Batch, rest *json.RawMessage) error {
		err := r.emit(b, split, rest)
		if err != nil {
			r.p.fail(err) // first, so that the source can neither reword nor swallow it
		}
		return err
	})
	if err != nil || ctx.Err() != nil {
		return r.feed.Blame(err)
	}
	r.p.locked(func() {
		r.feed.splits.End(split)
		r.aheadSince = time.Time{}
	})
	r.p.notify()
	return nil
}

func (r *reader) emit(b connector.Batch, split *drive.Split, rest *json.RawMessage) error {
	if b.Len() > 0 {
		flow := r.feed.flows[b.Table]
		if flow == nil {
			return r.feed.Blame(errors.New("it emitted a table that it did not declare"))
		}
		size := columns.Size(b)
		if err := r.throttle(int64(b.Len()), size); err != nil {
			return err
		}
		if err := r.passBarrier(); err != nil {
			return err
		}
		r.written = 0
		if err := r.router.Route(flow, b); err != nil {
			return err
		}
		r.p.Progress.add(b.Table.ID.String(), int64(b.Len()), size, r.written)
	}
	r.p.locked(func() {
		if r.lastEmit = time.Now(); rest != nil {
			split.Move(*rest)
			r.aheadSince = time.Time{}
		}
	})
	r.p.notify()
	return context.Cause(r.p.ctx)
}

// passBarrier holds a reader that is at a position while a checkpoint is being cut.
// One that is already ahead of its position must go on to the next.
func (r *reader) passBarrier() error {
	r.p.mu.Lock()
	defer r.p.mu.Unlock()
	for r.p.barrier && r.aheadSince.IsZero() && r.p.ctx.Err() == nil {
		r.p.resumed.Wait()
	}
	if r.lastEmit = time.Now(); r.aheadSince.IsZero() {
		r.aheadSince = r.lastEmit
	}
	return context.Cause(r.p.ctx)
}

func (r *reader) deliver(sink *job.Sink, index int, b connector.Batch) error {
	w := r.p.writers[sink][index]
	r.p.locked(func() { r.waitingFor = w })
	defer r.p.locked(func() { r.waitingFor, r.lastEmit = nil, time.Now() })
	r.written += int64(b.Len())
	return w.enqueue(r.p.ctx, b)
}

// throttle waits until the rows are due under read_limit. Time spent idle earns at most a short burst.
func (r *reader) throttle(rows, bytes int64) error {
	const burst = 200 * time.Millisecond
	var cost time.Duration
	for _, limit := range [][2]int64{{rows, r.p.Job.RowsPerSecond}, {bytes, r.p.Job.BytesPerSecond}} {
		if amount, perSecond := limit[0], limit[1]; perSecond > 0 {
			cost = max(cost, time.Duration(float64(amount)/float64(perSecond)*float64(time.Second)))
		}
	}
	if cost == 0 {
		return nil
	}
	if now := time.Now(); now.Sub(r.due) > burst {
		r.due = now
	}
	r.due = r.due.Add(cost)
	select {
	case <-time.After(time.Until(r.due)):
		return nil
	case <-r.p.ctx.Done():
		return context.Cause(r.p.ctx)
	}
}
