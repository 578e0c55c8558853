// Package jsonl reads and writes JSON records, one object for each row. It writes them one to a
// line, and also reads them spread over lines or gathered in an array.
package jsonl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// ReadOptions are the options of a source.
type ReadOptions struct {
	textio.Inference
	RowDelimiter string `opt:"row_delimiter" help:"What stands between records, if it is more than white space."`
}

type decoder struct {
	ReadOptions
	style   *cells.Style
	notes   textio.Notes
	sampled *shape // nil when the schema is declared
}

var _ format.Cutter = (*decoder)(nil)

// NewDecoder returns the reader of JSON files.
func NewDecoder(s format.Settings, o ReadOptions) (format.Decoder, error) {
	style, err := cells.NewStyle(s.Spellings, "")
	o.RowDelimiter = strings.Trim(o.RowDelimiter, " \t\r\n")
	return &decoder{ReadOptions: o, style: style, notes: textio.Notes{Warn: s.Warn}}, err
}

func (d *decoder) Describe(ctx context.Context, declared *connector.Table, files iter.Seq2[*format.Input, error]) (*connector.Table, error) {
	if declared != nil {
		if d.InferFromAllRows {
			d.notes.Warn("infer_from_all_rows", "has no effect with a schema")
		}
		return declared, nil
	}
	in := &inference{survey: d.style.NewSurvey(), warn: d.notes.Warn}
	d.sampled = in.newShape("")
	var name string
	err := d.Sample(files, func(input *format.Input, budget int64) (int64, error) {
		name = input.Name
		f, err := d.open(input, format.Part{})
		if err != nil {
			return 0, err
		}
		observe := func() error { return in.observeObject(&f.scanner, d.sampled, 1) }
		for found := true; found && err == nil && f.window.Offset() < budget; {
			if found, err = f.next(observe, func() {}); err == nil {
				err = ctx.Err()
			}
		}
		return f.window.Offset(), err
	})
	if err != nil {
		return nil, err
	}
	if len(d.sampled.fields) == 0 {
		return nil, &format.Error{File: name, Err: errors.New("there is no record with a key to take the columns from; declare a schema")}
	}
	if d.sampled.field("") != nil {
		return nil, &format.Error{File: name, Err: errors.New(`the key "" cannot name a column; declare a schema to read the others`)}
	}
	table := &connector.Table{}
	for _, f := range d.sampled.fields {
		table.Columns = append(table.Columns, connector.Column{Name: f.name, Type: in.typeOf(f, f.name)})
	}
	return table, nil
}

func (d *decoder) Read(ctx context.Context, in *format.Input, s format.Selection, part format.Part, emit format.Emit) error {
	f, err := d.open(in, part)
	if err != nil {
		return err
	}
	rows, record := connector.NewBuilder(s.Out), newObject(d.sampled != nil)
	for i, target := range s.Targets() {
		if name := s.Table.Columns[i].Name; target >= 0 {
			record.add(name, newValue(d.style, rows.Column(target), d.sampled.field(name)))
		} else {
			record.add(name, nil)
		}
	}
	read, undo := func() error { return record.read(&f.scanner, 1) }, rows.DropRow
	return textio.Pump(ctx, rows, emit, func() (bool, error) { return f.next(read, undo) }, func() format.Part {
		if !record.matched {
			d.notes.Once("unmatched", "schema", in.Name+" has records with none of the schema's columns as keys, so their rows are all NULL")
		}
		rest := format.Part{From: f.window.Offset(), To: part.To}
		if f.inArray {
			rest.State = "["
		}
		return rest
	})
}

// file finds the records of a file.
type file struct {
	scanner
	window    *textio.Window
	inArray   bool
	delimiter string
}

func (d *decoder) open(in *format.Input, part format.Part) (*file, error) {
	w, err := textio.Open(in, part.From, part.To)
	return &file{window: w, inArray: part.State == "[", delimiter: d.RowDelimiter}, err
}

// next has read take the next record. If that ends outside the window, it calls undo and tries again with more.
func (f *file) next(read func() error, undo func()) (found bool, err error) {
	for w := f.window; ; {
		f.data, f.p = w.Data, w.Pos
		c := f.peek()
		switch w.Pos = f.p; {
		case c == '{':
			if err = read(); err == nil {
				w.Pos = f.p
				return true, nil
			}
			undo()
		case f.p+len(f.delimiter) >= len(f.data) && !w.EOF:
			err = errShort
		case f.p == len(f.data) && !f.inArray:
			return false, nil
		case f.delimiter != "" && hasPrefix(f.data[f.p:], f.delimiter):
			w.Pos += len(f.delimiter)
			continue
		case f.inArray && (c == ',' || c == ']'), !f.inArray && c == '[':
			f.inArray, w.Pos = c != ']', w.Pos+1
			continue
		default:
			err = f.unexpected("a record, which is an object in { },")
		}
		if short := errors.Is(err, errShort); short && !w.EOF {
			if err := w.Fill(); err != nil {
				return false, err
			}
			continue
		} else if short {
			f.p = w.Pos
		}
		column, offset := "", w.Offset()+int64(f.p-w.Pos)
		if at := (*keyError)(nil); errors.As(err, &at) {
			column, err = at.path, at.cause
		}
		if errors.Is(err, errShort) && c != '{' {
			err = errors.New("the array of records is never closed; the file may be cut short")
		}
		// A line that lacks its closing brace is only noticed on the next one.
		if end := bytes.LastIndexAny(f.data[w.Pos:f.p], "\r\n"); end >= 0 && f.p < len(f.data) && f.data[f.p] == '{' {
			offset, err = w.Offset(), fmt.Errorf("the record is not closed before the next one starts (%w)", err)
		}
		return false, w.ErrorAt(offset, column, err)
	}
}

// Cut divides a file where a line ends in } and the next starts with {. No string holds a line
// break, and within an array or object a comma would stand between the two.
func (d *decoder) Cut(ctx context.Context, in *format.Input, size int64) ([]format.Part, error) {
	parts := []format.Part{{}}
	f, err := d.open(in, format.Part{})
	if err != nil {
		return nil, err
	}
	w := f.window
	if f.data, f.p = w.Data, w.Pos; f.peek() != '{' || d.RowDelimiter != "" {
		return parts, nil
	}
	for from := int64(0); in.Size-from > size; {
		if err := w.MoveTo(from+max(size, 1), 0); err != nil {
			return nil, err
		}
		if found, err := findBoundary(ctx, w); !found {
			return parts, err
		}
		from = w.Offset()
		parts[len(parts)-1].To = from
		parts = append(parts, format.Part{From: from})
	}
	return parts, nil
}

func findBoundary(ctx context.Context, w *textio.Window) (found bool, err error) {
	for err == nil {
		rest := w.Data[w.Pos:]
		if i := bytes.Index(rest, []byte("\n{")); i >= 0 {
			if w.Pos += i + 1; bytes.HasSuffix(bytes.TrimRight(rest[:i], " \t\r\n"), []byte("}")) {
				return true, nil
			}
			continue
		}
		if w.EOF {
			return false, nil
		}
		if w.Pos = max(w.Pos, len(w.Data)-len("}\r\n")); ctx.Err() != nil {
			return false, ctx.Err()
		}
		err = w.Fill()
	}
	return false, err
}
