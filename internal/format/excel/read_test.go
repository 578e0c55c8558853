package excel

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

func newDecoder(t testing.TB, o ReadOptions) format.Decoder {
	d, err := NewDecoder(Settings(""), o)
	Must(t, err)
	return d
}

func expectWarning(t *testing.T, o ReadOptions, file []byte, declared *connector.Table, want string) {
	t.Helper()
	var warnings string
	d, err := NewDecoder(format.Settings{Warn: func(_, message string) { warnings += message + "\n" }}, o)
	Must(t, err)
	if _, _, err := Decode(d, file, declared); err != nil || !strings.Contains(warnings, want) {
		t.Errorf("got error %v and warnings %q, want %q", err, warnings, want)
	}
}

// saved has openpyxl and xlwt each save rows, given in Python. A cell may be a pair of a value and its format.
func saved(t *testing.T, rows string, from1904 bool) map[string][]byte {
	t.Helper()
	xlsx, xls := Python(t, nil, fmt.Sprintf(`
import io, openpyxl, xlwt
from datetime import date, datetime, time
new, old = openpyxl.Workbook(), xlwt.Workbook()
sheet = old.add_sheet('Sheet')
if '%v' == 'true':
    new.epoch, old.dates_1904 = openpyxl.utils.datetime.MAC_EPOCH, True
styles = {}
for r, row in enumerate(%s):
    for c, value in enumerate(row):
        usual = {date: 'M/D/YY', datetime: 'yyyy-mm-dd hh:mm:ss', time: 'h:mm:ss'}.get(type(value), 'General')
        value, code = value if isinstance(value, tuple) else (value, usual)
        if value is not None:
            new.active.cell(r + 1, c + 1, value).number_format = code
            if code not in styles:
                styles[code] = xlwt.easyxf(num_format_str=code)
            sheet.write(r, c, value, styles[code])
old.save(path)
out = io.BytesIO()
new.save(out)
sys.stdout.buffer.write(out.getvalue())`, from1904, rows))
	return map[string][]byte{"xlsx": xlsx, "xls": xls}
}

func inBothKinds(t *testing.T, rows string, check func(t *testing.T, file []byte)) {
	t.Helper()
	for kind, file := range saved(t, rows, false) {
		t.Run(kind, func(t *testing.T) { check(t, file) })
	}
}

func TestDatesFrom1904AndValuesBehindTheirDisplay(t *testing.T) {
	for _, file := range saved(t, `[[(366, 'M/D/YY'), None, (48250.756, '#,##0.00')]]`, true) {
		ExpectLines(t, newDecoder(t, ReadOptions{}), file, Table(connector.Date.Type(), text, connector.Float64.Type()), `"1905-01-01",null,48250.756`)
		ExpectLines(t, newDecoder(t, ReadOptions{UseHeaderLine: new(false)}), file, nil, `"1905-01-01",48250.756`)
		_, _, err := Decode(newDecoder(t, ReadOptions{}), file, nil)
		ExpectError(t, err, "looks like a row of data", "excel_use_header_line")
	}
}

func TestInference(t *testing.T) {
	inBothKinds(t, `[['Orders of May'], [],
		[' id', 'price', 'zip', 'code', 'paid', 'day', 'at', 'time', 'took', 'mixed', 'note', 'big', None],
		[1, 2, '01234', (7, '000'), True, date(1900, 2, 28), datetime(2024, 5, 1), time(8, 30), (1.5, '[h]:mm'), 1, 'é😀', '12345678901234567', None],
		[], [None, ' '],
		[-2, (19.99, '0.0 "days";[Red]-0'), '10115', (123, '000'), False, '2024-05-02', (45413.75, 'd-mmm'), None, None, 'n/a', None, '3', 'x'],
		[None] * 11 + [5]]`, func(t *testing.T, file []byte) {
		table, _, err := Decode(newDecoder(t, ReadOptions{}), file, nil)
		Must(t, err)
		var got string
		for _, c := range table.Columns {
			got += c.Name + " " + c.Type.String() + ", "
		}
		if got != "id bigint, price double, zip string, code string, paid boolean, day date, at timestamp, time time, took duration, mixed string, note string, big bigint, column_13 string, " {
			t.Error(got)
		}
		ExpectLines(t, newDecoder(t, ReadOptions{}), file, nil,
			`1,2,"01234","007",true,"1900-02-28","2024-05-01 00:00:00","08:30:00","36:00:00","1","é😀",12345678901234567,null`,
			`-2,19.99,"10115","123",false,"2024-05-02","2024-05-01 18:00:00",null,null,"n/a",null,3,"x"`,
			`null,null,null,null,null,null,null,null,null,null,null,5,null`)
		expectWarning(t, ReadOptions{}, file, nil, `as a title, from "Orders of May"`)
		expectWarning(t, ReadOptions{}, file, nil, `column mixed is read as text: it holds text such as "n/a"`)
		if table, _, err = Decode(newDecoder(t, ReadOptions{NullFormat: new("n/a")}), file, nil); err != nil || table.Columns[9].Type.Kind != connector.Int64 {
			t.Errorf("with null_format: %v", err)
		}
	})
}

func TestDeclaredSchema(t *testing.T) {
	table := Table(connector.DecimalOf(10, 2), connector.Date.Type())
	inBothKinds(t, `[['B ', 'other', 'A'], ['03/04/2024', 1, 59.97000000000001], ['13/04/2024', 2, '1.234,50']]`, func(t *testing.T, file []byte) {
		want := []string{`59.97,"2024-04-03"`, `1234.50,"2024-04-13"`}
		ExpectLines(t, newDecoder(t, ReadOptions{}), file, table, want...)
		ExpectLines(t, newDecoder(t, ReadOptions{SkipRows: 1, UseHeaderLine: new(true)}), file, table, want...)
		expectWarning(t, ReadOptions{}, file, table, "59.97000000000001")
		for message, c := range map[string]struct {
			ReadOptions
			*connector.Table
		}{
			"in other places":                             {ReadOptions{SkipRows: 1}, table},
			"column d: the header lacks this column":      {ReadOptions{UseHeaderLine: new(true)}, &connector.Table{Columns: []connector.Column{table.Columns[0], {Name: "d", Type: text}}}},
			"in, sheet Sheet, line 2, column a (cell C2)": {ReadOptions{}, Table(connector.DecimalOf(10, 1), text)},
		} {
			_, _, err := Decode(newDecoder(t, c.ReadOptions), file, c.Table)
			ExpectError(t, err, message)
		}
	})
}

func TestSeaTunnelsSpellings(t *testing.T) {
	row := connector.RowOf(connector.Field{Name: "m", Type: connector.MapOf(text, bigint)}, connector.Field{Name: "n", Type: bigint})
	inBothKinds(t, `[['w', 'x', 'y', 'z'], ['[77, -1]', '{"k":1};', (25569.5, 'HH:mm:ss'), 2.5e18], ['raw']]`, func(t *testing.T, file []byte) {
		ExpectLines(t, newDecoder(t, ReadOptions{SkipRows: 1, FieldDelimiter: ";"}), file, Table(connector.Bytes.Type(), row, connector.Time.Type(), bigint),
			`"Tf8=",{"m":{"k":1},"n":null},"12:00:00",2500000000000000000`, `"cmF3",null,null,null`)
	})
}

func TestLongSheetsResume(t *testing.T) {
	inBothKinds(t, `[['n', 'hundredths', 'text']] + [[i, i / 100, 'é中'[i % 2] * (i % 50 if i % 5000 else 20000) + str(i) + '.'] for i in range(9000)]`, func(t *testing.T, file []byte) {
		var want []string
		for i := range 9000 {
			n := i % 50
			if i%5000 == 0 {
				n = 20000
			}
			want = append(want, fmt.Sprintf(`%d,%v,"%s%[1]d."`, i, float64(i)/100, strings.Repeat([]string{"é", "中"}[i%2], n)))
		}
		ExpectLines(t, newDecoder(t, ReadOptions{}), file, nil, want...)
		if positions, _ := ExpectResumable(t, newDecoder(t, ReadOptions{}), file); positions < 2 {
			t.Errorf("%d positions", positions)
		}
	})
}

// packed returns a workbook around the XML of a sheet.
func packed(t testing.TB, sheet string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"_rels/.rels":         `<Relationships><Relationship Type="a/officeDocument" Target="/xl/b.xml"/></Relationships>`,
		"xl/b.xml":            `<x:workbook><x:sheets><x:sheet name='a>b' r:id='1'/></x:sheets></x:workbook>`,
		"xl/_rels/b.xml.rels": `<R><Relationship Id="1" Type="a/worksheet" Target="S.xml"/><Relationship Type="a/sharedStrings" Target="t.xml"/><Relationship Type="a/styles" Target="u.xml"/></R>`,
		"xl/t.xml":            `<sst><si/><si><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si></sst>`,
		"xl/u.xml":            `<s><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="14"><a/></xf></cellXfs></s>`,
		"xl/s.xml":            sheet,
	} {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		Must(t, err)
		_, err = w.Write([]byte(content))
		Must(t, err)
	}
	Must(t, archive.Close())
	return file.Bytes()
}

const oddSheet = `<?xml version="1.0"?><x:w><!-- <row> --><x:row>
	<x:c t="s"><x:v>1</x:v></x:c><x:c t = 'str'><x:f>A1</x:f><x:v>a&lt;&#x42;<![CDATA[&amp;]]>_x000D_</x:v></x:c>
	<x:c s="1"/><x:c r="D1"><x:v>9007199254740993</x:v></x:c><x:c t="e"><x:v>#N/A</x:v></x:c><x:c s="1"><x:v>61</x:v></x:c></x:row></x:w>`

func TestXMLOfOtherWriters(t *testing.T) {
	ExpectLines(t, newDecoder(t, ReadOptions{}), packed(t, oddSheet), Table(text, text, text, bigint, text, text),
		`"東京","a<B&amp;\r",null,9007199254740993,"#N/A","1900-03-01"`)
}

func TestFaults(t *testing.T) {
	one := `<w><row><c><v>1</v></c></row>`
	for want, file := range map[string][]byte{
		"not an Excel workbook":        []byte("<html><table>"),
		"XML is not complete":          packed(t, one),
		"checksum":                     bytes.Replace(packed(t, one+"</w>"), []byte("<v>1"), []byte("<v>2"), 1),
		"row 1 follows row 1":          packed(t, one+`<row r="1"/></w>`),
		"a formula but no value":       packed(t, `<w><row><c><f>1+1</f><v/></c></row></w>`),
		"29 February 1900":             packed(t, `<w><row><c s="1"><v>60</v></c></row></w>`),
		`"#DIV/0!"`:                    packed(t, `<w><row><c t="e"><v>#DIV/0!</v></c></row></w>`),
		"a row holds more than 16 MiB": packed(t, `<w><row><c><v>`+strings.Repeat("1", 3*maxRowBytes)),
	} {
		_, _, err := Decode(newDecoder(t, ReadOptions{}), file, Table(bigint))
		ExpectError(t, err, want)
	}
}

func TestLaterValuesThatDoNotFit(t *testing.T) {
	long := `<w><row><c t="str"><v>n</v></c><c t="str"><v>t</v></c></row>` + strings.Repeat(`<row><c><v>1</v></c><c t="str"><v>`+strings.Repeat("x", 30_000)+`</v></c></row>`, 300)
	for last, want := range map[string]string{`<c><v>1.5</v></c>`: "column n (cell A302)", `<c t="b"><v>1</v></c>`: "column n (cell A302)", `<c r="C302"><v>1</v></c>`: "line 302, column C"} {
		file := packed(t, long+"<row>"+last+"</row></w>")
		_, _, err := Decode(newDecoder(t, ReadOptions{}), file, nil)
		ExpectError(t, err, want, "infer_from_all_rows")
		var o ReadOptions
		o.InferFromAllRows = true
		_, _, err = Decode(newDecoder(t, o), file, nil)
		Must(t, err)
	}
}

// biff makes records from pairs of a kind and a body.
func biff(parts ...any) (stream []byte) {
	for i := 0; i < len(parts); i += 2 {
		kind, body := parts[i].(int), parts[i+1].(string)
		stream = append(append(stream, byte(kind), byte(kind>>8), byte(len(body)), byte(len(body)>>8)), body...)
	}
	return stream
}

// formulas holds what xlwt cannot write: the results of formulas, and a shared string with formatting that changes width midway.
var formulas = biff(recordBegin, "\x00\x06", recordSheet, "\x3a\x00\x00\x00\x00\x00\x01\x00s",
	recordStrings, "\x01\x00\x00\x00\x01\x00\x00\x00\x03\x00\x08\x01\x00ab", recordContinue, "\x01\x2d\x4e\x00\x00\x00\x00\x00", recordEnd, "\x00\x00\x00\x00",
	recordBegin, "",
	recordFormula, "\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff", recordFormulaText, "\x02\x00\x00hi",
	recordFormula, "\x00\x00\x02\x00\x00\x00\x02\x00\x07\x00\x00\x00\xff\xff",
	recordFormula, "\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00\xf8\x3f",
	recordSharedString, "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00", recordEnd, "")

func firstRow(stream []byte) (string, error) {
	w, err := readBIFF(stream)
	if err != nil || len(w.names) == 0 {
		return "", err
	}
	next, err := w.open(0)
	if err != nil {
		return "", err
	}
	r, err := next()
	return strings.Join(r.texts(), "|"), err
}

func TestFormulasInXLS(t *testing.T) {
	if got, err := firstRow(formulas); got != "ab中|hi|#DIV/0!|1.5" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	_, err := firstRow(biff(recordBegin, "\x00\x06", recordPassword, ""))
	ExpectError(t, err, "password")
}

func FuzzRecords(f *testing.F) {
	f.Add(formulas)
	f.Fuzz(func(_ *testing.T, stream []byte) { _, _ = firstRow(stream) })
}

func FuzzSheet(f *testing.F) {
	f.Add(oddSheet)
	f.Fuzz(func(t *testing.T, sheet string) {
		_ = Survive(newDecoder(t, ReadOptions{UseHeaderLine: new(false)}), packed(t, sheet))
	})
}

func FuzzFile(f *testing.F) {
	f.Add(packed(f, oddSheet))
	f.Add(Made(f, "import xlwt\nw = xlwt.Workbook()\ns = w.add_sheet('s')\ns.write(0, 0, 'a')\ns.write(1, 0, 1)\nw.save(path)"))
	f.Fuzz(func(t *testing.T, file []byte) { _ = Survive(newDecoder(t, ReadOptions{}), file) })
}
