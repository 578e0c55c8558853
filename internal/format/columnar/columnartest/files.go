package columnartest

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
)

// Settings returns settings whose warnings go nowhere.
func Settings(codec string) format.Settings {
	return format.Settings{Codec: codec, Warn: func(string, string) {}}
}

// Encode writes batches of one table as a file.
func Encode(e format.Encoder, table *connector.Table, batches ...connector.Batch) ([]byte, error) {
	if err := e.Check(table); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	w, err := e.NewWriter(&file, table)
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		if err := w.Write(b); err != nil {
			w.Discard()
			return nil, err
		}
	}
	err = w.Close()
	return file.Bytes(), err
}

// Decode reads a whole file named "in". declared may be nil.
func Decode(d format.Decoder, file []byte, declared *connector.Table) (*connector.Table, []connector.Batch, error) {
	in := formattest.Input("in", file)
	table, err := d.Describe(context.Background(), declared, formattest.Files(in))
	if err != nil {
		return nil, nil, err
	}
	batches, _, err := ReadPart(d, in, format.Selection{Table: table, Out: table}, format.Part{})
	return table, batches, err
}

// ReadPart returns the batches of a part, and what was left after each.
func ReadPart(d format.Decoder, in *format.Input, s format.Selection, part format.Part) (batches []connector.Batch, rests []format.Part, err error) {
	err = d.Read(context.Background(), in, s, part, func(b connector.Batch, rest format.Part) error {
		batches, rests = append(batches, b), append(rests, rest)
		return nil
	})
	return batches, rests, err
}

// Lines prints each row as JSON values with commas between.
func Lines(batches ...connector.Batch) string {
	var text []byte
	for _, b := range batches {
		for row := range b.Len() {
			for i, c := range b.Table.Columns {
				text = append(c.Type.AppendJSON(text, b.Rows.Column(i), row), ',')
			}
			text[len(text)-1] = '\n'
		}
	}
	return strings.TrimSuffix(string(text), "\n")
}

// ExpectLines reads a file and compares its rows.
func ExpectLines(t testing.TB, d format.Decoder, file []byte, declared *connector.Table, want ...string) {
	t.Helper()
	_, batches, err := Decode(d, file, declared)
	if got := Lines(batches...); err != nil || got != strings.Join(want, "\n") {
		t.Errorf("got error %v and\n%s\nwant\n%s", err, got, strings.Join(want, "\n"))
	}
}

// ExpectError fails unless the message holds every part.
func ExpectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// ExpectResumable checks that each position in a file gives exactly the rows after it,
// and that the parts of a cut hold every row once. It returns the number of positions and of parts.
func ExpectResumable(t testing.TB, d format.Decoder, file []byte) (positions, parts int) {
	t.Helper()
	table, whole, err := Decode(d, file, nil)
	Must(t, err)
	in, s, cut := formattest.Input("in", file), format.Selection{Table: table, Out: table}, []format.Part{{}}
	if cutter, ok := d.(format.Cutter); ok {
		cut, err = cutter.Cut(context.Background(), in, 1)
		Must(t, err)
	}
	var all []connector.Batch
	for _, part := range cut {
		batches, rests, err := ReadPart(d, in, s, part)
		Must(t, err)
		for i, rest := range rests {
			after, _, err := ReadPart(d, in, s, rest)
			if err != nil || Lines(after...) != Lines(batches[i+1:]...) {
				t.Fatalf("wrong rows after %+v; error %v", rest, err)
			}
		}
		all = append(all, batches...)
	}
	if Lines(all...) != Lines(whole...) {
		t.Fatal("the parts do not make the whole")
	}
	return len(all), len(cut)
}

// Must stops the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Survive reads the first batch of a file that may be damaged.
func Survive(d format.Decoder, file []byte) error {
	in := formattest.Input("in", file)
	table, err := d.Describe(context.Background(), nil, formattest.Files(in))
	if err != nil {
		return err
	}
	return d.Read(context.Background(), in, format.Selection{Table: table, Out: table}, format.Part{}, func(b connector.Batch, _ format.Part) error {
		Lines(b)
		return io.EOF
	})
}

// ExpectProjection checks that two columns of a file of [Orders] are read from a tenth of its bytes,
// and that the error of a store that then fails keeps its mark.
func ExpectProjection(t testing.TB, e format.Encoder, d format.Decoder) {
	t.Helper()
	table, batches := Orders(20_000)
	file, err := Encode(e, table, batches...)
	Must(t, err)
	in := formattest.Input("in", file)
	in.At = &rationedReader{in.At, len(file) / 10}
	out := &connector.Table{Columns: []connector.Column{table.Columns[10], table.Columns[0]}}
	got, _, err := ReadPart(d, in, format.Selection{Table: table, Out: out}, format.Part{})
	Must(t, err)
	all := ValuesOf(batches...)
	ValuesOf(got...).Expect(t, Values{"a": all["a"], "k": all["k"]})

	if _, _, err = ReadPart(d, in, format.Selection{Table: table, Out: table}, format.Part{}); !connector.IsRetryable(err) {
		t.Errorf("the store's error became %v", err)
	}
}

type rationedReader struct {
	io.ReaderAt
	left int
}

func (r *rationedReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= len(p); r.left < 0 {
		return 0, connector.Retryable(io.ErrUnexpectedEOF)
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// MeasureWrite writes rows of [Orders].
func MeasureWrite(b *testing.B, e format.Encoder, rows int) {
	table, batches := Orders(rows)
	b.ReportAllocs()
	for b.Loop() {
		w, err := e.NewWriter(io.Discard, table)
		Must(b, err)
		for _, batch := range batches {
			Must(b, w.Write(batch))
		}
		Must(b, w.Close())
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows*b.N), "ns/row")
}

// MeasureRead reads rows of [Orders].
func MeasureRead(b *testing.B, e format.Encoder, d format.Decoder, rows int) {
	table, batches := Orders(rows)
	file, err := Encode(e, table, batches...)
	Must(b, err)
	in := formattest.Input("in", file)
	table, err = d.Describe(b.Context(), nil, formattest.Files(in))
	Must(b, err)
	b.ReportAllocs()
	for b.Loop() {
		Must(b, d.Read(b.Context(), in, format.Selection{Table: table, Out: table}, format.Part{}, func(connector.Batch, format.Part) error { return nil }))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows*b.N), "ns/row")
}
