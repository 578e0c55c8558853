package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
	"github.com/culvert-data/culvert/internal/format/textio/texttest"
)

var asJSON = texttest.Format[ReadOptions, WriteOptions]{Name: "json", NewDecoder: NewDecoder, NewEncoder: NewEncoder}

const idNote = "id=int, note=string"

func TestFraming(t *testing.T) {
	const rows = `[1,"a"] [2,"}\n{"]`
	const one, two = `{"id":1,"note":"a"}`, `{"note":"}\n{", "id" : 2}`
	asJSON.Check(t, []texttest.Case{
		{Name: "lines", File: one + "\n" + two + "\n", Rows: rows},
		{Name: "BOM, CRLF and empty lines", File: "\ufeff" + one + "\r\n\r\n" + two, Rows: rows},
		{Name: "array", File: "[\n" + one + ",\n" + two + "\n]\n", Rows: rows},
		{Name: "an array on each line", File: "[" + one + "]\n[" + two + "]\n", Rows: rows},
		{Name: "spread over lines", File: "{\n\"a\":\n[\n{\"b\":1}\n,\n{\"b\":2}]}\n{\"a\":[]}", Rows: `[[{"b":1},{"b":2}]] [[]]`},
		{Name: "row_delimiter", Options: `row_delimiter="|\n"`, File: one + "|\n" + two + "|\n", Rows: rows},
		{Name: "cut short", File: one + "\n" + two[:15], Error: "line 2: the JSON ends in the middle of a record"},
		{Name: "open array", File: "[" + one + ",", Error: "never closed"},
		{Name: "open record", File: one + "\n{\"id\":2\n" + one, Error: "line 2: the record is not closed"},
		{Name: "no object", File: one + "\n5\n", Error: "line 2: not JSON: expected a record"},
		{Name: "trailing comma", File: `{"a":1,}`, Error: "expected a key"},
		{Name: "bad value in an unused key", Schema: idNote, File: `{"x":[01]}`, Error: "not JSON"},
		{Name: "not UTF-8", File: "{\"a\":\"caf\xe9\"}", Error: "column a: the text is not UTF-8"},
		{Name: "UTF-16", File: "\xff\xfe{\x00", Error: "the text is not UTF-8; set encoding"},
		{Name: "half a character", File: `{"a":"\ud83e"}`, Error: "half of a character"},
		{Name: "too deep", File: `{"a":` + strings.Repeat("[", 200), Error: "limit of 100 levels"},
		{Name: "nothing", File: "{}", Error: "declare a schema"},
	})
}

func TestDeclared(t *testing.T) {
	asJSON.Check(t, []texttest.Case{
		{Name: "missing and unknown keys", Schema: idNote, File: `{"x":{"y":[1]},"id":1} {"note":"\u00e9\ud83e\udd89\/"}`, Rows: `[1,null] [null,"é🦉/"]`},
		{Name: "other letter case", Schema: idNote, File: `{"ID":1,"Note":"a","note":"b","NOTE":"c"}`, Rows: `[1,"b"]`},
		{Name: "anything as text", Schema: "s=string", File: `{"s":1.10} {"s":{"a": [1]}}`, Rows: `["1.10"] ["{\"a\": [1]}"]`},
		{Name: "numbers", Schema: "n=int, d=double", File: `{"n":"12","d":NaN} {"n":1.000,"d":1e2}`, Rows: `[12,"NaN"] [1,100]`},
		{Name: "patterns", Options: `date_format="dd/MM/yyyy"`, Schema: "d=date", File: `{"d":"01/02/2024"}`, Rows: `["2024-02-01"]`},
		{Name: "no key", Schema: idNote, File: `{"data":[]}`, Rows: `[null,null]`, Warning: "none of the schema's columns"},
		{Name: "repeated key", Schema: idNote, File: `{"id":1,"id":2}`, Error: "column id: the key is there twice"},
		{Name: "fraction", Schema: idNote, File: `{"id":1.5}`, Error: `cannot read "1.5" as int`},
		{Name: "nested fault", Schema: "r={n=int}", File: "{}\n" + `{"r":{"n":[1]}}`, Error: `line 2, column r.n: cannot read "[1]" as int`},
	})
}

func TestInference(t *testing.T) {
	asJSON.Check(t, []texttest.Case{
		{Name: "scalars", File: `{"i":1,"s":"007","n":"12","p":1.10,"b":true,"big":12345678901234567890,"d":"2024-01-31","z":null}`,
			Columns: "i bigint, s string, n string, p decimal(18,2), b boolean, big numeric, d date, z string",
			Rows:    `[1,"007","12",1.10,true,12345678901234567890,"2024-01-31",null]`},
		{Name: "nested", File: `{"r":{"a":1,"t":["x"]},"e":[]} {"r":{"a":2},"e":[]}`, Columns: "r row<a bigint,t array<string>>, e json",
			Rows: `[{"a":1,"t":["x"]},[]] [{"a":2,"t":null},[]]`},
		{Name: "maps", File: `{"m":{"a":1}} {"m":{"b":1}} {"m":{"c":1}}`, Columns: "m json", Rows: `[{"a":1}] [{"b":1}] [{"c":1}]`},
		{Name: "mixed", File: `{"v":1} {"v":"1"}`, Columns: "v json", Rows: `[1] ["1"]`, Warning: "several kinds"},
		{Name: "keys of all files", File: `{"a":1}`, Second: `{"A":2}`, Rows: `[1,null] [null,2]`},
		{Name: "NaN", File: `{"d":1.5} {"d":"NaN"}`, Columns: "d double", Rows: `[1.5] ["NaN"]`},
	})
}

func TestAfterTheSample(t *testing.T) {
	line := `{"id":1,"r":{"a":1},"note":"` + strings.Repeat("x", 1000) + "\"}\n"
	text := strings.Repeat(line, 9000)
	for last, column := range map[string]string{`{"late":5}`: "late", `{"r":{"b":5}}`: "r.b", `{"id":"5"}`: "id", `{"id":5.5}`: "id", `{"note":5}`: "note"} {
		in, part := formattest.Input("a", []byte(text+last)), format.Part{From: int64(len(text))}
		r, err := asJSON.Describe(t, "", "", in)
		if err == nil {
			_, err = r.Rows(in, part)
		}
		texttest.Expect(t, last, err, "a, line 9001, column "+column+":")
		texttest.Expect(t, last, err, "set infer_from_all_rows = true")
		if r, err = asJSON.Describe(t, "infer_from_all_rows=true", "", in); err != nil {
			t.Fatal(err)
		}
		if rows, err := r.Rows(in, part); err != nil || !strings.Contains(rows[0], "5") {
			t.Errorf("%s: got %v, %v", last, rows, err)
		}
	}
}

func TestResumeAndCutLargeFile(t *testing.T) {
	records := make([]string, 20_000)
	for i := range records {
		records[i] = fmt.Sprintf(`{"id":%d,"note":"%s"}`, i, strings.Repeat(`\"`, i%50))
	}
	for _, text := range []string{strings.Join(records, "\n"), "[" + strings.Join(records, ",\n") + "]"} {
		in := formattest.Input("a", []byte(text))
		r, err := asJSON.Describe(t, "", idNote, in)
		if err != nil {
			t.Fatal(err)
		}
		rows := r.CheckResume(t, in)
		if len(rows) != len(records) || rows[19_951] != `[19951,"\""]` {
			t.Fatalf("%d rows", len(rows))
		}
		r.CheckCuts(t, in, rows, 300_007)
		if parts, _ := r.Decoder.(format.Cutter).Cut(t.Context(), in, in.Size/4+1); (len(parts) == 4) != (text[0] == '{') {
			t.Errorf("cut into %v", parts)
		}
	}
}

func TestRecordLimit(t *testing.T) {
	_, err := asJSON.Describe(t, "", "", texttest.Endless("{\"a\":1}\n{\"a\":\"", "x"))
	texttest.Expect(t, "error", err, "line 2: the record is longer than the limit of 64 MiB")
}

func TestWrite(t *testing.T) {
	asJSON.RoundTrip(t, "", "", texttest.AllTypes, texttest.AllRows...)
	table := texttest.Table(t, `d=double, ts=timestamp, m="map<int,date>", j=string`)
	table.Columns[3].Type = connector.JSON.Type()
	got, _, err := asJSON.Write(t, `date_format="d.M.yyyy"`, texttest.Batch(t, table, `[1,"2024-01-31 10:00:00",{"1":"2024-01-31"},"[1,\n2]"]`))
	if want := `{"d":1.0,"ts":"2024-01-31T10:00:00","m":{"1":"31.1.2024"},"j":[1, 2]}` + "\n"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

// The scanner accepts what the standard library does, and finds the same text in strings.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e+3,true,null],"b":{}}`, `"longer than a word \u00e9\ud83e\udd89\n é"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		s := &scanner{data: append(slices.Clip(content), ' ')}
		err := s.skip(0)
		s.peek()
		if s.sawNaN || err != nil && (strings.Contains(err.Error(), "half of a") || strings.Contains(err.Error(), "limit")) {
			return
		}
		if valid := json.Valid(content) && utf8.Valid(content); valid != (err == nil && s.p == len(s.data)) {
			t.Fatalf("valid is %v, but got %v at %d", valid, err, s.p)
		}
		var want string
		if s.p = 0; err == nil && s.peek() == '"' && json.Unmarshal(content, &want) == nil {
			if got, _ := s.text(); string(got) != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

// A file reads the same whole, in parts and through a narrow window.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{`{"a":1.50,"r":{"x":1,"z":{"w":"\n"}},"m":{"k":["p"]}}` + "\n" + `{"A":[1],"i8":"3","s":true}`, `[{"day":"2024-01-31"},{"day":null}]`} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, content []byte, declared bool) {
		fields, in := "", formattest.Input("a", content)
		if declared {
			fields = texttest.AllTypes
		}
		r, err := asJSON.Describe(t, "", fields, in)
		if err != nil {
			return
		}
		rows, err := r.Rows(in, format.Part{})
		if narrow, narrowErr := r.Rows(texttest.Narrow(content), format.Part{}); (err == nil) != (narrowErr == nil) || !slices.Equal(rows, narrow) {
			t.Fatalf("got %v, %v; through a narrow window %v, %v", rows, err, narrow, narrowErr)
		}
		if err == nil {
			r.CheckCuts(t, in, rows, in.Size/8+1)
		} else if !declared && !strings.Contains(err.Error(), "twice") && !bytes.Contains(content, []byte("NaN")) && !bytes.Contains(content, []byte("Infinity")) {
			t.Fatalf("the sample does not fit %s: %v", r.Columns(), err)
		}
	})
}

func BenchmarkJSON(b *testing.B) { asJSON.Benchmark(b, "") }
