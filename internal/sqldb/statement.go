package sqldb

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
)

// Statement is a user's SQL, cut at its placeholders.
type Statement struct {
	Pieces []string // one more than there are placeholders
	Names  []string // of :name placeholders; nil when they are all ?
}

// Join puts the statement together, with marker spelling each placeholder.
func (s *Statement) Join(marker func(i int) string) string {
	var sql strings.Builder
	for i, piece := range s.Pieces {
		if i > 0 {
			sql.WriteString(marker(i - 1))
		}
		sql.WriteString(piece)
	}
	return sql.String()
}

// ParseStatement finds the placeholders outside quotes and comments: each ? if there is one, else
// each :name. As in PostgreSQL's driver, ?? stands for a question mark.
func ParseStatement(sql, system string) *Statement {
	tokens := tokenize(TrimStatement(sql, system), system)
	positional := slices.Contains(tokens, "?")
	s := &Statement{}
	var piece strings.Builder
	for _, token := range tokens {
		named := !positional && len(token) > 1 && token[0] == ':' && token != "::"
		switch {
		case token == "?" || named:
			s.Pieces = append(s.Pieces, piece.String())
			if piece.Reset(); named {
				s.Names = append(s.Names, token[1:])
			}
		case token == "??":
			piece.WriteByte('?')
		default:
			piece.WriteString(token)
		}
	}
	s.Pieces = append(s.Pieces, piece.String())
	return s
}

// TrimStatement removes the semicolons and comments that end a statement, so that more can follow it.
func TrimStatement(sql, system string) string {
	tokens := tokenize(sql, system)
	for len(tokens) > 0 {
		last := tokens[len(tokens)-1]
		if last != ";" && strings.TrimSpace(last) != "" && commentLength(last, system) == 0 {
			break
		}
		tokens = tokens[:len(tokens)-1]
	}
	return strings.TrimSpace(strings.Join(tokens, ""))
}

// HasKeyword reports whether one of the words stands outside all quotes, comments and parentheses.
func HasKeyword(sql, system string, words ...string) bool {
	depth := 0
	for _, token := range tokenize(sql, system) {
		switch token {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 && slices.Contains(words, strings.ToUpper(token)) {
			return true
		}
	}
	return false
}

// ExpandSQL fills a table's placeholders into a user's SQL. Names come from the data, so one that
// is not a plain word must stand within quotes, where it is escaped.
func ExpandSQL(t *connector.Table, sql, system string) (string, error) {
	var expanded, unquoted strings.Builder
	var err error
	expand := func(text, quote string) {
		expanded.WriteString(t.Expand(text, func(name string) string {
			if strings.ContainsAny(name, "\\\x00") || (quote == "" && wordLength(name) < len(name)) {
				err = fmt.Errorf("the name %q cannot stand in SQL as it is; put the placeholder within quotes, or rename it with a transform", name)
			}
			return strings.ReplaceAll(name, quote, quote+quote)
		}))
	}
	for _, token := range tokenize(sql, system) {
		if !strings.Contains("'\"`", token[:1]) {
			unquoted.WriteString(token)
			continue
		}
		expand(unquoted.String(), "")
		expand(token, token[:1])
		unquoted.Reset()
	}
	expand(unquoted.String(), "")
	return expanded.String(), err
}

// tokenize cuts SQL into quoted texts, comments, words, placeholders and single characters.
func tokenize(sql, system string) []string {
	var tokens []string
	for sql != "" {
		n := commentLength(sql, system)
		switch c := sql[0]; {
		case n > 0:
		case c == '\'' || c == '"' || c == '`':
			escaped := len(tokens) > 0 && strings.EqualFold(tokens[len(tokens)-1], "E")
			n = skipQuoted(sql, 0, (system == MySQL && c != '`') || (system == Postgres && c == '\'' && escaped))
		case strings.HasPrefix(sql, "::"), strings.HasPrefix(sql, "??"):
			n = 2
		case c == ':' && len(sql) > 1 && (sql[1] < '0' || sql[1] > '9'):
			n = 1 + wordLength(sql[1:])
		case c == '$' && system == Postgres:
			n = dollarQuotedLength(sql)
		default:
			n = max(1, wordLength(sql))
		}
		tokens, sql = append(tokens, sql[:n]), sql[n:]
	}
	return tokens
}

func wordLength(sql string) int {
	rest := strings.TrimLeftFunc(sql, func(r rune) bool { return r == '_' || r >= utf8.RuneSelf || unicode.IsLetter(r) || unicode.IsDigit(r) })
	return len(sql) - len(rest)
}

func commentLength(sql, system string) int {
	dashes := strings.HasPrefix(sql, "--") && (system != MySQL || len(sql) == 2 || sql[2] <= ' ')
	switch {
	case dashes, system == MySQL && sql[0] == '#':
		return lengthThrough(sql, 1, "\n")
	case strings.HasPrefix(sql, "/*"):
		return lengthThrough(sql, 2, "*/")
	}
	return 0
}

func dollarQuotedLength(sql string) int {
	tag := 1 + wordLength(sql[1:])
	if !strings.HasPrefix(sql[tag:], "$") {
		return 1
	}
	return lengthThrough(sql, tag+1, sql[:tag+1])
}

func lengthThrough(sql string, from int, end string) int {
	if i := strings.Index(sql[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(sql)
}

var plainInsert = sync.OnceValue(func() *regexp.Regexp {
	const name = "(?:[\\pL\\pN_$]+|\"[^\"\x00]+\"|`[^`\x00]+`)"
	return regexp.MustCompile(`(?i)^insert\s+into\s+(` + name + `(?:\.` + name + `){0,2})\s*(?:\(\s*(` + name + `(?:\s*,\s*` + name +
		`)*)\s*\))?\s*values\s*\(\s*\x00(?:\s*,\s*\x00)*\s*\)$`)
})

// AsInsert recognises INSERT INTO t [(columns)] VALUES (placeholders), which a bulk load can replace.
func (s *Statement) AsInsert(system string) (table, columns []string, ok bool) {
	match := plainInsert().FindStringSubmatch(s.Join(func(int) string { return "\x00" }))
	if match == nil {
		return nil, nil, false
	}
	names := func(text string, separator byte) (list []string) {
		for _, part := range SplitName(text, separator) {
			if system == Postgres && !part.Quoted {
				part.Text = strings.ToLower(part.Text)
			}
			list = append(list, part.Text)
		}
		return list
	}
	if match[2] != "" {
		columns = names(match[2], ',')
	}
	return names(match[1], '.'), columns, true
}
