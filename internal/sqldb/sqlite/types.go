package sqlite

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// A column's Base is its affinity, which decides how SQLite converts what is stored there.
const (
	integerAffinity = "INTEGER"
	textAffinity    = "TEXT"
	noAffinity      = "BLOB"
	realAffinity    = "REAL"
	numericAffinity = "NUMERIC"
)

// exactDigits is how many decimal digits always survive in a REAL.
const exactDigits = 15

func affinity(declared string) string {
	has := func(words ...string) bool {
		for _, word := range words {
			if strings.Contains(declared, word) {
				return true
			}
		}
		return false
	}
	switch {
	case has("INT"):
		return integerAffinity
	case has("CHAR", "CLOB", "TEXT"):
		return textAffinity
	case has("BLOB"), declared == "", declared == "ANY":
		return noAffinity
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for just these letters
		return realAffinity
	}
	return numericAffinity
}

// column goes by the declared type. Where that says nothing, the kind is Null.
func column(name, declared string) sqldb.Column {
	base, parameters, _ := strings.Cut(strings.ToUpper(declared), "(")
	var size, scale int
	_, _ = fmt.Sscanf(strings.ReplaceAll(parameters, " ", ""), "%d,%d", &size, &scale) // either may be missing
	c := sqldb.Column{Base: affinity(strings.ToUpper(declared))}
	c.Name, c.Native = name, connector.Native{System: sqldb.SQLite, Type: declared}
	switch base = strings.TrimSpace(base); base {
	case "BOOLEAN", "BOOL":
		c.Type.Kind = connector.Bool
	case "DECIMAL", "NUMERIC", "DECIMAL_TEXT":
		if c.Type.Kind = connector.Numeric; size > 0 && scale >= 0 && scale <= size {
			c.Type = connector.DecimalOf(size, scale)
		}
	case "DATE":
		c.Type.Kind = connector.Date
	case "TIME":
		c.Type.Kind = connector.Time
	case "DURATION":
		c.Type.Kind = connector.Duration
	case "DATETIME", "TIMESTAMP":
		c.Type.Kind = connector.Timestamp
	case "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE":
		c.Type.Kind = connector.TimestampTZ
	case "JSON", "JSON_TEXT":
		c.Type.Kind = connector.JSON
	case "POINT", "INTERVAL": // their INT is an accident
	default:
		switch {
		case c.Base == integerAffinity:
			c.Type.Kind, c.Ordered = connector.Int64, true
		case c.Base == textAffinity:
			c.Type.Kind, c.Ordered, c.Length = connector.String, true, int64(max(size, 0))
		case c.Base == realAffinity:
			c.Type.Kind = connector.Float64
		case strings.Contains(base, "BLOB"):
			c.Type.Kind = connector.Bytes
		}
	}
	if kind := c.Type.Kind; kind >= connector.Time && kind <= connector.TimestampTZ && parameters != "" && size >= 0 {
		c.FractionDigits = new(min(size, 6))
	}
	return c
}

// typeName spells the type of a created column. Names with TEXT in them keep SQLite from
// turning digits into a REAL.
func typeName(c *connector.Column) string {
	digits := ""
	if c.FractionDigits != nil && *c.FractionDigits < 6 {
		digits = fmt.Sprintf("(%d)", *c.FractionDigits)
	}
	switch t := c.Type; t.Kind {
	case connector.Bool:
		return "BOOLEAN"
	case connector.Int8, connector.Int16, connector.Int32, connector.Int64:
		return "INTEGER"
	case connector.Uint64:
		return "DECIMAL_TEXT(20,0)"
	case connector.Float32, connector.Float64:
		return "REAL"
	case connector.Decimal, connector.Numeric:
		if t.Precision == 0 {
			return "DECIMAL_TEXT"
		}
		if t.Precision > exactDigits {
			return fmt.Sprintf("DECIMAL_TEXT(%d,%d)", t.Precision, t.Scale)
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case connector.String, connector.Null:
		if c.Length > 0 {
			return fmt.Sprintf("VARCHAR(%d)", c.Length)
		}
		return "TEXT"
	case connector.Bytes:
		return "BLOB"
	case connector.Date:
		return "DATE"
	case connector.Time:
		return "TIME" + digits
	case connector.Duration:
		return "DURATION" + digits
	case connector.Timestamp:
		return "DATETIME" + digits
	case connector.TimestampTZ:
		return "TIMESTAMPTZ" + digits
	}
	return "JSON_TEXT"
}

func (*conn) Accept(target *sqldb.Column, source *connector.Column) (connector.Type, sqldb.Check) {
	t := target.Type
	if t.Kind == connector.Null {
		switch t = source.Type; {
		case t.Kind.IsNested():
			t = connector.JSON.Type()
		case t.Kind == connector.Null:
			t = connector.String.Type()
		}
	}
	converts := target.Base != textAffinity && target.Base != noAffinity
	switch t.Kind {
	case connector.Float32, connector.Float64:
		return connector.Float64.Type(), func(values arrow.Array, row int) error {
			if math.IsNaN(values.(*array.Float64).Value(row)) {
				return errors.New("SQLite would store NaN as NULL; replace it in the source's query, or load into a TEXT column")
			}
			return nil
		}
	case connector.Decimal, connector.Numeric, connector.Uint64:
		if converts && (t.Precision == 0 || t.Precision > exactDigits) {
			return t, func(values arrow.Array, row int) error {
				text := t.AppendText(nil, values, row)
				if _, _, form := asNumber(text); form == inexact {
					return fmt.Errorf("SQLite would round %.60s to a REAL; declare the column as DECIMAL_TEXT", text)
				}
				return nil
			}
		}
	case connector.String, connector.JSON:
		if converts {
			return t, func(values arrow.Array, row int) error {
				text := values.(*array.String).Value(row)
				if n, err := strconv.ParseInt(text, 10, 64); (err != nil || strconv.FormatInt(n, 10) != text) && looksNumeric(text) {
					return fmt.Errorf("SQLite would turn the text %.60q into a number; declare the column as TEXT", text)
				}
				return nil
			}
		}
	}
	return t, nil
}

func looksNumeric(text string) bool {
	text = strings.TrimSpace(text)
	_, err := strconv.ParseFloat(text, 64)
	return strings.Trim(text, "+-.eE0123456789") == "" && !errors.Is(err, strconv.ErrSyntax)
}

type numberForm int

const (
	notNumber numberForm = iota // NaN and the infinities, which stay text
	asInteger
	asReal
	inexact
)

// asNumber finds the storage class that holds a decimal exactly. SQLite's own parser may be off by a bit.
func asNumber(text []byte) (int64, float64, numberForm) {
	if text[len(text)-1] > '9' {
		return 0, 0, notNumber
	}
	if whole, err := scalar.ParseDecimal(text, 19, 0); err == nil && whole.HighBits() == int64(whole.LowBits())>>63 {
		return int64(whole.LowBits()), 0, asInteger
	}
	v, err := scalar.ParseFloat(text, 64)
	if err == nil && (len(text) <= exactDigits || scalar.SameNumber(text, strconv.AppendFloat(make([]byte, 0, 32), v, 'e', -1, 64))) {
		return 0, v, asReal
	}
	return 0, 0, inexact
}
