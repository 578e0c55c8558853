package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/schema"
)

// maker makes one reader's rows of one table.
type maker struct {
	*table
	at       *split
	out      *connector.Builder
	values   []generator // nil for a column that is numbered or has a default
	defaults []arrow.Array
	random   random
}

func (t *table) newMaker(at *split) *maker {
	m := &maker{table: t, at: at, out: connector.NewBuilder(t.Table)}
	m.values, m.defaults = make([]generator, len(t.Columns)), make([]arrow.Array, len(t.Columns))
	for i, c := range t.Columns {
		if t.options.Rows == nil && c.Default == nil && !t.numbered[i] {
			m.values[i] = t.sizing(c).generator(c.Type, at.Started.Year())
		}
	}
	return m
}

// emitSplit emits the rows up to the next pause.
func (m *maker) emitSplit(ctx context.Context, emit connector.Emit[split]) (err error) {
	index := m.at.Row / m.splitRows()
	end := min((index+1)*m.splitRows(), m.options.RowNum)
	// The time that the split is due stands for the present, as the clock would not repeat itself.
	now := m.at.Started.Add(time.Duration(index) * m.interval())
	if m.options.Rows != nil {
		return m.emitFixedRows(now, end, emit)
	}
	for i, c := range m.Columns {
		if c.Default != nil {
			if m.defaults[i], err = defaultValue(c, now); err != nil {
				return err
			}
		}
	}
	for m.at.Row < end && ctx.Err() == nil {
		for ; m.at.Row < end && !m.out.Full(); m.at.Row++ {
			m.appendRandomRow()
		}
		if err := emit(m.out.Take(), m.at); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (m *maker) appendRandomRow() {
	number := int64(m.at.Reader)*m.options.RowNum + m.at.Row
	r := &m.random
	r.seed(uint64(m.at.Seed)<<32|uint64(m.at.Table), uint64(number))
	for i, generate := range m.values {
		switch out := m.out.Column(i); {
		case generate != nil:
			generate(r, out)
		case m.numbered[i]:
			appendInteger(out, m.options.AutoIncrementStart+number)
		default:
			columns.AppendValue(out, m.defaults[i], 0)
		}
	}
	m.out.EndRow(connector.Insert)
}

func defaultValue(c connector.Column, now time.Time) (arrow.Array, error) {
	out := connector.NewColumnBuilder(c.Type)
	if c.Type.Kind == connector.Bytes {
		out.AppendString(*c.Default)
		return out.Take(), nil
	}
	err := appendLiteral(out, &connector.Config{Kind: connector.ConfigString, Text: *c.Default}, now)
	return out.Take(), err
}

// appendLiteral also knows CURRENT_DATE, CURRENT_TIME and CURRENT_TIMESTAMP.
func appendLiteral(out *connector.ColumnBuilder, value *connector.Config, now time.Time) error {
	var word, layout string
	switch out.Type().Kind {
	case connector.Date:
		word, layout = "CURRENT_DATE", time.DateOnly
	case connector.Time:
		word, layout = "CURRENT_TIME", "15:04:05.000000"
	case connector.Timestamp:
		word, layout = "CURRENT_TIMESTAMP", "2006-01-02 15:04:05.000000"
	case connector.TimestampTZ:
		word, layout = "CURRENT_TIMESTAMP", time.RFC3339Nano
	}
	if word != "" && value != nil && strings.EqualFold(value.Text, word) {
		return out.AppendParsed(now.Truncate(time.Microsecond).AppendFormat(nil, layout))
	}
	return schema.AppendLiteral(out, value)
}

func (m *maker) emitFixedRows(now time.Time, end int64, emit connector.Emit[split]) error {
	for i := m.at.Listed; i < len(m.ops); i++ {
		if err := m.appendFixedRow(m.out, i, now); err != nil {
			return err
		}
		if m.at.Listed = i + 1; m.out.Full() && m.ops[i] != connector.UpdateBefore && m.at.Listed < len(m.ops) {
			if err := emit(m.out.Take(), m.at); err != nil {
				return err
			}
		}
	}
	m.at.Row, m.at.Listed = end, 0
	return emit(m.out.Take(), m.at)
}

func (t *table) appendFixedRow(out *connector.Builder, i int, now time.Time) error {
	var problems []error
	for column, c := range t.Columns {
		value := schema.Member(&t.options.Rows[i].Fields, column, c.Name)
		if err := appendLiteral(out.Column(column), value, now); err != nil {
			problems = append(problems, &connector.OptionError{Option: "rows", At: value.At, Err: fmt.Errorf("row %d, column %s: %w", i+1, c.Name, err)})
		}
	}
	out.EndRow(t.ops[i])
	return errors.Join(problems...)
}

func (t *table) checkFixedRows(env connector.Env) error {
	var problems []error
	rows, trial := t.options.Rows, connector.NewBuilder(t.Table)
	for i := range rows {
		op := connector.Insert
		for op.String() != rows[i].Kind {
			op++
		}
		if op == connector.UpdateBefore && (i+1 == len(rows) || rows[i+1].Kind != connector.UpdateAfter.String()) {
			op = connector.Delete
			env.Warn("rows", fmt.Sprintf("row %d is an UPDATE_BEFORE with no UPDATE_AFTER next, so it is sent as a DELETE", i+1))
		}
		t.ops, t.Changes = append(t.ops, op), t.Changes || op != connector.Insert

		fields := &rows[i].Fields
		if fields.Kind < connector.ConfigList {
			*fields = connector.Config{Kind: connector.ConfigList, Items: options.AsList(fields), At: fields.At}
		}
		unknown := func(item *connector.Config) bool { return t.ColumnIndex(item.Key) < 0 }
		if fields.Kind == connector.ConfigList && len(fields.Items) != len(t.Columns) {
			env.Warn("rows", fmt.Sprintf("row %d has %d values for %d columns; missing ones are NULL and extra ones have no effect", i+1, len(fields.Items), len(t.Columns)))
		} else if at := slices.IndexFunc(fields.Items, unknown); fields.Kind == connector.ConfigObject && at >= 0 {
			name := fields.Items[at].Key
			env.Warn("rows", fmt.Sprintf("row %d: the value for %q has no effect, as there is no such column%s", i+1, name, options.Suggest(name, t.ColumnNames())))
		}
		problems = append(problems, t.appendFixedRow(trial, i, time.Now()))
	}
	return errors.Join(problems...)
}
