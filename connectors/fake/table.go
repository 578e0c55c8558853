package fake

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/culvert-data/culvert/connector"
)

const maxRowBytes = 64 << 20

// table is one declared table with the options that fill it.
type table struct {
	*connector.Table
	options  *tableOptions
	ops      []connector.Op // of the fixed rows
	numbered []bool         // the columns that count up
}

func newTable(env connector.Env, o *tableOptions, readers int) (*table, error) {
	if err := o.check(env); err != nil {
		return nil, err
	}
	t := &table{Table: o.Schema.Table(env.Output), options: o}
	t.Catalog, t.numbered = "FakeSource", make([]bool, len(t.Columns))
	if o.Rows != nil {
		if o.AutoIncrement {
			env.Warn("auto.increment.enabled", "auto.increment.enabled has no effect, as rows is set")
		}
		if o.RowNum > 0 {
			t.EstimatedRows = int64(readers*len(o.Rows)) * ((o.RowNum-1)/t.splitRows() + 1)
		}
		return t, t.checkFixedRows(env)
	}
	if t.EstimatedRows = o.RowNum * int64(readers); t.EstimatedRows/int64(readers) != o.RowNum {
		return nil, connector.BadOption("row.num", "too many rows for %d readers", readers)
	}
	return t, errors.Join(t.numberKey(env), t.checkColumns())
}

// splitRows is the size of what SeaTunnel calls a split: the rows made between two pauses.
func (t *table) splitRows() int64 { return max(t.options.RowNum-1, 0)/t.options.SplitNum + 1 }

func (t *table) interval() time.Duration { return time.Duration(t.options.Interval) * time.Millisecond }

func (t *table) numberKey(env connector.Env) error {
	if !t.options.AutoIncrement {
		return nil
	}
	first := t.options.AutoIncrementStart
	for i, c := range t.Columns {
		if !c.Type.Kind.IsInteger() || c.Default != nil || !slices.Contains(t.PrimaryKey, c.Name) {
			continue
		}
		t.numbered[i], t.Distinct = true, true
		last, probe := first+max(t.EstimatedRows-1, 0), connector.NewColumnBuilder(c.Type)
		if last < first || probe.AppendParsed(fmt.Append(nil, first)) != nil || probe.AppendParsed(fmt.Append(nil, last)) != nil {
			return connector.BadOption("auto.increment.start", "%d numbers from %d do not fit the %s column %s", t.EstimatedRows, first, c.Type, c.Name)
		}
	}
	if !t.Distinct {
		env.Warn("auto.increment.enabled", fmt.Sprintf("auto.increment.enabled has no effect, as the primaryKey of %s has no integer column", t.ID))
	}
	return nil
}

func (t *table) checkColumns() error {
	var problems []error
	size := 0.0
	for _, c := range t.Columns {
		if c.Default != nil {
			if _, err := defaultValue(c, time.Now()); err != nil {
				problems = append(problems, connector.BadOption("schema", "the defaultValue of %s: %w", c.Name, err))
			}
			continue
		}
		if sized := t.sizing(c); c.Type.Vector == "binary_vector" && sized.scale > 0 && sized.scale%8 != 0 {
			problems = append(problems, connector.BadOption("schema", "the columnScale of %s must be a multiple of 8", c.Name))
		}
		size += t.sizing(c).bytes(c.Type)
	}
	if size > maxRowBytes {
		problems = append(problems, connector.BadOption("schema", "a row of %s would take about %.0f MiB, and the limit is %d; lower the lengths and sizes",
			t.ID, math.Ceil(size/(1<<20)), maxRowBytes>>20))
	}
	return errors.Join(problems...)
}

// sizing is the options as they apply to one column and the values inside it.
type sizing struct {
	*tableOptions
	length int
	scale  int // -1 if it is not declared
}

func (t *table) sizing(c connector.Column) sizing {
	s := sizing{tableOptions: t.options, length: t.options.StringLength, scale: -1}
	if c.Length > 0 {
		s.length = int(c.Length)
	}
	if scale, ok := t.options.Schema.scales[c.Name]; ok {
		s.scale = scale
	}
	return s
}

func (s sizing) dimension(vector string) int {
	switch {
	case s.scale >= 0:
		return s.scale
	case vector == "binary_vector":
		return s.BinaryVectorDimension
	}
	return s.VectorDimension
}

// bytes estimates the size of one value.
func (s sizing) bytes(t connector.Type) float64 {
	size := 8.0
	switch {
	case t.Vector != "":
		size *= float64(s.dimension(t.Vector))
	case t.Kind == connector.String || t.Kind == connector.JSON:
		if size += float64(s.length); len(s.StringTemplate) > 0 {
			size = 8 + float64(len(slices.MaxFunc(s.StringTemplate, func(a, b string) int { return len(a) - len(b) })))
		}
	case t.Kind == connector.Bytes:
		size += float64(s.BytesLength)
	case t.Kind == connector.Array:
		size += float64(s.ArraySize) * s.bytes(*t.Elem)
	case t.Kind == connector.Map:
		size += float64(s.MapSize) * (s.bytes(*t.Key) + s.bytes(*t.Elem))
	}
	for _, f := range t.Fields {
		size += s.bytes(f.Type)
	}
	return size + float64(t.Precision)
}
