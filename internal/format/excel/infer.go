package excel

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

type decoder struct {
	ReadOptions
	style *cells.Style // of text cells
	plain *cells.Style // of the other cells, once they are spelled
	notes textio.Notes

	// Set by Describe.
	declared []string
	habits   map[string]cells.Habit // of inferred columns
}

func (d *decoder) Describe(ctx context.Context, declared *connector.Table, files iter.Seq2[*format.Input, error]) (*connector.Table, error) {
	if declared != nil {
		if d.declared = declared.ColumnNames(); d.InferFromAllRows {
			d.notes.Warn("infer_from_all_rows", "has no effect with a schema")
		}
		return declared, nil
	}
	s := sample{decoder: d, survey: d.style.NewSurvey()}
	if err := d.Sample(files, func(in *format.Input, budget int64) (int64, error) { return s.look(ctx, in, budget) }); err != nil {
		return nil, err
	}
	described := &connector.Table{}
	d.habits = map[string]cells.Habit{}
	for i, name := range s.names {
		e := &s.columns[i]
		if !e.named && e.kinds == [cellKinds]bool{} {
			continue
		}
		t, doubt := e.decide(s.survey, i)
		if doubt != "" {
			d.notes.Warn("schema", fmt.Sprintf("column %s is read as text: %s", name, doubt))
		}
		habit := s.survey.Habit(i)
		habit.Inferred = true
		described.Columns, d.habits[name] = append(described.Columns, connector.Column{Name: name, Type: t}), habit
	}
	if len(described.Columns) == 0 {
		return nil, &format.Error{File: s.first, Err: errors.New("there is no header or row to take the columns from; declare a schema, or set sheet_name")}
	}
	return described, nil
}

func (d *decoder) isNull(c *cell) bool {
	return c.kind == textCell && d.NullFormat != nil && string(c.text) == *d.NullFormat
}

// sample is what the first rows of some files show. The survey sees only their text cells.
type sample struct {
	*decoder
	survey  *cells.Survey
	first   string
	names   []string
	columns []evidence
}

type evidence struct {
	kinds                    [cellKinds]bool
	named, fractions, padded bool
	wide                     bool   // a whole number of more digits than a double holds
	text                     string // an example
}

func (s *sample) look(ctx context.Context, in *format.Input, budget int64) (used int64, err error) {
	t, err := s.open(in)
	if err != nil {
		return 0, err
	}
	if s.first == "" {
		s.first = t.name
	}
	positions, err := s.place(t, 0)
	for err == nil && used < budget {
		r, found, err := t.next()
		if !found || ctx.Err() != nil {
			return used, errors.Join(err, ctx.Err())
		}
		for i := range r.cells {
			c := &r.cells[i]
			if used += int64(len(c.text)) + 8; c.isBlank() || s.isNull(c) {
				continue
			}
			if int(c.column) >= len(positions) {
				if positions, err = s.place(t, int(r.cells[len(r.cells)-1].column)+1); err != nil {
					return used, err
				}
			}
			s.add(positions[c.column], c)
		}
	}
	return used, err
}

// place finds the sheet's first columns among those known, and adds the new ones.
func (s *sample) place(t *table, width int) ([]int, error) {
	names := t.names(width)
	positions, err := cells.Match(names, s.names)
	if err != nil {
		return nil, t.fault(t.top, "", err)
	}
	for i, name := range names {
		if positions[i] < 0 {
			positions[i], s.names, s.columns = len(s.names), append(s.names, name), append(s.columns, evidence{})
		}
		if i < len(t.header) && strings.TrimSpace(t.header[i]) != "" {
			s.columns[positions[i]].named = true
		}
	}
	if len(s.names) > maxColumns {
		return nil, t.fault(0, "", fmt.Errorf("the files have more than %d columns among them", maxColumns))
	}
	return positions, nil
}

func (s *sample) add(column int, c *cell) {
	e := &s.columns[column]
	switch e.kinds[c.kind] = true; c.kind {
	case textCell:
		if s.survey.Add(column, c.text); e.text == "" {
			e.text = fmt.Sprintf("%.40s", c.text)
		}
	case numberCell:
		e.fractions, e.padded, e.wide = e.fractions || !c.isWhole(), e.padded || c.isPadded(), e.wide || c.text != nil
	}
}

// decide goes by the cells' own types. Text counts as a number only beside cells that are numbers.
func (e *evidence) decide(survey *cells.Survey, column int) (t connector.Type, doubt string) {
	text := connector.String.Type()
	var kinds []connector.Kind
	for kind, of := range [...]connector.Kind{boolCell: connector.Bool, numberCell: connector.Int64, dateCell: connector.Date,
		timestampCell: connector.Timestamp, timeCell: connector.Time, durationCell: connector.Duration} {
		if of == connector.Int64 && e.fractions {
			if of = connector.Float64; e.wide {
				of = connector.Numeric
			}
		}
		if e.kinds[kind] && cellKind(kind) != textCell {
			kinds = append(kinds, of)
		}
	}
	if e.kinds[textCell] {
		t, doubt = survey.Type(column)
		if kinds == nil && (t.Kind.IsNumber() || t.Kind == connector.Bool) {
			return text, ""
		} else if kinds == nil {
			return t, doubt
		}
		if !slices.Contains(kinds, t.Kind) || t.Kind == connector.Float64 {
			kinds = append(kinds, t.Kind)
		}
		doubt = fmt.Sprintf("it holds text such as %q among its numbers, dates or booleans; correct that, or name it in null_format", e.text)
	} else {
		doubt = "its cells are of several kinds, such as numbers and dates"
	}
	if kinds == nil || e.padded {
		return text, ""
	}
	low, high := slices.Min(kinds), slices.Max(kinds)
	switch {
	case len(kinds) == 1, low == connector.Date && high == connector.Timestamp && len(kinds) == 2, low == connector.Time && high == connector.Duration:
		return high.Type(), ""
	case low.IsNumber() && high.IsNumber():
		return connector.Numeric.Type(), ""
	}
	return text, doubt
}
