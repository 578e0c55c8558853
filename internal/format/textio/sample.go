package textio

import (
	"context"
	"iter"
	"math"
	"sync"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
)

// Inference is the option of the formats that can do without a schema.
type Inference struct {
	InferFromAllRows bool `opt:"infer_from_all_rows" help:"Without a schema, infer column types from every row of every file, at the cost of reading them twice. Otherwise the first 8 MiB, in up to 32 files, decide."`
}

const (
	sampleBytes = 8 << 20
	sampleFiles = 32
)

// Sample gives files to look, with the number of bytes worth reading, until it has used enough.
func (o Inference) Sample(files iter.Seq2[*format.Input, error], look func(in *format.Input, budget int64) (used int64, err error)) error {
	budget, count := int64(sampleBytes), sampleFiles
	if o.InferFromAllRows {
		budget, count = math.MaxInt64, math.MaxInt
	}
	for in, err := range files {
		if err != nil {
			return err
		}
		used, err := look(in, budget)
		if budget, count = budget-used, count-1; err != nil || budget <= 0 || count == 0 {
			return err
		}
	}
	return nil
}

// Pump emits batches of the rows that next appends, each with the rest of its part.
func Pump(ctx context.Context, rows *connector.Builder, emit format.Emit, next func() (found bool, err error), rest func() format.Part) error {
	for found := true; found; {
		err := ctx.Err()
		for err == nil && found && (rows.Len() == 0 || !rows.Full()) {
			if found, err = next(); found && err == nil {
				rows.EndRow(connector.Insert)
			}
		}
		if err == nil && rows.Len() > 0 {
			err = emit(rows.Take(), rest())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Notes gives each kind of warning once, however many files or rows call for it.
type Notes struct {
	Warn  func(option, message string)
	given sync.Map
}

// Once warns unless it has been called with this kind before.
func (n *Notes) Once(kind, option, message string) {
	if _, given := n.given.LoadOrStore(kind, true); !given {
		n.Warn(option, message)
	}
}
