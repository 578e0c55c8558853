package csv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// file is an open file, past its head.
type file struct {
	*scanner
	name      string
	window    *textio.Window
	notes     *textio.Notes
	header    []string
	names     []string // of the fields, from the header or the schema
	width     int      // fields that a record should have
	null      string
	skipEmpty bool
	told      bool // skipEmpty was set in the job
}

func (d *decoder) open(in *format.Input) (*file, error) {
	w, err := textio.Open(in, 0, 0)
	if err != nil {
		return nil, err
	}
	h, err := d.readHead(w)
	if err != nil {
		return nil, err
	}
	f := &file{scanner: newScanner(h.dialect), name: in.Name, window: w, notes: &d.notes, header: h.header, width: h.width, null: d.null()}
	switch {
	case h.header != nil:
		f.names = cells.Names(h.header)
	case d.declared == nil:
		f.names = cells.Names(make([]string, h.width))
	default:
		f.names, f.width = d.declared, max(h.width, len(d.declared))
	}
	f.skipEmpty = h.header != nil && f.width > 1
	if f.told = d.SkipEmptyRows != nil; f.told {
		f.skipEmpty = *d.SkipEmptyRows
	}
	return f, nil
}

// next scans the next record that is a row, and checks its width.
func (f *file) next() (found bool, err error) {
	for {
		if found, err := f.scanner.next(f.window); !found {
			return false, err
		}
		switch n := len(f.fields); {
		case (n < f.width || f.skipEmpty || f.width == 0) && f.blankFrom(0) && (n == 1 || f.skipEmpty || f.width == 0):
			if n > 1 && !f.told {
				f.notes.Once("empty", "skip_empty_rows", f.name+" has rows of nothing but delimiters, which are passed over; set this option to false to read them as NULLs")
			}
		case n == f.width, n > f.width && f.blankFrom(f.width):
			if n == 1 && f.quotes && !f.told && f.fields[0].start == f.fields[0].end && !f.fields[0].quoted {
				f.notes.Once("blank", "skip_empty_rows", f.name+" has one column and empty lines, which are read as rows; set this option to true to pass over them")
			}
			return true, nil
		case n < f.width && !f.quotes:
			f.notes.Once("short", "schema", fmt.Sprintf("%s has lines with fewer than %d fields; the missing ones are read as NULL. Check field_delimiter if that is not meant", f.name, f.width))
			return true, nil
		default:
			return false, f.widthError()
		}
	}
}

func (f *file) widthError() error {
	source, fix := "the header has", "check field_delimiter, and that a value which holds it or a line break is in quotes"
	if f.header == nil {
		source = "each should have"
	}
	if !f.quotes {
		fix = "check field_delimiter, and that no value holds it"
	}
	return f.errorAt(0, "", fmt.Errorf("the row has %d fields but %s %d; %s", len(f.fields), source, f.width, fix))
}

// errorAt reports a fault in a field of the current record.
func (f *file) errorAt(field int, column string, cause error) error {
	return f.window.ErrorAt(f.window.Offset()-int64(f.window.Pos)+int64(f.fields[field].start), column, cause)
}

func (d *decoder) Read(ctx context.Context, in *format.Input, s format.Selection, part format.Part, emit format.Emit) error {
	f, err := d.open(in)
	if err != nil || f.width == 0 {
		return err
	}
	rows := connector.NewBuilder(s.Out)
	plan, err := d.plan(f, s, rows)
	if err != nil {
		return err
	}
	if err := f.window.MoveTo(max(part.From, f.window.Offset()), part.To); err != nil {
		return err
	}
	return textio.Pump(ctx, rows, emit, func() (bool, error) {
		found, err := f.next()
		if found {
			if i, err := plan.appendRow(f.scanner); err != nil {
				return false, f.errorAt(i, f.names[i], err)
			}
		}
		return found, err
	}, func() format.Part { return format.Part{From: f.window.Offset(), To: part.To} })
}

// plan decides where each field of this file goes.
func (d *decoder) plan(f *file, s format.Selection, rows *connector.Builder) (*rowPlan, error) {
	positions, err := d.match(f, s.Table)
	if err != nil {
		return nil, &format.Error{File: f.name, Err: err}
	}
	survey, targets := d.surveyHead(f, s.Table, positions), s.Targets()
	plan, filled := &rowPlan{null: f.null}, make([]bool, len(s.Out.Columns))
	for i, position := range positions {
		switch {
		case position < 0 && d.declared == nil:
			plan.unexpected = append(plan.unexpected, i)
		case position >= 0 && targets[position] >= 0:
			column := s.Table.Columns[position]
			sampled := d.habits[column.Name]
			habit := survey.Habit(i).Or(cells.Habit{Inferred: sampled.Inferred})
			if f.separator == d.separator {
				habit = habit.Or(sampled)
			}
			out, kind := rows.Column(targets[position]), column.Type.Kind
			isText := kind == connector.String || kind == connector.Bytes || kind.IsNested()
			plan.steps = append(plan.steps, step{i, isText, d.bare[column.Name], out, d.valueDecoder(out, habit, 0)})
			filled[targets[position]] = true
		}
	}
	for i := range filled {
		if !filled[i] {
			plan.absent = append(plan.absent, rows.Column(i))
		}
	}
	return plan, nil
}

// match returns the column of the table that each field holds, or -1.
func (d *decoder) match(f *file, t *connector.Table) ([]int, error) {
	columns := t.ColumnNames()
	positions, err := cells.Match(f.names, columns)
	if err != nil {
		return nil, err
	}
	if f.header == nil && f.width > len(f.names) {
		d.notes.Once("wide", "schema", fmt.Sprintf("%s has %d fields in a row and the schema %d; the last ones are not read", f.name, f.width, len(f.names)))
	}
	var others []string
	for i, position := range positions {
		if position >= 0 {
			columns[position] = ""
		} else {
			others = append(others, f.names[i])
		}
	}
	missing := slices.DeleteFunc(columns, func(name string) bool { return name == "" })
	if len(others) == len(positions) {
		return nil, fmt.Errorf("the header %.200q names none of the columns %.200s; check field_delimiter and csv_use_header_line", strings.Join(f.header, f.separator), strings.Join(missing, ", "))
	}
	if len(missing) > 0 {
		message := fmt.Sprintf("%s has no column %.200s, so its rows have NULL there", f.name, strings.Join(missing, ", "))
		if len(others) > 0 {
			message += fmt.Sprintf("; it does have %.200s", strings.Join(others, ", "))
		}
		d.notes.Once("missing "+strings.Join(missing, ","), "schema", message)
	}
	return positions, nil
}

// surveyHead learns how this file spells numbers and dates, from records that are in the window already.
func (d *decoder) surveyHead(f *file, t *connector.Table, positions []int) *cells.Survey {
	survey, spelled := d.style.NewSurvey(), make([]int, len(positions))
	survey.Commas = f.separator == ";"
	for i, position := range positions {
		if spelled[i] = i; position < 0 || t.Columns[position].Type.Kind == connector.String {
			spelled[i] = -1
		}
	}
	var err error
	for w, at := f.window, f.window.Pos; at < len(w.Data); f.show(survey, spelled) {
		if at, err = f.scan(w.Data, at, w.EOF); err != nil {
			break
		}
	}
	return survey
}

// rowPlan appends the fields of a record to their columns.
type rowPlan struct {
	null       string
	steps      []step
	absent     []*connector.ColumnBuilder
	unexpected []int // fields that have no column, and so must be empty
}

type step struct {
	field  int
	isText bool
	isBare bool // see decoder.bare
	out    *connector.ColumnBuilder
	decode cells.Decode
}

var errUnexpected = errors.New("the files that the columns were inferred from have no such column; " + cells.Reinfer)

// appendRow returns the field at fault with an error.
func (p *rowPlan) appendRow(s *scanner) (field int, err error) {
	for i := range p.steps {
		step := &p.steps[i]
		if step.field >= len(s.fields) {
			step.out.AppendNull()
			continue
		}
		f := s.fields[step.field]
		if f.start == f.end && f.quoted && step.isBare {
			return step.field, fmt.Errorf("%w, or infer_from_all_rows = true to read the column as text", errEmptyText)
		}
		if text := s.text(f); string(text) == p.null && (!f.quoted || !step.isText) {
			step.out.AppendNull()
		} else if err := step.decode(text); err != nil {
			return step.field, err
		}
	}
	for _, out := range p.absent {
		out.AppendNull()
	}
	for _, i := range p.unexpected {
		if text := s.text(s.fields[i]); len(text) > 0 && string(text) != p.null && !s.isBlank(s.fields[i]) {
			return i, errUnexpected
		}
	}
	return 0, nil
}
