package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// Accept adds checks for what the server changes without a warning.
func (*conn) Accept(target *sqldb.Column, source *connector.Column) (connector.Type, sqldb.Check) {
	t, from := target.Type, source.Type.Kind
	_, numbers := parseType(target.Native.Type)
	if source.Native.System == sqldb.MySQL && source.Native.Type == target.Native.Type && target.Base != "json" && source.Type.Equal(t) {
		return t, nil
	}
	switch {
	case target.Base == "bit" && t.Kind == connector.Bytes && (from.IsNumber() || from == connector.Bool):
		return connector.Uint64.Type(), nil
	case target.Base == "bit" && from == connector.Bytes:
		return source.Type, nil
	case target.Base == "tinyint" && from == connector.Bool, sqldb.IsFlag(&target.Column) && from == connector.String:
		return connector.Bool.Type(), nil
	case t.Kind == connector.Float32, t.Kind == connector.Float64:
		return t, floatCheck(t, numbers)
	case t.Kind == connector.Decimal, t.Kind == connector.Numeric:
		return t, func(values arrow.Array, row int) error {
			if !t.IsOrdinary(values, row) {
				return noSuchNumber(&t, values, row)
			}
			return nil
		}
	case target.Base == "year":
		return t, func(values arrow.Array, row int) error {
			if year := values.(*array.Int32).Value(row); year != 0 && year < 1901 {
				return fmt.Errorf("%d is not a YEAR, which starts at 1901", year)
			}
			return nil
		}
	case target.Base == "char" && source.Native.System == sqldb.Postgres && strings.HasPrefix(source.Native.Type, "character("):
		return t, nil // the spaces are padding on both sides
	case target.Base == "char":
		return t, func(values arrow.Array, row int) error {
			if strings.HasSuffix(values.(*array.String).Value(row), " ") {
				return errors.New("CHAR would drop the trailing space; make the column VARCHAR")
			}
			return nil
		}
	case target.Base == "binary":
		return t, func(values arrow.Array, row int) error {
			if n := values.(*array.Binary).ValueLen(row); int64(n) < target.Length {
				return fmt.Errorf("%s would pad these %d bytes with zeros; make the column VARBINARY", target.Native.Type, n)
			}
			return nil
		}
	case (target.Enum || target.Base == "set") && !hidesLabels(target.Native):
		return t, labelCheck(target)
	case target.Base == "json":
		return t, func(values arrow.Array, row int) error {
			_, err := appendExactJSON(make([]byte, 0, 1024), sqldb.VaryingOf(values).At(row))
			return err
		}
	}
	return t, nil
}

// hidesLabels reports whether an ENUM or SET may have labels with emoji, which the catalog shows as ?.
func hidesLabels(n connector.Native) bool { return strings.Contains(n.Type, "?") }

// labelCheck is needed because the server takes another letter case as the label, and a number as a position.
func labelCheck(target *sqldb.Column) sqldb.Check {
	spell := strings.NewReplacer("'", "''", `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)
	check := func(label string) error {
		if !strings.Contains(target.Native.Type, "'"+spell.Replace(label)+"'") {
			return fmt.Errorf("%.60q is not one of the column's labels", label)
		}
		return nil
	}
	return func(values arrow.Array, row int) error {
		text := values.(*array.String).Value(row)
		if target.Enum {
			return check(text)
		}
		for label := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			if err := check(label); err != nil {
				return err
			}
		}
		return nil
	}
}

func noSuchNumber(t *connector.Type, values arrow.Array, row int) error {
	return fmt.Errorf("MySQL has no %s; replace it in the source's query, or load into a text column", t.AppendText(nil, values, row))
}

func floatCheck(t connector.Type, numbers []int) sqldb.Check {
	return func(values arrow.Array, row int) error {
		var v float64
		width := 64
		if floats, ok := values.(*array.Float32); ok {
			v, width = float64(floats.Value(row)), 32
		} else {
			v = values.(*array.Float64).Value(row)
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return noSuchNumber(&t, values, row)
		}
		if len(numbers) == 2 {
			text := strconv.AppendFloat(make([]byte, 0, 32), v, 'f', -1, width)
			if _, places, _ := bytes.Cut(text, []byte{'.'}); len(places) > numbers[1] {
				return fmt.Errorf("%.60s would be rounded to %d decimal places", string(text), numbers[1])
			}
		}
		return nil
	}
}
