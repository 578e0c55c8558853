package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

const textOID = 25

// codecOf returns the kind and OID of a type that travels in binary. Every other travels as its text.
func codecOf(base string) (kind connector.Kind, oid uint32) {
	switch base {
	case "boolean":
		return connector.Bool, 16
	case "smallint":
		return connector.Int16, 21
	case "integer":
		return connector.Int32, 23
	case "bigint":
		return connector.Int64, 20
	case "real":
		return connector.Float32, 700
	case "double precision":
		return connector.Float64, 701
	case "numeric":
		return connector.Numeric, 1700
	case "text":
		return connector.String, textOID
	case "character varying":
		return connector.String, 1043
	case "bpchar":
		return connector.String, 1042
	case "uuid":
		return connector.String, 2950
	case "json":
		return connector.JSON, 114
	case "jsonb":
		return connector.JSON, 3802
	case "bytea":
		return connector.Bytes, 17
	case "date":
		return connector.Date, 1082
	case "time without time zone":
		return connector.Time, 1083
	case "timestamp without time zone":
		return connector.Timestamp, 1114
	case "timestamp with time zone":
		return connector.TimestampTZ, 1184
	}
	return connector.String, 0
}

// baseType is a type with its domains peeled off.
type baseType struct {
	name     string
	enum     bool
	modifier int // that a domain fixes, or -1
}

func (c *conn) baseType(ctx context.Context, oid string) (baseType, error) {
	if base, known := c.types[oid]; known {
		return base, nil
	}
	rows, err := c.query(ctx, `SELECT format_type(oid, -1), typtype, typbasetype, typtypmod FROM pg_catalog.pg_type WHERE oid = $1`, oid)
	if err != nil || len(rows) == 0 {
		return baseType{}, errors.Join(err, fmt.Errorf("cannot look up the type with OID %s", oid))
	}
	base := baseType{name: rows[0][0], enum: rows[0][1] == "e", modifier: -1}
	if rows[0][1] == "d" {
		if base, err = c.baseType(ctx, rows[0][2]); err != nil {
			return base, err
		}
		base.modifier = max(base.modifier, int(number(rows[0][3])))
	}
	c.types[oid] = base
	return base, nil
}

func (c *conn) column(ctx context.Context, name, oid string, modifier int, native string) (sqldb.Column, error) {
	base, err := c.baseType(ctx, oid)
	element, isArray := strings.CutSuffix(base.name, "[]")
	column := scalarColumn(element, max(modifier, base.modifier))
	if isArray {
		column = sqldb.Column{Column: connector.Column{Type: connector.ArrayOf(column.Type)}}
	}
	column.Name, column.Base, column.Enum = name, base.name, base.enum
	column.Native = connector.Native{System: sqldb.Postgres, Type: native}
	return column, err
}

func scalarColumn(base string, modifier int) sqldb.Column {
	kind, oid := codecOf(base)
	c := sqldb.Column{Column: connector.Column{Type: kind.Type()}}
	c.Ordered = base == "citext" || (oid != 0 && kind != connector.JSON && kind != connector.Float32 && kind != connector.Float64)
	switch {
	case base == "uuid":
		c.Length = 36
	case base == "name":
		c.Length = maxName
	case modifier < 0:
	case base == "numeric":
		precision, scale := numericModifier(modifier)
		c.Type = connector.DecimalOf(max(precision, precision-scale, scale), max(scale, 0))
	case base == "character varying", base == "bpchar":
		c.Length = int64(modifier - 4)
	case strings.HasPrefix(base, "time"), base == "interval" && modifier&0xffff != 0xffff:
		c.FractionDigits = new(modifier & 0xffff)
	}
	return c
}

func numericModifier(modifier int) (precision, scale int) {
	return (modifier - 4) >> 16, ((modifier-4)&0x7ff ^ 1024) - 1024
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (*conn) Accept(target *sqldb.Column, source *connector.Column) (connector.Type, sqldb.Check) {
	switch from := source.Type.Kind; {
	case target.Type.Kind == connector.Array && from == connector.String:
		return connector.String.Type(), roundingCheck(target, source, connector.String.Type())
	case target.Base == "interval" && (from == connector.Duration || from == connector.Time):
		return connector.Duration.Type(), roundingCheck(target, source, connector.Duration.Type())
	case target.Base == "uuid":
		return target.Type, func(values arrow.Array, row int) error {
			if _, ok := appendUUID(make([]byte, 0, 16), sqldb.VaryingOf(values).At(row)); !ok {
				return fmt.Errorf("%.60q is not a UUID", values.ValueStr(row))
			}
			return nil
		}
	case target.Base == "name", target.Base == `"char"` && source.Native.Type != target.Native.Type:
		limit := map[string]int{"name": maxName, `"char"`: 1}[target.Base]
		return target.Type, func(values arrow.Array, row int) error {
			if n := len(sqldb.VaryingOf(values).At(row)); n > limit {
				return fmt.Errorf("%s would cut these %d bytes to %d; make the column text", target.Base, n, limit)
			}
			return nil
		}
	case target.Base == "numeric" && strings.Contains(target.Native.Type, ",-"):
		_, scale, _ := strings.Cut(strings.TrimSuffix(target.Native.Type, ")"), ",-")
		zeros := strings.Repeat("0", int(number(scale)))
		return target.Type, func(values arrow.Array, row int) error {
			if text := string(target.Type.AppendText(nil, values, row)); text != "0" && text != "NaN" && !strings.HasSuffix(text, zeros) {
				return fmt.Errorf("%s would be rounded by %s", text, target.Native.Type)
			}
			return nil
		}
	}
	return target.Type, roundingCheck(target, source, target.Type)
}

// typeName spells the type of a created column that has no native one here.
func typeName(c *connector.Column) string {
	digits := ""
	if c.FractionDigits != nil && *c.FractionDigits < 6 {
		digits = fmt.Sprintf("(%d)", *c.FractionDigits)
	}
	switch t := c.Type; t.Kind {
	case connector.Bool:
		return "boolean"
	case connector.Int8, connector.Int16:
		if sqldb.IsFlag(c) {
			return "boolean"
		}
		return "smallint"
	case connector.Int32:
		return "integer"
	case connector.Int64:
		return "bigint"
	case connector.Uint64:
		return "numeric(20,0)"
	case connector.Float32:
		return "real"
	case connector.Float64:
		return "double precision"
	case connector.Decimal, connector.Numeric:
		if t.Precision == 0 || t.Precision > 1000 {
			return "numeric"
		}
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case connector.String, connector.Null:
		if c.Length > 0 && c.Length <= 10<<20 {
			return fmt.Sprintf("varchar(%d)", c.Length)
		}
		return "text"
	case connector.Bytes:
		return "bytea"
	case connector.Date:
		return "date"
	case connector.Time:
		return "time" + digits
	case connector.Duration:
		return "interval" + digits
	case connector.Timestamp:
		return "timestamp" + digits
	case connector.TimestampTZ:
		return "timestamptz" + digits
	case connector.Array:
		if !t.Elem.Kind.IsNested() {
			return typeName(&connector.Column{Type: *t.Elem}) + "[]"
		}
	}
	return "json" // jsonb would reorder keys and respell numbers
}
