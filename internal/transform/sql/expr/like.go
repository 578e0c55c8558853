package expr

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
)

func (s site) like(args []*Expr) *Expr {
	if len(args) == 2 {
		args = append(args, s.text(`\`))
	}
	for i, e := range args {
		if e.Type.Kind.IsNested() || e.is(connector.Bytes) {
			return s.Refuse(e.at, "LIKE needs text, not %s", e.Type)
		}
		args[i] = s.cast(e, text)
	}
	return prepared(s, boolean, args, 1, 2, compileLike, func(r *row, pattern likePattern) error {
		return r.setBool(pattern.matches(r.text(0)))
	})
}

// likePattern is the stretches between percent signs. A stretch is its texts, with one character between each two.
type likePattern [][]string

func compileLike(pattern, escape string) (likePattern, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, errors.New("the ESCAPE is more than one character")
	}
	var (
		stretches likePattern
		texts     []string
		current   []byte
		escaped   bool
	)
	for _, c := range pattern {
		switch {
		case !escaped && string(c) == escape:
			escaped = true
		case !escaped && c == '_':
			texts, current = append(texts, string(current)), current[:0]
		case !escaped && c == '%':
			stretches, texts, current = append(stretches, append(texts, string(current))), nil, current[:0]
		default:
			current, escaped = utf8.AppendRune(current, c), false
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character; write it twice")
	}
	return append(stretches, append(texts, string(current))), nil
}

func (p likePattern) matches(s string) bool {
	s, ok := cutStretch(s, p[0])
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	last := p[len(p)-1]
	for i := len(last) - 1; i >= 0; i-- {
		if s, ok = strings.CutSuffix(s, last[i]); !ok || (i > 0 && s == "") {
			return false
		}
		if _, size := utf8.DecodeLastRuneInString(s); i > 0 {
			s = s[:len(s)-size]
		}
	}
	for _, stretch := range p[1 : len(p)-1] {
		if s, ok = findStretch(s, stretch); !ok {
			return false
		}
	}
	return true
}

func cutStretch(s string, texts []string) (rest string, ok bool) {
	for i, text := range texts {
		if i > 0 {
			if s == "" {
				return "", false
			}
			s = s[len(firstCharacter(s)):]
		}
		if s, ok = strings.CutPrefix(s, text); !ok {
			return "", false
		}
	}
	return s, true
}

// findStretch returns what follows the first match, which leaves the most for the later stretches.
func findStretch(s string, texts []string) (rest string, ok bool) {
	for {
		at := strings.Index(s, texts[0])
		if at < 0 {
			return "", false
		}
		if rest, ok = cutStretch(s[at:], texts); ok || at == len(s) {
			return rest, ok
		}
		s = s[at+len(firstCharacter(s[at:])):]
	}
}
