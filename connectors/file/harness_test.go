package file

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/hocon"
	"github.com/culvert-data/culvert/internal/options"
)

// handJob drives sources and sinks by hand, so that a test can stop between any two calls.
type handJob struct {
	*testing.T
	place
	definitions []connector.Definition
	env         connector.Env
	mu          sync.Mutex
	warnings    []string
}

func newJob(t *testing.T, p place) *handJob {
	j := &handJob{T: t, place: p, definitions: Definitions()}
	j.env = connector.Env{JobID: 7, Parallelism: 1, Owner: "00000000000000aa", Log: slog.New(slog.DiscardHandler), Warn: func(_, message string) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.warnings = append(j.warnings, message)
	}}
	return j
}

func definition(all []connector.Definition, name string, source bool) connector.Definition {
	return all[slices.IndexFunc(all, func(d connector.Definition) bool { return d.Name == name && (d.NewSource != nil) == source })]
}

func (j *handJob) define(text string, source bool) (connector.Definition, any) {
	j.Helper()
	d := definition(j.definitions, j.plugin, source)
	block, err := hocon.ParseValue("{" + j.options(text) + "}")
	must(j, err)
	filled := d.NewOptions()
	must(j, options.Decode(block, filled, nil))
	return d, filled
}

func (j *handJob) source(text string) (connector.OpenSource, []*connector.Table, error) {
	j.Helper()
	d, filled := j.define(text, true)
	s, err := d.NewSource(j.env, filled)
	if err != nil {
		return nil, nil, err
	}
	j.Cleanup(func() { s.Unwrap().(io.Closer).Close() })
	tables, err := s.Tables(j.Context())
	return s, tables, err
}

func (j *handJob) splits(s connector.OpenSource) []json.RawMessage {
	j.Helper()
	plan, err := s.Plan(j.Context(), nil, nil)
	must(j, err)
	return plan.Finite
}

// read returns the names of the columns, then the rows.
func (j *handJob) read(text string) ([]string, error) {
	j.Helper()
	s, tables, err := j.source(text)
	if err != nil {
		return nil, err
	}
	rows := []string{strings.Join(tables[0].ColumnNames(), "|")}
	for _, split := range j.splits(s) {
		err := s.Read(j.Context(), split, func(b connector.Batch, _ *json.RawMessage) error {
			rows = append(rows, spell(b)...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (j *handJob) mustRead(text string, want ...string) {
	j.Helper()
	got, err := j.read(text)
	must(j, err)
	equal(j, got, want)
}

func spell(b connector.Batch) (rows []string) {
	for row := range b.Len() {
		var cells []string
		for i, values := range b.Rows.Columns() {
			if columns.IsNull(values, row) {
				cells = append(cells, "NULL")
			} else {
				cells = append(cells, string(b.Table.Columns[i].Type.AppendText(nil, values, row)))
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

func (j *handJob) sink(text string) (*sink, error) {
	j.Helper()
	d, filled := j.define(text, false)
	s, err := d.NewSink(j.env, filled)
	if err != nil {
		return nil, err
	}
	j.Cleanup(func() { s.(io.Closer).Close() })
	return s.(*sink), nil
}

// stage runs a job up to its first flush.
func (j *handJob) stage(text string, batches ...connector.Batch) (*sink, []connector.Token, error) {
	j.Helper()
	s, err := j.sink(text)
	if err != nil {
		return nil, nil, err
	}
	var tables []*connector.Table
	for _, b := range batches {
		if !slices.Contains(tables, b.Table) {
			tables = append(tables, b.Table)
		}
	}
	if _, err := s.Inspect(j.Context(), tables, false); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(s.Sweep(j.Context()), s.Prepare(j.Context())); err != nil {
		return nil, nil, err
	}
	w, err := s.Open(j.Context(), connector.WriterID{Attempt: rand.Text()[:10]}, tables)
	must(j, err)
	defer w.Close()
	for _, b := range batches {
		if b.Len() > 0 {
			if err := w.Write(j.Context(), b); err != nil {
				return nil, nil, err
			}
		}
	}
	tokens, err := w.Flush(j.Context())
	return s, tokens, err
}

func (j *handJob) write(text string, batches ...connector.Batch) error {
	j.Helper()
	s, tokens, err := j.stage(text, batches...)
	if err != nil {
		return err
	}
	return errors.Join(s.Commit(j.Context(), tokens), s.Finish(j.Context()))
}

func (j *handJob) warned(part string) {
	j.Helper()
	if !strings.Contains(strings.Join(j.warnings, "\n"), part) {
		j.Errorf("no warning with %q in %q", part, j.warnings)
	}
}

// textRows makes a table of text columns. Cells are separated by |.
func textRows(table, header string, rows ...string) connector.Batch {
	t := &connector.Table{ID: connector.TableID{Name: table}}
	for name := range strings.SplitSeq(header, "|") {
		t.Columns = append(t.Columns, connector.Column{Name: name, Type: connector.String.Type()})
	}
	b := connector.NewBuilder(t)
	for _, row := range rows {
		for i, cell := range strings.Split(row, "|") {
			if cell == "NULL" {
				b.Column(i).AppendNull()
			} else {
				b.Column(i).AppendString(cell)
			}
		}
		b.EndRow(connector.Insert)
	}
	return b.Take()
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}
