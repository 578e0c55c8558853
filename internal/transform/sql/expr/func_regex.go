package expr

import (
	"fmt"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
)

func regexFunctions() []function {
	return []function{{
		"REGEXP_LIKE", "s text, pattern text, flags text?", "boolean",
		"Whether the Java pattern occurs anywhere in s. The flags are `i` (ignore case), `c` (heed case), `n` (a dot matches line ends) and `m` (`^` and `$` match at each line).",
		examples{"REGEXP_LIKE('Order 12', '^order \\d+$', 'i')", "true"},
		func(s site, args []*Expr) *Expr {
			return prepared(s, boolean, allowNull(args, 2), 1, 2, compileRegex, func(r *row, re *javaregex.Regexp) (err error) {
				r.result.bools[r.i], err = re.Find(r.text(0))
				return err
			})
		},
	}, {
		"REGEXP_REPLACE", "s text, pattern text, new text, flags text?", "string", "Replaces every match. In new, `$1` stands for a group.",
		examples{"REGEXP_REPLACE('Ada Lovelace', '(\\w+) (\\w+)', '$2, $1')", "'Lovelace, Ada'"},
		site.regexReplace,
	}, {
		"REGEXP_SUBSTR", "s text, pattern text, start integer?, occurrence integer?, flags text?, group integer?", "string",
		"The first match in the text from start on, or a later one, or one of its groups. It is NULL if there is none.",
		examples{"REGEXP_SUBSTR('2020-10-01', '\\d{4}')", "'2020'", "REGEXP_SUBSTR('a=1 b=2', '(\\w)=(\\d)', 1, 2, NULL, 2)", "'2'"},
		func(s site, args []*Expr) *Expr {
			return prepared(s, text, allowNull(args, 2, 3, 4, 5), 1, 4, compileRegex, regexSubstring)
		},
	}, {
		"SPLIT", "s text, pattern text?", "array<string>",
		"The pieces between matches, without empty ones at the end. With no pattern, the characters. It is NULL for empty text.",
		examples{"SPLIT('a,,b,', ',')", `["a","","b"]`, "SPLIT('a.b', '\\.')", `["a","b"]`},
		site.split,
	}}
}

func compileRegex(pattern, letters string) (*javaregex.Regexp, error) {
	flags := javaregex.UnicodeCase
	for _, letter := range letters {
		switch letter {
		case 'i':
			flags |= javaregex.CaseInsensitive
		case 'c':
			flags &^= javaregex.CaseInsensitive
		case 'n':
			flags |= javaregex.DotAll
		case 'm':
			flags |= javaregex.Multiline
		default:
			return nil, fmt.Errorf("unknown flag %q; the flags are i, c, n and m", letter)
		}
	}
	return javaregex.CompileFlags(pattern, flags)
}

func (s site) regexReplace(args []*Expr) *Expr {
	regexOf, ok := prepare(s, args, 1, 3, compileRegex)
	if !ok {
		return invalid
	}
	var fixed *javaregex.Replacement
	if args[1].isValue() && args[2].isValue() && (len(args) == 3 || args[3].constant != nil) {
		re, err := regexOf(nil)
		if err == nil {
			fixed, err = re.Replacement(args[2].constant.text(0))
		}
		if err != nil {
			return s.Refuse(args[2].at, "%s: %w", s.name, err)
		}
	}
	return s.rows(text, allowNull(args, 3), func(r *row) error {
		re, err := regexOf(r)
		replacement := fixed
		if err == nil && fixed == nil {
			replacement, err = re.Replacement(r.text(2))
		}
		if err == nil {
			r.out, err = replacement.AppendAll(r.out, r.text(0))
		}
		return err
	})
}

func regexSubstring(r *row, re *javaregex.Regexp) error {
	s, start, left, group := r.text(0), r.countOr(2, 1), r.countOr(3, 1), r.countOr(5, 0)
	if start < 1 {
		return fmt.Errorf("start counts from 1, and is %d", start)
	}
	if group < 0 || group > re.NumGroups() {
		return fmt.Errorf("the pattern has no group %d", group)
	}
	if start > 1 && start-1 > utf8.RuneCountInString(s) {
		return r.setNull()
	}
	s, r.wasNull = s[offsetOf(s, start-1):], true
	return re.Each(s, func(m []int) bool {
		if left--; left <= 0 && m[2*group] >= 0 {
			r.out, r.wasNull = append(r.out, s[m[2*group]:m[2*group+1]]...), false
		}
		return left > 0
	})
}

func (s site) split(args []*Expr) *Expr {
	if len(args) == 1 {
		args = append(args, s.text(""))
	}
	if pattern := args[1]; pattern.isValue() && (pattern.constant.text(0) == "." || pattern.constant.text(0) == "|") {
		s.warn(`SPLIT takes a regular expression; to split at the character itself, write '[%s]'`, pattern.constant.text(0))
	}
	return prepared(s, connector.ArrayOf(text), args, 1, noArgument, compileRegex, func(r *row, re *javaregex.Regexp) (err error) {
		if r.text(0) == "" {
			return r.setNull()
		}
		r.pieces, err = re.Split(r.pieces[:0], r.text(0), 0)
		for _, piece := range r.pieces {
			r.nested.Child(0).AppendString(piece)
			r.nestedBytes += 8 + len(piece)
		}
		r.nested.EndNested()
		return err
	})
}
