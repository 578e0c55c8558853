package xml

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// WriteOptions are the options of a sink.
type WriteOptions struct {
	Layout
	RootTag string `opt:"xml_root_tag" default:"RECORDS" help:"The element around the rows."`
}

type encoder struct {
	WriteOptions
	style    *cells.Style
	encoding string
}

// NewEncoder returns the writer of XML files.
func NewEncoder(s format.Settings, o WriteOptions) (format.Encoder, error) {
	style, err := cells.NewStyle(s.Spellings, "")
	if o.RootTag == o.RowTag {
		err = errors.Join(err, connector.BadOption("xml_root_tag", "must differ from xml_row_tag"))
	}
	return &encoder{o, style, cmp.Or(s.Encoding, "UTF-8")}, errors.Join(err, checkName("xml_root_tag", o.RootTag), checkName("xml_row_tag", o.RowTag))
}

// isName asks the parser, which knows the letters that XML allows.
func isName(name string) bool {
	token, _ := xml.NewDecoder(strings.NewReader("<" + name + "/>")).Token()
	start, ok := token.(xml.StartElement)
	return ok && start.Name.Local == name && !strings.Contains(name, ":") && name != "xmlns"
}

func checkName(option, name string) error {
	if !isName(name) {
		return connector.BadOption(option, "%q cannot name an XML element", name)
	}
	return nil
}

func (e *encoder) Check(t *connector.Table) error {
	var problems []error
	for _, c := range t.Columns {
		if !isName(c.Name) {
			problems = append(problems, fmt.Errorf("column %q cannot be a name in XML, which starts with a letter or _ and has no spaces; rename it in a transform", c.Name))
		}
	}
	return errors.Join(problems...)
}

func (e *encoder) NewWriter(w io.Writer, t *connector.Table) (format.Writer, error) {
	p := &rowPrinter{start: "\t<" + e.RowTag + ">", end: "\n\t</" + e.RowTag + ">"}
	if p.attributes = e.UseAttributes != nil && *e.UseAttributes; p.attributes {
		p.start, p.end = "\t<"+e.RowTag, "/>"
	}
	for _, c := range t.Columns {
		column := columnPrinter{"\n\t\t<" + c.Name + ">", "</" + c.Name + ">", e.valuePrinter(c.Type)}
		if p.attributes {
			column.start, column.end = " "+c.Name+`="`, `"`
		}
		p.columns = append(p.columns, column)
	}
	header := fmt.Appendf(nil, "<?xml version=\"1.0\" encoding=\"%s\"?>\n<%s>\n", e.encoding, e.RootTag)
	return &textio.Writer{To: w, Buffer: header, Row: p.appendRow, RowEnd: "\n", Footer: "</" + e.RootTag + ">\n"}, e.Check(t)
}

func (e *encoder) valuePrinter(t connector.Type) cells.Print {
	if t.Kind == connector.Bytes && e.BytesFormat != "base64" {
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			value := values.(*array.Binary).Value(row)
			if !utf8.Valid(value) || bytes.ContainsFunc(value, isForbidden) {
				return dst, errors.New(`the bytes are not text; set bytes_format = "base64"`)
			}
			return append(dst, value...), nil
		}
	}
	if t.Kind != connector.Row || e.FieldDelimiter == "" {
		return e.style.Printer(t, true)
	}
	fields := make([]cells.Print, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = e.valuePrinter(f.Type)
	}
	return func(dst []byte, values arrow.Array, row int) (_ []byte, err error) {
		for i := 0; i < len(fields) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, e.FieldDelimiter...)
			}
			if field, start := values.(*array.Struct).Field(i), len(dst); !columns.IsNull(field, row) {
				if dst, err = fields[i](dst, field, row); bytes.Contains(dst[start:], []byte(e.FieldDelimiter)) {
					err = fmt.Errorf("its field %s holds field_delimiter; leave that option unset to write the value as JSON", t.Fields[i].Name)
				}
			}
		}
		return dst, err
	}
}

type rowPrinter struct {
	start, end string
	attributes bool
	columns    []columnPrinter
	scratch    []byte
}

type columnPrinter struct {
	start, end string
	print      cells.Print
}

// appendRow leaves NULLs out, which keeps them apart from empty text.
func (p *rowPrinter) appendRow(dst []byte, b connector.Batch, row int) (_ []byte, err error) {
	dst = append(dst, p.start...)
	for i, values := range b.Rows.Columns() {
		if columns.IsNull(values, row) {
			continue
		}
		c := &p.columns[i]
		if p.scratch, err = c.print(p.scratch[:0], values, row); err == nil {
			dst, err = p.escape(append(dst, c.start...), p.scratch)
		}
		if err != nil {
			return dst, b.ValueError(row, i, err)
		}
		dst = append(dst, c.end...)
	}
	return append(dst, p.end...), nil
}

func isForbidden(r rune) bool {
	return r < ' ' && !slices.Contains([]rune("\t\n\r"), r) || r == 0xFFFE || r == 0xFFFF
}

// escape refuses what XML cannot hold, where the library would put in a replacement character.
func (p *rowPrinter) escape(dst, text []byte) ([]byte, error) {
	for i, c := range text {
		switch {
		case c == '&':
			dst = append(dst, "&amp;"...)
		case c == '<':
			dst = append(dst, "&lt;"...)
		case c == '>':
			dst = append(dst, "&gt;"...)
		case c == '"' && p.attributes:
			dst = append(dst, "&quot;"...)
		case c == '\r', (c == '\n' || c == '\t') && p.attributes:
			dst = fmt.Appendf(dst, "&#%d;", c)
		default:
			if c < ' ' || c == 0xEF {
				if r, _ := utf8.DecodeRune(text[i:]); isForbidden(r) {
					return dst, fmt.Errorf("XML cannot hold the character %U; remove it in a transform, or write another format", r)
				}
			}
			dst = append(dst, c)
		}
	}
	return dst, nil
}
