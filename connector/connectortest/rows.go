package connectortest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
)

func newTable(v connector.Type) *connector.Table {
	return &connector.Table{
		ID:         connector.TableID{Name: "t_" + randomHex(12)},
		Columns:    []connector.Column{{Name: "id", Type: connector.Int64.Type(), NotNull: true}, {Name: "v", Type: v}},
		PrimaryKey: []string{"id"},
	}
}

func textTable() *connector.Table { return newTable(connector.String.Type()) }

// numbered returns rows of a textTable with the ids first to last.
func numbered(first, last int64, word string) []Row {
	var rows []Row
	for id := first; id <= last; id++ {
		rows = append(rows, Row{id, new(fmt.Sprint(word, " ", id))})
	}
	return rows
}

func toBatch(table *connector.Table, rows []Row) (connector.Batch, error) {
	b := connector.NewBuilder(table)
	for _, row := range rows {
		b.Column(0).AppendInt64(row.ID)
		if row.V == nil {
			b.Column(1).AppendNull()
		} else if err := appendText(b.Column(1), *row.V); err != nil {
			return connector.Batch{}, err
		}
		b.EndRow(connector.Insert)
	}
	return b.Take(), nil
}

// appendText is AppendParsed with the values that only a database holds.
func appendText(c *connector.ColumnBuilder, text string) error {
	err := c.AppendParsed([]byte(text))
	if err == nil {
		return nil
	}
	switch c.Type().Kind {
	case connector.Decimal:
		if text == "NaN" {
			c.AppendDecimal(scalar.DecimalNaN)
			return nil
		}
	case connector.Numeric:
		if text == "NaN" || text == "Infinity" {
			c.AppendString(text)
			return nil
		}
	case connector.Date:
		if days, err := scalar.ParseDate([]byte(text), scalar.PartialDates); err == nil {
			c.AppendInt32(days)
			return nil
		}
	case connector.Timestamp, connector.TimestampTZ:
		if micros, zoned, err := scalar.ParseTimestamp([]byte(text), scalar.PartialDates); err == nil && !zoned {
			c.AppendInt64(micros)
			return nil
		}
	}
	return err
}

func fromBatch(b connector.Batch) ([]Row, error) {
	if b.Len() == 0 {
		return nil, nil
	}
	if !b.Rows.Schema().Equal(b.Table.Arrow()) {
		return nil, fmt.Errorf("a batch has the %v, but its table has the %v", b.Rows.Schema(), b.Table.Arrow())
	}
	cell := func(name string, row int) *string {
		i := columnIndex(b.Table, name)
		if i < 0 || columns.IsNull(b.Rows.Column(i), row) {
			return nil
		}
		return new(string(b.Table.Columns[i].Type.AppendText(nil, b.Rows.Column(i), row)))
	}
	rows := make([]Row, b.Len())
	for i := range rows {
		text := cell("id", i)
		if text == nil {
			return nil, errors.New("a row has no id")
		}
		id, err := strconv.ParseInt(*text, 10, 64)
		if err != nil {
			return nil, err
		}
		rows[i] = Row{id, cell("v", i)}
	}
	return rows, nil
}

func columnIndex(t *connector.Table, name string) int {
	return slices.IndexFunc(t.Columns, func(c connector.Column) bool { return strings.EqualFold(c.Name, name) })
}

// sameRows compares by value, in any order.
func sameRows(table *connector.Table, got, want []Row) error {
	surplus := map[string]int{}
	for _, row := range got {
		surplus[spell(table.Columns[1].Type, row)]++
	}
	for _, row := range want {
		surplus[spell(table.Columns[1].Type, row)]--
	}
	var missing, extra []string
	for row, n := range surplus {
		if n < 0 {
			missing = append(missing, fmt.Sprintf("%.100s", row))
		} else if n > 0 {
			extra = append(extra, fmt.Sprintf("%.100s", row))
		}
	}
	if missing == nil && extra == nil {
		return nil
	}
	slices.Sort(missing)
	slices.Sort(extra)
	return fmt.Errorf("got %d rows, want %d; missing %v; unexpected or repeated %v",
		len(got), len(want), missing[:min(len(missing), 5)], extra[:min(len(extra), 5)])
}

// spell prints equal values alike.
func spell(t connector.Type, row Row) string {
	if row.V == nil {
		return fmt.Sprintf("(%d, NULL)", row.ID)
	}
	c := connector.NewColumnBuilder(t)
	if err := appendText(c, *row.V); err != nil {
		return fmt.Sprintf("(%d, %v)", row.ID, err)
	}
	text := string(t.AppendText(nil, c.Take(), 0))
	if t.Kind == connector.JSON || t.Kind == connector.Map || t.Kind == connector.Numeric {
		var document any
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&document) == nil {
			return fmt.Sprintf("(%d, %s)", row.ID, spellJSON(document))
		}
	}
	return fmt.Sprintf("(%d, %q)", row.ID, text)
}

// spellJSON ignores the order of keys and how a number is written.
func spellJSON(value any) string {
	var parts []string
	switch v := value.(type) {
	case json.Number:
		if exact, ok := new(big.Rat).SetString(string(v)); ok {
			return exact.RatString()
		}
	case string:
		return strconv.Quote(v)
	case []any:
		for _, item := range v {
			parts = append(parts, spellJSON(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for key, item := range v {
			parts = append(parts, strconv.Quote(key)+":"+spellJSON(item))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return fmt.Sprint(value)
}
