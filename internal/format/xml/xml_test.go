package xml

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
	"github.com/culvert-data/culvert/internal/format/textio/texttest"
)

var asXML = texttest.Format[ReadOptions, WriteOptions]{Name: "xml", NewDecoder: NewDecoder, NewEncoder: NewEncoder}

const idNote = "id=int, note=string"

func TestRead(t *testing.T) {
	const both = `<a><RECORD id="1"><note>x</note></RECORD></a>`
	asXML.Check(t, []texttest.Case{
		{Name: "empty among numbers", File: `<a><RECORD n=""/><RECORD n="1"/></a>`, Rows: `[null] [1]`, Warning: "its empty values as NULL"},
		{Name: "elements", Schema: idNote, Options: "xml_row_tag=row", Rows: `[1," a&<b> "] [2,""] [null,null]`,
			File: "\ufeff" + `<?xml version="1.0" encoding="ISO-8859-1"?><a xmlns="u" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><b>
				<row><id> 1 </id><x><y/></x><note> a&amp;<!-- c --><![CDATA[<b>]]> </note></row></b><row><Note/><ID>2</ID></row><row><id/><note i:nil="true"/></row></a>`},
		{Name: "both forms", File: both, Columns: "id bigint, note string", Rows: `[1,"x"]`},
		{Name: "attributes only", Schema: idNote, Options: "xml_use_attr_format=true", File: both, Rows: `[1,null]`},
		{Name: "elements only", Schema: idNote, Options: "xml_use_attr_format=false", File: both, Rows: `[null,"x"]`},
		{Name: "the other form", Schema: idNote, Options: "xml_use_attr_format=false", File: `<RECORD id="1"/>`, Rows: `[null,null]`, Warning: "other form"},
		{Name: "another row tag", Schema: idNote, File: `<a><item id="1"/></a>`, Warning: "it does have <item>"},
		{Name: "row value", Schema: "r={a=int, b=string}", Options: `delimiter=";"`, File: `<RECORD r="1;x"/>`, Rows: `[{"a":1,"b":"x"}]`},
		{Name: "bad value", Schema: idNote, File: "<a>\n<RECORD>\n<id>1.5</id></RECORD></a>", Error: `line 3, column id: cannot read "1.5"`},
		{Name: "repeated", Schema: idNote, File: "<RECORD><id>1</id><id>2</id></RECORD>", Error: "twice"},
		{Name: "nested value", Schema: idNote, File: "<RECORD><note><b>x</b></note></RECORD>", Error: "holds other elements"},
		{Name: "nested rows", Schema: idNote, File: "<RECORD><RECORD><id>1</id></RECORD></RECORD>", Error: "rows cannot be nested"},
		{Name: "cut short", Schema: idNote, File: "<a><RECORD id=\"1\"/>\n", Error: "line 2: not well-formed XML: unexpected EOF"},
		{Name: "entities stay unexpanded", Schema: idNote, File: `<!DOCTYPE a [<!ENTITY e "x">]><RECORD note="&e;"/>`, Error: "entity &e;"},
		{Name: "not XML", Schema: idNote, File: "id,note\n", Error: "not XML"},
		{Name: "not UTF-8", Schema: idNote, File: "<RECORD note=\"caf\xe9\"/>", Error: "set encoding"},
		{Name: "too deep", Schema: idNote, File: strings.Repeat("<a>", 200), Error: "limit of 100 levels"},
	})
}

func TestValueAfterTheSample(t *testing.T) {
	r, err := asXML.Describe(t, "", "", formattest.Input("a", []byte(`<RECORD id="1"/>`)))
	if err == nil {
		_, err = r.Rows(formattest.Input("b", []byte(`<RECORD id="1" late="2"/>`)), format.Part{})
	}
	texttest.Expect(t, "error", err, "b, line 1, column late: the rows that the columns were inferred from have no such value")
}

func TestResume(t *testing.T) {
	var text strings.Builder
	for i := range 20_000 {
		text.WriteString(`<RECORD note="` + strings.Repeat("x", i%7) + `"/>`)
	}
	in := formattest.Input("a", []byte("<a>"+text.String()+"</a>"))
	r, err := asXML.Describe(t, "", idNote, in)
	if err != nil {
		t.Fatal(err)
	}
	if rows := r.CheckResume(t, in); len(rows) != 20_000 {
		t.Errorf("%d rows", len(rows))
	}
}

func TestRecordLimit(t *testing.T) {
	_, err := asXML.Describe(t, "", "", texttest.Endless("<RECORD><a>", "x"))
	texttest.Expect(t, "error", err, "longer than the limit of 64 MiB")
}

func TestWrite(t *testing.T) {
	for _, options := range []string{"", "xml_use_attr_format=true, bytes_format=base64"} {
		asXML.RoundTrip(t, options, options, texttest.AllTypes, texttest.AllRows...)
	}
	asXML.RoundTrip(t, `field_delimiter=";"`, `field_delimiter=";"`, "r={a=int, b=string}", `[{"a":null,"b":"x"}]`)
	table := texttest.Table(t, idNote)
	got, _, err := asXML.Write(t, "xml_root_tag=all, xml_row_tag=one", texttest.Batch(t, table, `[null,"<"]`))
	if want := "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<all>\n\t<one>\n\t\t<note>&lt;</note>\n\t</one>\n</all>\n"; err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
	_, _, err = asXML.Write(t, "", texttest.Batch(t, table, `[1,"\u0001"]`))
	texttest.Expect(t, "control character", err, "column note, key id=1: XML cannot hold the character U+0001")
	_, _, err = asXML.Write(t, "", texttest.Batch(t, texttest.Table(t, `"a b=\"1\""=int`), `[1]`))
	texttest.Expect(t, "name", err, "cannot be a name in XML")
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`<a><RECORD id="1"><note>x<![CDATA[y]]></note><d>2024-01-31</d></RECORD><RECORD/></a>`))
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := asXML.Describe(t, "", "", formattest.Input("a", content))
		if err != nil {
			return
		}
		if _, err := r.Rows(texttest.Narrow(content), format.Part{}); err != nil && !strings.Contains(err.Error(), "twice") {
			t.Fatalf("the sample does not fit %s: %v", r.Columns(), err)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(" a\r\n\t<\"&]]>é ", true)
	f.Add("", false)
	f.Fuzz(func(t *testing.T, text string, attributes bool) {
		rows, options := connector.NewBuilder(texttest.Table(t, "s=string")), ""
		if attributes {
			options = "xml_use_attr_format=true"
		}
		rows.Column(0).AppendString(text)
		rows.EndRow(connector.Insert)
		batch := rows.Take()
		if utf8.ValidString(text) && !strings.ContainsFunc(text, isForbidden) {
			content, _, _ := asXML.Write(t, options, batch)
			asXML.Check(t, []texttest.Case{{Schema: "s=string", File: content, Rows: texttest.Print(batch)[0]}})
		}
	})
}

func BenchmarkXML(b *testing.B) { asXML.Benchmark(b, "") }
