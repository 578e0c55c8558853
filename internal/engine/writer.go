package engine

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/job"
)

const (
	queueLength            = 256
	streamingFlushInterval = 250 * time.Millisecond
)

// writer feeds one connector.Writer from a queue that is limited in bytes.
type writer struct {
	sink       *job.Sink
	id         connector.WriterID
	queue      chan task
	room       *semaphore.Weighted
	budget     int64
	flushAfter time.Duration // 0 leaves flushing to checkpoints

	// Used only by its own goroutine.
	open   connector.Writer
	dirty  bool
	tokens []connector.Token
}

// task is a batch, or a checkpoint's request to flush.
type task struct {
	batch connector.Batch
	size  int64
	flush *flush
}

type flush struct {
	tokens    chan []connector.Token
	committed <-chan struct{}
}

func newWriter(sink *job.Sink, id connector.WriterID, budget int64) *writer {
	return &writer{sink: sink, id: id, queue: make(chan task, queueLength), room: semaphore.NewWeighted(budget), budget: budget}
}

func flushInterval(settings job.Settings, sink *job.Sink) time.Duration {
	switch {
	case anyTarget([]*job.Sink{sink}, func(t connector.Target) bool { return needsPositions(t) || t.Whole }):
		return 0
	case settings.FlushInterval != nil:
		return time.Duration(*settings.FlushInterval) * time.Millisecond
	case settings.Streaming():
		return streamingFlushInterval
	}
	return 0
}

func (w *writer) String() string { return fmt.Sprintf("writer %d of %s", w.id.Index, w.sink) }

func (w *writer) enqueue(ctx context.Context, b connector.Batch) error {
	size := min(columns.Size(b), w.budget)
	if err := w.room.Acquire(ctx, size); err != nil {
		return context.Cause(ctx)
	}
	return w.send(ctx, task{batch: b, size: size})
}

func (w *writer) send(ctx context.Context, t task) error {
	select {
	case w.queue <- t:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// run reports a failure through fail before it closes the writer, since closing may be slow.
func (w *writer) run(ctx context.Context, fail func(error)) {
	defer func() {
		if w.open != nil {
			_ = w.open.Close() // what matters was flushed, or will be written again
		}
	}()
	var overdue <-chan time.Time
	for ctx.Err() == nil {
		var err error
		select {
		case t := <-w.queue:
			if t.flush != nil {
				err = w.checkpoint(ctx, t.flush)
			} else {
				err = w.write(ctx, t)
			}
		case <-overdue:
			err = w.flush(ctx)
		case <-ctx.Done():
		}
		if err != nil {
			fail(w.sink.Blame(err))
		}
		if !w.dirty {
			overdue = nil
		} else if overdue == nil && w.flushAfter > 0 {
			overdue = time.After(w.flushAfter)
		}
	}
}

func (w *writer) write(ctx context.Context, t task) error {
	defer w.room.Release(t.size)
	if w.open == nil {
		open, err := w.sink.Connector.Open(ctx, w.id, w.sink.Tables)
		if err != nil {
			return err
		}
		w.open = open
	}
	w.dirty = true
	return w.open.Write(ctx, t.batch)
}

func (w *writer) flush(ctx context.Context) error {
	if !w.dirty {
		return nil
	}
	tokens, err := w.open.Flush(ctx)
	w.tokens, w.dirty = append(w.tokens, tokens...), false
	return err
}

// checkpoint waits for the commit of what it staged. A later delete could not see those rows
// until then, and a later update would wait for their locks.
func (w *writer) checkpoint(ctx context.Context, f *flush) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	if f.tokens <- w.tokens; len(w.tokens) > 0 {
		w.tokens = nil
		select {
		case <-f.committed:
		case <-ctx.Done():
		}
	}
	return nil
}
