package sqldb

import (
	"context"
	"strconv"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
)

// FirstRow returns the first row of a small result as [RowText] does, or nil. id is for messages.
func FirstRow(ctx context.Context, conn Conn, id connector.TableID, list []Column, from string) (row []string, err error) {
	t := (&Table{ID: id, Columns: list}).Logical("")
	positions := make([]int, len(list))
	for i := range positions {
		positions[i] = i
	}
	err = conn.Read(ctx, Select{Columns: list, From: from}, t, func(b connector.Batch) error {
		row = RowText(b, 0, positions)
		return nil
	})
	return row, err
}

// RowText prints some values of a row for [Syntax.Literal]. It returns nil if one is NULL.
func RowText(b connector.Batch, row int, positions []int) []string {
	texts := make([]string, len(positions))
	for i, position := range positions {
		values := b.Rows.Column(position)
		if columns.IsNull(values, row) {
			return nil
		}
		texts[i] = string(b.Table.Columns[position].Type.AppendText(nil, values, row))
	}
	return texts
}

// Integer describes a 64-bit integer that a query computes.
func Integer(name string) Column {
	return Column{Column: connector.Column{Name: name, Type: connector.Int64.Type(), NotNull: true}, Base: "bigint", Ordered: true}
}

// Count returns the number of rows that would follow SELECT * FROM.
func Count(ctx context.Context, conn Conn, from string) (int64, error) {
	row, err := FirstRow(ctx, conn, connector.TableID{}, []Column{Integer("n")}, "(SELECT count(*) AS n FROM "+from+") "+Alias)
	if err != nil || row == nil {
		return 0, err
	}
	return strconv.ParseInt(row[0], 10, 64)
}
