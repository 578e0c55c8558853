package excel

import (
	"archive/zip"
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// The styles of every workbook that is written. Those of decimals follow, by their places.
const (
	styleGeneral = iota
	styleText
	styleWhole
	styleDate
	styleTimestamp
	styleTimestampMillis
	styleTime
	styleTimeMillis
	styleOnePlace
)

const (
	xmlHeader     = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	mainSpace     = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
	relationTypes = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	flushBytes    = 64 << 10
)

type encoder struct {
	sheetName string
	sheetRows int
	codes     []string // the number format of each style
	notes     textio.Notes
}

func (e *encoder) Check(t *connector.Table) error {
	if len(t.Columns) > maxColumns {
		return fmt.Errorf("table %s has %d columns, and a sheet holds %d; choose some with sink_columns", t.ID, len(t.Columns), maxColumns)
	}
	return nil
}

type writer struct {
	*encoder
	table   *connector.Table
	letters []string
	out     *bufio.Writer
	archive *zip.Writer
	sheet   io.Writer
	sheets  int
	rows    int // in the open sheet
	xml     []byte
	text    []byte
	warned  map[*connector.Column]bool
}

func (e *encoder) NewWriter(out io.Writer, t *connector.Table) (format.Writer, error) {
	w := &writer{encoder: e, table: t, warned: map[*connector.Column]bool{}, out: bufio.NewWriterSize(out, flushBytes)}
	for i := range t.Columns {
		w.letters = append(w.letters, columnLetters(i))
	}
	w.archive = zip.NewWriter(w.out)
	w.archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { return flate.NewWriter(out, 2) })
	return w, w.startSheet()
}

func (w *writer) create(name string) (io.Writer, error) {
	return w.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
}

func (w *writer) startSheet() (err error) {
	w.sheets, w.rows = w.sheets+1, 1
	if w.sheet, err = w.create(fmt.Sprintf("xl/worksheets/sheet%d.xml", w.sheets)); err != nil {
		return err
	}
	w.xml = append(w.xml, xmlHeader+`<worksheet `+mainSpace+`><cols>`...)
	for i, c := range w.table.Columns {
		width := 12 // a date or number that does not fit shows as ####
		if kind := c.Type.Kind; kind == connector.Int64 || kind == connector.Decimal || kind == connector.Timestamp || kind == connector.String {
			width = 23
		}
		w.xml = fmt.Appendf(w.xml, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, max(width, min(len(c.Name)+2, 40)))
	}
	w.xml = append(w.xml, `</cols><sheetData><row r="1">`...)
	for i, c := range w.table.Columns {
		w.xml = fmt.Appendf(w.xml, `<c r="%s1`, w.letters[i])
		if err := w.appendText(c.Name); err != nil {
			return fmt.Errorf("table %s, the name of column %d: %w", w.table.ID, i+1, err)
		}
	}
	w.xml = append(w.xml, "</row>"...)
	return nil
}

func (w *writer) endSheet() error {
	w.xml = append(w.xml, "</sheetData></worksheet>"...)
	return w.flush()
}

func (w *writer) flush() error {
	_, err := w.sheet.Write(w.xml)
	w.xml = w.xml[:0]
	return err
}

func (w *writer) Write(b connector.Batch) error {
	var digits [8]byte
	for row := range b.Len() {
		if w.rows == w.sheetRows {
			if err := w.endSheet(); err != nil {
				return err
			}
			if err := w.startSheet(); err != nil {
				return err
			}
		}
		w.rows++
		number := strconv.AppendInt(digits[:0], int64(w.rows), 10)
		w.xml = append(append(append(w.xml, `<row r="`...), number...), `">`...)
		for i, values := range b.Rows.Columns() {
			if columns.IsNull(values, row) {
				continue
			}
			w.xml = append(append(append(w.xml, `<c r="`...), w.letters[i]...), number...)
			if err := w.appendValue(&w.table.Columns[i], values, row); err != nil {
				return b.ValueError(row, i, err)
			}
		}
		if w.xml = append(w.xml, "</row>"...); len(w.xml) >= flushBytes {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Buffered counts the compressor's tables too.
func (w *writer) Buffered() int64 { return int64(cap(w.xml)) + 1<<20 }

func (w *writer) nameOfSheet(number int) string {
	if w.sheetName == "" {
		return "Sheet" + strconv.Itoa(number)
	}
	name, suffix := []rune(w.sheetName), ""
	if number > 1 {
		suffix = fmt.Sprintf(" (%d)", number)
	}
	for utf16Length(string(name)+suffix) > maxSheetName {
		name = name[:len(name)-1]
	}
	return string(name) + suffix
}

func (w *writer) Close() error {
	if err := w.endSheet(); err != nil {
		return err
	}
	const contentType = `ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.`
	const relationsStart = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`
	var types, sheets, relations, formats, styles strings.Builder
	for n := 1; n <= w.sheets; n++ {
		fmt.Fprintf(&types, `<Override PartName="/xl/worksheets/sheet%d.xml" %sworksheet+xml"/>`, n, contentType)
		fmt.Fprintf(&sheets, `<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, appendEscaped(nil, w.nameOfSheet(n)), n)
		fmt.Fprintf(&relations, `<Relationship Id="rId%d" Type="%s/worksheet" Target="worksheets/sheet%[1]d.xml"/>`, n, relationTypes)
	}
	const firstCustomFormat = 164
	builtIn := [...]int{styleGeneral: 0, styleText: 49, styleWhole: 1}
	for style, code := range w.codes {
		id := firstCustomFormat + style
		if style < len(builtIn) {
			id = builtIn[style]
		} else {
			fmt.Fprintf(&formats, `<numFmt numFmtId="%d" formatCode="%s"/>`, id, appendEscaped(nil, code))
		}
		fmt.Fprintf(&styles, `<xf numFmtId="%d" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>`, id)
	}
	for _, part := range [][2]string{
		{"[Content_Types].xml", `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>` +
			`<Override PartName="/xl/workbook.xml" ` + contentType + `sheet.main+xml"/><Override PartName="/xl/styles.xml" ` + contentType + `styles+xml"/>` + types.String() + `</Types>`},
		{"_rels/.rels", relationsStart + `<Relationship Id="rId1" Type="` + relationTypes + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
		{"xl/workbook.xml", `<workbook ` + mainSpace + ` xmlns:r="` + relationTypes + `"><sheets>` + sheets.String() + `</sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", relationsStart + relations.String() + `<Relationship Id="styles" Type="` + relationTypes + `/styles" Target="styles.xml"/></Relationships>`},
		{"xl/styles.xml", fmt.Sprintf(`<styleSheet %s><numFmts count="%d">%s</numFmts>`, mainSpace, len(w.codes)-len(builtIn), &formats) +
			`<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
			`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
			`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
			`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
			fmt.Sprintf(`<cellXfs count="%d">%s</cellXfs>`, len(w.codes), &styles) +
			`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
	} {
		out, err := w.create(part[0])
		if err == nil {
			_, err = io.WriteString(out, xmlHeader+part[1])
		}
		if err != nil {
			return err
		}
	}
	if err := w.archive.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *writer) Discard() {}
