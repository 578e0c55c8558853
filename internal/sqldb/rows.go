package sqldb

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
)

// ErrNotUTF8 is text that no other system could take as it is.
var ErrNotUTF8 = errors.New("the text is not valid UTF-8; select the column as bytes in a query")

// Collector turns the rows that a dialect decodes into batches.
type Collector struct {
	*connector.Builder
	limit int
	emit  func(connector.Batch) error

	failure      error
	failedColumn int
}

// NewCollector returns a collector for the result of q.
func NewCollector(q Select, t *connector.Table, emit func(connector.Batch) error) *Collector {
	return &Collector{Builder: connector.NewBuilder(t), limit: q.BatchRows, emit: emit}
}

// Fail records a value that cannot be read. The rest of its row is still decoded, for the key.
func (c *Collector) Fail(column int, err error) {
	c.Column(column).Truncate(c.Len())
	c.Column(column).AppendNull()
	if c.failure == nil {
		c.failure, c.failedColumn = err, column
	}
}

// End completes a row.
func (c *Collector) End() error {
	c.EndRow(connector.Insert)
	if c.failure != nil {
		b := c.Take()
		return b.ValueError(b.Len()-1, c.failedColumn, c.failure)
	}
	if c.Len() == c.limit || c.Full() {
		return c.Flush()
	}
	return nil
}

// Flush emits the rows so far.
func (c *Collector) Flush() error {
	if c.Len() == 0 {
		return nil
	}
	return c.emit(c.Take())
}

// Printer appends one value of an array that it was made for.
type Printer func(dst []byte, row int) []byte

// Field is a column of a [Part], ready to be printed row by row.
type Field struct {
	Print    Printer
	validity []byte
	offset   uint
}

// NewField pairs values with their printer.
func NewField(values arrow.Array, print Printer) Field {
	f := Field{Print: print, offset: uint(values.Data().Offset())}
	if values.NullN() > 0 {
		f.validity = values.NullBitmapBytes()
	}
	return f
}

// IsNull is the array's IsNull, without the cost of an interface call.
func (f *Field) IsNull(row int) bool {
	at := uint(row) + f.offset
	return f.validity != nil && f.validity[at/8]>>(at%8)&1 == 0
}

// Varying gives access to the bytes of a text or binary array.
type Varying struct {
	offsets []int32
	data    []byte
}

// VaryingOf takes an array that is not empty.
func VaryingOf(values arrow.Array) Varying {
	v := Varying{offsets: arrow.GetOffsets[int32](values.Data(), 1)}
	if buffer := values.Data().Buffers()[2]; buffer != nil {
		v.data = buffer.Bytes()
	}
	return v
}

// At returns one value.
func (v Varying) At(row int) []byte { return v.data[v.offsets[row]:v.offsets[row+1]] }

// All returns the values end to end.
func (v Varying) All() []byte { return v.data[v.offsets[0]:v.offsets[len(v.offsets)-1]] }
