package excel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Read counts a part's From in rows of the sheet.
func (d *decoder) Read(ctx context.Context, in *format.Input, s format.Selection, part format.Part, emit format.Emit) error {
	t, err := d.open(in)
	if err != nil {
		return err
	}
	r := reading{decoder: d, table: t, selection: s, builder: connector.NewBuilder(s.Out)}
	if err := r.place(0); err != nil {
		return err
	}
	r.prepare()
	keepEmpty := d.SkipEmptyRows != nil && !*d.SkipEmptyRows
	done := max(part.From, t.top)
	for {
		next, found, err := t.next()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		for found && done < next.number {
			current := next
			if d.SkipEmptyRows == nil && (done+1 < next.number || next.isEmpty()) {
				d.notes.Once("empty", "skip_empty_rows", t.name+" has empty rows, which are passed over; set this option to false to read them as NULLs")
			}
			if done++; !keepEmpty {
				done = next.number
			} else if done < next.number {
				current = row{number: done}
			}
			if !keepEmpty && current.isEmpty() {
				break
			}
			if err := r.append(current); err != nil {
				return err
			}
			if r.builder.Full() {
				if err := emit(r.builder.Take(), format.Part{From: done}); err != nil {
					return err
				}
			}
		}
		if !found && r.builder.Len() > 0 {
			return emit(r.builder.Take(), format.Part{From: done})
		} else if !found {
			return nil
		}
	}
}

// reading is one call of Read.
type reading struct {
	*decoder
	*table
	selection format.Selection
	builder   *connector.Builder
	positions []int // for each column of the sheet, its position in the table or -1
	targets   []int // for each column of the table, its position in the builder or -1
	columns   []columnReader
}

// place finds the sheet's first columns in the table.
func (r *reading) place(width int) (err error) {
	all := r.selection.Table.ColumnNames()
	if r.header == nil && r.declared != nil {
		r.positions = slices.Repeat([]int{-1}, max(width, len(all)))
		for i := range all {
			r.positions[i] = i
		}
		return nil
	}
	if r.positions, err = cells.Match(r.names(width), all); err != nil {
		return r.fault(r.top, "", err)
	}
	for i, name := range r.declared {
		if !slices.Contains(r.positions, i) {
			return r.fault(r.top, name, fmt.Errorf("the header lacks this column; it has %.400s", strings.Join(r.header, ", ")))
		}
	}
	return nil
}

func (r *reading) prepare() {
	// Text dates may show the order of day and month in the first rows, and text numbers their decimal mark.
	survey := r.style.NewSurvey()
	for _, ahead := range r.ahead {
		for _, c := range ahead.cells {
			if int(c.column) < len(r.positions) && r.positions[c.column] >= 0 && c.kind == textCell && !r.isNull(&c) {
				survey.Add(r.positions[c.column], c.text)
			}
		}
	}
	r.targets, r.columns = r.selection.Targets(), make([]columnReader, len(r.selection.Out.Columns))
	for i, target := range r.targets {
		if target >= 0 {
			out, name := r.builder.Column(target), r.selection.Table.Columns[i].Name
			habit := survey.Habit(i).Or(r.habits[name])
			r.columns[target] = columnReader{
				decoder: r.decoder, name: name, out: out, inferred: habit.Inferred,
				text: r.textDecoder(out, habit), typed: r.plain.Decoder(out, cells.Habit{}.Typed()),
			}
		}
	}
}

func (r *reading) append(current row) error {
	for i := range current.cells {
		c := &current.cells[i]
		if int(c.column) >= len(r.positions) {
			if err := r.place(int(current.cells[len(current.cells)-1].column) + 1); err != nil {
				return err
			}
		}
		switch position := r.positions[c.column]; {
		case r.isNull(c), position < 0 && c.isBlank():
		case position < 0 && r.declared == nil:
			return r.fault(current.number, columnLetters(int(c.column)), errors.New("the first rows had no such column; "+cells.Reinfer))
		case position < 0 && r.header == nil:
			r.notes.Once("wide", "schema", "the sheet has more columns than the schema, and those are not read")
		case position >= 0 && r.targets[position] >= 0:
			column := &r.columns[r.targets[position]]
			if err := column.append(c); err != nil {
				return r.fault(current.number, fmt.Sprintf("%s (cell %s%d)", column.name, columnLetters(int(c.column)), current.number), err)
			}
		}
	}
	for i := range r.columns {
		if out := r.columns[i].out; out.Len() == r.builder.Len() {
			out.AppendNull()
		}
	}
	r.builder.EndRow(connector.Insert)
	return nil
}

type columnReader struct {
	*decoder
	name        string
	out         *connector.ColumnBuilder
	inferred    bool
	text, typed cells.Decode
	spelled     []byte
}

func (r *columnReader) append(c *cell) error {
	t := r.out.Type()
	switch {
	case c.kind == textCell:
		return r.text(c.text)
	case c.kind == faultyCell:
		return c.fault()
	case c.kind == numberCell && c.text == nil && t.Kind == connector.Float64:
		r.out.AppendFloat64(c.number)
		return nil
	case c.kind == timestampCell && c.clock && t.Kind == connector.Time: // SeaTunnel stores a time on 1970-01-01
		_, clock := scalar.FloorDiv(c.micros, scalar.MicrosPerDay)
		r.out.AppendInt64(clock)
		return nil
	case c.isPadded() && t.Kind == connector.String:
		r.spelled = fmt.Appendf(r.spelled[:0], "%0*d", c.zeros, int64(c.number))
	default:
		r.spelled = c.appendText(r.spelled[:0])
	}
	if r.inferred && !c.suits(t.Kind) {
		return cells.Misfit(r.spelled, t, true, errors.New("the cell is of another kind"))
	}
	err := r.typed(r.spelled)
	// A formula leaves noise such as 0.30000000000000004 in digits that Excel neither shows nor counts.
	if err != nil && c.kind == numberCell && c.text == nil && t.Kind.IsNumber() && r.typed(strconv.AppendFloat(nil, c.number, 'e', exactDigits-1, 64)) == nil {
		r.notes.Once("noise "+r.name, "schema", fmt.Sprintf("column %s has numbers such as %s, which are read to the 15 digits that Excel shows", r.name, r.spelled))
		return nil
	}
	if err != nil && r.inferred {
		return fmt.Errorf("%w; the type was inferred from the first rows, so %s", err, cells.Reinfer)
	}
	return err
}

// suits reports whether an inferred type would have been inferred with this cell too.
func (c *cell) suits(kind connector.Kind) bool {
	switch c.kind {
	case boolCell:
		return kind == connector.String || kind == connector.Bool
	case numberCell:
		return kind == connector.String || (kind.IsNumber() && !c.isPadded() && (c.text == nil || kind != connector.Float64))
	}
	return true
}

// textDecoder adds SeaTunnel's spellings of bytes and rows to the usual ones.
func (d *decoder) textDecoder(out *connector.ColumnBuilder, habit cells.Habit) cells.Decode {
	usual := d.style.Decoder(out, habit)
	switch out.Type().Kind {
	case connector.Bytes:
		return func(text []byte) error {
			var signed []int8
			if !bytes.HasPrefix(text, []byte("[")) || json.Unmarshal(text, &signed) != nil {
				return usual(text)
			}
			value := make([]byte, len(signed))
			for i, b := range signed {
				value[i] = byte(b)
			}
			return usual(value)
		}
	case connector.Row:
		fields := make([]cells.Decode, len(out.Type().Fields))
		for i := range fields {
			fields[i] = d.textDecoder(out.Child(i), cells.Habit{})
		}
		return func(text []byte) error {
			if trimmed := bytes.TrimSpace(text); len(trimmed) == 0 || (trimmed[0] == '{' && json.Valid(text)) {
				return usual(text)
			}
			parts := bytes.Split(text, []byte(d.FieldDelimiter))
			if len(parts) != len(fields) {
				return fmt.Errorf("%.60q is neither a JSON object nor %d fields with %q between them; set field_delimiter", text, len(fields), d.FieldDelimiter)
			}
			for i, part := range parts {
				if err := fields[i](part); err != nil {
					return fmt.Errorf("field %s: %w", out.Type().Fields[i].Name, err)
				}
			}
			out.EndNested()
			return nil
		}
	}
	return usual
}
