// Package xml reads and writes XML in which each row is one element.
package xml

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// Layout holds the options that reading and writing share.
type Layout struct {
	RowTag         string `opt:"xml_row_tag" default:"RECORD" help:"The element that holds one row, at any depth."`
	UseAttributes  *bool  `opt:"xml_use_attr_format" help:"Whether a row's values are attributes or child elements. Unset, they are written as elements and read from both."`
	FieldDelimiter string `opt:"field_delimiter,delimiter" help:"What separates the fields of a value of type row. Unset, such a value is JSON."`
	BytesFormat    string `opt:"bytes_format" enum:"raw,base64" default:"raw" help:"How a field holds bytes. Raw bytes can only be written if they are UTF-8 text."`
}

// ReadOptions are the options of a source.
type ReadOptions struct {
	Layout
	textio.Inference
	NullFormat       *string `opt:"null_format" help:"The text that stands for NULL."`
	DecimalSeparator string  `opt:"decimal_separator" help:"The decimal mark, \".\" or \",\". Unset, each column must show which it has."`
}

type decoder struct {
	ReadOptions
	style  *cells.Style
	notes  textio.Notes
	habits map[string]cells.Habit // nil when the schema is declared
}

// NewDecoder returns the reader of XML files.
func NewDecoder(s format.Settings, o ReadOptions) (format.Decoder, error) {
	style, err := cells.NewStyle(s.Spellings, o.DecimalSeparator)
	return &decoder{ReadOptions: o, style: style, notes: textio.Notes{Warn: s.Warn}},
		errors.Join(err, checkName("xml_row_tag", localName(o.RowTag)))
}

func localName(name string) string { return name[strings.IndexByte(name, ':')+1:] }

func (d *decoder) isNull(v value) bool {
	return v.null || (d.NullFormat != nil && string(v.text) == *d.NullFormat)
}

func (d *decoder) Describe(ctx context.Context, declared *connector.Table, files iter.Seq2[*format.Input, error]) (*connector.Table, error) {
	if declared != nil {
		if d.InferFromAllRows {
			d.notes.Warn("infer_from_all_rows", "has no effect with a schema")
		}
		return declared, nil
	}
	table, positions, survey := &connector.Table{}, map[string]int{}, d.style.NewSurvey()
	var name string
	empty := map[int]bool{}
	err := d.Sample(files, func(in *format.Input, budget int64) (int64, error) {
		name = in.Name
		f, err := d.open(in)
		if err != nil {
			return 0, err
		}
		for f.tokens.InputOffset() < budget && ctx.Err() == nil {
			if found, err := f.next(); !found {
				return f.tokens.InputOffset(), err
			}
			for _, v := range f.values {
				i, known := positions[v.name]
				if !known {
					i, positions[v.name] = len(positions), len(positions)
					table.Columns = append(table.Columns, connector.Column{Name: v.name})
				}
				if i >= textio.MaxColumns {
					return 0, f.errorAt(v.line, "", errWide)
				} else if v.nested {
					return 0, f.errorAt(v.line, v.name, errNested)
				} else if !d.isNull(v) {
					if survey.Add(i, v.text); len(v.text) == 0 {
						empty[i] = true
					}
				}
			}
		}
		return f.tokens.InputOffset(), ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	if len(table.Columns) == 0 {
		return nil, &format.Error{File: name, Err: fmt.Errorf("there is no <%s> with values to take the columns from; check xml_row_tag and xml_use_attr_format, or declare a schema", d.RowTag)}
	}
	d.habits = map[string]cells.Habit{}
	for i := range table.Columns {
		c, habit := &table.Columns[i], survey.Habit(i)
		t, doubt := survey.Type(i)
		if c.Type = t; doubt != "" {
			d.notes.Warn("schema", fmt.Sprintf("column %s is read as text: %s", c.Name, doubt))
		} else if empty[i] && t.Kind != connector.String {
			d.notes.Warn("schema", fmt.Sprintf(`column %s is read as %s, and its empty values as NULL; declare it as string to keep them, or set null_format = "" to end this warning`, c.Name, t))
		}
		habit.Inferred = true
		d.habits[c.Name] = habit
	}
	return table, nil
}

// Read resumes by counting rows, since an element means nothing without those around it.
func (d *decoder) Read(ctx context.Context, in *format.Input, s format.Selection, part format.Part, emit format.Emit) error {
	f, err := d.open(in)
	if err != nil {
		return err
	}
	for f.rows < part.Skip && ctx.Err() == nil {
		if found, err := f.next(); !found {
			return err
		}
	}
	r := d.newRowReader(s)
	return textio.Pump(ctx, r.rows, emit, func() (bool, error) {
		found, err := f.next()
		if found {
			err = r.append(f)
		}
		return found, err
	}, func() format.Part { return format.Part{Skip: f.rows} })
}

type rowReader struct {
	*decoder
	rows    *connector.Builder
	columns []string
	targets []int
	decode  []cells.Decode
	// Rows mostly have the same names in the same order, so the last match is kept.
	names     []string
	positions []int
}

func (d *decoder) newRowReader(s format.Selection) *rowReader {
	r := &rowReader{decoder: d, rows: connector.NewBuilder(s.Out), columns: s.Table.ColumnNames(), targets: s.Targets()}
	for i, c := range s.Out.Columns {
		r.decode = append(r.decode, d.valueDecoder(r.rows.Column(i), d.habits[c.Name]))
	}
	return r
}

func (d *decoder) valueDecoder(out *connector.ColumnBuilder, habit cells.Habit) cells.Decode {
	t := out.Type()
	if t.Kind == connector.Bytes && d.BytesFormat == "base64" {
		return out.AppendParsed
	}
	if t.Kind != connector.Row {
		return d.style.Decoder(out, habit)
	}
	whole, fields, delimiter := d.style.Decoder(out, habit), make([]cells.Decode, len(t.Fields)), d.FieldDelimiter
	for i := range fields {
		fields[i] = d.valueDecoder(out.Child(i), habit)
	}
	return func(text []byte) error {
		if delimiter == "" || len(text) == 0 {
			return whole(text)
		}
		parts := strings.SplitN(string(text), delimiter, len(fields)+1)
		if len(parts) > len(fields) {
			return fmt.Errorf("%.60q has more parts than %s has fields", text, t)
		}
		for i, decode := range fields {
			if i >= len(parts) || parts[i] == "" {
				out.Child(i).AppendNull()
			} else if err := decode([]byte(parts[i])); err != nil {
				return err
			}
		}
		out.EndNested()
		return nil
	}
}

func (r *rowReader) match(values []value) (err error) {
	if slices.EqualFunc(values, r.names, func(v value, name string) bool { return v.name == name }) {
		return nil
	}
	r.names = r.names[:0]
	for _, v := range values {
		r.names = append(r.names, v.name)
	}
	if r.positions, err = cells.Match(r.names, r.columns); err != nil {
		return err
	}
	if len(values) > 0 && slices.Max(r.positions) < 0 && r.habits == nil {
		r.notes.Once("unmatched", "schema", fmt.Sprintf("some rows have none of the schema's columns and are all NULL; they have %.200s", strings.Join(r.names, ", ")))
	}
	return nil
}

func (r *rowReader) append(f *file) error {
	if err := r.match(f.values); err != nil {
		return f.errorAt(f.line(), "", err)
	}
	for i, v := range f.values {
		var err error
		switch position := r.positions[i]; {
		case position < 0 && r.habits != nil && !r.isNull(v):
			err = errors.New("the rows that the columns were inferred from have no such value; " + cells.Reinfer)
		case position < 0 || r.targets[position] < 0:
		case r.rows.Column(r.targets[position]).Len() > r.rows.Len():
			err = errors.New("the row has it twice; a column takes one value, so make the repeated element xml_row_tag, or leave it out of the schema")
		case v.nested:
			err = errNested
		case r.isNull(v):
			r.rows.Column(r.targets[position]).AppendNull()
		default:
			err = r.decode[r.targets[position]](v.text)
		}
		if err != nil {
			return f.errorAt(v.line, v.name, err)
		}
	}
	for i := range r.decode {
		if out := r.rows.Column(i); out.Len() == r.rows.Len() {
			out.AppendNull()
		}
	}
	return nil
}
