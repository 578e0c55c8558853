package mysql

import (
	"fmt"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// parseType cuts a type such as decimal(10,2) unsigned into its name and its numbers.
func parseType(native string) (base string, numbers []int) {
	end := strings.IndexAny(native+" ", "( ")
	if inner, ok := strings.CutPrefix(native[end:], "("); ok {
		inner, _, _ = strings.Cut(inner, ")")
		for item := range strings.SplitSeq(inner, ",") {
			numbers = append(numbers, int(integer(item)))
		}
	}
	return strings.ToLower(native[:end]), numbers
}

// Column describes a column of a type as SHOW COLUMNS spells it.
func Column(name, native, charset, collation string) sqldb.Column {
	base, numbers := parseType(native)
	numbers = append(numbers, 0, 0)
	c := sqldb.Column{Base: base, Ordered: true}
	c.Name, c.Native = name, connector.Native{System: sqldb.MySQL, Type: native, Charset: charset, Collation: collation}
	integer := func(signed, unsigned connector.Kind) {
		if c.Type.Kind = signed; strings.Contains(native, "unsigned") {
			c.Type.Kind = unsigned
		}
	}
	switch base {
	case "tinyint":
		integer(connector.Int8, connector.Int16)
	case "smallint":
		integer(connector.Int16, connector.Int32)
	case "mediumint", "year":
		c.Type.Kind, c.Ordered = connector.Int32, base != "year" // as a year, 5 means 2005
	case "int":
		integer(connector.Int32, connector.Int64)
	case "bigint":
		integer(connector.Int64, connector.Uint64)
	case "decimal":
		c.Type = connector.DecimalOf(max(numbers[0], 1), numbers[1])
	case "float":
		c.Type.Kind, c.Ordered = connector.Float32, false
	case "double":
		c.Type.Kind, c.Ordered = connector.Float64, false
	case "bit":
		if c.Type.Kind, c.Ordered = connector.Bool, false; numbers[0] > 1 {
			c.Type.Kind, c.Length = connector.Bytes, int64(numbers[0]+7)/8
		}
	case "date":
		c.Type.Kind = connector.Date
	case "time":
		c.Type.Kind, c.FractionDigits = connector.Duration, &numbers[0]
	case "datetime":
		c.Type.Kind, c.FractionDigits = connector.Timestamp, &numbers[0]
	case "timestamp":
		c.Type.Kind, c.FractionDigits = connector.TimestampTZ, &numbers[0]
	case "char", "varchar":
		// Other character sets have characters that do not survive the way to UTF-8 and back.
		c.Type.Kind, c.Length = connector.String, int64(numbers[0])
		c.Ordered = charset == "" || charset == "latin1" || charset == "ascii" || strings.HasPrefix(charset, "utf")
	case "binary", "varbinary":
		c.Type.Kind, c.Length = connector.Bytes, int64(numbers[0])
	case "json":
		c.Type.Kind, c.Ordered = connector.JSON, false
	case "tinytext", "text", "mediumtext", "longtext", "enum", "set", "uuid", "inet4", "inet6":
		c.Type.Kind, c.Ordered, c.Enum = connector.String, base == "uuid", base == "enum"
	default: // blobs, vectors and geometries
		c.Type.Kind, c.Ordered = connector.Bytes, false
	}
	return c
}

const binaryCharset = 63

// native spells the type of a result's column, whose lengths count bytes of utf8mb4.
func (f field) native() string {
	sign := ""
	if f.flags&protocol.UNSIGNED_FLAG != 0 {
		sign = " unsigned"
	}
	digits := min(f.decimals, 6)
	switch f.code {
	case protocol.MYSQL_TYPE_TINY:
		if f.length == 1 && sign == "" && f.table != "" {
			return "tinyint(1)"
		}
		return "tinyint" + sign
	case protocol.MYSQL_TYPE_SHORT:
		return "smallint" + sign
	case protocol.MYSQL_TYPE_INT24:
		return "mediumint" + sign
	case protocol.MYSQL_TYPE_LONG:
		return "int" + sign
	case protocol.MYSQL_TYPE_LONGLONG:
		return "bigint" + sign
	case protocol.MYSQL_TYPE_NEWDECIMAL, protocol.MYSQL_TYPE_DECIMAL:
		precision := int(f.length) - min(int(f.decimals), 1)
		if sign == "" {
			precision--
		}
		return fmt.Sprintf("decimal(%d,%d)", min(max(precision, int(f.decimals)), 65), f.decimals)
	case protocol.MYSQL_TYPE_FLOAT:
		return "float"
	case protocol.MYSQL_TYPE_DOUBLE:
		return "double"
	case protocol.MYSQL_TYPE_YEAR:
		return "year"
	case protocol.MYSQL_TYPE_BIT:
		return fmt.Sprintf("bit(%d)", f.length)
	case protocol.MYSQL_TYPE_DATE, protocol.MYSQL_TYPE_NEWDATE:
		return "date"
	case protocol.MYSQL_TYPE_TIME:
		return fmt.Sprintf("time(%d)", digits)
	case protocol.MYSQL_TYPE_DATETIME:
		return fmt.Sprintf("datetime(%d)", digits)
	case protocol.MYSQL_TYPE_TIMESTAMP:
		return fmt.Sprintf("timestamp(%d)", digits)
	case protocol.MYSQL_TYPE_JSON:
		return "json"
	case protocol.MYSQL_TYPE_GEOMETRY:
		return "geometry"
	case protocol.MYSQL_TYPE_NULL:
		return "longtext"
	}
	bounded := f.table != "" && f.length >= 4 && f.length < 1<<16 && f.flags&(protocol.BLOB_FLAG|protocol.ENUM_FLAG|protocol.SET_FLAG) == 0
	switch {
	case f.charset == binaryCharset && bounded:
		return fmt.Sprintf("varbinary(%d)", f.length)
	case f.charset == binaryCharset:
		return "longblob"
	case bounded:
		return fmt.Sprintf("varchar(%d)", f.length/4)
	}
	return "longtext"
}

// typeName spells the type of a created column that has no native one here.
func typeName(c *connector.Column) string {
	digits := 6
	if c.FractionDigits != nil {
		digits = min(*c.FractionDigits, 6)
	}
	switch t := c.Type; t.Kind {
	case connector.Bool:
		return "tinyint(1)"
	case connector.Int8, connector.Int16, connector.Int32, connector.Int64, connector.Float32, connector.Float64, connector.Date:
		return t.Kind.String()
	case connector.Uint64:
		return "bigint unsigned"
	case connector.Decimal, connector.Numeric:
		if t.Precision == 0 {
			return "decimal(65,30)"
		}
		scale := min(t.Scale, 30)
		return fmt.Sprintf("decimal(%d,%d)", min(t.Precision-t.Scale+scale, 65), scale)
	case connector.String, connector.Null:
		if c.Length > 0 && c.Length <= maxRowBytes/4 {
			return fmt.Sprintf("varchar(%d)", c.Length)
		}
		return "longtext"
	case connector.Bytes:
		if c.Length > 0 && c.Length <= maxRowBytes {
			return fmt.Sprintf("varbinary(%d)", c.Length)
		}
		return "longblob"
	case connector.Time, connector.Duration:
		return fmt.Sprintf("time(%d)", digits)
	case connector.Timestamp, connector.TimestampTZ:
		return fmt.Sprintf("datetime(%d)", digits) // TIMESTAMP ends in 2038
	}
	return "json"
}
