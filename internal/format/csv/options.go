// Package csv reads and writes CSV, and SeaTunnel's text format, which is CSV without quotes.
package csv

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/textio"
	"github.com/culvert-data/culvert/internal/javaregex"
)

// Layout holds the options that reading and writing share.
type Layout struct {
	FieldDelimiter string  `opt:"field_delimiter,delimiter" help:"What separates fields. Unset, text has \\u0001, and CSV is written with commas and read with whichever of comma, semicolon, tab and | the file has. To read text it may be a regular expression."`
	RowDelimiter   string  `opt:"row_delimiter" help:"What ends a row. Unset, it is written as \\n and read as \\n, \\r\\n or \\r."`
	NullFormat     *string `opt:"null_format" help:"The text that stands for NULL. Unset, it is an empty field without quotes."`
	NestedFormat   string  `opt:"nested_format" enum:"separators,json" default:"separators" help:"How a field holds an array, map or row: with \\u0002, \\u0003 and so on between its parts, or as JSON."`
	BytesFormat    string  `opt:"bytes_format" enum:"raw,base64" default:"raw" help:"How a field holds bytes. Raw bytes can only be written if they are UTF-8 text."`
}

// ReadOptions are the options of a source.
type ReadOptions struct {
	Layout
	textio.Inference
	UseHeaderLine    *bool  `opt:"csv_use_header_line" formats:"csv" help:"Whether each file names its columns in a header. Unset, it does if there is no schema, or if a row at its top names all the schema's columns."`
	SkipLines        int64  `opt:"skip_header_row_number" min:"0" help:"Lines to pass over at the top of each file."`
	SkipEmptyRows    *bool  `opt:"skip_empty_rows" help:"Whether a row of nothing but delimiters is passed over, or read as NULLs. Unset, it is passed over in a file with a header and several columns."`
	DecimalSeparator string `opt:"decimal_separator" help:"The decimal mark, \".\" or \",\". Unset, each column must show which it has."`
}

// WriteOptions are the options of a sink.
type WriteOptions struct {
	Layout
	Header         bool   `opt:"enable_header_write" help:"Start each file with the names of the columns."`
	QuoteMode      string `opt:"csv_string_quote_mode" formats:"csv" enum:"MINIMAL,ALL,NONE" default:"MINIMAL" help:"Which text goes in quotes. With NONE, text that needs them is an error."`
	EscapeFormulas *bool  `opt:"csv_escape_formulas" formats:"csv" help:"Put an apostrophe before text that a spreadsheet would take for a formula, which changes those values. Unset, such text is written as it is, with a warning."`
}

// dialect is how a file sets fields and records apart.
type dialect struct {
	separator string            // empty when a record is not divided, or pattern divides it
	pattern   *javaregex.Regexp // of the text format only
	rowEnd    string            // empty for any of LF, CRLF and CR
	quotes    bool
	padded    bool // a space follows each separator, and is not part of the field
}

func (o Layout) dialect(s format.Settings) (dialect, error) {
	d := dialect{separator: o.FieldDelimiter, rowEnd: o.RowDelimiter, quotes: s.Format != "text"}
	if d.separator == "" {
		if d.separator = "\x01"; d.quotes {
			d.separator = ","
		}
	}
	if d.rowEnd == "\n" || d.rowEnd == "\r\n" {
		d.rowEnd = ""
	}
	var problems []error
	if d.rowEnd == "" && strings.ContainsAny(d.separator, "\r\n") || d.rowEnd != "" && (strings.Contains(d.separator, d.rowEnd) || strings.HasPrefix(d.rowEnd, d.separator+d.separator)) {
		problems = append(problems, connector.BadOption("field_delimiter", "%q cannot be told from the end of a row", d.separator))
	}
	if d.quotes && strings.Contains(d.separator+d.rowEnd, `"`) {
		problems = append(problems, connector.BadOption("field_delimiter", "the delimiters of CSV cannot hold a quote"))
	}
	if null := o.NullFormat; null != nil && (d.breaks([]byte(*null)) || d.quotes && strings.HasPrefix(*null, `"`)) {
		problems = append(problems, connector.BadOption("null_format", "%q cannot stand in a field without quotes", *null))
	}
	return d, errors.Join(problems...)
}

// asPattern takes the separator for a regular expression, as SeaTunnel does when it reads text.
// What makes no sense as one, such as | or ^|^, means itself.
func (d dialect) asPattern() dialect {
	if utf8.RuneCountInString(d.separator) == 1 {
		return d
	}
	pattern, err := javaregex.Compile(d.separator)
	if err != nil {
		return d
	}
	if empty, _ := pattern.Matches(""); empty {
		return d
	}
	if literal, ok := pattern.Literal(); ok {
		d.separator = literal
	} else {
		d.separator, d.pattern = "", pattern
	}
	return d
}

func (o Layout) null() string {
	if o.NullFormat == nil {
		return ""
	}
	return *o.NullFormat
}
