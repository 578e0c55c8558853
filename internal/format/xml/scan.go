package xml

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

var (
	errDeep   = fmt.Errorf("elements are nested deeper than the limit of %d levels", textio.MaxDepth)
	errWide   = fmt.Errorf("the rows have more than the limit of %d values", textio.MaxColumns)
	errNested = errors.New("the element holds other elements, where a column takes text; declare a schema without it")
)

// value is an attribute or child of a row's element.
type value struct {
	name         string
	text         []byte
	line         int
	null, nested bool
}

// file finds the rows of a document. No entity of a DTD is expanded, and nothing is fetched.
type file struct {
	*decoder
	name   string
	source *source
	tokens *xml.Decoder
	depth  int
	values []value // of the current row
	rows   int64
	other  string // the first element below the root
}

// source feeds the tokenizer, and stops it before a token or row grows past the limit.
type source struct {
	*textio.Window
	mark int64
	err  error
}

func (s *source) ReadByte() (byte, error) {
	for s.Pos == len(s.Data) {
		if s.EOF {
			return 0, io.EOF
		}
		if s.Offset()-s.mark > textio.MaxRecord {
			return 0, textio.ErrTooLong
		}
		if s.err = s.Fill(); s.err != nil {
			return 0, s.err
		}
	}
	s.Pos++
	return s.Data[s.Pos-1], nil
}

func (s *source) Read(p []byte) (n int, err error) {
	for ; n < len(p) && err == nil; n++ {
		if p[n], err = s.ReadByte(); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (d *decoder) open(in *format.Input) (*file, error) {
	w, err := textio.Open(in, 0, 0)
	if err != nil {
		return nil, err
	}
	f := &file{decoder: d, name: in.Name, source: &source{Window: w}}
	f.tokens = xml.NewDecoder(f.source)
	// The option encoding decides. Where it is wrong, the text fails as not UTF-8.
	f.tokens.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return f, nil
}

func (f *file) line() int {
	line, _ := f.tokens.InputPos()
	return line
}

func (f *file) errorAt(line int, column string, cause error) error {
	return &format.Error{File: f.name, Line: int64(line), Column: column, Err: cause}
}

// token returns nil at the end of the document.
func (f *file) token() (xml.Token, error) {
	token, err := f.tokens.Token()
	if err != nil {
		return nil, f.explain(err)
	}
	switch token.(type) {
	case xml.StartElement:
		if f.depth++; f.depth > textio.MaxDepth {
			return nil, f.errorAt(f.line(), "", errDeep)
		}
	case xml.EndElement:
		f.depth--
	}
	return token, nil
}

func (f *file) explain(err error) error {
	var syntax *xml.SyntaxError
	switch {
	case f.source.err != nil:
		return f.source.err
	case errors.Is(err, io.EOF):
		return nil
	case !errors.As(err, &syntax):
	case strings.Contains(syntax.Msg, "UTF-8"), strings.Contains(syntax.Msg, "U+0000"):
		err = cells.ErrEncoding
	default:
		err = fmt.Errorf("not well-formed XML: %.200s", syntax.Msg)
	}
	return f.errorAt(f.line(), "", err)
}

// next reads the next row into values.
func (f *file) next() (found bool, err error) {
	for {
		f.source.mark = f.source.Offset()
		token, err := f.token()
		switch token := token.(type) {
		case nil:
			if err == nil && f.rows == 0 && f.other != "" {
				f.notes.Once("rows", "xml_row_tag", fmt.Sprintf("%s has no <%s> and so no rows; it does have <%s>", f.name, f.RowTag, f.other))
			}
			return false, err
		case xml.CharData:
			if f.depth == 0 && len(bytes.TrimSpace(token)) > 0 {
				return false, f.errorAt(f.line(), "", fmt.Errorf("not XML: %.40q stands outside any element", bytes.TrimSpace(token)))
			}
		case xml.StartElement:
			if token.Name.Local == localName(f.RowTag) {
				f.rows++
				err := f.readRow(token)
				return err == nil, err
			}
			if f.other == "" && f.depth == 2 {
				f.other = token.Name.Local
			}
		}
	}
}

func (f *file) add(name string) *value {
	if len(f.values) < cap(f.values) {
		f.values = f.values[:len(f.values)+1]
	} else {
		f.values = append(f.values, value{})
	}
	v := &f.values[len(f.values)-1]
	*v = value{name: name, text: v.text[:0], line: f.line()}
	return v
}

const instanceSpace = "http://www.w3.org/2001/XMLSchema-instance"

func (f *file) readRow(start xml.StartElement) error {
	f.values = f.values[:0]
	attributes, elements, passed := f.UseAttributes == nil || *f.UseAttributes, f.UseAttributes == nil || !*f.UseAttributes, false
	for _, a := range start.Attr {
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Space != instanceSpace {
			if passed = !attributes; attributes {
				v := f.add(a.Name.Local)
				v.text = append(v.text, a.Value...)
			}
		}
	}
	for row := f.depth; f.depth >= row; {
		token, err := f.token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if token.Name.Local == start.Name.Local && (f.depth > row+1 || !elements) {
				return f.errorAt(f.line(), "", fmt.Errorf("a <%s> stands inside another; rows cannot be nested", f.RowTag))
			}
			if !elements {
				passed = true
			} else if f.depth > row+1 {
				f.values[len(f.values)-1].nested = true
			} else {
				f.addElement(token)
			}
		case xml.CharData:
			if elements && f.depth == row+1 {
				v := &f.values[len(f.values)-1]
				v.text = append(v.text, token...)
			} else if f.depth == row && len(bytes.TrimSpace(token)) > 0 {
				f.notes.Once("text", "xml_row_tag", fmt.Sprintf("%s has text directly inside <%s>, which no column takes", f.name, f.RowTag))
			}
		}
		if len(f.values) > textio.MaxColumns {
			return f.errorAt(f.line(), "", errWide)
		}
	}
	for _, v := range f.values {
		if v.nested && v.name == start.Name.Local {
			return f.errorAt(v.line, "", fmt.Errorf("a <%s> stands inside another; rows cannot be nested", f.RowTag))
		}
	}
	if passed && len(f.values) == 0 {
		f.notes.Once("form", "xml_use_attr_format", fmt.Sprintf("%s has rows whose values are only in the other form, so they are all NULL", f.name))
	}
	return nil
}

func (f *file) addElement(start xml.StartElement) {
	v := f.add(start.Name.Local)
	for _, a := range start.Attr {
		if a.Name.Local == "nil" && (a.Name.Space == instanceSpace || a.Name.Space == "xsi") {
			v.null = a.Value == "true" || a.Value == "1"
		} else if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && f.habits != nil {
			f.notes.Once("attribute", "schema", fmt.Sprintf("%s has attributes on the elements of a row, such as %s on <%s>, which no column takes", f.name, a.Name.Local, v.name))
		}
	}
}
