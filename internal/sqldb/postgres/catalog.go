package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

func (c *conn) Databases(ctx context.Context) ([]string, error) {
	rows, err := c.query(ctx, `SELECT datname FROM pg_catalog.pg_database WHERE datallowconn AND NOT datistemplate ORDER BY 1`)
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row[0]
	}
	return names, err
}

func (c *conn) ListTables(ctx context.Context, _ string) ([]connector.TableID, error) {
	rows, err := c.query(ctx, `
		SELECT n.nspname, c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
		ORDER BY 1, 2`)
	ids := make([]connector.TableID, len(rows))
	for i, row := range rows {
		ids[i] = connector.TableID{Database: c.database, Schema: row[0], Name: row[1]}
	}
	return ids, err
}

// The row estimate scales the last statistics to today's size, as the planner does.
// Page ranges are scanned efficiently from version 14.
const tablesQuery = `
	SELECT w.position, c.oid, n.nspname, c.relname, obj_description(c.oid, 'pg_class'),
		CASE WHEN c.reltuples > 0 AND c.relpages > 0 THEN c.reltuples / c.relpages * s.pages ELSE greatest(c.reltuples, 0) END::bigint,
		pg_table_size(c.oid),
		CASE WHEN c.relkind IN ('r', 'm') AND current_setting('server_version_num')::int >= 140000 THEN s.pages END,
		pg_relation_filenode(c.oid),
		EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND conname = '` + pendingMark + `'),
		c.relkind NOT IN ('r', 'p') OR c.relrowsecurity OR c.relhasrules,
		CASE WHEN c.relkind = 'r' THEN (
			WITH RECURSIVE family(oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = family.oid)
			SELECT string_agg(oid::text, ' ') FROM family WHERE oid <> c.oid) END,
		extract(epoch FROM pg_postmaster_start_time()) || '/' || current_database() || '/',
		row_security_active(c.oid)
	FROM unnest($1::text[]) WITH ORDINALITY w(name, position)
	JOIN pg_catalog.pg_class c ON c.oid = to_regclass(w.name) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
	JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
	LATERAL (SELECT pg_relation_size(c.oid) / current_setting('block_size')::int) s(pages)`

const columnsQuery = `
	SELECT a.attrelid, a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, a.atttypmod), a.attnotnull,
		col_description(a.attrelid, a.attnum), a.attgenerated <> '', pg_get_expr(d.adbin, d.adrelid),
		a.attnotnull AND NOT a.atthasdef AND a.attidentity = '' AND t.typdefault IS NULL AND NOT c.relhastriggers,
		(SELECT collname FROM pg_catalog.pg_collation WHERE oid = a.attcollation AND oid <> t.typcollation)
	FROM pg_catalog.pg_attribute a
	JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
	JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
	WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
	ORDER BY a.attrelid, a.attnum`

const indexesQuery = `
	SELECT i.indrelid, c.relname, i.indisprimary, i.indisunique OR i.indisexclusion,
		i.indexprs IS NOT NULL OR i.indpred IS NOT NULL OR i.indisexclusion OR m.amname <> 'btree',
		NOT i.indimmediate, a.attname, i.indoption[k] & 1 = 1, k = i.indnkeyatts - 1
	FROM pg_catalog.pg_index i
	JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
	JOIN pg_catalog.pg_am m ON m.oid = c.relam
	CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
	LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]
	WHERE i.indrelid = ANY ($1::oid[]) AND i.indisvalid
	ORDER BY i.indexrelid, k`

func (c *conn) Describe(ctx context.Context, ids []connector.TableID) ([]*sqldb.Table, error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = c.TableName(id)
	}
	rows, err := c.query(ctx, tablesQuery, textArray(names))
	if err != nil {
		return nil, err
	}
	tables, byOID := make([]*sqldb.Table, len(ids)), map[string]*sqldb.Table{}
	var oids []string
	for _, row := range rows {
		if byOID[row[1]] == nil {
			oids = append(oids, row[1])
			t := &sqldb.Table{
				ID:      connector.TableID{Database: c.database, Schema: row[2], Name: row[3]},
				Comment: row[4], Rows: number(row[5]), Bytes: number(row[6]), Pages: number(row[7]), Storage: row[8],
				KeysPending: row[9] == "t", NoBulk: row[10] == "t", Identity: row[12] + row[1],
			}
			for heir := range strings.FieldsSeq(row[11]) {
				t.Heirs = append(t.Heirs, row[12]+heir)
			}
			if row[13] == "t" {
				t.Withheld = "the rows that its security policies hide from this user"
			}
			byOID[row[1]] = t
		}
		tables[number(row[0])-1] = byOID[row[1]]
	}
	if len(oids) == 0 {
		return tables, nil
	}
	if err := c.describeColumns(ctx, byOID, textArray(oids)); err != nil {
		return nil, err
	}
	return tables, c.describeIndexes(ctx, byOID, textArray(oids))
}

func (c *conn) describeColumns(ctx context.Context, tables map[string]*sqldb.Table, oids string) error {
	rows, err := c.query(ctx, columnsQuery, oids)
	if err != nil {
		return err
	}
	for _, row := range rows {
		column, err := c.column(ctx, row[1], row[2], int(number(row[3])), row[4])
		if err != nil {
			return err
		}
		column.NotNull, column.Comment, column.Generated = row[5] == "t", row[6], row[7] == "t"
		column.Required, column.Native.Collation = row[9] == "t", row[10]
		if text, ok := constant(row[8], column.Type.Kind); ok && !column.Generated {
			column.SetDefault(text)
		}
		tables[row[0]].Columns = append(tables[row[0]].Columns, column)
	}
	return nil
}

// constant extracts the text of a default such as 'it”s'::text or 5.
func constant(expression string, kind connector.Kind) (string, bool) {
	end := strings.LastIndex(expression, "'::")
	if end < 1 || expression[0] != '\'' {
		return expression, kind.IsNumber() || kind == connector.Bool
	}
	text := strings.ReplaceAll(expression[1:end], "''", "'")
	return text, sqldb.Enclose("'", text) == expression[:end+1]
}

func (c *conn) describeIndexes(ctx context.Context, tables map[string]*sqldb.Table, oids string) error {
	rows, err := c.query(ctx, indexesQuery, oids)
	var columns []connector.IndexColumn
	for _, row := range rows {
		if columns = append(columns, connector.IndexColumn{Name: row[6], Descending: row[7] == "t"}); row[8] != "t" {
			continue
		}
		key := sqldb.Key{Primary: row[2] == "t", Partial: row[4] == "t", Special: row[5] == "t"}
		key.Index, columns = connector.Index{Name: row[1], Kind: connector.PlainIndex, Columns: columns}, nil
		if row[3] == "t" {
			key.Kind = connector.UniqueIndex
		}
		tables[row[0]].AddKey(key)
	}
	return err
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) (*sqldb.Table, error) {
	statement, err := c.pg.Prepare(ctx, "", sql, nil)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	t := &sqldb.Table{}
	if len(statement.Fields) == 0 {
		return t, nil
	}
	var natives []string
	for _, field := range statement.Fields {
		natives = append(natives, fmt.Sprintf("format_type(%d, %d)", field.DataTypeOID, field.TypeModifier))
	}
	rows, err := c.query(ctx, "SELECT unnest(ARRAY["+strings.Join(natives, ", ")+"])")
	if err != nil {
		return nil, err
	}
	for i, field := range statement.Fields {
		column, err := c.column(ctx, field.Name, oidText(field.DataTypeOID), int(field.TypeModifier), rows[i][0])
		if err != nil {
			return nil, err
		}
		if column.Base == "record" || column.Base == "void" {
			column.Native = connector.Native{} // no table can have such a column
		}
		t.Columns = append(t.Columns, column)
	}
	rows, err = c.query(ctx, `
		SELECT n.nspname, c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = $1`, oidText(statement.Fields[0].TableOID))
	if len(rows) > 0 {
		t.ID = connector.TableID{Database: c.database, Schema: rows[0][0], Name: rows[0][1]}
	}
	return t, err
}

func oidText(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }
