package excel

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/culvert-data/culvert/internal/format"
)

var (
	errNotExcel  = errors.New("not an Excel workbook; if it is text or HTML under that name, read it as such or save it as .xlsx")
	errEncrypted = errors.New("the workbook is protected by a password; save a copy without one")
)

func openWorkbook(in *format.Input) (*workbook, error) {
	at := &pieceReader{at: in.At, size: in.Size}
	var mark [4]byte
	if _, err := at.ReadAt(mark[:], 0); err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is a fault
		return nil, err
	}
	switch string(mark[:]) {
	case "PK\x03\x04":
		return openXLSX(at, in.Size)
	case "\xd0\xcf\x11\xe0":
		return openXLS(at, in.Size)
	}
	return nil, errNotExcel
}

// pieceReader turns the small reads of an archive into large ones, since each may be a request to a server.
type pieceReader struct {
	at          io.ReaderAt
	size, start int64
	piece       []byte
}

func (r *pieceReader) ReadAt(p []byte, offset int64) (int, error) {
	const pieceBytes = 1 << 20
	if offset < 0 || offset >= r.size {
		return 0, io.EOF
	}
	if len(p) >= pieceBytes {
		return r.at.ReadAt(p, offset)
	}
	if offset < r.start || min(offset+int64(len(p)), r.size) > r.start+int64(len(r.piece)) {
		piece := make([]byte, min(pieceBytes, r.size))
		start := min(offset, r.size-int64(len(piece)))
		if n, err := r.at.ReadAt(piece, start); n < len(piece) {
			return 0, err
		}
		r.start, r.piece = start, piece
	}
	return bytes.NewReader(r.piece).ReadAt(p, offset-r.start)
}

type xlsx struct {
	workbook
	parts map[string]*zip.File // by name in lower case
}

func openXLSX(at io.ReaderAt, size int64) (*workbook, error) {
	archive, err := zip.NewReader(at, size)
	if err != nil {
		return nil, damaged("%w", err)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	x := &xlsx{parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		x.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if x.parts["_rels/.rels"] == nil {
		return nil, errors.New("a zip archive, but no Excel workbook; for an archive of workbooks set archive_compress_codec = zip")
	}
	_, byType, err := x.relations("")
	if err != nil {
		return nil, err
	}
	main := byType["officeDocument"]
	if path.Ext(main) != ".xml" {
		return nil, errors.New("the workbook is neither .xlsx nor .xls; save it as .xlsx")
	}
	sheets, byType, err := x.relations(main)
	if err != nil {
		return nil, err
	}
	var parts []string
	err = x.eachTag(main, func(m *markup) {
		if m.starts("workbookPr") {
			x.from1904 = x.from1904 || m.attribute("date1904") == "1" || m.attribute("date1904") == "true"
		} else if part := sheets[m.attribute("id")]; m.starts("sheet") && part != "" {
			x.names, parts = append(x.names, string(appendDecoded(nil, []byte(m.attribute("name"))))), append(parts, part)
		}
	})
	x.open = func(index int) (sheet, error) {
		if err := errors.Join(x.readStyles(byType["styles"]), x.readStrings(byType["sharedStrings"])); err != nil {
			return nil, err
		}
		m, err := x.markup(parts[index])
		return (&xlsxSheet{workbook: &x.workbook, markup: m}).next, err
	}
	return &x.workbook, err
}

func (x *xlsx) markup(name string) (*markup, error) {
	part := x.parts[strings.ToLower(name)]
	if part == nil {
		return nil, damaged("it lacks the part %s", name)
	}
	in, err := part.Open() // closing it would free nothing
	if err != nil {
		return nil, damaged("%w", err)
	}
	return &markup{in: in}, nil
}

// eachTag reads one of the small parts, all of which is kept in some form.
func (x *xlsx) eachTag(name string, visit func(*markup)) error {
	const maxTags = 4 << 20
	m, err := x.markup(name)
	if err != nil {
		return err
	}
	for tags := 0; m.next(); tags++ {
		if visit(m); tags > maxTags {
			return damaged("the part %s has more than %d tags", name, maxTags)
		}
	}
	return m.fault()
}

// relations returns the parts that one refers to: worksheets by their ids, and the rest by type.
func (x *xlsx) relations(from string) (sheets, byType map[string]string, err error) {
	folder, name := path.Split(from)
	sheets, byType = map[string]string{}, map[string]string{}
	return sheets, byType, x.eachTag(folder+"_rels/"+name+".rels", func(m *markup) {
		if !m.starts("Relationship") {
			return
		}
		target, absolute := strings.CutPrefix(m.attribute("Target"), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		if kind := path.Base(m.attribute("Type")); kind == "worksheet" {
			sheets[m.attribute("Id")] = target
		} else {
			byType[kind] = target
		}
	})
}

func (x *xlsx) readStyles(part string) error {
	if part == "" {
		return nil
	}
	custom, list := map[int]numberFormat{}, ""
	return x.eachTag(part, func(m *markup) {
		if m.opens && !m.closes && m.depth == 2 {
			list = string(m.name)
		}
		id, _ := strconv.Atoi(m.attribute("numFmtId")) // absent means General
		if list == "numFmts" && m.starts("numFmt") {
			custom[id] = parseFormat(m.attribute("formatCode"))
		} else if list == "cellXfs" && m.starts("xf") {
			x.addStyle(id, custom)
		}
	})
}

func (w *workbook) addStyle(id int, custom map[int]numberFormat) {
	f, ok := custom[id]
	if !ok {
		f = builtInFormat(id)
	}
	w.formats = append(w.formats, f)
}

func (x *xlsx) readStrings(part string) error {
	if x.parts[strings.ToLower(part)] == nil { // some writers refer to it and leave it out
		return nil
	}
	m, err := x.markup(part)
	for err == nil && m.next() {
		if m.starts("si") {
			if !m.closes {
				x.strings = m.appendString(x.strings)
			}
			err = x.endString()
		}
	}
	if err != nil {
		return err
	}
	return m.fault()
}
