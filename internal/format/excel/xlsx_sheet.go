package excel

import (
	"bytes"
	"strconv"

	"github.com/culvert-data/culvert/internal/scalar"
)

type xlsxSheet struct {
	*workbook
	*markup
	row   row
	arena []byte // the row's own text
}

func (s *xlsxSheet) next() (row, error) {
	for s.markup.next() {
		if !s.starts("row") {
			continue
		}
		number := s.row.number + 1
		if text := s.attribute("r"); text != "" {
			number, _ = strconv.ParseInt(text, 10, 32)
		}
		if number <= s.row.number || number > maxRows {
			return row{}, damaged("row %d follows row %d", number, s.row.number)
		}
		s.row, s.arena = row{number, s.row.cells[:0]}, s.arena[:0]
		if s.closes {
			return s.row, nil
		}
		err := s.readCells()
		return s.row, err
	}
	return row{}, s.err
}

func (s *xlsxSheet) readCells() error {
	column, size := -1, 0
	for depth := s.depth; s.depth >= depth && s.markup.next(); {
		if !s.starts("c") {
			continue
		}
		previous, style, kind := column, int64(0), byte('n')
		column++
		for name, value, ok := s.nextAttribute(); ok; name, value, ok = s.nextAttribute() {
			switch {
			case string(name) == "r":
				column = -1
				for i := 0; i < min(len(value), 4) && value[i] >= 'A'; i++ {
					column = (column+1)*26 + int(value[i]&^0x20-'A')
				}
			case string(name) == "s":
				style, _ = scalar.ParseInt(value, 32)
			case string(name) == "t" && string(value) == "str":
				kind = 'i'
			case string(name) == "t" && len(value) > 0:
				kind = value[0]
			}
		}
		if column <= previous || column >= maxColumns {
			return damaged("the cells of a row are out of order")
		}
		if s.closes {
			continue
		}
		c, found, err := s.readCell(kind, style)
		if size += len(c.text); err == nil && size > maxRowBytes {
			err = errWideRow
		}
		if err != nil {
			return err
		}
		if c.column = int32(column); found {
			s.row.cells = append(s.row.cells, c)
		}
	}
	return s.fault()
}

// readCell takes the first letter of the cell's type, with i for any text that is not shared.
func (s *xlsxSheet) readCell(kind byte, style int64) (c cell, found bool, err error) {
	start, formula := len(s.arena), false
	for depth := s.depth; s.depth >= depth && s.markup.next(); {
		switch {
		case s.ends("v") && (len(s.text) > 0 || kind == 'i'):
			s.arena, found = appendDecoded(s.arena[:start], s.text), true
		case s.starts("is") && !s.closes:
			s.arena, found, kind = s.appendString(s.arena[:start]), true, 'i'
		case s.starts("f"):
			formula = true
		}
	}
	value := s.arena[start:]
	switch {
	case !found:
		return cell{kind: faultyCell, text: uncomputed}, formula, nil
	case kind == 's':
		i, err := scalar.ParseInt(value, 32)
		if err != nil {
			i = -1
		}
		c, err = s.sharedString(i)
		return c, true, err
	case kind == 'b':
		if c.kind = boolCell; string(value) == "1" || string(value) == "true" {
			c.number = 1
		}
	case kind == 'n':
		value = bytes.TrimSpace(value)
		v, err := scalar.ParseFloat(value, 64)
		if err != nil {
			return c, false, damaged("a cell holds %.40q as a number", value)
		}
		if c = s.number(v, style); c.kind == numberCell && len(value) > exactDigits && !bytes.ContainsAny(value, ".eE") {
			c.text = value
		}
	default:
		c.text = value
	}
	return c, true, nil
}

var uncomputed = []byte("the cell has a formula but no value; open the workbook in a spreadsheet program and save it")
