package syntax

import "strings"

func (p *parser) node(kind Kind, at int, text string, args ...*Node) *Node {
	n := &Node{Kind: kind, At: at, Text: text, Args: args}
	for _, arg := range args {
		n.depth = max(n.depth, arg.depth+1)
	}
	p.checkDepth(n.depth, at)
	return n
}

func (p *parser) checkDepth(depth, at int) {
	if depth > MaxDepth {
		p.failAt(at, "the expression nests more than %d deep", MaxDepth)
	}
}

// nested guards every recursion of the parser.
func (p *parser) nested(parse func() *Node) *Node {
	p.depth++
	p.checkDepth(p.depth, p.next.at)
	n := parse()
	p.depth--
	return n
}

func (p *parser) expression() *Node { return p.nested(p.or) }

func (p *parser) or() *Node  { return p.flat("OR", p.and) }
func (p *parser) and() *Node { return p.flat("AND", p.not) }

// flat reads a run of one operator into one node, so that its length is no depth.
func (p *parser) flat(operator string, operand func() *Node) *Node {
	first := operand()
	if !p.at(operator) {
		return first
	}
	at, args := p.next.at, []*Node{first}
	for p.accept(operator) {
		args = append(args, operand())
	}
	return p.node(Operator, at, operator, args...)
}

func (p *parser) not() *Node {
	if at := p.next.at; p.accept("NOT") {
		return p.node(Operator, at, "NOT", p.nested(p.not))
	}
	return p.predicate()
}

func (p *parser) predicate() *Node {
	left := p.concatenation()
	for p.at("=", "<>", "!=", "<", "<=", ">", ">=", "IS", "NOT", "IN", "LIKE", "BETWEEN") {
		at, negated, args := p.next.at, p.accept("NOT"), []*Node{left}
		if negated && !p.at("IN", "LIKE", "BETWEEN") {
			p.failExpecting("IN, LIKE or BETWEEN")
		}
		operator := strings.Replace(p.advance().key, "!=", "<>", 1)
		switch operator {
		case "IS":
			if negated = p.accept("NOT"); !p.at("NULL", "TRUE", "FALSE") {
				p.failAt(p.next.at, "expected NULL, TRUE or FALSE, found %s", p.next)
			}
			operator = "IS " + p.advance().key
		case "IN":
			p.expect("(")
			args = append(args, p.list(p.expression())...)
		case "BETWEEN":
			args = append(args, p.concatenation())
			p.expect("AND")
			args = append(args, p.concatenation())
		default:
			if args = append(args, p.concatenation()); operator == "LIKE" && p.accept("ESCAPE") {
				args = append(args, p.concatenation())
			}
		}
		if left = p.node(Operator, at, operator, args...); negated {
			left = p.node(Operator, at, "NOT", left)
		}
	}
	return left
}

// list reads the rest of a list in parentheses.
func (p *parser) list(first *Node) []*Node {
	items := []*Node{first}
	for p.accept(",") {
		items = append(items, p.expression())
	}
	p.expect(")")
	return items
}

func (p *parser) concatenation() *Node { return p.flat("||", p.sum) }
func (p *parser) sum() *Node           { return p.leftToRight(p.product, "+", "-") }
func (p *parser) product() *Node       { return p.leftToRight(p.signed, "*", "/", "%") }

func (p *parser) leftToRight(operand func() *Node, operators ...string) *Node {
	left := operand()
	for p.at(operators...) {
		operator := p.advance()
		left = p.node(Operator, operator.at, operator.key, left, operand())
	}
	return left
}

func (p *parser) signed() *Node {
	if !p.at("-", "+") {
		return p.suffixed()
	}
	sign, operand := p.advance(), p.nested(p.signed)
	if sign.key == "-" && operand.Kind == Number && operand.Text[0] != '-' {
		return p.node(Number, sign.at, "-"+operand.Text)
	}
	return p.node(Operator, sign.at, sign.key, operand)
}

func (p *parser) suffixed() *Node {
	n := p.primary()
	for {
		switch at := p.next.at; {
		case p.accept("."):
			n = p.node(Field, p.next.at, "", n)
			n.Text = p.name("a field")
		case p.accept("["):
			n = p.node(Index, at, "", n, p.expression())
			p.expect("]")
		case p.accept("::"):
			n = p.castTo(Cast, at, n)
		case p.at("AT") && p.peek().key == "TIME":
			p.expect("AT", "TIME", "ZONE")
			n = p.node(Operator, at, "AT TIME ZONE", n, p.nested(p.primary))
		default:
			return n
		}
	}
}

func (p *parser) primary() *Node {
	if p.accept("(") {
		inner := p.expression()
		p.expect(")")
		return inner
	}
	if p.at("CASE") {
		return p.caseExpression()
	}
	if p.next.kind == endToken || p.next.kind == symbolToken || isReserved(p.next.key) {
		p.failExpecting("an expression")
	}
	t := p.advance()
	switch {
	case t.kind == numberToken:
		return p.node(Number, t.at, t.text)
	case t.kind == stringToken:
		return p.node(String, t.at, t.text)
	case t.kind == wordToken && p.accept("("):
		return p.call(t)
	}
	switch t.key {
	case "NULL":
		return p.node(Null, t.at, "")
	case "TRUE", "FALSE":
		return p.node(Bool, t.at, t.key)
	case "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP":
		return p.node(Call, t.at, t.key)
	case "DATE", "TIME", "TIMESTAMP":
		if p.next.kind == stringToken {
			return p.node(Cast, t.at, t.key, p.primary())
		}
	case "INTERVAL":
		if p.next.kind == stringToken || p.next.kind == numberToken {
			p.failAt(t.at, "INTERVAL is not supported; write DATEADD(value, 1, 'DAY')")
		}
	}
	return p.node(Name, t.at, t.text)
}

func (p *parser) caseExpression() *Node {
	at, kind := p.advance().at, Case
	var args []*Node
	if !p.at("WHEN") {
		kind, args = Switch, append(args, p.expression())
	}
	for more := true; more; more = p.at("WHEN") {
		p.expect("WHEN")
		args = append(args, p.expression())
		p.expect("THEN")
		args = append(args, p.expression())
	}
	otherwise := p.node(Null, p.next.at, "")
	if p.accept("ELSE") {
		otherwise = p.expression()
	}
	p.expect("END")
	return p.node(kind, at, "CASE", append(args, otherwise)...)
}

func (p *parser) castTo(kind Kind, at int, value *Node) *Node {
	name, args := strings.ToUpper(p.name("a type")), []*Node{value}
	if name == "DOUBLE" {
		p.accept("PRECISION")
	}
	if p.accept("(") {
		args = append(args, p.list(p.expression())...)
	}
	return p.node(kind, at, name, args...)
}

// call reads what follows a function's opening parenthesis. The standard's
// keyword forms become plain calls.
func (p *parser) call(name token) *Node {
	var n *Node
	switch {
	case name.key == "CAST" || name.key == "TRY_CAST":
		value, kind := p.expression(), Cast
		if p.expect("AS"); name.key == "TRY_CAST" {
			kind = TryCast
		}
		n = p.castTo(kind, name.at, value)
	case name.key == "EXTRACT" && p.peek().key == "FROM":
		field := p.advance()
		p.expect("FROM")
		n = p.node(Call, name.at, name.key, p.expression(), p.node(String, field.at, field.text))
	case name.key == "TRIM" && p.at("BOTH", "LEADING", "TRAILING", "FROM"):
		function := map[string]string{"LEADING": "L", "TRAILING": "R"}[p.next.key] + "TRIM"
		if !p.at("FROM") {
			p.advance()
		}
		character := p.node(String, name.at, " ")
		if !p.at("FROM") {
			character = p.expression()
		}
		p.expect("FROM")
		n = p.node(Call, name.at, function, p.expression(), character)
	case name.key == "POSITION":
		part := p.nested(p.concatenation)
		if !p.accept("IN") {
			return p.node(Call, name.at, name.key, p.list(part)...)
		}
		n = p.node(Call, name.at, name.key, part, p.expression())
	case p.at(")") || (name.key == "COUNT" && p.accept("*")):
		n = p.node(Call, name.at, name.key)
	default:
		return p.node(Call, name.at, name.key, p.arguments(name.key)...)
	}
	p.expect(")")
	return n
}

func (p *parser) arguments(function string) []*Node {
	args := []*Node{p.expression()}
	switch {
	case function == "TRIM" && p.accept("FROM"):
		args = []*Node{p.expression(), args[0]}
	case strings.HasPrefix(function, "SUBSTR") && p.accept("FROM"):
		if args = append(args, p.expression()); p.accept("FOR") {
			args = append(args, p.expression())
		}
	default:
		return p.list(args[0])
	}
	p.expect(")")
	return args
}
