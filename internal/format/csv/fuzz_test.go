package csv

import (
	"bytes"
	stdcsv "encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
	"github.com/culvert-data/culvert/internal/format/textio"
	"github.com/culvert-data/culvert/internal/format/textio/texttest"
)

// The standard library is the reference where it changes nothing: without carriage returns and empty lines.
func FuzzScan(f *testing.F) {
	f.Add([]byte("a,\"b\"\"\n,c\",d\n1,,\"\"\nlonger than a word,\"and a window of sixteen bytes\",x"))
	f.Fuzz(func(t *testing.T, content []byte) {
		reference := stdcsv.NewReader(bytes.NewReader(content))
		reference.FieldsPerRecord = -1
		want, err := reference.ReadAll()
		if err != nil || !utf8.Valid(content) || bytes.ContainsAny(content, "\r\ufeff") {
			return
		}
		w, err := textio.Open(texttest.Narrow(content), 0, 0)
		s := newScanner(dialect{separator: ",", quotes: true})
		var got [][]string
		for found := err == nil; found; {
			if found, err = s.next(w); found && (len(s.fields) > 1 || s.fields[0].quoted || len(s.text(s.fields[0])) > 0) {
				var row []string
				for _, f := range s.fields {
					row = append(row, string(s.text(f)))
				}
				got = append(got, row)
			}
		}
		if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// Whatever can be read whole reads the same in parts, and what cannot does not succeed in parts.
func FuzzRead(f *testing.F) {
	setups := []struct{ options, schema string }{
		{}, {options: byName, schema: idNote}, {options: `field_delimiter="||", row_delimiter="@@"`},
		{options: "skip_header_row_number=1", schema: `m="map<int,array<date>>", r={a=string, b=double}`},
	}
	for i, seed := range []string{"Title\n\na; b\n1,5; \"x\n\"\"y\"\r\n2; 31.1.2024\n", "note,id\n\"a\n\",1\n\"b\",2\n", "a||b@@1||\"@@\"@@", "x\n1\x032024-01-01\x04,a\x021e3\n"} {
		f.Add([]byte(seed), uint8(i), false)
		f.Add([]byte(seed), uint8(i), true)
	}
	for i, seed := range texttest.Jumbles(1000, 30, "a", "id", "note", "1", "2.5", ",", ",", ";", " ", "\n", "\n", "\r", `"`, `"x"`, "\"\n\"", "||", "@@") {
		f.Add([]byte(seed), uint8(i), i%5 == 0)
	}
	f.Fuzz(func(t *testing.T, content []byte, choice uint8, text bool) {
		setup, as, in := setups[int(choice)%len(setups)], asCSV, formattest.Input("a", content)
		if text {
			as = asText
		}
		r, err := as.Describe(t, setup.options, setup.schema, in)
		if err != nil {
			return
		}
		rows, err := r.Rows(in, format.Part{})
		if err == nil {
			r.CheckCuts(t, in, rows, in.Size/8+1)
		} else if parts, cutErr := r.Decoder.(format.Cutter).Cut(t.Context(), in, in.Size/4+1); cutErr == nil {
			if _, partErr := r.Rows(in, parts...); partErr == nil {
				t.Fatalf("the parts hide %v", err)
			}
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("a\"b", "", "|", uint8(0))
	f.Add("x|", "\r\n", "@", uint8(5))
	values := texttest.Jumbles(1002, 3, "", "a", "|", "@", " ", "-", ",", ";", "\n", "\r", `"`, "sep=", "\t")
	for i := range 1000 {
		f.Add(values[i], values[i+1], values[i+2], uint8(i))
	}
	f.Fuzz(func(t *testing.T, a, b, c string, choice uint8) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) || !utf8.ValidString(c) {
			return
		}
		const fields = "a=string, b=string, c=string"
		options := []string{"", `field_delimiter="||", row_delimiter="@|@"`, `field_delimiter=" ", null_format="-"`}[choice%3]
		as, rows := []texttest.Format[ReadOptions, WriteOptions]{asCSV, asText}[choice/3%2], connector.NewBuilder(texttest.Table(t, fields))
		for i, value := range []string{a, b, c} {
			rows.Column(i).AppendString(value)
		}
		rows.EndRow(connector.Insert)
		batch := rows.Take()
		content, warnings, err := as.Write(t, options, batch)
		if as.Name == "text" && (err != nil || warnings != nil || strings.HasPrefix(a, "\ufeff")) {
			return
		}
		as.Check(t, []texttest.Case{{Options: "csv_use_header_line=false\n" + options, Schema: fields, File: content, Rows: texttest.Print(batch)[0]}})
	})
}
