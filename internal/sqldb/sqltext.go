package sqldb

import (
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Enclose puts text between quotes, doubling those inside it.
func Enclose(quote, text string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}

// List joins what spell makes of each item with commas.
func List[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}

// IndexColumns spells the column list of CREATE INDEX.
func IndexColumns(index connector.Index, spell func(name string) string) string {
	return List(index.Columns, func(c connector.IndexColumn) string {
		if c.Descending {
			return spell(c.Name) + " DESC"
		}
		return spell(c.Name)
	})
}

// PlainLiteral is [Syntax.Literal] in standard SQL, with quote spelling a string.
func PlainLiteral(c *Column, text string, quote func(string) string) (string, error) {
	switch kind := c.Type.Kind; {
	case kind == connector.Bool:
		v, err := scalar.ParseBool([]byte(text))
		if v {
			return "TRUE", err
		}
		return "FALSE", err
	case kind.IsNumber():
		number, err := scalar.PlainNumber([]byte(text), 0, 0)
		if err != nil || number[len(number)-1] > '9' {
			return quote(text), err
		}
		return string(number), nil
	case kind == connector.Bytes:
		raw, err := base64.StdEncoding.DecodeString(text)
		return "X'" + hex.EncodeToString(raw) + "'", err
	}
	return quote(text), nil
}

// NamePart is one part of a dotted name.
type NamePart struct {
	Text   string
	Quoted bool
}

// SplitName cuts text at a separator that stands outside double quotes and backticks.
func SplitName(text string, separator byte) []NamePart {
	var parts []NamePart
	for {
		text = strings.TrimSpace(text)
		end := 0
		if text != "" && (text[0] == '"' || text[0] == '`') {
			end = skipQuoted(text, 0, false)
		}
		length := strings.IndexByte(text[end:]+string(separator), separator) + end
		part := NamePart{Text: strings.TrimSpace(text[:length])}
		if end > 1 && end == len(part.Text) && text[end-1] == text[0] {
			part = NamePart{strings.ReplaceAll(text[1:end-1], text[:1]+text[:1], text[:1]), true}
		}
		if parts = append(parts, part); length == len(text) {
			return parts
		}
		text = text[length+1:]
	}
}

// skipQuoted returns the position after the quoted text that starts at from.
func skipQuoted(text string, from int, backslashes bool) int {
	for i := from + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashes:
			i++
		case text[i] != text[from]:
		case i+1 < len(text) && text[i+1] == text[from]:
			i++
		default:
			return i + 1
		}
	}
	return len(text)
}
