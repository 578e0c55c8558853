// Package excel reads .xlsx and .xls workbooks, and writes .xlsx.
//
// It streams a sheet's XML itself. The row reader of excelize, the usual library, gives neither
// a cell's type nor its style, so a date cannot be told from a number, and it takes damaged XML
// for the end of the sheet.
package excel

import (
	"cmp"
	"errors"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// Excel's own limits.
const (
	maxRows      = 1 << 20
	maxColumns   = 1 << 14
	maxCellChars = 32_767
	maxSheetName = 31
	exactDigits  = 15 // that Excel shows, and keeps when a cell is edited
)

// Limits on what is read.
const (
	maxRowBytes  = 16 << 20
	maxHeldBytes = 512 << 20 // of an .xlsx file's shared strings, or a whole .xls file
)

// ReadOptions are the options of a source.
type ReadOptions struct {
	textio.Inference
	SheetName        string  `opt:"sheet_name" help:"The sheet to read. Unset, it is the first."`
	SkipRows         int64   `opt:"skip_header_row_number" min:"0" help:"Rows to pass over at the top of the sheet."`
	UseHeaderLine    *bool   `opt:"excel_use_header_line" help:"Whether the sheet names its columns in a header. Unset, it does if there is no schema, or if a row at its top names all the schema's columns."`
	SkipEmptyRows    *bool   `opt:"skip_empty_rows" help:"Whether an empty row is passed over, or read as NULLs. Unset, it is passed over with a warning."`
	NullFormat       *string `opt:"null_format" help:"Text that stands for NULL, such as #N/A. An empty cell is always NULL."`
	DecimalSeparator string  `opt:"decimal_separator" help:"The decimal mark, \".\" or \",\", of numbers that are stored as text."`
	FieldDelimiter   string  `opt:"field_delimiter,delimiter" help:"What separates the fields of a row in one cell, where that is not JSON. Unset, it is \\u0001."`
	Engine           string  `opt:"excel_engine" enum:"POI,EasyExcel" noeffect:"Culvert has one Excel reader, which streams" help:"SeaTunnel's choice of Excel library."`
	MaxFileSize      int64   `opt:"poi_excel_max_file_size" noeffect:"sheets are streamed, whatever their size" help:"SeaTunnel's limit for its POI reader."`
}

// WriteOptions are the options of a sink.
type WriteOptions struct {
	SheetName    string `opt:"sheet_name" help:"The name of the sheet. Unset, it is Sheet1."`
	SheetMaxRows int    `opt:"sheet_max_rows" default:"1048576" min:"2" max:"1048576" help:"Rows in a sheet, with its header. Further rows go to further sheets."`
	RowsInMemory int    `opt:"max_rows_in_memory" noeffect:"rows are written as they come" help:"SeaTunnel's limit on the rows that it holds."`
}

// NewDecoder returns a reader of workbooks.
func NewDecoder(s format.Settings, o ReadOptions) (format.Decoder, error) {
	style, err := cells.NewStyle(s.Spellings, o.DecimalSeparator)
	plain, plainErr := cells.NewStyle(format.Spellings{}, "")
	o.FieldDelimiter = cmp.Or(o.FieldDelimiter, "\x01")
	return &decoder{ReadOptions: o, style: style, plain: plain, notes: textio.Notes{Warn: s.Warn}}, errors.Join(err, plainErr)
}

// NewEncoder returns a writer of .xlsx files.
func NewEncoder(s format.Settings, o WriteOptions) (format.Encoder, error) {
	e := &encoder{sheetName: o.SheetName, sheetRows: cmp.Or(o.SheetMaxRows, maxRows), notes: textio.Notes{Warn: s.Warn}}
	var problems []error
	name := o.SheetName
	if utf16Length(name) > maxSheetName || strings.Trim(name, "'") != name || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`:\/?*[]`, r) }) {
		problems = append(problems, connector.BadOption("sheet_name", `Excel allows 31 characters, none of : \ / ? * [ ], and no apostrophe at either end`))
	}
	translate := func(option, pattern, unset string) string {
		code, err := formatCode(cmp.Or(pattern, unset))
		if err != nil {
			problems = append(problems, connector.BadOption(option, "%w", err))
		}
		return code
	}
	e.codes = []string{
		styleGeneral: "General", styleText: "@", styleWhole: "0",
		styleDate:            translate("date_format", s.DateFormat, "yyyy-MM-dd"),
		styleTimestamp:       translate("datetime_format", s.DatetimeFormat, "yyyy-MM-dd HH:mm:ss"),
		styleTimestampMillis: "yyyy-mm-dd hh:mm:ss.000",
		styleTime:            translate("time_format", s.TimeFormat, "HH:mm:ss"),
		styleTimeMillis:      "hh:mm:ss.000",
	}
	if s.DatetimeFormat != "" {
		e.codes[styleTimestampMillis] = e.codes[styleTimestamp]
	}
	if s.TimeFormat != "" {
		e.codes[styleTimeMillis] = e.codes[styleTime]
	}
	for places := 1; places <= exactDigits; places++ {
		e.codes = append(e.codes, "0."+strings.Repeat("0", places))
	}
	return e, errors.Join(problems...)
}

func utf16Length(text string) (n int) {
	for _, r := range text {
		if n++; r > 0xffff {
			n++
		}
	}
	return n
}
