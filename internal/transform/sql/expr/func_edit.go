package expr

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/culvert-data/culvert/connector"
)

func editingFunctions() []function {
	return []function{{
		"CONCAT", "value any, more any...", "string", "Joins values as text, leaving out NULLs. `a || b` is the same.",
		examples{"CONCAT('A', 1, NULL, '!')", "'A1!'", "'a' || NULL", "'a'"},
		site.concat,
	}, {
		"CONCAT_WS", "separator text, value any, more any...", "string", "Joins values, and the elements of arrays, with a separator. It leaves out NULLs.",
		examples{"CONCAT_WS('-', 'a', NULL, ARRAY(1, 2))", "'a-1-2'"},
		site.concatWithSeparator,
	}, {
		"LOWER LCASE", "s text", "string", "The text in lower case.",
		examples{"LOWER('ÉCOLE 1')", "'école 1'"},
		changeCase('A', cases.Lower),
	}, {
		"UPPER UCASE", "s text", "string", "The text in upper case.",
		examples{"UPPER('Straße')", "'STRASSE'"},
		changeCase('a', cases.Upper),
	}, {
		"LEFT", "s text, n integer", "string", "The first n characters.",
		examples{"LEFT('Culvert', 3)", "'Cul'", "LEFT('Culvert', -1)", "''"},
		giving(text, func(r *row) error { return r.write(r.text(0)[:offsetOf(r.text(0), r.countOr(1, 0))]) }),
	}, {
		"RIGHT", "s text, n integer", "string", "The last n characters.",
		examples{"RIGHT('Culvert', 4)", "'vert'"},
		giving(text, func(r *row) error { return r.write(r.text(0)[offsetOfLast(r.text(0), r.countOr(1, 0)):]) }),
	}, {
		"SUBSTRING SUBSTR", "s any, start integer, length integer?", "string",
		"The characters from start on, counting from 1, or from the end if it is negative. An empty result is NULL. " +
			"A timestamp is read as `yyyy-MM-dd HH:mm:ss`. `SUBSTRING(s FROM start FOR length)` is the same.",
		examples{"SUBSTRING('Culvert', 2, 3)", "'ulv'", "SUBSTR('Culvert', -4)", "'vert'", "SUBSTRING('abc', 9)", "NULL", "SUBSTRING(TIMESTAMP '2024-03-09 14:05:00', 12)", "'14:05:00'"},
		site.substring,
	}, {
		"INSERT", "s text, start integer, length integer, new text", "string",
		"Puts new in place of length characters from start on. It gives s if there is nothing to remove or insert, and new if s is NULL.",
		examples{"INSERT('Culvert', 2, 3, '*')", "'C*ert'", "INSERT('abc', 9, 1, '*')", "'abc'"},
		giving(text, insert, 0, 3),
	}, {
		"LPAD", "s text, n integer, pad text?", "string", "Makes the text n characters long, by cutting its end or by adding at the start a space or the first character of pad.",
		examples{"LPAD('7', 3, '0')", "'007'", "LPAD('Culvert', 3)", "'Cul'"},
		withCharacter(2, pad(true)),
	}, {
		"RPAD", "s text, n integer, pad text?", "string", "Like LPAD, but adds at the end.",
		examples{"RPAD('7', 3)", "'7  '"},
		withCharacter(2, pad(false)),
	}, {
		"TRIM", "s text, character text?", "string", "Removes spaces, or one other character, from both ends. `TRIM(BOTH | LEADING | TRAILING character FROM s)` also works.",
		examples{"TRIM(' a b ')", "'a b'", "TRIM('**a*', '*')", "'a'", "TRIM(LEADING '0' FROM '0070')", "'70'"},
		withCharacter(1, trim(strings.Trim)),
	}, {
		"LTRIM", "s text, character text?", "string", "TRIM at the start only.",
		examples{"LTRIM(' a ')", "'a '"},
		withCharacter(1, trim(strings.TrimLeft)),
	}, {
		"RTRIM", "s text, character text?", "string", "TRIM at the end only.",
		examples{"RTRIM('1.500', '0')", "'1.5'"},
		withCharacter(1, trim(strings.TrimRight)),
	}, {
		"REPLACE", "s text, old text, new text?", "string", "Replaces every occurrence of old, or removes it if new is missing or NULL.",
		examples{"REPLACE('a b c', ' ', '_')", "'a_b_c'", "REPLACE('a b c', ' ')", "'abc'"},
		giving(text, replace, 2),
	}, {
		"TRANSLATE", "s text, from text, to text", "string", "Replaces each character of from with the one at the same place in to. Characters with no partner stay.",
		examples{"TRANSLATE('hello', 'elh', 'ip')", "'hippo'"},
		giving(text, translate, 2),
	}, {
		"REPEAT", "s text, n integer", "string", "The text n times over.",
		examples{"REPEAT('ab', 3)", "'ababab'"},
		giving(text, func(r *row) error { return r.writeRepeated(r.text(0), r.countOr(1, 0)) }),
	}, {
		"SPACE", "n integer", "string", "A run of n spaces.",
		examples{"SPACE(2)", "'  '"},
		giving(text, func(r *row) error { return r.writeRepeated(" ", r.countOr(0, 0)) }),
	}}
}

func (s site) concat(args []*Expr) *Expr {
	return s.concatWithSeparator(append([]*Expr{s.text("")}, args...))
}

func (s site) concatWithSeparator(args []*Expr) *Expr {
	return s.share(args[0], func(separator *Expr) *Expr {
		pieces := []*Expr{separator.orNull()}
		for _, e := range args[1:] {
			if e.is(connector.Array) && s.name == "CONCAT_WS" {
				e = s.joinElements(e, s.coalesce([]*Expr{separator, s.text("")}))
			}
			pieces = append(pieces, s.cast(e, text).orNull())
		}
		return s.rows(text, pieces, func(r *row) error {
			separator, next := r.textOr(0, ""), ""
			for _, v := range r.args[1:] {
				if v.isNull(r.i) {
					continue
				}
				if err := r.write(next, v.text(r.i)); err != nil {
					return err
				}
				next = separator
			}
			return nil
		})
	})
}

func (s site) joinElements(list, separator *Expr) *Expr {
	print := printer(&Expr{Type: *list.Type.Elem})
	return s.inner(text, []*Expr{list, separator}, elementsOf(&list.Type), func(r *row) error {
		element, next := row{args: r.args[2:], out: r.scratch}, ""
		for at, end := r.members(0); at < end; at++ {
			if element.i, element.out = at, element.out[:0]; element.isNull(0) {
				continue
			}
			if err := cmp.Or(print(&element), r.write(next, asString(element.out))); err != nil {
				return err
			}
			next, r.scratch = r.text(1), element.out
		}
		return nil
	})
}

// changeCase converts a column that is all ASCII in one pass.
func changeCase(firstLetter byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		return s.kernel(text, args, func(f frame, v []*vector) *vector {
			in := v[0]
			start, end := in.offsets[0], in.offsets[len(in.offsets)-1]
			if data, ok := appendFlipped(nil, in.data[start:end], firstLetter); ok {
				offsets := in.offsets
				if start > 0 {
					offsets = make([]int32, len(in.offsets))
					for i, offset := range in.offsets {
						offsets[i] = offset - start
					}
				}
				return &vector{mask: in.mask, null: in.null, offsets: offsets, data: data}
			}
			caser := transform.Transformer(newCaser(language.Und))
			return s.eachRow(f, &text, v, f.nulls(in), func(r *row) (err error) {
				var ok bool
				if r.out, ok = appendFlipped(r.out, r.bytes(0), firstLetter); !ok {
					r.out, _, err = transform.Append(caser, r.out, r.bytes(0))
				}
				return err
			})
		})
	}
}

func (s site) substring(args []*Expr) *Expr {
	if args[0].is(connector.Timestamp, connector.TimestampTZ) {
		args[0] = s.format([]*Expr{args[0], s.text("yyyy-MM-dd HH:mm:ss")})
	}
	args[0] = s.cast(args[0], text)
	return s.rows(text, allowNull(args, 2), func(r *row) error {
		rest, skipped := r.text(0), max(r.countOr(1, 1)-1, 0)
		if start := r.countOr(1, 1); start < 0 {
			skipped = utf8.RuneCountInString(rest) + start
		}
		if rest = rest[offsetOf(rest, skipped):]; r.has(2) {
			rest = rest[:offsetOf(rest, r.countOr(2, 0)+min(skipped, 0))]
		}
		if rest == "" {
			return r.setNull()
		}
		return r.write(rest)
	})
}

func insert(r *row) error {
	if r.isNull(0) {
		return r.copy(3)
	}
	s, start, length, inserted := r.text(0), r.countOr(1, 0)-1, r.countOr(2, 0), r.textOr(3, "")
	if start < 0 || length <= 0 || inserted == "" || start > utf8.RuneCountInString(s) {
		return r.write(s)
	}
	return r.write(s[:offsetOf(s, start)], inserted, s[offsetOf(s, start+length):])
}

// withCharacter binds a function whose optional argument is one character, by default a space.
func withCharacter(position int, compute func(r *row, character string) error) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		if position < len(args) && args[position].isValue() && utf8.RuneCount(args[position].constant.bytes(0)) > 1 {
			s.warn("%s uses only the first character of its last argument", s.name)
		}
		return s.rows(text, allowNull(args, position), func(r *row) error {
			return compute(r, cmp.Or(firstCharacter(r.textOr(position, "")), " "))
		})
	}
}

func trim(cut func(s, characters string) string) func(*row, string) error {
	return func(r *row, character string) error { return r.write(cut(r.text(0), character)) }
}

func pad(atStart bool) func(*row, string) error {
	return func(r *row, character string) error {
		s, n := r.text(0), r.countOr(1, 0)
		missing := n - utf8.RuneCountInString(s)
		if atStart {
			return cmp.Or(r.writeRepeated(character, missing), r.write(s[:offsetOf(s, n)]))
		}
		return cmp.Or(r.write(s[:offsetOf(s, n)]), r.writeRepeated(character, missing))
	}
}

func replace(r *row) error {
	rest, old, replacement := r.text(0), r.text(1), r.textOr(2, "")
	for old != "" {
		before, after, found := strings.Cut(rest, old)
		if !found {
			break
		}
		if err := r.write(before, replacement); err != nil {
			return err
		}
		rest = after
	}
	return r.write(rest)
}

func translate(r *row) error {
	from, to := r.text(1), r.textOr(2, "")
	for _, c := range r.text(0) {
		if at := strings.IndexRune(from, c); at >= 0 {
			if partner, size := utf8.DecodeRuneInString(to[offsetOf(to, utf8.RuneCountInString(from[:at])):]); size > 0 {
				c = partner
			}
		}
		r.out = utf8.AppendRune(r.out, c)
	}
	return nil
}
