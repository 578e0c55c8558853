package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// pendingMark is a constraint that stays on a table until its keys are built.
const pendingMark = "culvert_keys_pending"

func (c *conn) Create(ctx context.Context, t *connector.Table, deferKeys bool) error {
	name := c.TableName(t.ID)
	definitions, err := c.columnDefinitions(ctx, t)
	if err != nil {
		return err
	}
	if deferKeys = deferKeys && len(t.PrimaryKey)+len(t.Indexes) > 0; deferKeys {
		definitions = append(definitions, "CONSTRAINT "+pendingMark+" CHECK (true)")
	}
	statements := []string{"BEGIN"}
	if t.ID.Schema != "" {
		// CREATE SCHEMA IF NOT EXISTS needs the right to create one even where it exists.
		schema, err := c.value(ctx, "SELECT to_regnamespace($1)", c.Quote(t.ID.Schema))
		if err != nil {
			return err
		}
		if schema == "" {
			statements = append(statements, "CREATE SCHEMA "+c.Quote(t.ID.Schema))
		}
	}
	statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", name, strings.Join(definitions, ", ")))
	if t.Comment != "" {
		statements = append(statements, fmt.Sprintf("COMMENT ON TABLE %s IS %s", name, quoteString(t.Comment)))
	}
	for _, column := range t.Columns {
		if column.Comment != "" {
			statements = append(statements, fmt.Sprintf("COMMENT ON COLUMN %s.%s IS %s", name, c.Quote(column.Name), quoteString(column.Comment)))
		}
	}
	if err := c.Exec(ctx, strings.Join(statements, "; ")); err != nil {
		return err
	}
	if !deferKeys {
		if err := c.addKeys(ctx, t.ID, t.PrimaryKey, t.Indexes); err != nil {
			return err
		}
	}
	return c.Exec(ctx, "COMMIT")
}

func (c *conn) columnDefinitions(ctx context.Context, t *connector.Table) ([]string, error) {
	var types, collations []string
	for _, column := range t.Columns {
		native := connector.Native{Type: "pg_catalog.void"}
		if column.Native.System == sqldb.Postgres {
			native = column.Native
		}
		types, collations = append(types, native.Type), append(collations, native.Collation)
	}
	// An enum, domain, extension or collation of the source may be missing here.
	known, err := c.query(ctx, `
		SELECT to_regtype(t) <> 'void'::regtype, EXISTS (SELECT FROM pg_catalog.pg_collation WHERE collname = c AND pg_collation_is_visible(oid))
		FROM unnest($1::text[], $2::text[]) WITH ORDINALITY w(t, c, position) ORDER BY position`, textArray(types), textArray(collations))
	if err != nil {
		return nil, err
	}
	definitions := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		spelled := typeName(&column)
		if known[i][0] == "t" {
			if spelled = column.Native.Type; known[i][1] == "t" {
				spelled += " COLLATE " + c.Quote(column.Native.Collation)
			}
		}
		definitions[i] = c.Quote(column.Name) + " " + cmp.Or(column.SinkType, spelled)
		if column.NotNull {
			definitions[i] += " NOT NULL"
		}
		if column.Default != nil && column.Type.Kind != connector.Bytes && !column.Type.Kind.IsNested() && !strings.Contains(*column.Default, "\x00") &&
			(spelled != "boolean" || isBool(*column.Default)) {
			definitions[i] += " DEFAULT " + quoteString(withEra(column.Type.Kind, *column.Default))
		}
	}
	return definitions, nil
}

func isBool(text string) bool { return slices.Contains([]string{"0", "1", "true", "false"}, text) }

func (c *conn) BuildKeys(ctx context.Context, have *sqldb.Table, want *connector.Table, primaryOnly bool) error {
	key, indexes := want.PrimaryKey, want.Indexes
	if len(have.PrimaryKey) > 0 {
		key = nil
	}
	end := fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s; COMMIT", c.TableName(have.ID), pendingMark)
	if primaryOnly {
		indexes, end = nil, "COMMIT"
	}
	if err := c.Exec(ctx, "BEGIN; SET LOCAL statement_timeout = 0"); err != nil {
		return err
	}
	if err := c.addKeys(ctx, have.ID, key, indexes); err != nil {
		return err
	}
	return c.Exec(ctx, end)
}

func (c *conn) addKeys(ctx context.Context, id connector.TableID, key []string, indexes []connector.Index) error {
	if len(key) > 0 {
		if err := c.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s)", c.TableName(id), sqldb.List(key, c.Quote))); err != nil {
			return err
		}
	}
	for _, index := range indexes {
		name, err := sqldb.IndexName(id.Name, index.Name, maxName, func(name string) (bool, error) {
			found, err := c.value(ctx, "SELECT to_regclass($1)", c.TableName(connector.TableID{Schema: id.Schema, Name: name}))
			return found != "", err
		})
		if err != nil {
			return err
		}
		kind := "INDEX"
		if index.Kind == connector.UniqueIndex {
			kind = "UNIQUE INDEX"
		}
		if err := c.Exec(ctx, fmt.Sprintf("CREATE %s %s ON %s (%s)", kind, c.Quote(name), c.TableName(id), sqldb.IndexColumns(index, c.Quote))); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) Truncate(ctx context.Context, id connector.TableID) error {
	return c.Exec(ctx, "TRUNCATE "+c.TableName(id))
}
