package load

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// merge gives the table the net effect of some changes.
func (s *session) merge(ctx context.Context, b *binding, rows chunk) error {
	key := make([]int, len(b.key))
	for i, position := range b.key {
		key[i] = b.from[position]
	}
	var deletes chunk
	if !b.isDistinct(key) {
		rows, deletes = netEffect(rows, key)
	}
	if err := s.delete(ctx, b, deletes, b.key); err != nil || len(rows) == 0 {
		return err
	}
	parts, err := b.convert(rows, nil)
	if err != nil {
		return err
	}
	return s.conn.Upsert(ctx, &b.load, parts)
}

// delete removes the target's rows that agree with some on a few of the load's columns.
func (s *session) delete(ctx context.Context, b *binding, rows chunk, by []int) error {
	parts, err := b.convert(rows, by)
	if err != nil || len(parts) == 0 {
		return err
	}
	l := sqldb.Load{Table: b.load.Table}
	for _, i := range by {
		l.Columns = append(l.Columns, b.load.Columns[i])
	}
	return s.conn.Delete(ctx, &l, parts)
}

// displace applies one change after deleting the row that holds one of its unique values. When changes
// are replayed, that row is from their future. The source has the same unique key, so a later change
// gave it the value, and will bring it back. A key that only the target has proves no such thing.
func (s *session) displace(ctx context.Context, b *binding, change chunk) error {
	last := chunk{change[0].Slice(change[0].Len()-1, change[0].Len())}
	err := error(&sqldb.Rejection{Conflict: true, Err: errors.New("another row has the same value in a unique index that the source does not have")})
	for _, key := range b.load.Table.UniqueKeys {
		var by, upstream []int
		for _, name := range key {
			if i := slices.Index(sqldb.Names(b.load.Columns), name); i >= 0 {
				by, upstream = append(by, i), append(upstream, b.from[i])
			}
		}
		guaranteed := slices.ContainsFunc(b.source.Indexes, func(index connector.Index) bool {
			return index.Kind == connector.UniqueIndex && sqldb.HasNames(b.upstreamNames(upstream), index.ColumnNames())
		})
		if !guaranteed || len(by) < len(key) || slices.Equal(by, b.key) || len(b.target.bindings) > 1 {
			continue
		}
		if err = s.delete(ctx, b, last, by); err != nil {
			break
		}
		if err = s.undoable(ctx, func() error { return s.merge(ctx, b, change) }); rejection(err) == nil {
			break
		}
	}
	return err
}

// rowKeys spells the key of every row. A key with a NULL in it, which equals no other, is empty.
func rowKeys(b connector.Batch, key []int) []string {
	var text []byte
	ends := make([]int, b.Len()+1)
	for row := range b.Len() {
		for _, position := range key {
			values, start := b.Rows.Column(position), len(text)
			if columns.IsNull(values, row) {
				text = text[:ends[row]]
				break
			}
			text = b.Table.Columns[position].Type.AppendText(text, values, row)
			text = binary.LittleEndian.AppendUint32(text, uint32(len(text)-start))
		}
		ends[row+1] = len(text)
	}
	all, keys := string(text), make([]string, b.Len())
	for row := range keys {
		keys[row] = all[ends[row]:ends[row+1]]
	}
	return keys
}

// netEffect keeps the last change of each key. The old half of an update so acts as a delete
// unless the same key follows.
func netEffect(rows chunk, key []int) (upserts, deletes chunk) {
	seen := make(map[string]struct{}, rows.len())
	for _, b := range slices.Backward(rows) {
		var kept, gone []int32
		for row, text := range slices.Backward(rowKeys(b, key)) {
			before := len(seen)
			if seen[text] = struct{}{}; len(seen) == before && text != "" {
				continue
			}
			if op := b.Op(row); op == connector.Delete || op == connector.UpdateBefore {
				gone = append(gone, int32(row))
			} else {
				kept = append(kept, int32(row))
			}
		}
		slices.Reverse(kept)
		slices.Reverse(gone)
		upserts, deletes = upserts.with(b, kept), deletes.with(b, gone)
	}
	slices.Reverse(upserts)
	slices.Reverse(deletes)
	return upserts, deletes
}

// with adds some rows of a batch, given in rising order.
func (c chunk) with(b connector.Batch, rows []int32) chunk {
	switch len(rows) {
	case 0:
		return c
	case b.Len():
		return append(c, b)
	}
	return append(c, columns.TakeRows(b, rows))
}

// forStatement picks the changes that a user's statement is run for. One that inserts
// must not see a row that is going away, or it would store it.
func (b *binding) forStatement(rows chunk, system string) (picked chunk, err error) {
	if b.Statement != nil && !sqldb.HasKeyword(strings.Join(b.Statement.Pieces, " "), system, "INTO") {
		return rows, nil
	}
	var key []int
	for _, name := range b.source.PrimaryKey {
		key = append(key, b.source.ColumnIndex(name))
	}
	for _, batch := range rows {
		var kept []int32
		keys := rowKeys(batch, key)
		for row := range batch.Len() {
			switch op := batch.Op(row); {
			case op == connector.UpdateBefore && row+1 < len(keys) && keys[row] == keys[row+1]:
			case op == connector.UpdateBefore, op == connector.Delete:
				return nil, &connector.ValueError{Table: b.source.ID.String(), Key: batch.Key(row), Err: errors.New(
					"the row was deleted or its key changed, which an insert cannot apply; use generate_sink_sql with a key, or drop such rows with FilterRowKind")}
			default:
				kept = append(kept, int32(row))
			}
		}
		picked = picked.with(batch, kept)
	}
	return picked, nil
}
