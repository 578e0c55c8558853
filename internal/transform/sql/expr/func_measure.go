package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
)

func measuringFunctions() []function {
	return []function{{
		"CHAR_LENGTH LENGTH", "s text", "bigint", "The number of characters.",
		examples{"LENGTH('Zoë')", "3"},
		giving(bigint, func(r *row) error { return r.setInt(int64(utf8.RuneCountInString(r.text(0)))) }),
	}, {
		"OCTET_LENGTH", "s any", "bigint", "The number of bytes, of bytes or of text as UTF-8.",
		examples{"OCTET_LENGTH('Zoë')", "4"},
		sizeIn(1),
	}, {
		"BIT_LENGTH", "s any", "bigint", "Eight times OCTET_LENGTH.",
		examples{"BIT_LENGTH('Zoë')", "32"},
		sizeIn(8),
	}, {
		"ASCII", "s text", "int", "The code point of the first character, or NULL for empty text.",
		examples{"ASCII('Abc')", "65", "ASCII('')", "NULL"},
		giving(integer, func(r *row) error {
			if c, size := utf8.DecodeRuneInString(r.text(0)); size > 0 {
				return r.setInt(int64(c))
			}
			return r.setNull()
		}),
	}, {
		"LOCATE POSITION", "part text, s text, start integer?", "int",
		"Where part first occurs in s at or after start, counting from 1. It is 0 if it does not, or if s is NULL. " +
			"A negative start counts from the end and searches backwards. `POSITION(part IN s)` is the same.",
		examples{"LOCATE('a', 'banana', 3)", "4", "LOCATE('a', 'banana', -1)", "6", "POSITION('x' IN 'banana')", "0"},
		giving(integer, locate(0, 1), 1),
	}, {
		"INSTR", "s text, part text, start integer?", "int", "LOCATE with the first two arguments swapped.",
		examples{"INSTR('banana', 'nan')", "3"},
		giving(integer, locate(1, 0), 0),
	}}
}

func sizeIn(perByte int64) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		return s.rows(bigint, []*Expr{s.cast(args[0], connector.Bytes.Type())}, func(r *row) error {
			return r.setInt(int64(len(r.bytes(0))) * perByte)
		})
	}
}

func locate(partAt, textAt int) func(*row) error {
	return func(r *row) error {
		part, s, start, found := r.text(partAt), r.textOr(textAt, ""), r.countOr(2, 1), -1
		switch {
		case r.isNull(textAt):
		case start >= 0:
			from := offsetOf(s, start-1)
			if found = strings.Index(s[from:], part); found >= 0 {
				found += from
			}
		case -start <= utf8.RuneCountInString(s):
			found = strings.LastIndex(s[:min(offsetOfLast(s, -start)+len(part), len(s))], part)
		}
		if found < 0 {
			return r.setInt(0)
		}
		return r.setInt(int64(utf8.RuneCountInString(s[:found])) + 1)
	}
}
