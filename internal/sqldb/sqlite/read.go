package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	lib "modernc.org/sqlite/lib"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

func (c *conn) Read(ctx context.Context, q sqldb.Select, t *connector.Table, emit func(connector.Batch) error) error {
	// Qualified, because SQLite takes an unknown name in double quotes for a string.
	sql := cmp.Or(q.Verbatim, "SELECT "+sqldb.List(q.Columns, func(column sqldb.Column) string { return sqldb.Alias + "." + c.Quote(column.Name) })+" FROM "+q.From)
	if !c.sharedWith(func(other *conn) bool { return other.writes }) {
		return c.read(ctx, sql, sqldb.NewCollector(q, t, emit), len(t.Columns))
	}
	// An open query would lock the sink out while emit waits for that sink.
	names := make([]string, len(t.Columns))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	if err := c.Exec(ctx, "CREATE TEMP TABLE culvert_spool ("+strings.Join(names, ", ")+"); INSERT INTO temp.culvert_spool "+sql); err != nil {
		return err
	}
	if err := c.read(ctx, "SELECT * FROM temp.culvert_spool ORDER BY rowid", sqldb.NewCollector(q, t, emit), len(names)); err != nil {
		return err
	}
	return c.Exec(ctx, "DROP TABLE temp.culvert_spool")
}

func (c *conn) read(ctx context.Context, sql string, rows *sqldb.Collector, width int) error {
	err := c.with(ctx, sql, func(s statement) error {
		if s.width() != width {
			return errors.New("the columns have changed since the job started")
		}
		return s.each(ctx, func() error {
			for i := range width {
				if err := s.decode(i, rows.Column(i)); err != nil {
					rows.Fail(i, fmt.Errorf("%w; SQLite does not enforce a column's type, so mend the value or CAST the column in a query", err))
				}
			}
			return rows.End()
		})
	})
	if err != nil {
		return err
	}
	return rows.Flush()
}

// decode appends a value of any storage class if the column holds it exactly.
func (s statement) decode(column int, out *connector.ColumnBuilder) error {
	kind := out.Type().Kind
	switch class := lib.Xsqlite3_column_type(s.tls, s.handle, int32(column)); class {
	case lib.SQLITE_NULL:
		out.AppendNull()
		return nil
	case lib.SQLITE_INTEGER:
		n := lib.Xsqlite3_column_int64(s.tls, s.handle, int32(column))
		if kind == connector.Int64 {
			out.AppendInt64(n)
			return nil
		}
		if kind == connector.Float64 && (n > 1<<53 || n < -1<<53) {
			return fmt.Errorf("%d does not fit a double exactly", n)
		}
		s.text = strconv.AppendInt(s.text[:0], n, 10)
	case lib.SQLITE_FLOAT:
		v := lib.Xsqlite3_column_double(s.tls, s.handle, int32(column))
		if kind == connector.Float64 {
			out.AppendUint64(math.Float64bits(v))
			return nil
		}
		s.text = scalar.AppendFloat(s.text[:0], v, 64)
	default:
		value := s.bytes(column, class)
		switch {
		case kind == connector.Bytes:
		case class == lib.SQLITE_BLOB:
			return fmt.Errorf("a blob is not %s", out.Type())
		case kind != connector.String:
			return out.AppendParsed(value)
		case !utf8.Valid(value):
			return errors.New("the text is not valid UTF-8")
		}
		out.AppendBytes(value)
		return nil
	}
	if kind == connector.Bytes || (kind >= connector.Date && kind <= connector.TimestampTZ) {
		return fmt.Errorf("the number %s is not %s", s.text, out.Type())
	}
	return out.AppendParsed(s.text)
}
