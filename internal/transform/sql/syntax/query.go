package syntax

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// Parse reads a query. Its error is an [*Error].
func Parse(text string) (q *Query, err error) {
	// The first problem ends parsing, from however deep it is found.
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case *Error:
			q, err = nil, problem
		default:
			panic(problem)
		}
	}()
	p := &parser{text: text}
	if len(text) > MaxLength {
		p.failAt(0, "the query is longer than %d bytes", MaxLength)
	}
	if !utf8.ValidString(text) {
		p.failAt(0, "the query is not UTF-8")
	}
	p.advance()
	return p.query(), nil
}

type parser struct {
	text    string
	next    token
	lastEnd int
	depth   int
}

func (p *parser) failAt(at int, format string, args ...any) {
	panic(ErrorAt(p.text, at, fmt.Errorf(format, args...)))
}

func (p *parser) failExpecting(what string) {
	if reason := refusal(p.next.key); reason != "" {
		p.failAt(p.next.at, "%s", reason)
	}
	p.failAt(p.next.at, "expected %s, found %s", what, p.next)
}

// refusal explains the parts of SQL that need more than one row at a time.
func refusal(key string) string {
	const instead = " not supported: the transform sees one row at a time. Put it in the source's query"
	switch key {
	case "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL":
		return "a join is" + instead
	case "GROUP", "ORDER":
		return key + " BY is" + instead
	case "HAVING", "LIMIT", "OFFSET", "FETCH", "UNION", "INTERSECT", "EXCEPT", "DISTINCT", "OVER", "WITH":
		return key + " is" + instead
	case "SELECT":
		return "a subquery is not supported; chain two Sql transforms, or put it in the source's query"
	}
	return ""
}

func isReserved(key string) bool {
	switch key {
	case "SELECT", "FROM", "WHERE", "AS", "AND", "OR", "NOT", "IN", "IS", "LIKE", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "LATERAL", "DISTINCT":
		return true
	}
	return false
}

func (p *parser) advance() token {
	t := p.next
	p.lastEnd, p.next = t.end, p.scan(t.end)
	return t
}

func (p *parser) peek() token { return p.scan(p.next.end) }

func (p *parser) at(keys ...string) bool { return slices.Contains(keys, p.next.key) }

func (p *parser) accept(key string) bool {
	if p.next.key != key {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			p.failExpecting(key)
		}
	}
}

func (p *parser) name(what string) string {
	if p.next.kind != wordToken && p.next.kind != quotedToken {
		p.failExpecting(what)
	}
	return p.advance().text
}

// alias reads a name that may follow AS, or stand alone, or be missing.
func (p *parser) alias() string {
	if p.accept("AS") {
		if p.next.kind == stringToken && p.next.text != "" {
			return p.advance().text
		}
		return p.name("a name")
	}
	if p.next.kind == quotedToken || (p.next.kind == wordToken && !isReserved(p.next.key) && refusal(p.next.key) == "") {
		return p.advance().text
	}
	return ""
}

func (p *parser) query() *Query {
	q := new(Query)
	p.expect("SELECT")
	for more := true; more; more = p.accept(",") {
		q.Items = append(q.Items, p.item())
	}
	p.expect("FROM")
	if p.at("(") {
		p.failAt(p.next.at, "%s", refusal("SELECT"))
	}
	for more := true; more; more = p.accept(".") {
		q.From = append(q.From, p.name("a table"))
	}
	if q.Alias = p.alias(); p.at(",") {
		p.failAt(p.next.at, "%s", refusal("JOIN"))
	}
	for p.at("LATERAL") {
		if len(q.Views) == MaxDepth {
			p.failAt(p.next.at, "the query has more than %d lateral views", MaxDepth)
		}
		q.Views = append(q.Views, p.view())
	}
	if p.accept("WHERE") {
		q.Where = p.expression()
	}
	if p.accept(";"); p.next.kind != endToken {
		p.failExpecting("the end of the query")
	}
	return q
}

func (p *parser) item() Item {
	start := p.next.at
	if p.accept("*") {
		return Item{Value: &Node{Kind: Star, At: start}}
	}
	if dot := p.peek(); dot.key == "." && p.scan(dot.end).key == "*" {
		table := p.name("a table")
		p.expect(".", "*")
		return Item{Value: &Node{Kind: Star, At: start, Text: table}}
	}
	item := Item{Value: p.expression()}
	if item.Name = p.text[start:p.lastEnd]; item.Value.Kind == Name || item.Value.Kind == Field {
		item.Name = item.Value.Text
	}
	if alias := p.alias(); alias != "" {
		item.Name, item.Named = alias, true
	}
	return item
}

func (p *parser) view() View {
	p.expect("LATERAL", "VIEW")
	v := View{Outer: p.accept("OUTER")}
	p.expect("EXPLODE", "(")
	v.Array = p.expression()
	if p.expect(")"); !p.at("AS") {
		v.Table = p.name("AS")
	}
	p.expect("AS")
	v.Column = p.name("a name")
	return v
}
