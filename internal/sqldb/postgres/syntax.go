package postgres

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

func (*conn) Quote(name string) string { return sqldb.Enclose(`"`, name) }

func (c *conn) TableName(id connector.TableID) string {
	if id.Schema == "" {
		return c.Quote(id.Name)
	}
	return c.Quote(id.Schema) + "." + c.Quote(id.Name)
}

func quoteString(text string) string {
	return "E" + sqldb.Enclose("'", strings.ReplaceAll(text, `\`, `\\`))
}

func (*conn) Literal(c *sqldb.Column, text string) (string, error) {
	literal, err := sqldb.PlainLiteral(c, withEra(c.Type.Kind, text), quoteString)
	if c.Type.Kind == connector.Bytes {
		literal = `E'\\x` + literal[2:]
	}
	return literal, err
}

// withEra respells a year before 1, since PostgreSQL has no year 0.
func withEra(kind connector.Kind, text string) string {
	if (kind != connector.Date && kind != connector.Timestamp && kind != connector.TimestampTZ) || len(text) < 5 {
		return text
	}
	end := 1 + strings.IndexByte(text[1:], '-')
	if year, err := strconv.Atoi(text[:end]); err == nil && year < 1 {
		return fmt.Sprintf("%04d%s BC", 1-year, text[end:])
	}
	return text
}

// appendArray prints an array of scalars as PostgreSQL reads it.
func appendArray(dst []byte, elem *connector.Type, list *array.List, row int) []byte {
	dst = append(dst, '{')
	from, to := list.ValueOffsets(row)
	for i := int(from); i < int(to); i++ {
		if i > int(from) {
			dst = append(dst, ',')
		}
		dst = appendElement(dst, elem, list.ListValues(), i)
	}
	return append(dst, '}')
}

func appendElement(dst []byte, t *connector.Type, values arrow.Array, row int) []byte {
	switch {
	case values.IsNull(row):
		return append(dst, "NULL"...)
	case t.Kind.IsNumber():
		return t.AppendText(dst, values, row)
	case t.Kind == connector.Bytes:
		return append(hex.AppendEncode(append(dst, `"\\x`...), values.(*array.Binary).Value(row)), '"')
	case t.Kind == connector.String, t.Kind == connector.JSON:
		return appendQuoted(dst, values.(*array.String).Value(row))
	}
	return appendQuoted(dst, withEra(t.Kind, string(t.AppendText(nil, values, row))))
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

// textArray spells a parameter that is a list of strings.
func textArray(items []string) string {
	return "{" + sqldb.List(items, func(item string) string { return string(appendQuoted(nil, item)) }) + "}"
}
