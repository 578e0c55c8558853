package excel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/cells"
)

// table is the chosen sheet of one file, positioned below any header.
type table struct {
	name   string // for messages
	read   sheet
	ahead  []row    // rows that were read in search of the header
	header []string // nil when there is none
	top    int64    // the last row that is not data
}

func (t *table) fault(row int64, column string, err error) error {
	return &format.Error{File: t.name, Line: row, Column: column, Err: err}
}

// next returns false after the last row.
func (t *table) next() (row, bool, error) {
	if len(t.ahead) > 0 {
		r := t.ahead[0]
		t.ahead = t.ahead[1:]
		return r, true, nil
	}
	return t.readRow()
}

func (t *table) readRow() (row, bool, error) {
	r, err := t.read()
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is a fault
		return r, false, t.fault(r.number, "", err)
	}
	return r, err == nil, nil
}

func (d *decoder) open(in *format.Input) (*table, error) {
	t := &table{name: in.Name, top: d.SkipRows}
	book, err := openWorkbook(in)
	if err != nil {
		return nil, t.fault(0, "", err)
	}
	index, err := d.chooseSheet(in.Name, book.names)
	if err == nil {
		t.name = fmt.Sprintf("%s, sheet %s", in.Name, book.names[index])
		t.read, err = book.open(index)
	}
	if err != nil {
		return nil, t.fault(0, "", err)
	}
	// The last skipped row is often meant to be the header, so it is looked at.
	for filled, size := 0, 0; filled < cells.HeaderRows && size < maxRowBytes; {
		r, found, err := t.readRow()
		if err != nil {
			return nil, err
		} else if !found {
			break
		} else if r.number < d.SkipRows {
			continue
		}
		if r.cells = slices.Clone(r.cells); !r.isEmpty() {
			filled++
		}
		for i, c := range r.cells {
			r.cells[i].text, size = bytes.Clone(c.text), size+len(c.text)+64
		}
		t.ahead = append(t.ahead, r)
	}
	if err := d.findHeader(t); err != nil {
		return nil, err
	}
	t.ahead = slices.DeleteFunc(t.ahead, func(r row) bool { return r.number <= t.top })
	return t, nil
}

func (d *decoder) chooseSheet(file string, names []string) (int, error) {
	all := fmt.Sprintf("%.300s", strings.Join(names, ", "))
	if len(names) == 0 {
		return 0, errors.New("the workbook has no worksheet")
	}
	if d.SheetName == "" {
		if len(names) > 1 {
			d.notes.Once("sheets", "sheet_name", fmt.Sprintf("%s has the sheets %s, and only the first is read", file, all))
		}
		return 0, nil
	}
	// Excel itself takes no notice of case in these names.
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, d.SheetName) }); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("there is no sheet %q; set sheet_name to one of %s", d.SheetName, all)
}

func (r row) isEmpty() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isBlank() })
}

func (c *cell) isBlank() bool { return c.kind == textCell && len(bytes.TrimSpace(c.text)) == 0 }

func (r row) texts() []string {
	var texts []string
	for _, c := range r.cells {
		texts = append(append(texts, make([]string, int(c.column)-len(texts))...), string(c.appendText(nil)))
	}
	return texts
}

// named returns how many of the schema's columns a row names, and whether those are in their places.
func (d *decoder) named(texts []string) (n int, inOrder bool) {
	positions, _ := cells.Match(cells.Names(texts), d.declared)
	inOrder = true
	for i, position := range positions {
		if position >= 0 {
			n, inOrder = n+1, inOrder && position == i
		}
	}
	return n, inOrder
}

func (d *decoder) findHeader(t *table) error {
	told, wanted := d.UseHeaderLine != nil, d.declared == nil
	if told {
		wanted = *d.UseHeaderLine
	}
	// Each run of empty rows becomes one, which is all that sets a title apart.
	var rows [][]string
	var numbers []int64
	for _, r := range t.ahead {
		if r.isEmpty() {
			continue
		}
		if len(rows) > 0 && numbers[len(rows)-1] < r.number-1 {
			rows, numbers = append(rows, nil), append(numbers, r.number-1)
		}
		rows, numbers = append(rows, r.texts()), append(numbers, r.number)
	}
	if len(rows) > 0 && numbers[0] == d.SkipRows {
		named, inOrder := d.named(rows[0])
		switch {
		case wanted && (named > 0 || d.declared == nil && cells.FindHeader(rows, nil) == 0):
			return d.takeHeader(t, rows[:1], numbers[0])
		case !told && named == len(d.declared) && !inOrder:
			return t.fault(numbers[0], "", errors.New("the skipped header has the schema's columns in other places; set excel_use_header_line = true to read them by name"))
		}
		rows, numbers = rows[1:], numbers[1:]
	}
	at := cells.FindHeader(rows, d.declared)
	if at < 0 || (told && !wanted) {
		return nil
	}
	if !wanted {
		// One name, further down, may as well be a value.
		if named, _ := d.named(rows[at]); named < len(d.declared) || (named == 1 && at > 0) {
			return nil
		}
		d.notes.Once("header", "excel_use_header_line", "the sheet names the schema's columns at its top, so that row is read as a header; set this option to say so, or to read it as data")
	}
	return d.takeHeader(t, rows[:at+1], numbers[at])
}

// takeHeader takes the last of some rows for the header, and those before it for a title.
func (d *decoder) takeHeader(t *table, rows [][]string, number int64) error {
	t.header, t.top = rows[len(rows)-1], number
	if i := slices.IndexFunc(t.header, cells.IsValue); i >= 0 && d.declared == nil && d.UseHeaderLine == nil {
		return t.fault(number, "", fmt.Errorf("the header looks like a row of data, as it holds %.40q; if the sheet has no header, set excel_use_header_line = false, and otherwise true", t.header[i]))
	}
	if i := slices.IndexFunc(rows[:len(rows)-1], func(texts []string) bool { return texts != nil }); i >= 0 {
		d.notes.Once("title", "skip_header_row_number", fmt.Sprintf("in %s, the rows above the header in row %d are passed over as a title, from %.40q on", t.name, number, strings.TrimSpace(strings.Join(rows[i], " "))))
	}
	return nil
}

// names returns names for the first columns of the sheet, at least as many as its header has.
func (t *table) names(width int) []string {
	return cells.Names(append(slices.Clip(t.header), make([]string, max(width-len(t.header), 0))...))
}
