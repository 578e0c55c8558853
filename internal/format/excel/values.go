package excel

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// appendValue completes a cell whose tag is written up to the end of its reference.
// What no number in Excel holds exactly becomes text.
func (w *writer) appendValue(c *connector.Column, values arrow.Array, row int) error {
	t := &c.Type
	switch a := values.(type) {
	case *array.Boolean:
		if w.xml = append(w.xml, `" t="b"><v>0</v></c>`...); a.Value(row) {
			w.xml[len(w.xml)-len("0</v></c>")] = '1'
		}
		return nil
	case *array.String:
		if t.Kind != connector.Numeric {
			return w.appendText(a.Value(row))
		}
	case *array.Binary: // as SeaTunnel prints them
		w.text = append(w.text[:0], '[')
		for _, b := range a.Value(row)[:min(a.ValueLen(row), maxCellChars)] {
			w.text = append(strconv.AppendInt(w.text, int64(int8(b)), 10), ", "...)
		}
		return w.appendText(string(bytes.TrimSuffix(w.text, []byte(", "))) + "]")
	}
	style, numeric := w.spellNumber(t, values, row)
	if style >= 0 {
		w.xml = append(strconv.AppendInt(append(w.xml, `" s="`...), int64(style), 10), `"><v>`...)
		w.xml = append(append(w.xml, w.text...), "</v></c>"...)
		return nil
	}
	w.text = t.AppendText(w.text[:0], values, row)
	if numeric && !w.warned[c] {
		w.warned[c] = true
		w.notes.Once(w.table.ID.String()+" "+c.Name, "file_format_type",
			fmt.Sprintf("table %s, column %s: values that Excel cannot hold exactly as numbers or dates are written as text", w.table.ID, c.Name))
	}
	return w.appendText(string(w.text))
}

// spellNumber leaves a value's number in w.text and returns its style, or -1 if it has none.
// numeric says whether other values of its type do.
func (w *writer) spellNumber(t *connector.Type, values arrow.Array, row int) (style int, numeric bool) {
	var micros int64
	switch a := values.(type) {
	case *array.Float32:
		w.text = t.AppendText(w.text[:0], values, row)
		return floatStyle(float64(a.Value(row))), true
	case *array.Float64:
		w.text = t.AppendText(w.text[:0], values, row)
		return floatStyle(a.Value(row)), true
	case *array.Date32:
		day := int64(a.Value(row)) + epochFrom1900
		if w.text = strconv.AppendInt(w.text[:0], day, 10); day < firstSoundDay || day > lastDay {
			return -1, true
		}
		return styleDate, true
	case *array.Time64:
		if micros, style = int64(a.Value(row)), styleTime; micros == scalar.MicrosPerDay {
			return -1, true
		}
	case *array.Timestamp:
		if t.Kind == connector.TimestampTZ { // a cell has no zone
			return -1, false
		}
		day, clock := scalar.FloorDiv(int64(a.Value(row)), scalar.MicrosPerDay)
		if day += epochFrom1900; day < firstSoundDay || day > lastDay {
			return -1, true
		}
		micros, style = day*scalar.MicrosPerDay+clock, styleTimestamp
	default:
		if !t.Kind.IsNumber() {
			return -1, false
		}
		w.text = t.AppendText(w.text[:0], values, row)
		return exactStyle(w.text), true
	}
	if micros%1000 != 0 {
		return -1, true
	}
	if micros%scalar.MicrosPerSecond != 0 {
		style++
	}
	w.text = strconv.AppendFloat(w.text[:0], float64(micros/1000)/millisPerDay, 'f', -1, 64)
	return style, true
}

func floatStyle(v float64) int {
	const smallest = 0x1p-1022 // Excel has no subnormal numbers, and no infinite ones
	if v = math.Abs(v); v == 0 || (v >= smallest && v <= math.MaxFloat64) {
		return styleGeneral
	}
	return -1
}

// exactStyle returns the style that shows all places of an integer or decimal, if Excel keeps its digits.
func exactStyle(text []byte) int {
	significant := bytes.Trim(text, "-0.")
	digits := len(significant) - bytes.Count(significant, []byte("."))
	_, places, _ := bytes.Cut(text, []byte("."))
	switch last := text[len(text)-1]; {
	case digits > exactDigits || len(text) > 300 || last > '9':
		return -1
	case len(places) == 0:
		return styleWhole
	}
	return styleOnePlace + min(len(places), exactDigits) - 1
}

// appendText completes a cell of text. Its type keeps it from being a formula, and its style from becoming one when edited.
func (w *writer) appendText(text string) error {
	if len(text) > maxCellChars && utf16Length(text) > maxCellChars {
		return fmt.Errorf("the value is longer than the %d characters that a cell holds; shorten it in a transform, or use another format", maxCellChars)
	}
	w.xml = append(w.xml, `" s="1" t="inlineStr"><is><t`...)
	if len(strings.TrimSpace(text)) < len(text) {
		w.xml = append(w.xml, ` xml:space="preserve"`...)
	}
	w.xml = append(appendEscaped(append(w.xml, '>'), text), "</t></is></c>"...)
	return nil
}

func appendEscaped(dst []byte, text string) []byte {
	start := 0
	for i := 0; i < len(text); i++ {
		var escape string
		size := 1
		switch c := text[i]; {
		case c == '&':
			escape = "&amp;"
		case c == '<':
			escape = "&lt;"
		case c == '>':
			escape = "&gt;"
		case c == '"':
			escape = "&quot;"
		case c == '\r':
			escape = "&#13;"
		case c < ' ' && c != '\t' && c != '\n', c == '_' && looksEscaped(text[i:]):
			escape = fmt.Sprintf("_x%04X_", c)
		case c == 0xef && (strings.HasPrefix(text[i:], "\ufffe") || strings.HasPrefix(text[i:], "\uffff")):
			escape, size = fmt.Sprintf("_x%04X_", []rune(text[i : i+3])[0]), 3
		default:
			continue
		}
		dst, start = append(append(dst, text[start:i]...), escape...), i+size
	}
	return append(dst, text[start:]...)
}

// looksEscaped does not ask for the closing underscore, which the escape of the next character could supply.
func looksEscaped(text string) bool {
	if len(text) < len("_x0000_") || text[1] != 'x' {
		return false
	}
	_, ok := escapedUnit(text[:6] + "_")
	return ok
}
