package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

func (*conn) Quote(name string) string { return sqldb.Enclose("`", name) }

func (c *conn) TableName(id connector.TableID) string {
	if id.Database == "" {
		return c.Quote(id.Name)
	}
	return c.Quote(id.Database) + "." + c.Quote(id.Name)
}

func (c *conn) backslashEscapes() bool {
	return c.status&protocol.SERVER_STATUS_NO_BACKSLASH_ESCAPED == 0
}

func (c *conn) quoteString(text string) string {
	return string(appendString(nil, []byte(text), c.backslashEscapes()))
}

func (c *conn) Literal(column *sqldb.Column, text string) (string, error) {
	if column.Type.Kind == connector.TimestampTZ {
		text = strings.TrimSuffix(text, "Z")
	}
	return sqldb.PlainLiteral(column, text, c.quoteString)
}

func (c *conn) Databases(ctx context.Context) ([]string, error) {
	rows, err := c.query(ctx, "SHOW DATABASES")
	var names []string
	for _, row := range rows {
		if !slices.Contains([]string{"information_schema", "mysql", "performance_schema", "sys"}, row[0]) {
			names = append(names, row[0])
		}
	}
	return names, err
}

func (c *conn) ListTables(ctx context.Context, database string) ([]connector.TableID, error) {
	rows, err := c.query(ctx, "SHOW FULL TABLES FROM "+c.Quote(database))
	var ids []connector.TableID
	for _, row := range rows {
		if row[1] == "BASE TABLE" || row[1] == "SYSTEM VERSIONED" {
			ids = append(ids, connector.TableID{Database: database, Name: row[0]})
		}
	}
	slices.SortFunc(ids, func(a, b connector.TableID) int { return strings.Compare(a.Name, b.Name) })
	return ids, err
}

func (c *conn) Describe(ctx context.Context, ids []connector.TableID) ([]*sqldb.Table, error) {
	names := map[string][]string{}
	for _, id := range ids {
		names[id.Database] = append(names[id.Database], id.Name)
	}
	found := map[string]map[string]*sqldb.Table{}
	for database := range names {
		var err error
		if found[database], err = c.describeIn(ctx, database, names[database]); err != nil {
			return nil, err
		}
	}
	tables := make([]*sqldb.Table, len(ids))
	for i, id := range ids {
		tables[i] = found[id.Database][c.fold(id.Name)]
	}
	return tables, nil
}

func (c *conn) fold(table string) string {
	if c.foldsNames {
		return strings.ToLower(table)
	}
	return table
}

func (c *conn) describeIn(ctx context.Context, database string, names []string) (map[string]*sqldb.Table, error) {
	if len(names) > 1 {
		// MariaDB takes a list of names that differ only in case for a single name.
		names = append(slices.Clip(names), "")
	}
	where := fmt.Sprintf(" WHERE table_schema = %s AND table_name IN (%s)", c.quoteString(database), sqldb.List(names, c.quoteString))
	rows, err := c.query(ctx, `SELECT table_name, table_schema, table_comment, table_rows, data_length, table_type = 'VIEW',
		engine IN ('MyISAM', 'Aria', 'MEMORY', 'CSV', 'ARCHIVE', 'MRG_MYISAM'),
		CONCAT_WS('/', @@hostname, @@port, @@server_id, UNIX_TIMESTAMP(create_time)) FROM information_schema.tables`+where)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	tables := map[string]*sqldb.Table{}
	for _, row := range rows {
		t := &sqldb.Table{ID: connector.TableID{Database: row[1], Name: row[0]}, Rows: integer(row[3]), Bytes: integer(row[4]), NoRollback: row[6] == "1"}
		if t.NoBulk = row[5] == "1"; !t.NoBulk {
			t.Comment, t.KeysPending = strings.CutSuffix(row[2], pendingMark)
		}
		t.Identity = row[7] + "/" + c.TableName(t.ID)
		if t.Withheld, err = c.withheld(ctx, t.ID); err != nil {
			return nil, err
		}
		tables[c.fold(row[0])] = t
	}
	if err := c.describeColumns(ctx, tables, where); err != nil {
		return nil, err
	}
	return tables, c.describeIndexes(ctx, tables, where)
}

// withheld finds out whether the catalog leaves out columns, as it does those that a user may not read.
func (c *conn) withheld(ctx context.Context, id connector.TableID) (string, error) {
	if c.writes {
		return "", nil
	}
	switch err := c.Exec(ctx, "SELECT * FROM "+c.TableName(id)+" LIMIT 0"); number(err) {
	case protocol.ER_TABLEACCESS_DENIED_ERROR, protocol.ER_COLUMNACCESS_DENIED_ERROR:
		return "the columns that this user is not granted", nil
	case 0:
		return "", err
	}
	return "", nil // reading the table reports it
}

func (c *conn) describeColumns(ctx context.Context, tables map[string]*sqldb.Table, where string) error {
	rows, err := c.query(ctx, `SELECT table_name, column_name, column_type, character_set_name, collation_name, is_nullable = 'NO',
		column_comment, extra, column_default IS NOT NULL, column_default FROM information_schema.columns`+where+" ORDER BY ordinal_position")
	for _, row := range rows {
		column, extra := Column(row[1], row[2], row[3], row[4]), strings.ToUpper(row[7])
		column.NotNull, column.Comment = row[5] == "1", row[6]
		column.Generated = strings.Contains(extra, " GENERATED")
		column.Required = column.NotNull && row[8] != "1" && !column.Generated && !column.Enum && !strings.Contains(extra, "AUTO_INCREMENT")
		column.Ordered = column.Ordered && (c.utc || column.Base != "timestamp") // a wall time may be ambiguous
		if text, ok := c.constant(row[9], &column); ok && row[8] == "1" && !strings.Contains(extra, "GENERATED") {
			column.SetDefault(text)
		}
		if t := tables[c.fold(row[0])]; t != nil {
			t.Columns = append(t.Columns, column)
		}
	}
	return err
}

// constant extracts a default's text. MariaDB quotes it, to tell it from an expression.
func (c *conn) constant(text string, column *sqldb.Column) (string, bool) {
	if column.Base == "timestamp" && !c.utc {
		return "", false
	}
	if !c.mariaDB || column.Type.Kind.IsNumber() {
		return text, true
	}
	if len(text) < 2 || text[0] != '\'' {
		return "", false
	}
	return strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00").Replace(text[1 : len(text)-1]), true
}

func (c *conn) describeIndexes(ctx context.Context, tables map[string]*sqldb.Table, where string) error {
	rows, err := c.query(ctx, `SELECT table_name, index_name, non_unique, column_name, collation = 'D',
		column_name IS NULL OR index_type NOT IN ('BTREE', 'HASH'), sub_part IS NOT NULL
		FROM information_schema.statistics`+where+" ORDER BY CAST(table_name AS BINARY), index_name, seq_in_index")
	var key sqldb.Key
	for i, row := range rows {
		key.Columns = append(key.Columns, connector.IndexColumn{Name: row[3], Descending: row[4] == "1"})
		key.Partial = key.Partial || row[5] == "1"
		// Rows that differ after a unique prefix still conflict, which an upsert would mistake for one row.
		key.Special = key.Special || (row[6] == "1" && row[1] != "PRIMARY")
		if t := tables[c.fold(row[0])]; t != nil && row[6] == "1" && row[1] == "PRIMARY" {
			t.Constraints++ // the prefix, on which rows with different keys conflict
		}
		if i+1 < len(rows) && slices.Equal(rows[i+1][:2], row[:2]) {
			continue
		}
		if key.Name, key.Primary, key.Kind = row[1], row[1] == "PRIMARY", connector.PlainIndex; row[2] == "0" {
			key.Kind = connector.UniqueIndex
		}
		if t := tables[c.fold(row[0])]; t != nil {
			t.AddKey(key)
		}
		key = sqldb.Key{}
	}
	return err
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) (*sqldb.Table, error) {
	t := &sqldb.Table{}
	return t, c.prepared(ctx, sql, func(_ string, fields []field) error {
		for _, f := range fields {
			column := Column(f.name, f.native(), "", "")
			column.Ordered = column.Ordered && (c.utc || column.Base != "timestamp")
			if column.Base == "longtext" {
				column.Ordered = f.flags&(protocol.BLOB_FLAG|protocol.ENUM_FLAG|protocol.SET_FLAG) == 0
			}
			t.Columns = append(t.Columns, column)
		}
		if len(fields) > 0 && fields[0].table != "" {
			t.ID = connector.TableID{Database: fields[0].database, Name: fields[0].table}
		}
		return nil
	})
}
