package csv

import (
	"testing"

	"github.com/culvert-data/culvert/internal/format/textio/texttest"
)

func TestRoundTrip(t *testing.T) {
	for _, options := range []string{"", "nested_format=json, bytes_format=base64", `field_delimiter="::", null_format="\\N"`, `field_delimiter=".", row_delimiter="-"`} {
		asCSV.RoundTrip(t, options, options, texttest.AllTypes, texttest.AllRows...)
	}
	asCSV.RoundTrip(t, "enable_header_write=true, csv_string_quote_mode=ALL", byName+", skip_empty_rows=false", texttest.AllTypes, texttest.AllRows...)
	asText.RoundTrip(t, "", "", texttest.AllTypes, texttest.AllRows...)
	asCSV.RoundTrip(t, "", "", `t=string, a="array<int>"`, `["up\r\ndown",[]]`, `["",null]`, `[null,[1]]`, `["\"",[1]]`)
	asCSV.RoundTrip(t, "enable_header_write=true", byName+", skip_empty_rows=false", "t=string", `[null]`, `[""]`, `[" "]`, `[null]`)
	asText.RoundTrip(t, `null_format="\\N"`, `null_format="\\N"`, `t=string, a="array<string>"`, `["",["",null]]`, `[null,[]]`)
}

func TestWritten(t *testing.T) {
	for _, c := range []struct {
		text                                     bool
		options, schema, row, want, warning, err string
	}{
		{options: "enable_header_write=true", schema: `"a,b"=string, d=double, n=int`, row: `["say \"hi\"",1,null]`, want: "\"a,b\",d,n\n\"say \"\"hi\"\"\",1.0,\n"},
		{options: `csv_string_quote_mode=ALL, row_delimiter="\r\n"`, schema: idNote, row: `[1,"a"]`, want: "1,\"a\"\r\n"},
		{options: "csv_string_quote_mode=NONE", schema: idNote, row: `[1,"a\"b"]`, want: "1,a\"b\n"},
		{options: "csv_string_quote_mode=NONE", schema: idNote, row: `[1,"a,b"]`, err: "column note, key id=1: the value holds a delimiter"},
		{options: "csv_escape_formulas=true", schema: idNote, row: `[-1,"=A1"]`, want: "-1,'=A1\n"},
		{options: "csv_escape_formulas=true, enable_header_write=true", schema: `"@a"="array<string>", y=bytes`, row: `[["=A1"],"PUEx"]`, want: "'@a,y\n'=A1,'=A1\n"},
		{schema: idNote, row: `[-1,"=A1"]`, want: "-1,=A1\n", warning: `column note has text that starts with "="`},
		{options: "csv_escape_formulas=false", schema: idNote, row: `[-1,"=A1"]`, want: "-1,=A1\n"},
		{options: `date_format="dd/MM/yyyy", datetime_format="yyyyMMddHHmm", time_format="H.mm"`, schema: "d=date, s=timestamp, t=time",
			row: `["2024-02-01","2024-02-01 10:30:00","09:05:00"]`, want: "01/02/2024,202402011030,9.05\n"},
		{schema: "y=bytes", row: `["/w=="]`, err: `set bytes_format = "base64"`},
		{schema: `a="array<string>"`, row: `[["a\u0002b"]]`, err: `set nested_format = "json"`},
		{schema: `m="map<int,map<int,map<int,map<int,int>>>>"`, row: `[null]`, err: "nested deeper"},
		{text: true, schema: `n=int, m="map<string,int>"`, row: `[1,{"a":1,"b":2}]`, want: "1\x01a\x031\x02b\x032\n"},
		{text: true, schema: idNote, row: `[1,"a\nb"]`, err: "the text format cannot escape"},
		{text: true, options: `field_delimiter="||"`, schema: "a=string, b=int", row: `["a|",1]`, err: "cannot escape"},
		{text: true, schema: idNote, row: `[1,""]`, want: "1\x01\n", warning: "written like NULL"},
		{text: true, options: `null_format="NULL"`, schema: idNote, row: `[1,"NULL"]`, err: "same as null_format"},
	} {
		f := asCSV
		if c.text {
			f = asText
		}
		got, warnings, err := f.Write(t, c.options, texttest.Batch(t, texttest.Table(t, c.schema), c.row))
		texttest.Expect(t, c.row, err, c.err)
		texttest.Expect(t, c.row, texttest.Joined(warnings), c.warning)
		if err == nil && got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func BenchmarkCSV(b *testing.B) { asCSV.Benchmark(b, "enable_header_write=true") }
