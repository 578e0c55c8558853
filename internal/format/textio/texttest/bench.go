package texttest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
)

const orderFields = `id=bigint, customer=bigint, quantity=bigint, price="decimal(18,2)", total="decimal(18,2)", weight=double, score=double, paid=boolean,
	day=date, created=timestamp, status=string, country=string, name=string, email=string, address=string, note=string`

func orders(b *testing.B, n int) connector.Batch {
	random, table := rand.New(rand.NewPCG(1, 2)), Table(b, orderFields)
	rows, below := connector.NewBuilder(table), random.IntN
	for id := range n {
		day := fmt.Sprintf("2024-%02d-%02d", 1+below(12), 1+below(28))
		for i, value := range []any{
			id, below(1e6), below(50), float64(below(1e5)) / 100, float64(below(1e7)) / 100, float64(below(1e6)) / 1000, random.Float64(), below(2) == 0,
			day, fmt.Sprintf("%s %02d:%02d:%02d", day, below(24), below(60), below(60)),
			[]string{"new", "paid", "shipped"}[below(3)], []string{"DE", "US", "日本"}[below(3)], fmt.Sprintf("Name%d, First", below(1e4)),
			fmt.Sprintf("user%d@example.com", below(1e6)), fmt.Sprintf("%d Long Street, Town %d", below(999), below(999)),
			[]string{"leave at the door", `say "hello"`, "two\nlines", "fragile"}[below(4)],
		} {
			if err := rows.Column(i).AppendParsed(fmt.Append(nil, value)); err != nil {
				b.Fatal(err)
			}
		}
		rows.EndRow(connector.Insert)
	}
	return rows.Take()
}

// Benchmark writes, infers and reads a file of 100,000 rows with 16 mixed columns.
func (f Format[R, W]) Benchmark(b *testing.B, writeOptions string) {
	batch := orders(b, 100_000)
	content, _, err := f.Write(b, writeOptions, batch)
	if err != nil {
		b.Fatal(err)
	}
	in := formattest.Input("a", []byte(content))
	run := func(name string, step func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(in.Size)
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	var o W
	encoder, _ := f.NewEncoder(f.settings(b, writeOptions, &o, new([]string)), o)
	run("write", func() error {
		w, _ := encoder.NewWriter(io.Discard, batch.Table)
		return w.Write(batch)
	})
	run("infer", func() error {
		_, err := f.Describe(b, "infer_from_all_rows=true", "", in)
		return err
	})
	r, _ := f.Describe(b, "", "", in)
	run("read", func() error {
		return r.Decoder.Read(b.Context(), in, format.Selection{Table: r.Table, Out: r.Table}, format.Part{}, func(connector.Batch, format.Part) error { return nil })
	})
}
