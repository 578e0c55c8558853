package expr

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/transform/sql/syntax"
)

// limits holds a column of every kind, with its extremes, an ordinary value and NULL.
func limits(t *testing.T) (scope []Column, values []arrow.Array) {
	for _, c := range []struct {
		typ    connector.Type
		values string
	}{
		{connector.Null.Type(), "NULL|NULL|NULL|NULL"},
		{boolean, "true|false|true|false"},
		{connector.Int8.Type(), "-128|127|0|2"},
		{connector.Int16.Type(), "-32768|1|300|2"},
		{integer, "-2147483648|2147483647|10101|3"},
		{bigint, "-9223372036854775808|9223372036854775807|-1|1"},
		{connector.Uint64.Type(), "18446744073709551615|0|1|4"},
		{connector.Float32.Type(), "3.4e38|NaN|-0.0|1.1"},
		{double, "-Infinity|5e-324|1.7e308|-2.5"},
		{connector.DecimalOf(38, 0), "NaN|-" + strings.Repeat("9", 38) + "|0|7"},
		{connector.DecimalOf(38, 38), "0." + strings.Repeat("9", 38) + "|-1e-38|0|0.5"},
		{connector.DecimalOf(5, 2), "-999.99|NaN|0|1.25"},
		{connector.DecimalOf(65, 30), "-" + strings.Repeat("9", 35) + ".5|NaN|0|1.25"},
		{connector.Numeric.Type(), "-Infinity|1e-60|1e60|2.50"},
		{text, "|é😀 (%\\|2024-02-29 10:00:00|12"},
		{connector.JSON.Type(), `{"a":1}|"x"|null|12`},
		{connector.Bytes.Type(), "/wA=||YQ==|MTI="},
		{date, "infinity|PARTIAL|-4713-11-24|2024-02-29"},
		{timeOfDay, "24:00:00|00:00:00|23:59:59.999999|10:30:00"},
		{connector.Duration.Type(), "-838:59:59|25:00:00|00:00:00|10:30:00"},
		{timestamp, "-infinity|PARTIAL|294246-12-31 23:59:59|2024-02-29 10:00:00.5"},
		{instant, "infinity|PARTIAL|0001-01-01 00:00:00Z|2024-03-31 01:30:00Z"},
		{connector.ArrayOf(text), `[]|[null]|["b","a"]|["x"]`},
		{connector.ArrayOf(connector.DecimalOf(5, 2)), `[]|[null,"NaN"]|[1.5,-2]|[0]`},
		{connector.ArrayOf(connector.Null.Type()), `[]|[null]|[null,null]|[]`},
		{connector.MapOf(text, connector.ArrayOf(integer)), `{}|{"a":null}|{"a":[1],"12":[2]}|{"12":[]}`},
		{connector.RowOf(connector.Field{Name: "a", Type: date}), `{}|{"a":"infinity"}|{"a":"2024-01-01"}|{}`},
	} {
		out := connector.NewColumnBuilder(c.typ)
		for value := range strings.SplitSeq(c.values+"|NULL", "|") {
			switch {
			case value == "NULL":
				out.AppendNull()
			case value == "PARTIAL" && c.typ.Kind == connector.Date:
				out.AppendInt32(scalar.PartialDate(2019, 6, 0))
			case value == "PARTIAL":
				out.AppendInt64(scalar.PartialTimestamp(2019, 6, 0, 1))
			default:
				if err := out.AppendParsed([]byte(value)); err != nil {
					t.Fatal(err)
				}
			}
		}
		scope, values = append(scope, Column{Name: fmt.Sprint("c", len(scope)), Slot: len(scope), Type: c.typ}), append(values, out.Take())
	}
	return scope, values
}

// forms lists every operator and every call, with ? for an operand.
func forms() []string {
	all := strings.Split("? + ?;? - ?;? * ?;? / ?;? % ?;- ?;? = ?;? < ?;? >= ?;? || ?;? and ?;? or ?;not ?;? is null;? is false;? like ?;? like ? escape ?;"+
		"? between ? and ?;? in (?, ?);? in (0, 1, 2, 2.5);? in ('12', '', 'a', 'b');?[?];(?).a;? at time zone 'Europe/Berlin';"+
		"case when ? then ? else ? end;case ? when ? then ? end", ";")
	for name := range strings.FieldsSeq("string boolean tinyint int bigint float double decimal decimal(38,37) decimal(3,1) decimal(50,2) bytes date time timestamp timestamp_tz") {
		all = append(all, "cast(? as "+name+")", "try_cast(? as "+name+")")
	}
	for _, name := range slices.Sorted(maps.Keys(functionsByName())) {
		parameters := functionsByName()[name].signature()
		for n := range len(parameters) + 1 {
			if (n == len(parameters) || parameters[n].optional) && n > 0 {
				all = append(all, name+"("+strings.Repeat("?, ", n-1)+"?)")
			}
		}
	}
	return all
}

// Whatever the types, an expression is refused, or gives each row a value that its type holds, or
// fails on it. The rows around it make no difference.
func TestEveryKindInEveryPlace(t *testing.T) {
	scope, values := limits(t)
	random, all, accepted := rand.New(rand.NewPCG(7, 7)), forms(), 0
	constants := strings.Split("null;0;-1;2;1.5;true;'';'a';'MONTH';'HOUR';'yyyy-MM-dd';'HH:mm';'2024-02-29';'password';array(1)", ";")
	var write func(depth int) string
	write = func(depth int) string {
		written := strings.Split(all[random.IntN(len(all))], "?")
		for i := 1; i < len(written); i++ {
			operand := scope[random.IntN(len(scope))].Name
			if pick := random.IntN(6); pick < 2 {
				operand = constants[random.IntN(len(constants))]
			} else if pick == 2 && depth > 0 {
				operand = "(" + write(depth-1) + ")"
			}
			written[i] = operand + written[i]
		}
		return strings.Join(written, "")
	}
	for range 50_000 {
		b := Binder{Query: "select " + write(2) + " from t", Columns: scope, Read: func(int) {}}
		q, err := syntax.Parse(b.Query)
		if err != nil {
			t.Fatalf("%s: %v", b.Query, err)
		}
		func() {
			defer func() {
				if problem := recover(); problem != nil {
					t.Fatalf("%s: %v", b.Query, problem)
				}
			}()
			if e := b.Bind(q.Items[0].Value); e.IsValid() == (len(b.Problems) > 0) {
				t.Fatalf("%s: valid is %v with problems %v", b.Query, e.IsValid(), b.Problems)
			} else if e.IsValid() {
				accepted++
				checkRows(t, b.Query, e, scope, values)
			}
		}()
	}
	if accepted < 10_000 {
		t.Errorf("only %d expressions were accepted", accepted)
	}
}

func checkRows(t *testing.T, query string, e *Expr, scope []Column, values []arrow.Array) {
	valuesOf := func(rows ...int32) ([]string, *Failure) {
		picked := make([]arrow.Array, len(values))
		for i, column := range values {
			if strings.Contains(query, scope[i].Name) {
				if picked[i] = array.NewSlice(column, int64(rows[0]), int64(rows[0])+1); len(rows) > 1 {
					picked[i] = columns.Take(scope[i].Type, column, rows)
				}
			}
		}
		result, failure := e.Values(Rows{Columns: picked, Len: len(rows), Now: time.Unix(0, 0)})
		if failure != nil {
			return nil, failure
		}
		if result.Len() != len(rows) || !arrow.TypeEqual(result.DataType(), e.Type.Arrow()) {
			t.Fatalf("%s: got %d of %s for %d of %s", query, result.Len(), result.DataType(), len(rows), e.Type)
		}
		texts := make([]string, len(rows))
		for i := range texts {
			if texts[i] = "NULL"; columns.IsNull(result, i) {
				continue
			}
			texts[i] = string(e.Type.AppendText(nil, result, i))
			if err := connector.NewColumnBuilder(e.Type).AppendParsed([]byte(texts[i])); err != nil && e.Type.IsOrdinary(result, i) && !e.Type.Kind.IsNested() {
				t.Fatalf("%s: %v", query, err)
			}
		}
		return texts, nil
	}
	var good []int32
	var want []string
	for row := range int32(values[0].Len()) {
		if alone, failure := valuesOf(row); failure == nil {
			good, want = append(good, row), append(want, alone...)
		}
	}
	if len(good) < 2 {
		return
	}
	if got, failure := valuesOf(good...); failure != nil || !slices.Equal(got, want) {
		t.Fatalf("%s: rows %v give %.40q, %v together and %.40q alone", query, good, got, failure, want)
	}
}
