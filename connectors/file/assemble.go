package file

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
)

// keepColumns returns a table with these columns of t, and the keys that they cover.
func keepColumns(t *connector.Table, positions []int) *connector.Table {
	kept := t.Clone()
	kept.Columns = make([]connector.Column, len(positions))
	for i, position := range positions {
		kept.Columns[i] = t.Columns[position]
	}
	isGone := func(name string) bool { return kept.ColumnIndex(name) < 0 }
	if slices.ContainsFunc(kept.PrimaryKey, isGone) {
		kept.PrimaryKey, kept.PrimaryKeyName, kept.Distinct = nil, "", false
	}
	kept.Indexes = slices.DeleteFunc(kept.Indexes, func(x connector.Index) bool { return slices.ContainsFunc(x.ColumnNames(), isGone) })
	return kept
}

// assembler joins the columns that are read from one file with those that its folders name.
type assembler struct {
	selection format.Selection
	out       *connector.Table
	schema    *arrow.Schema
	origins   []int // for each column of out, its place in the selection or -1
	constants []constant
}

type constant struct {
	value  *string
	longer arrow.Array // holds the value at least as often as any batch so far has rows
}

func (f *feed) newAssembler(relative string) *assembler {
	a := &assembler{out: f.out, schema: f.out.Arrow(), constants: make([]constant, len(f.out.Columns))}
	partitions := f.partitionsOf(relative)
	var read []int
	for i, c := range f.out.Columns {
		if position := f.stored.ColumnIndex(c.Name); position >= 0 {
			a.origins, read = append(a.origins, len(read)), append(read, position)
			continue
		}
		a.origins = append(a.origins, -1)
		for _, p := range partitions {
			if p.key == c.Name {
				a.constants[i].value = p.value
			}
		}
	}
	if len(read) == 0 {
		read = []int{0} // to count the rows
	}
	a.selection = format.Selection{Table: f.stored, Out: keepColumns(f.stored, read)}
	a.selection.Out.ID, a.selection.Out.Pace = f.out.ID, f.out.Pace
	return a
}

func (a *assembler) assemble(b connector.Batch) connector.Batch {
	if b.Len() == 0 {
		return connector.Batch{Table: a.out}
	}
	columns := make([]arrow.Array, len(a.origins))
	for i, origin := range a.origins {
		if origin >= 0 {
			columns[i] = b.Rows.Column(origin)
		} else {
			columns[i] = a.constants[i].repeat(b.Len())
		}
	}
	return connector.Batch{Table: a.out, Rows: array.NewRecordBatch(a.schema, columns, int64(b.Len()))}
}

func (c *constant) repeat(n int) arrow.Array {
	if c.longer == nil || c.longer.Len() < n {
		values := connector.NewColumnBuilder(connector.String.Type())
		for range n {
			if c.value == nil {
				values.AppendNull()
			} else {
				values.AppendString(*c.value)
			}
		}
		c.longer = values.Take()
	}
	return array.NewSlice(c.longer, 0, int64(n))
}
