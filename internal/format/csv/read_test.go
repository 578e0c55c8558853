package csv

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
	"github.com/culvert-data/culvert/internal/format/textio/texttest"
)

var (
	asCSV  = texttest.Format[ReadOptions, WriteOptions]{Name: "csv", NewDecoder: NewDecoder, NewEncoder: NewEncoder}
	asText = texttest.Format[ReadOptions, WriteOptions]{Name: "text", NewDecoder: NewDecoder, NewEncoder: NewEncoder}
)

const (
	byName = "csv_use_header_line=true"
	idNote = "id=int, note=string"
)

func TestRecords(t *testing.T) {
	asCSV.Check(t, []texttest.Case{
		{Name: "quoted newlines", File: "id,note\n1,\"top\n2,not a row\nend\"\n3,last\n", Rows: `[1,"top\n2,not a row\nend"] [3,"last"]`},
		{Name: "quoted CRLF, empty and NULL", File: "id,t\r\n1,\"up\r\ndown\"\r\n2,\"\"\r\n3,\r\n", Rows: `[1,"up\r\ndown"] [2,""] [3,null]`},
		{Name: "quoted rows", File: "id,t\n1,\"\n2,\"\"x\"\"\n\"\n3,\",\n\"\n4,\"y\"", Rows: `[1,"\n2,\"x\"\n"] [3,",\n"] [4,"y"]`},
		{Name: "a quote inside a bare field", File: "id,t\n1,5\" disk\n2,\"a\nb\"\n3,c\n", Rows: `[1,"5\" disk"] [2,"a\nb"] [3,"c"]`},
		{Name: "every line end", File: "id,t\r1,a\n2,b\r\n3,c", Rows: `[1,"a"] [2,"b"] [3,"c"]`},
		{Name: "long delimiters", Options: `field_delimiter="||", row_delimiter="@@"`, File: "id||t@@1||a|b@c\n@@2||\"@@\"@@", Rows: `[1,"a|b@c\n"] [2,"@@"]`},
		{Name: "a row end that starts with the separator", Options: `field_delimiter="|", row_delimiter="|\n"`, Schema: idNote, File: "1|a|\n2||\n", Rows: `[1,"a"] [2,null]`},
		{Name: "null_format", Options: `null_format="NA"`, File: "n,t\nNA,NA\n,\"NA\"\n1,\n", Rows: `[null,null] [null,"NA"] [1,""]`},
		{Name: "empty text among bare numbers", File: "n,m\n\"\",\n3,4\n", Rows: `["",null] ["3",4]`, Warning: `column n is read as text: it has empty text ("")`},
		{Name: "empty text declared NULL", Options: `null_format=""`, File: "n,m\n\"\",1\n3,4\n", Rows: `[null,1] [3,4]`},
		{Name: "quotes around everything", File: "n,m\n\"\",\"1\"\n\"3\",\"4\"\n", Rows: `[null,1] [3,4]`},
		{Name: "one column keeps its NULLs", File: "n\n1\n\n3\n", Rows: `[1] [null] [3]`, Warning: "skip_empty_rows"},
		{Name: "written order of a schema", Schema: `zeta=int, "unit.price"=double, "10"=string, "2"=string`, File: "1,2.5,a,b\n",
			Columns: "zeta int, unit.price double, 10 string, 2 string", Rows: `[1,2.5,"a","b"]`},
		{Name: "a schema of the first fields", Schema: idNote, File: "1,a,x\n2,b,y\n", Rows: `[1,"a"] [2,"b"]`, Warning: "the last ones are not read"},
		{Name: "open quote", File: "id,t\n1,a\n2,\"b\n3,c\n", Error: "a, line 3, column 2: a quote opens a field and is never closed"},
		{Name: "text after a quote", File: "id,t\n1,\"a\"b\n", Error: "line 2, column 2: text follows the quote"},
		{Name: "short row", File: "id,t\r\n1,\"a\r\nb\"\r\n2\r\n", Error: "line 4: the row has 1 fields but the header has 2"},
		{Name: "long row", Schema: idNote, File: "1,a\n2,b,c\n", Error: "line 2: the row has 3 fields"},
		{Name: "bad value", Schema: idNote, File: "1,a\nx,b\n", Error: `line 2, column id: cannot read "x" as int`},
		{Name: "not UTF-8", File: "id,t\n1,caf\xe9\n", Error: "line 2, column t: the text is not UTF-8; set encoding"},
		{Name: "UTF-16", File: "\xff\xfea\x00", Error: "the text is not UTF-8; set encoding"},
		{Name: "too many fields", File: strings.Repeat("a,", 20_000), Error: "limit of 16384 fields"},
		{Name: "nothing", File: "\n\n", Error: "declare a schema"},
		{Name: "bad options", Options: `field_delimiter="\n"`, Error: "field_delimiter"},
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const rows = `[1,"Ann",1250.50,"2024-01-31"] [2,"Bo",3.25,"2024-02-01"]`
	const body = "1,Ann,1250.50,2024-01-31\n2,Bo,3.25,2024-02-01\n"
	const clean = "id,full_name,total,day\n" + body
	for _, c := range []texttest.Case{
		{Name: "clean", File: clean},
		{Name: "BOM", File: "\ufeff" + clean},
		{Name: "tabs", File: strings.ReplaceAll(clean, ",", "\t")},
		{Name: "bars", File: strings.ReplaceAll(clean, ",", "|")},
		{Name: "spaces after commas", File: "id, full_name, total, day\n1, \"Ann\", 1250.50, 2024-01-31\n2, Bo, 3.25, 2024-02-01\n"},
		{Name: "German", File: "id;full_name;total;day\r\n1;Ann;1.250,50;31.01.2024\r\n2;Bo;3,25;01.02.2024\r\n"},
		{Name: "American", File: "id,full_name,total,day\n1,Ann,\"1,250.50\",1/31/2024\n2,Bo,3.25,2/1/2024\n"},
		{Name: "month names", File: "id,full_name,total,day\n1,Ann,1250.50,31 Jan 2024\n2,Bo,3.25,\"February 1, 2024\"\n"},
		{Name: "hint", File: "sep=;\n" + strings.ReplaceAll(clean, ",", ";")},
		{Name: "empty lines", File: "\n\n" + strings.ReplaceAll(clean, "\n", "\n \n\n")},
		{Name: "empty rows", File: clean + ",,,\n,,,\n", Warning: "skip_empty_rows"},
		{Name: "empty last column", File: strings.ReplaceAll(clean, "\n", ",\n")},
		{Name: "title", File: "Sales report,,,\n,,,\n" + clean, Warning: "passed over as a title"},
		{Name: "title above semicolons", File: "Sales, by day\n" + strings.ReplaceAll(clean, ",", ";"), Warning: "title"},
		{Name: "comments", File: "# Exported: today\n# Source: shop\n" + clean, Warning: "title"},
		{Name: "groups above the header", File: "Who,,What,\n" + clean, Warning: "title"},
		{Name: "a skipped title", Options: "skip_header_row_number=1", File: "Sales\n" + clean},
	} {
		c.Rows, c.Columns = rows, "id bigint, full_name string, total decimal(18,2), day date"
		declared := c
		declared.Name, declared.Options = c.Name+" with a schema", byName+"\n"+c.Options
		declared.Schema = `id=bigint, full_name=string, total="decimal(18,2)", day=date`
		asCSV.Check(t, []texttest.Case{c, declared})
	}
}

func TestThousandsInWholeNumbers(t *testing.T) {
	const fields = "n=int, d=double"
	asCSV.Check(t, []texttest.Case{
		{Name: "commas", Schema: fields, File: "\"1,500\",2.5\n", Rows: `[1500,2.5]`},
		{Name: "points", Schema: fields, File: "1.500;2,5\n", Options: `delimiter=";"`, Rows: `[1500,2.5]`},
		{Name: "no evidence", Schema: fields, File: "\"1,500\",2\n", Error: "set decimal_separator"},
		{Name: "perhaps a list", File: "n,d\n\"1,500\",2.5\n", Rows: `["1,500",2.5]`, Warning: "set decimal_separator"},
	})
}

func TestHeaders(t *testing.T) {
	asCSV.Check(t, []texttest.Case{
		{Name: "each file's own", Options: byName, Schema: idNote, File: "id,note\n1,a\n", Second: " NOTE ;x;Id\nb;y;2\n", Rows: `[1,"a"] [2,"b"]`},
		{Name: "each file's own, inferred", File: "id,note\n1,a\n", Second: "Note,x,ID\nb,y,2\n", Rows: `[1,"a",null] [2,"b","y"]`, Warning: "a has no column x"},
		{Name: "missing column", Options: byName, Schema: idNote, File: "id,notes\n1,a\n", Rows: `[1,null]`, Warning: "no column note, so its rows have NULL there; it does have notes"},
		{Name: "no column", Options: byName, Schema: idNote, File: "1,a\n2,b\n", Error: "names none of the columns"},
		{Name: "two candidates", Options: byName, Schema: idNote, File: "ID,Id,note\n1,2,a\n", Error: "could both be"},
		{Name: "unannounced", Schema: idNote, File: "note,id\na,1\n", Rows: `[1,"a"]`, Warning: "read as a header"},
		{Name: "denied", Options: "csv_use_header_line=false", Schema: "a=string", File: "a\nb\n", Rows: `["a"] ["b"]`},
		{Name: "skipped", Options: "skip_header_row_number=1", Schema: idNote, File: "x,y\n1,a\n", Rows: `[1,"a"]`},
		{Name: "skipped and used", Options: "skip_header_row_number=1\n" + byName, Schema: idNote, File: "note,id\na,1\n", Rows: `[1,"a"]`},
		{Name: "skipped, no schema", Options: "skip_header_row_number=1", File: "x,y\na,b\n", Columns: "x string, y string", Rows: `["a","b"]`},
		{Name: "skipped but in another order", Options: "skip_header_row_number=1", Schema: "a=int, b=int", File: "b,a\n1,2\n", Error: "another order"},
		{Name: "looks like data", File: "1,a\n2,b\n", Error: "line 1: the header looks like a row of data"},
		{Name: "none", Options: "csv_use_header_line=false", File: "1;a\n2;b\n", Columns: "column_1 bigint, column_2 string", Rows: `[1,"a"] [2,"b"]`},
		{Name: "years", File: "land,2023,2024\nx,1,2\n", Rows: `["x",1,2]`},
		{Name: "unnamed and repeated", File: ",a,a\n0,x,y\n", Columns: "column_1 bigint, a string, a_2 string", Rows: `[0,"x","y"]`},
		{Name: "unnamed column of text", File: "a,b,\nx,y,z\np,q,r\n", Rows: `["x","y","z"] ["p","q","r"]`},
		{Name: "one column with bars", File: "tags\na|b\nc|d\n", Rows: `["a|b"] ["c|d"]`},
		{Name: "alone", File: "a,b\n", Columns: "a string, b string"},
		{Name: "empty rows kept", Options: "skip_empty_rows=false", File: "a,b\n,\n1,2\n", Rows: `[null,null] [1,2]`},
		{Name: "total", File: "what,n\nx,1\nTotal,1\n", Rows: `["x",1] ["Total",1]`, Warning: "remove it if it is a sum"},
	})
}

func TestText(t *testing.T) {
	asText.Check(t, []texttest.Case{
		{Name: "nested", Schema: `m="map<string,int>", a="array<string>", r={m="map<int,string>", n=int}`,
			File: "k\x031\x02l\x01p\x02q\x011\x04x\x032\x04y\x027\n", Rows: `[{"k":1,"l":null},["p","q"],{"m":{"1":"x","2":"y"},"n":7}]`},
		{Name: "quotes are text", Options: `delimiter=","`, Schema: idNote, File: "1,\"a\n2,b\"\n", Rows: `[1,"\"a"] [2,"b\""]`},
		{Name: "escaped bar", Options: `delimiter="\\|"`, Schema: idNote, File: "1|a\n", Rows: `[1,"a"]`},
		{Name: "bare bar", Options: `delimiter="^|^"`, Schema: idNote, File: "1^|^a\n", Rows: `[1,"a"]`},
		{Name: "pattern", Options: `delimiter="\\s+"`, Schema: idNote, File: "1 \t a\n2 b\n", Rows: `[1,"a"] [2,"b"]`},
		{Name: "no schema", File: "a\x01b\nc,d\n", Columns: "content string", Rows: `["a\u0001b"] ["c,d"]`},
		{Name: "short line", Schema: idNote, File: "1\x01a\n2\n", Rows: `[1,"a"] [2,null]`, Warning: "fewer than 2 fields"},
		{Name: "long line", Schema: idNote, File: "1\x01a\n2\x01b\x01c\n", Error: "line 2: the row has 3 fields"},
		{Name: "skipped lines", Options: "skip_header_row_number=2", Schema: idNote, File: "x\ny\n1\x01a\n", Rows: `[1,"a"]`},
		{Name: "JSON in a field", Schema: `a="array<int>"`, File: "[1,2]\n", Error: `set nested_format = "json"`},
	})
}

func manyRows(n int) string {
	var text strings.Builder
	text.WriteString("id,price,note\n")
	for i := range n {
		fmt.Fprintf(&text, "%d,%d.50,\"line\r\n%d,\"\"%s\"\"\"\r\n", i, i, i, strings.Repeat("x", i%300))
	}
	return text.String()
}

func TestResumeAndCutLargeFile(t *testing.T) {
	in := formattest.Input("a", []byte(manyRows(20_000)))
	r, err := asCSV.Describe(t, "", "", in)
	if err != nil {
		t.Fatal(err)
	}
	rows := r.CheckResume(t, in)
	if want := `[19999,19999.50,"line\r\n19999,\"` + strings.Repeat("x", 199) + `\""]`; len(rows) != 20_000 || rows[19_999] != want {
		t.Fatalf("%d rows, the last %s", len(rows), rows[len(rows)-1])
	}
	r.CheckCuts(t, in, rows, 500_009)
	if parts, _ := r.Decoder.(format.Cutter).Cut(t.Context(), in, in.Size/4+1); len(parts) != 4 {
		t.Errorf("cut into %v", parts)
	}
}

func TestValueAfterTheSample(t *testing.T) {
	const n = 50_000
	text := manyRows(n)
	for last, want := range map[string]string{"007,1.50,x": "id", "1,1.505,x": "price", `1,"",x`: "price"} {
		in := formattest.Input("a", []byte(text+last))
		r, err := asCSV.Describe(t, "", "", in)
		if err != nil {
			t.Fatal(err)
		}
		_, err = r.Rows(in, format.Part{From: int64(len(text))})
		texttest.Expect(t, "error", err, fmt.Sprintf("a, line %d, column %s:", 2*n+2, want))
		texttest.Expect(t, "fix", err, "infer_from_all_rows = true")
		if r, err = asCSV.Describe(t, "infer_from_all_rows=true", "", in); err != nil {
			t.Fatal(err)
		}
		rows, err := r.Rows(in, format.Part{From: int64(len(text))})
		if err != nil || strings.ReplaceAll(rows[0], `"`, "") != "["+strings.ReplaceAll(last, `"`, "")+"]" {
			t.Errorf("got %v, %v", rows, err)
		}
	}
}

func TestColumnAfterTheSample(t *testing.T) {
	r, err := asCSV.Describe(t, "", "", formattest.Input("a", []byte("id\n1\n")))
	if err == nil {
		_, err = r.Rows(formattest.Input("b", []byte("id,extra\n2,\n3,x\n")), format.Part{})
	}
	texttest.Expect(t, "error", err, "b, line 3, column extra: the files that the columns were inferred from have no such column")
}

func TestSelection(t *testing.T) {
	in := formattest.Input("a", []byte("1,not a number,x\n"))
	r, err := asCSV.Describe(t, "", "a=int, b=int, c=string", in)
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	err = r.Decoder.Read(context.Background(), in, format.Selection{Table: r.Table, Out: texttest.Table(t, "c=string, a=int")}, format.Part{},
		func(b connector.Batch, _ format.Part) error { rows = texttest.Print(b); return nil })
	if err != nil || !slices.Equal(rows, []string{`["x",1]`}) {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestRecordLimit(t *testing.T) {
	_, err := asCSV.Describe(t, "", "", texttest.Endless("a,b\n1,2\n3,\"", "x\n"))
	texttest.Expect(t, "error", err, "line 3: the record is longer than the limit of 64 MiB")
}

func TestTruncatedStreamIsNoEnd(t *testing.T) {
	_, err := asCSV.Describe(t, "", "", &format.Input{Name: "a.gz", Size: -1, Open: func(int64) (io.Reader, error) {
		return io.MultiReader(strings.NewReader("a\n1\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), nil
	}})
	texttest.Expect(t, "error", err, "a.gz: unexpected EOF")
}
