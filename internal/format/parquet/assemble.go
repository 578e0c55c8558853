package parquet

import (
	"cmp"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format/columnar"
)

// cursorLevels is how many values a cursor decodes at a time.
const cursorLevels = 1024

// cursor walks the levels and values of one leaf in one row group.
type cursor struct {
	defs, reps []int16
	at         int   // in the levels
	value      int   // in the values
	longest    int   // bytes in the largest decoded value
	left       int64 // levels not yet decoded
	err        error

	decode func(defs, reps []int16) (levels int, err error)
	// appendValues appends the decoded values from one position up to another.
	appendValues func(from, to int) error
}

// more reports whether there is a level at c.at, after decoding some if need be.
func (c *cursor) more() bool {
	if c.at == len(c.defs) && c.err == nil {
		c.refill()
	}
	return c.at < len(c.defs)
}

func (c *cursor) refill() {
	var n int
	var err error
	// The library takes an empty page for the end of the chunk, and goes on when asked again.
	for tries := 0; n == 0 && err == nil && c.left > 0 && tries < 1000; tries++ {
		n, err = c.decode(c.defs[:cursorLevels], c.reps)
	}
	if c.left -= int64(n); err != nil {
		n, c.err = 0, damaged(err)
	} else if n == 0 {
		c.err = errShort
	}
	c.defs, c.at, c.value = c.defs[:n], 0, 0
}

// decoding turns the values of a leaf into a column's.
type decoding struct {
	typ  connector.Type
	open func(file.ColumnChunkReader, *connector.ColumnBuilder) *cursor
}

type batchReader[T any] interface {
	ReadBatch(size int64, values []T, defs, reps []int16) (int64, int, error)
}

// pageReader returns bytes without copying them, valid until the next call.
type pageReader[T any] interface {
	ReadBatchInPage(size int64, values []T, defs, reps []int16) (int64, int, error)
}

// decodeEach makes a decoding from a function that appends one value.
func decodeEach[T any](t connector.Type, appendOne func(*connector.ColumnBuilder, T) error) decoding {
	return decoding{t, func(reader file.ColumnChunkReader, out *connector.ColumnBuilder) *cursor {
		c := &cursor{defs: make([]int16, 0, cursorLevels), reps: make([]int16, cursorLevels), longest: reader.Descriptor().TypeLength() + 8}
		values, read := make([]T, cursorLevels), reader.(batchReader[T]).ReadBatch
		if inPage, ok := reader.(pageReader[T]); ok {
			read = inPage.ReadBatchInPage
		}
		c.decode = func(defs, reps []int16) (int, error) {
			levels, n, err := read(cursorLevels, values[:cursorLevels], defs, reps)
			if variable, ok := any(values[:n]).([]parquet.ByteArray); ok {
				c.longest = 0
				for _, v := range variable {
					c.longest = max(c.longest, len(v))
				}
			}
			values = values[:n] // so that levels which promise more cannot reach old ones
			return int(levels), cmp.Or(err, reader.Err())
		}
		c.appendValues = func(from, to int) error {
			if to > len(values) {
				return errShort
			}
			for _, v := range values[from:to] {
				if err := appendOne(out, v); err != nil {
					return err
				}
			}
			return nil
		}
		return c
	}}
}

// assembler puts the values of a field together from its leaves.
type assembler struct {
	def, rep int16
	out      *connector.ColumnBuilder
	children []*assembler
	cursors  []*cursor
}

func newAssembler(f *field, out *connector.ColumnBuilder, group *file.RowGroupReader) (*assembler, error) {
	a := &assembler{def: f.def, rep: f.rep, out: out}
	if f.children == nil {
		meta, err := group.MetaData().ColumnChunk(f.leaves[0])
		if err != nil {
			return nil, damaged(err)
		}
		if meta.CryptoMetadata() != nil {
			return nil, errEncrypted
		}
		reader, err := group.Column(f.leaves[0])
		if err != nil {
			return nil, damaged(err)
		}
		a.cursors = []*cursor{f.decoding.open(reader, out)}
		a.cursors[0].left = meta.NumValues()
	}
	for i, inner := range f.children {
		child, err := newAssembler(inner, out.Child(i), group)
		if err != nil {
			return nil, err
		}
		a.children, a.cursors = append(a.children, child), append(a.cursors, child.cursors...)
	}
	return a, nil
}

// appendFlat appends n rows, all of them decoded already, of a column that is not nested.
func (a *assembler) appendFlat(n int) error {
	c := a.cursors[0]
	if !c.more() {
		return c.err
	}
	defs := c.defs[c.at : c.at+n]
	c.at += n
	for len(defs) > 0 {
		run := 0
		for run < len(defs) && defs[run] == a.def {
			run++
		}
		if err := c.appendValues(c.value, c.value+run); err != nil {
			return err
		}
		if c.value, defs = c.value+run, defs[run:]; len(defs) > 0 {
			a.out.AppendNull()
			defs = defs[1:]
		}
	}
	return nil
}

func (a *assembler) appendValue(budget *int) error {
	first, kind := a.cursors[0], a.out.Type().Kind
	if *budget--; *budget < 0 {
		return columnar.ErrTooManyValues
	}
	if !first.more() {
		return first.err
	}
	switch def := first.defs[first.at]; {
	case def < a.def:
		a.out.AppendNull()
		return a.skipLevel()
	case a.children == nil:
		first.at, first.value = first.at+1, first.value+1
		return first.appendValues(first.value-1, first.value)
	case def == a.def && kind != connector.Row:
		a.out.EndNested()
		return a.skipLevel()
	}
	for {
		if kind == connector.Map && first.defs[first.at] < a.children[0].def {
			return columnar.ErrNullKey
		}
		for _, child := range a.children {
			if err := child.appendValue(budget); err != nil {
				return err
			}
		}
		if kind == connector.Row || !first.more() || first.reps[first.at] < a.rep {
			if first.err != nil && first.left > 0 {
				return first.err
			}
			a.out.EndNested()
			return nil
		}
	}
}

// skipLevel passes the one level that each leaf has for a value that is NULL or empty.
func (a *assembler) skipLevel() error {
	for _, c := range a.cursors {
		if !c.more() {
			return c.err
		}
		c.at++
	}
	return nil
}
