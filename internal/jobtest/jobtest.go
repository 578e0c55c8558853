// Package jobtest runs the text of a job in process, for tests.
package jobtest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/checkpoint"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/engine"
	"github.com/culvert-data/culvert/internal/job"
	"github.com/culvert-data/culvert/internal/transform"
)

// With is what a job may use, besides the sink Capture.
type With struct {
	Connectors []connector.Definition
	Transforms []transform.Definition
	Variables  map[string]string
	File       string // job.conf unless set
}

// Result is what a job did.
type Result struct {
	// Rows are those that reached a Capture sink, each as its values joined by "|", with NULL
	// for a null. A row that is not an insert starts with its operation, as in "-D 1|a".
	Rows []string
	// ByTable holds the same rows by table name.
	ByTable map[string][]string
	// Tables are those that the Capture sinks were given.
	Tables   []*connector.Table
	Warnings []string
	Log      string
	Counts   checkpoint.Counts
}

// Run loads and runs a job. A batch job gets no retries unless it asks for them.
func Run(t testing.TB, text string, with With) (Result, error) {
	t.Helper()
	c := &capture{Result: Result{ByTable: map[string][]string{}}}
	sink := connector.DefineSink("Capture", "Keeps rows for a test.", func(connector.Env, struct{}) (connector.Sink, error) { return c, nil })
	in := job.Input{File: with.File, Text: []byte(text), Variables: with.Variables, Warn: func(p job.Problem) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.Warnings = append(c.Warnings, p.Error())
	}}
	if in.File == "" {
		in.File = "job.conf"
	}
	j, err := job.Load(in, job.Registry{Connectors: append([]connector.Definition{sink}, with.Connectors...), Transforms: with.Transforms})
	if err != nil {
		return c.Result, err
	}
	if j.RetryTimes == nil && !j.Streaming() {
		j.RetryTimes = new(0)
	}
	var log strings.Builder
	cfg := engine.Config{
		Job: j, JobID: 1, Owner: rand.Text(), Store: &Store{}, Timeout: 2 * time.Minute,
		Log: slog.New(slog.NewTextHandler(&log, nil)), Progress: &engine.Progress{},
	}
	if j.CheckpointInterval != nil {
		cfg.Interval = time.Duration(*j.CheckpointInterval) * time.Millisecond
	}
	err = engine.Run(t.Context(), cfg)
	c.Log, c.Counts = log.String(), cfg.Progress.Counts()
	return c.Result, err
}

// Store keeps the latest checkpoint in memory, in its stored form.
type Store struct{ stored []byte }

// Begin implements [engine.Store].
func (s *Store) Begin() error { return nil }

// Latest implements [engine.Store].
func (s *Store) Latest() (*checkpoint.Checkpoint, error) {
	if s.stored == nil {
		return nil, nil
	}
	return checkpoint.Decode(s.stored)
}

// Save implements [engine.Store].
func (s *Store) Save(c *checkpoint.Checkpoint) (err error) {
	s.stored, err = c.Encode()
	return err
}

type capture struct {
	mu sync.Mutex
	Result
}

func (c *capture) Inspect(_ context.Context, tables []*connector.Table, _ bool) ([]connector.Target, error) {
	c.Tables = append(c.Tables, tables...)
	targets := make([]connector.Target, len(tables))
	for i, t := range tables {
		targets[i].Name = t.ID.String()
	}
	return targets, nil
}

func (c *capture) Prepare(context.Context) error { return nil }

func (c *capture) Open(context.Context, connector.WriterID, []*connector.Table) (connector.Writer, error) {
	return c, nil
}

func (c *capture) Write(_ context.Context, b connector.Batch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for row := range b.Len() {
		var text []byte
		if op := b.Op(row); op != connector.Insert {
			text = append(text, op.Short()+" "...)
		}
		for i, values := range b.Rows.Columns() {
			if i > 0 {
				text = append(text, '|')
			}
			if columns.IsNull(values, row) {
				text = append(text, "NULL"...)
			} else {
				text = b.Table.Columns[i].Type.AppendText(text, values, row)
			}
		}
		name := b.Table.ID.String()
		c.Rows, c.ByTable[name] = append(c.Rows, string(text)), append(c.ByTable[name], string(text))
	}
	return nil
}

func (c *capture) Flush(context.Context) ([]connector.Token, error) { return nil, nil }

func (c *capture) Close() error { return nil }
