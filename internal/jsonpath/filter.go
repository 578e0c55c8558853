package jsonpath

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/javatext"
	"github.com/culvert-data/culvert/internal/scalar"
)

// condition is a filter, or a part of one, on the value that @ stands for.
type condition func(current Value) bool

// operand is one side of a comparison: a path, or else a literal.
type operand struct {
	path    *Path
	literal Value
}

func (o operand) value(current Value) (Value, bool) {
	switch {
	case o.path == nil:
		return o.literal, true
	case !o.path.relative:
		current.at = 0
	}
	return current.doc.get(o.path, current)
}

func (c *compiler) either() condition {
	if c.depth++; c.depth > MaxDepth {
		c.fail("it is nested more than %d deep", MaxDepth)
		return nil
	}
	defer func() { c.depth-- }()
	test := c.both()
	for c.token("||") {
		left, right := test, c.both()
		test = func(v Value) bool { return left(v) || right(v) }
	}
	return test
}

func (c *compiler) both() condition {
	test := c.negation()
	for c.token("&&") {
		left, right := test, c.negation()
		test = func(v Value) bool { return left(v) && right(v) }
	}
	return test
}

func (c *compiler) negation() condition {
	var test condition
	negated := c.token("!")
	if c.token("(") {
		test = c.either()
		c.expect(")")
	} else {
		test = c.comparison()
	}
	return func(v Value) bool { return test(v) != negated }
}

func (c *compiler) comparison() condition {
	left := c.operand()
	if c.token("=~") {
		return c.match(left)
	}
	for _, operator := range []string{"==", "!=", "<=", ">=", "<", ">", "in", "nin", "subsetof", "anyof", "noneof", "contains", "size", "empty"} {
		if c.token(operator) || c.token(strings.ToUpper(operator)) {
			right := c.operand()
			return func(v Value) bool {
				a, aFound := left.value(v)
				b, bFound := right.value(v)
				if !aFound || !bFound {
					return operator == "!=" || operator == "nin"
				}
				return holds(a, operator, b)
			}
		}
	}
	if left.path == nil {
		c.fail("expected a comparison")
	}
	return func(v Value) bool {
		_, found := left.value(v)
		return found
	}
}

func (c *compiler) operand() operand {
	if relative := c.token("@"); relative || c.token("$") {
		p := &Path{relative: relative}
		c.steps(p)
		return operand{path: p}
	}
	literal := parser{text: c.text, at: c.at}
	if c.atQuote() || strings.HasPrefix(c.text[c.at:], "[") {
		if err := literal.value("", "", 0); err != nil {
			c.fail("%v", err)
		} else {
			c.at = literal.at
		}
		return operand{literal: Value{&Document{nodes: literal.nodes}, 0}}
	}
	word := c.until(" \t\n)]<>=!&|")
	if kindOfWord(word) == String {
		c.fail("expected @, $, a number, true, false, null, a list or text in quotes")
	}
	return operand{literal: new(Document).add(kindOfWord(word), word)}
}

// match reads /pattern/flags.
func (c *compiler) match(left operand) condition {
	c.expect("/")
	pattern := c.until(`/\`)
	for c.accept(`\`) && c.at < len(c.text) {
		c.at++
		pattern += c.text[c.at-2:c.at] + c.until(`/\`)
	}
	c.expect("/")
	re, err := javaregex.Compile("(?" + c.until(" \t\n)&|") + ")" + pattern)
	if err != nil {
		c.fail("%v", err)
	}
	return func(current Value) bool {
		v, found := left.value(current)
		if !found || v.Kind() == Null || v.Kind() >= Array {
			return false
		}
		matches, err := re.Matches(v.Text())
		current.doc.fault = cmp.Or(current.doc.fault, err)
		return matches
	}
}

func holds(a Value, operator string, b Value) bool {
	switch operator {
	case "==", "!=":
		return equal(a, b) == (operator == "==")
	case "in", "nin":
		return contains(b, a) == (operator == "in")
	case "contains":
		return contains(a, b) || a.Kind() == String && b.Kind() == String && strings.Contains(a.Text(), b.Text())
	case "subsetof", "anyof", "noneof":
		shared := 0
		for member := range a.Members() {
			if contains(b, member) {
				shared++
			}
		}
		return a.Kind() == Array && (operator == "subsetof" && shared == a.Len() || operator == "anyof" && shared > 0 || operator == "noneof" && shared == 0)
	case "size", "empty":
		size := a.Len() + javatext.Units(a.Text())
		return a.Kind() >= String && (operator == "size" && b.Text() == strconv.Itoa(size) || operator == "empty" && b.Text() == strconv.FormatBool(size == 0))
	}
	if a.Kind() != b.Kind() || a.Kind() != Number && a.Kind() != String {
		return false
	}
	order := strings.Compare(a.Text(), b.Text())
	if a.Kind() == Number {
		order = compareNumbers(a.Text(), b.Text())
	}
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

func compareNumbers(a, b string) int {
	if i, err := strconv.ParseInt(a, 10, 64); err == nil {
		if j, err := strconv.ParseInt(b, 10, 64); err == nil {
			return cmp.Compare(i, j)
		}
	}
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	return cmp.Compare(x, y)
}

func contains(list, v Value) bool {
	for member := range list.Members() {
		if list.Kind() == Array && equal(member, v) {
			return true
		}
	}
	return false
}

// equal lets a number equal the string that spells it, as Jayway does.
func equal(a, b Value) bool {
	switch x, y := a.Kind(), b.Kind(); {
	case x == Number && (y == Number || y == String), x == String && y == Number:
		return a.Text() == b.Text() || scalar.SameNumber([]byte(a.Text()), []byte(b.Text()))
	case x >= Array:
		return x == y && slices.Equal(a.AppendJSON(nil), b.AppendJSON(nil))
	default:
		return x == y && a.Text() == b.Text()
	}
}
