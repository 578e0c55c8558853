package cells

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/textio/texttest"
	"github.com/culvert-data/culvert/internal/scalar"
)

func infer(style *Style, commas bool, column []string) (t connector.Type, h Habit, doubt string) {
	survey := style.NewSurvey()
	survey.Commas = commas
	for _, cell := range column {
		survey.Add(0, []byte(cell))
	}
	t, doubt = survey.Type(0)
	return t, survey.Habit(0).Or(Habit{Inferred: true}), doubt
}

func read(style *Style, t connector.Type, h Habit, column ...string) ([]string, error) {
	out := connector.NewColumnBuilder(t)
	decode := style.Decoder(out, h)
	for _, cell := range column {
		if err := decode([]byte(cell)); err != nil {
			return nil, err
		}
	}
	values, printed := out.Take(), make([]string, len(column))
	for i := range printed {
		if !values.IsNull(i) {
			printed[i] = string(t.AppendText(nil, values, i))
		}
	}
	return printed, nil
}

func TestInference(t *testing.T) {
	for _, c := range []struct {
		cells, want, values, doubt string // values is empty where they print as written
		commas                     bool
		spellings                  format.Spellings
		mark                       string
	}{
		{cells: "1|-20||9223372036854775807", want: "bigint"},
		{cells: "1|007", want: "string"},
		{cells: "+1|2", want: "string"},
		{cells: "-0|2", want: "string"},
		{cells: "12E3|4", want: "string"},
		{cells: "12345678901234567890|1", want: "string"},
		{cells: "1.10|2.25", want: "decimal(18,2)"},
		{cells: "1.10|1.1|2", want: "numeric"},
		{cells: "1.5|2.25|3", want: "double"},
		{cells: "0.30000000000000004|1.5|NaN", want: "double"},
		{cells: "1.5e-7|2E+3", want: "double", values: "1.5e-07|2000"},
		{cells: "0.10000000000000001|1.5", want: "numeric"},
		{cells: "9007199254740993|1.5|2.25", want: "numeric"},
		{cells: "123456789012345678901.25", want: "decimal(38,2)"},
		{cells: "NaN|inf", want: "string"},
		{cells: " 12 |−3", want: "bigint", values: "12|-3"},
		{cells: "1,234.50|7.25", want: "decimal(18,2)", values: "1234.50|7.25"},
		{cells: "1.234,50|7,25", commas: true, want: "decimal(18,2)", values: "1234.50|7.25"},
		{cells: "1,2|3,4", want: "string", doubt: "decimal_separator"},
		{cells: "1,234|5,678", commas: true, want: "string", doubt: "decimal_separator"},
		{cells: "1,234|5,678", mark: ",", want: "decimal(18,3)", values: "1.234|5.678"},
		{cells: "1,234|5,678", mark: ".", want: "bigint", values: "1234|5678"},
		{cells: "192.168.100.200", commas: true, want: "string", doubt: "decimal_separator"},
		{cells: "1|2|n/a", want: "string", doubt: `"n/a"`},
		{cells: "$1.50|$2", want: "string", doubt: "unit"},
		{cells: "TRUE|false", want: "boolean", values: "true|false"},
		{cells: "Y|N", want: "string"},
		{cells: "2024-01-31|2024/2/1|1 Mar 2024|2024年4月1日", want: "date", values: "2024-01-31|2024-02-01|2024-03-01|2024-04-01"},
		{cells: "2024.1.2", want: "string"},
		{cells: "2023-02-30", want: "string"},
		{cells: "13/01/2024|01/02/2024", want: "date", values: "2024-01-13|2024-02-01"},
		{cells: "1/13/2024 12:05 AM|1/2/2024 1:05:09 pm", want: "timestamp", values: "2024-01-13 00:05:00|2024-01-02 13:05:09"},
		{cells: "01/02/2024|03/04/2024", want: "string", doubt: "date_format"},
		{cells: "13/01/2024|01/13/2024", want: "string", doubt: "date_format"},
		{cells: "01/02/2024|03/04/2024 10:30", spellings: format.Spellings{DateFormat: "dd/MM/yyyy"}, want: "timestamp", values: "2024-02-01 00:00:00|2024-04-03 10:30:00"},
		{cells: "20240131", spellings: format.Spellings{DateFormat: "yyyyMMdd"}, want: "date", values: "2024-01-31"},
		{cells: "2024-01-31T10:00:00+05:30|2024-01-31 10:00:00Z", want: "timestamp_tz", values: "2024-01-31 04:30:00Z|2024-01-31 10:00:00Z"},
		{cells: "2024-01-31 10:00:00Z|2024-01-31 10:00:00", want: "string", doubt: "time zone"},
		{cells: "2024-01-31 10:00:00.123456789", want: "string"},
		{cells: "10:30:00|23:59:59.250", want: "time"},
		{cells: "10:30|2:15", want: "string"},
	} {
		style, err := NewStyle(c.spellings, c.mark)
		if err != nil {
			t.Fatal(err)
		}
		column := strings.Split(c.cells, "|")
		got, habit, doubt := infer(style, c.commas, column)
		values, err := read(style, got, habit, column...)
		if c.values == "" {
			c.values = c.cells
		}
		if got.String() != c.want || strings.Join(values, "|") != c.values || (doubt == "") != (c.doubt == "") || !strings.Contains(doubt, c.doubt) {
			t.Errorf("%s: got %s %q, doubt %q, error %v; want %s %s", c.cells, got, values, doubt, err, c.want, c.values)
		}
	}
}

func TestLaterValueIsNeverChanged(t *testing.T) {
	for sample, later := range map[string]string{
		"1":                    "007|+1|-0|1.0|1.5|1e3|1,234|12345678901234567890|x",
		"1.5":                  "1.10|1.25|01.5|1,5",
		"1.5|2.25":             "1.10|0.10000000000000001|9007199254740993|1e999",
		"true":                 "1|yes",
		"2024-01-31":           "2024-01-31 10:00:00|01/02/2024|2023-02-30",
		"13/01/2024":           "01/13/2024",
		"2024-01-31 10:00:00":  "2024-01-31 10:00:00Z|2024-01-31 10:00:00.123456789",
		"2024-01-31 10:00:00Z": "2024-01-31 10:00:00",
	} {
		typ, habit, _ := infer(&Style{}, false, strings.Split(sample, "|"))
		for cell := range strings.SplitSeq(later, "|") {
			if got, err := read(&Style{}, typ, habit, cell); err == nil || !strings.Contains(err.Error(), Reinfer) {
				t.Errorf("%s after %s: got %v, %v", cell, sample, got, err)
			}
		}
	}
}

func TestDeclared(t *testing.T) {
	integer, money, date := connector.Int32.Type(), connector.DecimalOf(6, 2), connector.Date.Type()
	for _, c := range []struct {
		t               connector.Type
		cell, want, err string
	}{
		{integer, "007", "7", ""}, {integer, "12.0", "12", ""}, {integer, "1.2E+3", "1200", ""}, {integer, "1 234", "1234", ""}, {integer, " ", "", ""},
		{integer, "1.000", "", "decimal_separator"}, {integer, "1,000", "", "decimal_separator"},
		{integer, "1.5", "", "decimal places"}, {integer, "2147483648", "", "out of range"},
		{money, "1,5", "1.50", ""}, {money, "1.500", "1.50", ""}, {money, "1.234,5", "1234.50", ""},
		{money, "1.005", "", "decimal places"}, {money, "10000", "", "out of range"}, {money, "$5", "", "not a number"},
		{connector.Float64.Type(), "0x10", "", "not a number"}, {connector.Float64.Type(), "-inf", "-Infinity", ""},
		{connector.Bool.Type(), "Yes", "true", ""}, {connector.Bool.Type(), "2", "", "true or false"},
		{date, "2024-01-31 00:00:00", "2024-01-31", ""}, {date, "2024-01-31 00:00:01", "", "time of day"},
		{date, "01/02/2024", "", "date_format"}, {date, "45322", "", "date_format"},
		{date, "2019-06-00", "2019-06-00", ""}, {date, "2023-02-30", "", "not a date"},
		{connector.Timestamp.Type(), "0000-00-00 00:00:00", "0000-00-00 00:00:00", ""},
		{connector.Time.Type(), "9:05 PM", "21:05:00", ""}, {connector.Time.Type(), "24:00:00", "24:00:00", ""},
		{connector.TimestampTZ.Type(), "2024-01-31 10:00", "2024-01-31 10:00:00Z", ""},
	} {
		got, err := read(&Style{}, c.t, Habit{}, c.cell)
		if err == nil && (c.err != "" || got[0] != c.want) || err != nil && (c.err == "" || !strings.Contains(err.Error(), c.err)) {
			t.Errorf("%q as %s: got %q, %v; want %q %s", c.cell, c.t, got, err, c.want, c.err)
		}
	}
}

func TestOtherColumnsShowTheDecimalMark(t *testing.T) {
	survey := (&Style{}).NewSurvey()
	survey.Commas = true
	var got []string
	for i, cell := range []string{"2,5", "1,234", "1.234", "7"} {
		survey.Add(i, []byte(cell))
	}
	for i := range 4 {
		typ, _ := survey.Type(i)
		got = append(got, typ.String())
	}
	if want := []string{"decimal(18,1)", "decimal(18,3)", "string", "bigint"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Every cell of a sample can be read as the type inferred from it, and plain numbers keep their value.
func FuzzInference(f *testing.F) {
	for _, seed := range []string{"1|2.50|-3e+4", "1.234,5|7", "31/1/2024 9:00 pm|Feb 3, 2024", "10:00:00", "true", "0.1234567890123456|NaN"} {
		f.Add(seed, true)
	}
	for i, seed := range texttest.Jumbles(3000, 7, "0", "1", "25", "234", "12345678", ".", ".", ",", "-", "|", "|", "e+", " ", "NaN", "2024-01-31", "1/13/2024", " 10:00", "Z") {
		f.Add(seed, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, cells string, commas bool) {
		column := strings.Split(cells, "|")
		typ, habit, _ := infer(&Style{}, commas, column)
		values, err := read(&Style{}, typ, habit, column...)
		if err != nil && utf8.ValidString(cells) {
			t.Fatalf("as %s: %v", typ, err)
		}
		for i, value := range values {
			cell := []byte(column[i])
			if _, err := scalar.PlainNumber(cell, 0, 0); err == nil && habit.point != ',' && !scalar.SameNumber(cell, []byte(value)) {
				t.Fatalf("%q became %q as %s", cell, value, typ)
			}
		}
	})
}
