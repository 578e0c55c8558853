package jsonl

import (
	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// RowParser reads messages that are one JSON object each, for one goroutine.
type RowParser struct {
	scanner scanner
	record  *object
	rows    *connector.Builder
}

// NewRowParser returns a parser that appends to rows, a builder of t.
func NewRowParser(spellings format.Spellings, t *connector.Table, rows *connector.Builder) (*RowParser, error) {
	style, err := cells.NewStyle(spellings, "")
	if err != nil {
		return nil, err
	}
	p := &RowParser{record: newObject(false), rows: rows}
	for i, c := range t.Columns {
		p.record.add(c.Name, newValue(style, rows.Column(i), nil))
	}
	return p, nil
}

// Parse appends one value to every column, NULL where the object lacks the key, and leaves it to
// the caller to end the row. After an error nothing is appended.
func (p *RowParser) Parse(record []byte) error {
	if len(record) > textio.MaxRecord {
		return textio.ErrTooLong
	}
	s := &p.scanner
	if s.data, s.p = record, 0; s.peek() != '{' {
		return s.unexpected("an object")
	}
	err := p.record.read(s, 1)
	if s.peek(); err == nil && s.p < len(record) {
		err = s.unexpected("nothing more")
	}
	if err != nil {
		p.rows.DropRow()
	}
	return err
}
