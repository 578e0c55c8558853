package excel

import (
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

var text, bigint = connector.String.Type(), connector.Int64.Type()

func newEncoder(t testing.TB, o WriteOptions) format.Encoder {
	e, err := NewEncoder(Settings(""), o)
	Must(t, err)
	return e
}

// seenByOpenpyxl prints each sheet's name, and each cell's type and value.
func seenByOpenpyxl(t *testing.T, file []byte) string {
	t.Helper()
	printed, _ := Python(t, file, `import openpyxl
for sheet in openpyxl.load_workbook(open(path, 'rb')):
    print(sheet.title)
    for row in sheet:
        print(*(c.data_type + ':' + ascii(str(c.value))[1:-1] for c in row), sep='|')`)
	return strings.TrimSpace(string(printed))
}

func TestCellsAsOpenpyxlSeesThem(t *testing.T) {
	var types []connector.Type
	var texts, want []string
	for _, c := range []struct {
		typ        connector.Type
		text, seen string
	}{
		{text, "=1+1", "s:=1+1"},
		{text, "@SUM(A1)", "s:@SUM(A1)"},
		{text, "007", "s:007"},
		{text, " <a> & \"b\"\r\n😀 ", `s: <a> & "b"\r\n\U0001f600 `},
		{connector.Bool.Type(), "true", "b:True"},
		{bigint, "999999999999999", "n:999999999999999"},
		{bigint, "9007199254740993", "s:9007199254740993"},
		{connector.Uint64.Type(), "18446744073709551615", "s:18446744073709551615"},
		{connector.DecimalOf(38, 18), "-0.0125", "n:-0.0125"},
		{connector.DecimalOf(30, 4), "123456789012.3456", "s:123456789012.3456"},
		{connector.DecimalOf(5, 2), "NaN", "s:NaN"},
		{connector.Float32.Type(), "0.1", "n:0.1"},
		{connector.Float64.Type(), "0.30000000000000004", "n:0.30000000000000004"},
		{connector.Float64.Type(), "-Infinity", "s:-Infinity"},
		{connector.Date.Type(), "1900-03-01", "d:1900-03-01 00:00:00"},
		{connector.Date.Type(), "1900-02-28", "s:1900-02-28"},
		{connector.Date.Type(), "infinity", "s:infinity"},
		{connector.Timestamp.Type(), "9999-12-31 23:59:59.999", "d:9999-12-31 23:59:59.999000"},
		{connector.Timestamp.Type(), "2024-02-29 01:02:03.000004", "s:2024-02-29 01:02:03.000004"},
		{connector.Timestamp.Type(), "0000-00-00 00:00:00", "s:0000-00-00 00:00:00"},
		{connector.TimestampTZ.Type(), "2024-02-29 01:02:03+01:00", "s:2024-02-29 00:02:03Z"},
		{connector.Time.Type(), "13:14:15", "d:13:14:15"},
		{connector.Bytes.Type(), "AP8=", "s:[0, -1]"},
		{connector.ArrayOf(bigint), "[1,null]", "s:[1,null]"},
		{bigint, "NULL", "n:None"},
		{bigint, "0", "n:0"},
	} {
		types, texts, want = append(types, c.typ), append(texts, c.text), append(want, c.seen)
	}
	table := Table(types...)
	table.Columns[0].Name = "=A2"
	file, err := Encode(newEncoder(t, WriteOptions{}), table, Rows(t, table, texts...))
	Must(t, err)
	lines := strings.Split(seenByOpenpyxl(t, file), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[1], "s:=A2|s:b|") || lines[2] != strings.Join(want, "|") {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(lines, "\n"), strings.Join(want, "|"))
	}
}

func TestEveryTypeComesBack(t *testing.T) {
	table := EveryType()
	batches := Random(table, 1, 2000)
	file, err := Encode(newEncoder(t, WriteOptions{}), table, batches...)
	Must(t, err)
	_, back, err := Decode(newDecoder(t, ReadOptions{SkipEmptyRows: new(false)}), file, table)
	Must(t, err)
	ValuesOf(back...).Expect(t, ValuesOf(batches...))
}

func TestRowsOfNullsAreNotDroppedSilently(t *testing.T) {
	table := Table(connector.Int64.Type())
	for _, values := range [][]string{{"NULL", "1"}, {"1", "NULL"}} {
		file, err := Encode(newEncoder(t, WriteOptions{}), table, Rows(t, table, values...))
		if err != nil {
			t.Fatal(err)
		}
		expectWarning(t, ReadOptions{}, file, nil, "has empty rows, which are passed over")
		ExpectLines(t, newDecoder(t, ReadOptions{SkipEmptyRows: new(false)}), file, nil, strings.ToLower(values[0]), strings.ToLower(values[1]))
	}
}

func TestFurtherSheets(t *testing.T) {
	table := Table(bigint)
	file, err := Encode(newEncoder(t, WriteOptions{SheetName: "R&D", SheetMaxRows: 3}), table, Rows(t, table, "1", "2", "3", "4"))
	Must(t, err)
	if got := seenByOpenpyxl(t, file); got != "R&D\ns:a\nn:1\nn:2\nR&D (2)\ns:a\nn:3\nn:4" {
		t.Error(got)
	}
	ExpectLines(t, newDecoder(t, ReadOptions{SheetName: "r&d (2)"}), file, nil, "3", "4")
	expectWarning(t, ReadOptions{}, file, nil, "only the first is read")
	_, _, err = Decode(newDecoder(t, ReadOptions{SheetName: "x"}), file, nil)
	ExpectError(t, err, `no sheet "x"`, "R&D, R&D (2)")
}

func TestRefusals(t *testing.T) {
	table := Table(bigint, text)
	_, err := Encode(newEncoder(t, WriteOptions{}), table, Rows(t, table, "1", strings.Repeat("é", maxCellChars), "2", strings.Repeat("😀", maxCellChars/2+1)))
	ExpectError(t, err, "table t, column b, key a=2", "32767")
	s := Settings("")
	s.DateFormat = "yyyy-ww"
	_, err = NewEncoder(s, WriteOptions{SheetName: "a/b"})
	ExpectError(t, err, "sheet_name", "date_format")
}

func TestDatePatternsBecomeFormats(t *testing.T) {
	for pattern, want := range map[string]string{
		"yyyy/MM/dd": `yyyy\/mm\/dd`, "yyyy-MM-dd'T'HH:mm:ss.SSSSSS": `yyyy-mm-dd\Thh:mm:ss.000`, "yyyy年M月d日 h a": `yyyy\年m\月d\日 h AM/PM`,
	} {
		if got, err := formatCode(pattern); got != want || err != nil || !parseFormat(got).date {
			t.Errorf("%s: got %s, %v", pattern, got, err)
		}
	}
}

func FuzzTextComesBack(f *testing.F) {
	for _, seed := range []string{"", "_x0041_", "_x0041\x00", "_x005F_x0041_", "\x00\x1b\ufffe", "a\r\nb\r", "]]>&amp;"} {
		f.Add(seed)
	}
	table := Table(bigint, text)
	f.Fuzz(func(t *testing.T, value string) {
		rows := Rows(t, table, "1", strings.ToValidUTF8(value[:min(len(value), 1000)], "?"))
		file, err := Encode(newEncoder(t, WriteOptions{}), table, rows)
		Must(t, err)
		ExpectLines(t, newDecoder(t, ReadOptions{}), file, table, Lines(rows))
	})
}

func BenchmarkWrite(b *testing.B) { MeasureWrite(b, newEncoder(b, WriteOptions{}), 50_000) }

func BenchmarkRead(b *testing.B) {
	MeasureRead(b, newEncoder(b, WriteOptions{}), newDecoder(b, ReadOptions{}), 50_000)
}
