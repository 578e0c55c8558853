package excel

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/richardlehane/mscfb"
)

// The records of BIFF8, the format of Excel 97 to 2003, that matter here.
const (
	recordFormula      = 0x006
	recordEnd          = 0x00a
	recordDateMode     = 0x022
	recordPassword     = 0x02f
	recordContinue     = 0x03c
	recordSheet        = 0x085
	recordPackedRun    = 0x0bd
	recordRichText     = 0x0d6
	recordStyle        = 0x0e0
	recordStrings      = 0x0fc
	recordSharedString = 0x0fd
	recordNumber       = 0x203
	recordText         = 0x204
	recordBoolOrError  = 0x205
	recordFormulaText  = 0x207
	recordPacked       = 0x27e
	recordFormat       = 0x41e
	recordBegin        = 0x809
)

var errOldExcel = errors.New("the workbook is older than Excel 97; save it as .xlsx")

// workbookStream takes the records out of the compound file around them.
func workbookStream(at io.ReaderAt, size int64) (stream []byte, err error) {
	if size > maxHeldBytes {
		return nil, fmt.Errorf("the .xls file is larger than %d MiB; save it as .xlsx", maxHeldBytes>>20)
	}
	whole := make([]byte, size)
	if n, err := at.ReadAt(whole, 0); n < len(whole) {
		return nil, err
	}
	container, err := mscfb.New(bytes.NewReader(whole))
	if err != nil {
		return nil, damaged("%v", err)
	}
	err = errNotExcel
	for _, entry := range container.File {
		switch name := strings.ToLower(entry.Name); {
		case len(entry.Path) > 0: // part of an embedded object
		case name == "book":
			err = errOldExcel
		case name == "encryptedpackage":
			err = errEncrypted
		case name == "workbook" && entry.Size >= 0 && entry.Size <= size:
			stream = make([]byte, entry.Size)
			if _, err := io.ReadFull(entry, stream); err != nil {
				return nil, damaged("%v", err)
			}
			return stream, nil
		}
	}
	return nil, err
}

// records walks a stream. A read past the end of a record goes on in its continuation, or gives zeros and sets err.
type records struct {
	rest, body []byte
	kind       int
	units      []uint16
	err        error
}

func (r *records) next() bool {
	if r.err == nil && (len(r.rest) < 4 || int(binary.LittleEndian.Uint16(r.rest[2:])) > len(r.rest)-4) {
		r.err = damaged("it ends too soon")
	}
	if r.err != nil {
		return false
	}
	end := 4 + int(binary.LittleEndian.Uint16(r.rest[2:]))
	r.kind, r.body, r.rest = int(binary.LittleEndian.Uint16(r.rest)), r.rest[4:end], r.rest[end:]
	return true
}

// number reads up to eight bytes, the lowest first.
func (r *records) number(size int) (v uint64) {
	for i := range size {
		for len(r.body) == 0 && r.next() {
			if r.kind != recordContinue {
				r.err = damaged("a record is too short")
			}
		}
		if r.err != nil {
			return 0
		}
		v, r.body = v|uint64(r.body[0])<<(8*i), r.body[1:]
	}
	return v
}

// appendText reads a string whose length takes some bytes.
func (r *records) appendText(dst []byte, lengthBytes int) []byte {
	const wide, phonetic, rich = 1, 4, 8
	n, flags, extra := r.number(lengthBytes), r.number(1), uint64(0)
	if flags&rich != 0 {
		extra += 4 * r.number(2)
	}
	if flags&phonetic != 0 {
		extra += r.number(4)
	}
	for r.units = r.units[:0]; n > 0 && r.err == nil; n-- {
		if len(r.body) == 0 { // each continuation says again how wide the characters are
			flags = r.number(1)
		}
		r.units = append(r.units, uint16(r.number(1+int(flags&wide))))
	}
	for ; extra > 0 && r.err == nil; extra-- {
		r.number(1)
	}
	for _, c := range utf16.Decode(r.units) {
		dst = utf8.AppendRune(dst, c)
	}
	return dst
}

func openXLS(at io.ReaderAt, size int64) (*workbook, error) {
	stream, err := workbookStream(at, size)
	if err != nil {
		return nil, err
	}
	return readBIFF(stream)
}

func readBIFF(stream []byte) (*workbook, error) {
	const biff8, worksheet = 0x600, 0
	w, r := &workbook{}, &records{rest: stream}
	if !r.next() || r.kind != recordBegin || r.number(2) != biff8 {
		return nil, errOldExcel
	}
	var offsets []uint64
	custom := map[int]numberFormat{}
	for r.next() && r.kind != recordEnd {
		switch r.kind {
		case recordPassword:
			return nil, errEncrypted
		case recordDateMode:
			w.from1904 = r.number(2) == 1
		case recordFormat:
			id := int(r.number(2))
			custom[id] = parseFormat(string(r.appendText(nil, 2)))
		case recordStyle:
			w.addStyle(int(r.number(4)>>16), custom)
		case recordSheet:
			if offset := r.number(4); r.number(2)>>8 == worksheet {
				w.names, offsets = append(w.names, string(r.appendText(nil, 1))), append(offsets, offset)
			}
		case recordStrings:
			// Some writers overstate the count.
			for n := r.number(8) >> 32; n > 0 && r.err == nil && (len(r.body) > 0 || bytes.HasPrefix(r.rest, []byte{recordContinue, 0})); n-- {
				w.strings = r.appendText(w.strings, 2)
				r.err = cmp.Or(r.err, w.endString())
			}
		}
	}
	w.open = func(index int) (sheet, error) {
		return w.readXLSSheet(&records{rest: stream[min(offsets[index], uint64(len(stream))):]})
	}
	return w, r.err
}

var errorValues = [...]string{0x00: "#NULL!", 0x07: "#DIV/0!", 0x0f: "#VALUE!", 0x17: "#REF!", 0x1d: "#NAME?", 0x24: "#NUM!", 0x2a: "#N/A"}

func boolOrError(value uint64, isError bool) cell {
	if !isError {
		return cell{kind: boolCell, number: float64(value)}
	}
	return cell{text: []byte(cmp.Or(errorValues[min(value, 0x2a)], "#N/A"))}
}

// unpackNumber reads 30 bits that are a whole number or the top of a double, and may count hundredths.
func unpackNumber(packed uint64) float64 {
	v := math.Float64frombits(packed &^ 3 << 32)
	if packed&2 != 0 {
		v = float64(int32(packed) >> 2)
	}
	if packed&1 != 0 {
		v /= 100
	}
	return v
}

// readXLSSheet reads all cells at once, since a file may hold them in any order.
func (w *workbook) readXLSSheet(r *records) (sheet, error) {
	if !r.next() || r.kind != recordBegin {
		return nil, damaged("a sheet is not where it is said to be")
	}
	var rows [][]cell
	for depth := 1; depth > 0 && r.next(); {
		switch r.kind {
		case recordBegin: // of a chart
			depth++
		case recordEnd:
			depth--
		case recordFormula, recordPackedRun, recordRichText, recordSharedString, recordNumber, recordText, recordBoolOrError, recordPacked:
			if depth > 1 {
				continue
			}
			kind, number := r.kind, int(r.number(2))
			rows = append(rows, make([][]cell, max(number+1-len(rows), 0))...)
			for column, more := r.number(2), true; more && r.err == nil; column++ {
				c := w.readXLSCell(r, kind)
				c.column, more = int32(column), kind == recordPackedRun && len(r.body) >= 6
				if rows[number] = append(rows[number], c); column >= maxColumns {
					r.err = damaged("a cell lies outside the sheet")
				}
			}
		}
	}
	number := 0
	return func() (row, error) {
		if number++; number > len(rows) {
			return row{}, io.EOF
		}
		// Of two records for one cell, the later counts.
		all, size := rows[number-1], 0
		slices.Reverse(all)
		slices.SortStableFunc(all, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
		all = slices.CompactFunc(all, func(a, b cell) bool { return a.column == b.column })
		for _, c := range all {
			if size += len(c.text); size > maxRowBytes {
				return row{number: int64(number)}, errWideRow
			}
		}
		return row{int64(number), all}, nil
	}, r.err
}

func (w *workbook) readXLSCell(r *records, kind int) cell {
	style := int64(r.number(2))
	switch kind {
	case recordSharedString:
		c, err := w.sharedString(int64(r.number(4)))
		r.err = cmp.Or(r.err, err)
		return c
	case recordText, recordRichText:
		return cell{text: r.appendText(nil, 2)}
	case recordPacked, recordPackedRun:
		return w.number(unpackNumber(r.number(4)), style)
	case recordBoolOrError:
		return boolOrError(r.number(1), r.number(1) != 0)
	}
	const textResult, boolResult, errorResult = 0, 1, 2
	bits := r.number(8)
	switch result := byte(bits); {
	case kind == recordNumber || bits>>48 != 0xffff:
		return w.number(math.Float64frombits(bits), style)
	case result == boolResult, result == errorResult:
		return boolOrError(bits>>16&0xff, result == errorResult)
	case result == textResult:
		// The text follows, perhaps after the record of a shared or array formula.
		for range 3 {
			if r.next() && r.kind == recordFormulaText {
				return cell{text: r.appendText(nil, 2)}
			}
		}
		r.err = cmp.Or(r.err, damaged("a formula lacks its text"))
	}
	return cell{}
}
