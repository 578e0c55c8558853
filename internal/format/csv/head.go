package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// head is what the top of a file says about the rest.
type head struct {
	dialect
	header []string // as written; nil when there is none
	width  int      // fields in the header or the first record; 0 when the file has no record
}

// preview is the top of a file as one dialect reads it.
type preview struct {
	dialect
	rows   [][]string
	starts []int // of each row in the window, and of what follows the last
	err    error // that ended it early
	top    int   // the header, or else the first row that is not empty; -1 if there is none
	named  int   // how many of the expected columns that row names
}

// readHead works out a file's dialect and header, and leaves the window at its first record.
func (d *decoder) readHead(w *textio.Window) (head, error) {
	header, told := d.dialect.quotes && d.declared == nil, d.UseHeaderLine != nil && d.dialect.quotes
	if told {
		header = *d.UseHeaderLine
	}
	// The last skipped line is often meant to be the header, so it is looked at.
	skip := d.SkipLines
	peek := skip > 0 && d.dialect.quotes && (d.declared != nil || !told)
	if peek {
		skip--
	}
	if err := d.skipLines(w, skip); err != nil {
		return head{}, err
	}
	if peek {
		p, err := d.choose(w, d.dialect, true)
		if err != nil {
			return head{}, err
		}
		isHeader := p.top == 0 && (p.named > 0 || d.declared == nil && (len(p.rows) == 1 || len(p.rows[0]) >= len(p.rows[1])))
		if isHeader && !header && p.named == len(d.declared) && !d.inOrder(p.rows[0]) {
			return head{}, w.ErrorAt(w.Offset(), "", errors.New("the skipped header has the schema's columns in another order; set csv_use_header_line = true to read them by name"))
		}
		if !isHeader || !header {
			if err := d.skipLines(w, 1); err != nil {
				return head{}, err
			}
		}
	}
	given, err := d.takeHint(w)
	if err != nil {
		return head{}, err
	}
	mayBeHeader := !told && d.dialect.quotes && d.SkipLines == 0
	p, err := d.choose(w, given, header || mayBeHeader)
	if err == nil && !header && mayBeHeader {
		if header = p.top >= 0 && p.named == len(d.declared); header {
			d.notes.Once("header", "csv_use_header_line", "the file names the schema's columns at its top, so that row is read as a header; set this option to say so, or to read it as data")
		} else {
			p, err = d.choose(w, given, false)
		}
	}
	if err != nil || p.top < 0 {
		return head{dialect: p.dialect}, err
	}
	if !header {
		return head{dialect: p.dialect, width: len(p.rows[p.top])}, nil
	}
	return d.takeHeader(w, p)
}

func (d *decoder) inOrder(header []string) bool {
	positions, err := cells.Match(cells.Names(header), d.declared)
	for i, position := range positions {
		if position >= 0 && position != i {
			return false
		}
	}
	return err == nil
}

func (d *decoder) skipLines(w *textio.Window, n int64) error {
	lines := newScanner(dialect{rowEnd: d.dialect.rowEnd})
	for range n {
		if found, err := lines.next(w); !found {
			return err
		}
	}
	return nil
}

// takeHint consumes the line sep=; with which a file tells Excel its separator.
func (d *decoder) takeHint(w *textio.Window) (dialect, error) {
	given, rest := d.dialect, w.Data[w.Pos:]
	const size = len("sep=;")
	if !given.quotes || given.rowEnd != "" || len(rest) <= size || !hasPrefix(rest, "sep=") || !strings.Contains(separators, string(rest[size-1])) || (rest[size] != '\r' && rest[size] != '\n') {
		return given, nil
	}
	if d.FieldDelimiter == "" {
		given.separator = string(rest[size-1])
	}
	return given, d.skipLines(w, 1)
}

func (d *decoder) takeHeader(w *textio.Window, p preview) (head, error) {
	h := head{dialect: p.dialect, header: p.rows[p.top], width: len(p.rows[p.top])}
	w.Pos = p.starts[p.top]
	if slices.ContainsFunc(h.header, func(cell string) bool { return !utf8.ValidString(cell) || strings.Contains(cell, "\x00") }) {
		return h, w.ErrorAt(w.Offset(), "", cells.ErrEncoding)
	}
	if i := slices.IndexFunc(h.header, cells.IsValue); i >= 0 && d.declared == nil {
		doubt := fmt.Sprintf("the header looks like a row of data, as it holds %.40q; if the file has no header, set csv_use_header_line = false", h.header[i])
		if d.UseHeaderLine == nil {
			return h, w.ErrorAt(w.Offset(), "", errors.New(doubt+", and otherwise true"))
		}
		d.notes.Once("data", "csv_use_header_line", doubt)
	}
	if i := slices.IndexFunc(p.rows[:p.top], hasText); i >= 0 {
		d.notes.Once("title", "skip_header_row_number", fmt.Sprintf("the lines above the header %.40q are passed over as a title, from %.40q on", strings.Join(h.header, p.separator), strings.Join(p.rows[i], p.separator)))
	}
	w.Pos = p.starts[p.top+1]
	return h, nil
}

func hasText(row []string) bool {
	return slices.ContainsFunc(row, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// separators are those that a CSV file may have without saying so.
const separators = ",;\t|"

// choose previews the file in the dialect that suits it best, reading on until it has seen a row.
func (d *decoder) choose(w *textio.Window, given dialect, header bool) (preview, error) {
	for {
		best := d.preview(w, given, header)
		open := given.quotes && given.separator == "," && d.FieldDelimiter == ""
		// A job that SeaTunnel can run has commas.
		if !header && d.declared != nil && (len(d.declared) == 1 || best.width() >= len(d.declared)) {
			open = false
		}
		for _, separator := range separators[1:] {
			if other := given; open && bytes.IndexByte(w.Data[w.Pos:], byte(separator)) >= 0 {
				other.separator = string(separator)
				if p := d.preview(w, other, header); p.width() > 1 && slices.Compare(p.score(), best.score()) > 0 {
					best = p
				}
			}
		}
		if best.top >= 0 || best.err == nil {
			return best, nil
		}
		if !errors.Is(best.err, errShort) {
			w.Pos = best.starts[len(best.rows)]
			_, err := newScanner(best.dialect).next(w)
			return best, err
		}
		if err := w.Fill(); err != nil {
			return best, err
		}
	}
}

func (d *decoder) preview(w *textio.Window, in dialect, header bool) preview {
	p := d.previewAs(w, in, header)
	if !header || !in.quotes || !bytes.Contains(w.Data[w.Pos:], []byte(in.separator+" ")) {
		return p
	}
	// Only a header shows that the spaces are for looks: in data they may be part of the values.
	in.padded = true
	if padded := d.previewAs(w, in, true); padded.width() > 1 {
		s := newScanner(in)
		_, _ = s.scan(w.Data, padded.starts[padded.top], w.EOF)
		if !slices.ContainsFunc(s.fields[1:], func(f field) bool { return !s.followsSpace(f) }) {
			return padded
		}
	}
	return p
}

func (s *scanner) followsSpace(f field) bool {
	if f.quoted {
		f.start--
	}
	return s.data[f.start-1] == ' ' && s.separator != " "
}

func (d *decoder) previewAs(w *textio.Window, in dialect, header bool) preview {
	p, s := preview{dialect: in, starts: []int{w.Pos}}, newScanner(in)
	wanted := cells.HeaderRows
	for at := w.Pos; wanted > 0 && (at < len(w.Data) || !w.EOF); {
		if at, p.err = s.scan(w.Data, at, w.EOF); p.err != nil {
			break
		}
		row := make([]string, len(s.fields))
		for i, f := range s.fields {
			row[i] = string(s.text(f))
		}
		if hasText(row) || (!header && !s.blankFrom(0)) || (!header && len(row) > 1) {
			wanted--
		} else if n := len(p.rows); n > 0 && p.rows[n-1] == nil {
			p.starts[n] = at // a run of empty rows counts as one
			continue
		} else {
			row = nil
		}
		p.rows, p.starts = append(p.rows, row), append(p.starts, at)
	}
	if !header {
		p.top = slices.IndexFunc(p.rows, func(row []string) bool { return row != nil })
	} else if p.top = cells.FindHeader(p.rows, d.declared); p.top >= 0 {
		positions, _ := cells.Match(cells.Names(p.rows[p.top]), d.declared)
		p.named = len(slices.DeleteFunc(positions, func(position int) bool { return position < 0 }))
	}
	return p
}

func (p *preview) width() int {
	if p.top < 0 {
		return 0
	}
	return len(p.rows[p.top])
}

// score ranks dialects: by the columns named, then by the rows as wide as the first, then by width.
func (p *preview) score() []int {
	if p.width() < 2 {
		return []int{p.named, 0, 0}
	}
	even := 0
	for _, row := range p.rows[p.top:] {
		if len(row) == p.width() {
			even++
		}
	}
	return []int{p.named, even, p.width()}
}
