package connector_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/schema"
)

// Each value is written "text", "text => printed" or "text => !" for a refusal.
var spellings = map[string][]string{
	"boolean":             {"true", "F => false", "2 => !"},
	"tinyint":             {"-128", "+127 => 127", "128 => !", "1.0 => !", " => !"},
	"bigint":              {"-9223372036854775808", "9223372036854775807", "9223372036854775808 => !"},
	"bigint_unsigned":     {"18446744073709551615", "18446744073709551616 => !", "-1 => !"},
	"float":               {"3.4028235e+38", "-0", "0.1", "1e39 => !"},
	"double":              {"5e-324", "NaN", "-Infinity", "100000.5"},
	"decimal(5,2)":        {"-999.99", ".5 => 0.50", "1.230 => 1.23", "1e2 => 100.00", "NaN", "1000 => !", "0.001 => !", ". => !"},
	"decimal(38,0)":       {strings.Repeat("9", 38), "-10000000000000000000", "1e38 => !"},
	"decimal(38,38)":      {"-0." + strings.Repeat("0", 37) + "1", "1 => !"},
	"decimal(65,3)":       {"1e45 => 1" + strings.Repeat("0", 45) + ".000", "0.0001 => !"},
	"numeric":             {"0.1234567890123456789012345", "6.00", "-007.5e-3 => -0.0075", "-0 => 0", "Infinity", "1e999999 => !"},
	"string":              {"", "é\x00🦉", "\xff => !"},
	"json":                {`{"ref": 9100000000000000123, "fee": 4.50}`, "{ => !"},
	"bytes":               {"AP8=", "* => !"},
	"date":                {"0001-01-01", "-4712-11-24", "5874897-12-31", "2024-02-29", "-infinity", "2023-02-29 => !", "0000-00-00 => !"},
	"time":                {"24:00:00", "01:02 => 01:02:00", "00:00:00.000001", "24:00:01 => !", "00:00:00.0000001 => !"},
	"duration":            {"-838:59:59", "-00:00:02.250"},
	"timestamp":           {"1969-12-31 23:59:59.999999", "2400-02-29T12:00 => 2400-02-29 12:00:00", "infinity", "2024-01-01 00:00:00Z => !", "300000-01-01 => !"},
	"timestamp_tz":        {"2024-07-01 09:00:00+09:00 => 2024-07-01 00:00:00Z", "2024-07-01 00:00:00-0130 => 2024-07-01 01:30:00Z"},
	"array<string>":       {`["NULL",null,""]`, "[]", "{} => !"},
	"map<int,double>":     {`{"2":"NaN","1":null}`, `{"x":1} => !`},
	"{a = int, b = date}": {`{"a":1,"b":"2020-01-02"}`, `{"b":null} => {"a":null,"b":null}`, `{"a":1,"c":2} => !`},
}

func TestValuesSurviveText(t *testing.T) {
	for name, cases := range spellings {
		typ, err := schema.ParseTypeName(name)
		if err != nil {
			t.Fatal(err)
		}
		column := connector.NewColumnBuilder(typ)
		var want []string
		for _, c := range cases {
			text, printed, changes := strings.Cut(c, " => ")
			if !changes {
				printed = text
			}
			if err := column.AppendParsed([]byte(text)); (err != nil) != (printed == "!") {
				t.Errorf("%s %q: %v", name, text, err)
			} else if err == nil {
				column.AppendNull()
				want = append(want, printed, "<null>")
			}
		}
		values := column.Take()
		var got []string
		for row := range values.Len() {
			if got = append(got, "<null>"); values.IsValid(row) {
				got[row] = string(typ.AppendText(nil, values, row))
			}
		}
		if err := array.ValidateFull(values); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q; %v", name, got, want, err)
		}
	}
}

// Whatever a column accepts must print as text that reads back to the same text.
func FuzzAppendParsed(f *testing.F) {
	for name, cases := range spellings {
		for _, c := range cases {
			text, _, _ := strings.Cut(c, " => ")
			f.Add(name, text)
		}
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		typ, err := schema.ParseTypeName(name)
		if err != nil {
			return
		}
		column := connector.NewColumnBuilder(typ)
		if column.AppendParsed([]byte(text)) != nil {
			if n := column.Take().Len(); n != 0 {
				t.Fatalf("a refused value left %d behind", n)
			}
			return
		}
		printed := typ.AppendText(nil, column.Take(), 0)
		if err := column.AppendParsed(printed); err != nil {
			t.Fatal(err)
		}
		if again := typ.AppendText(nil, column.Take(), 0); string(again) != string(printed) {
			t.Fatalf("%q became %q", printed, again)
		}
	})
}

func orders() *connector.Table {
	return &connector.Table{
		ID:         connector.TableID{Database: "shop", Name: "orders"},
		Columns:    []connector.Column{{Name: "id", Type: connector.Int64.Type()}, {Name: "code", Type: connector.String.Type()}},
		PrimaryKey: []string{"id", "code"},
	}
}

func TestBuilderAndValueError(t *testing.T) {
	table := orders()
	table.Pace.Rows = 2
	b := connector.NewBuilder(table)
	b.Column(0).AppendNull()
	b.DropRow()
	for i, op := range []connector.Op{connector.Insert, connector.Delete} {
		if b.Full() {
			t.Fatalf("full after %d rows", i)
		}
		b.Column(0).AppendInt64(int64(i))
		b.Column(1).AppendString("a\nb")
		b.EndRow(op)
	}
	if !b.Full() {
		t.Error("the pace was ignored")
	}
	batch := b.Take().Slice(1, 2)
	got := fmt.Sprint(batch.Op(0), " ", batch.ValueError(0, 1, errors.New("too long")))
	if want := `DELETE table shop.orders, column code, key id=1, code="a\nb": too long`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPlaceholders(t *testing.T) {
	for text, want := range map[string]string{
		"${database_name}_${table_name}":          "<shop>_<orders>",
		"${schema_name}|${schema_name: public}":   "|public",
		"${schema_full_name} ${table_full_name}":  "<shop> <shop>.<orders>",
		"${primary_key} ${field_names:x}":         "<id>,<code> <id>,<code>",
		"${unique_key} ${unique_key:id} ${other}": "${unique_key} id ${other}",
	} {
		if got := orders().Expand(text, func(name string) string { return "<" + name + ">" }); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{"${primary_key}": `["id" "code"]`, "${unique_key:a,b}": `["a" "b"]`, "${table_name}_id": `["orders_id"]`} {
		if got := fmt.Sprintf("%q", orders().ExpandList([]string{text})); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	options := struct{ Password connector.Secret }{"hunter2"}
	if printed := fmt.Sprintf("%v %+v %#v %q", options, options, options, options); strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
}

func TestNestedTextIsNeverMended(t *testing.T) {
	for text, valid := range map[string]bool{
		`["\ud83d\uDE00", "\\ud83d", "\ufffd"]`: true, `["\ud83d"]`: false, `["\ude00\ud83d"]`: false, "[\"\xff\"]": false,
	} {
		typ, _ := schema.ParseTypeName("array<string>")
		if err := connector.NewColumnBuilder(typ).AppendParsed([]byte(text)); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
}
