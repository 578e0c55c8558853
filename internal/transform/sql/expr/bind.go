package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/transform/sql/syntax"
)

// Column is a name that expressions may use.
type Column struct {
	Name string
	Slot int // in [Rows]
	Type connector.Type
}

// Binder types expressions, and collects what is wrong with them.
type Binder struct {
	Query string
	// Tables are the names that may stand before a column's.
	Tables []string
	// Columns are in scope. Of two with one name, the later counts.
	Columns []Column
	// Read is told of each slot that an expression looks at.
	Read func(slot int)

	Problems, Warnings []*syntax.Error
}

// invalid stands for an expression whose problem is already reported. What is made of it is invalid too.
var invalid = &Expr{}

// IsValid is false if binding e reported a problem.
func (e *Expr) IsValid() bool { return e != invalid }

var (
	boolean   = connector.Type{Kind: connector.Bool}
	integer   = connector.Type{Kind: connector.Int32}
	bigint    = connector.Type{Kind: connector.Int64}
	double    = connector.Type{Kind: connector.Float64}
	text      = connector.Type{Kind: connector.String}
	date      = connector.Type{Kind: connector.Date}
	timeOfDay = connector.Type{Kind: connector.Time}
	timestamp = connector.Type{Kind: connector.Timestamp}
	instant   = connector.Type{Kind: connector.TimestampTZ}
)

// mostProblems is where binding gives up, so that a long, wrong query is refused quickly.
const mostProblems = 100

// Refuse reports a problem at a byte offset of the query.
func (b *Binder) Refuse(at int, format string, args ...any) *Expr {
	if len(b.Problems) < mostProblems {
		b.Problems = append(b.Problems, syntax.ErrorAt(b.Query, at, fmt.Errorf(format, args...)))
	}
	return invalid
}

func (s site) refuse(format string, args ...any) *Expr { return s.Refuse(s.at, format, args...) }

func (s site) warn(format string, args ...any) {
	const mostReported = 20
	if len(s.Warnings) < mostReported {
		s.Warnings = append(s.Warnings, syntax.ErrorAt(s.Query, s.at, fmt.Errorf(format, args...)))
	}
}

// Condition binds an expression that must be true, false or NULL.
func (b *Binder) Condition(n *syntax.Node) *Expr {
	return site{Binder: b, at: n.At, name: "WHERE"}.condition(b.Bind(n))
}

// Bind types an expression.
func (b *Binder) Bind(n *syntax.Node) *Expr {
	if len(b.Problems) == mostProblems {
		return invalid
	}
	s := site{Binder: b, at: n.At, name: n.Text}
	if column, ok := b.ColumnOf(n); ok {
		return s.column(column)
	}
	args := make([]*Expr, len(n.Args))
	for i, arg := range n.Args {
		args[i] = b.Bind(arg)
	}
	if n.Kind == syntax.Call {
		return s.call(args)
	}
	if slices.Contains(args, invalid) {
		return invalid
	}
	switch n.Kind {
	case syntax.Null:
		return s.null(connector.Null.Type())
	case syntax.Bool:
		return s.constant(boolean, &vector{bools: []bool{n.Text == "TRUE"}})
	case syntax.Number:
		return s.number(n.Text)
	case syntax.String:
		return s.text(n.Text)
	case syntax.Field:
		return s.field(args[0], n.Text)
	case syntax.Index:
		return s.index(args[0], args[1])
	case syntax.Operator:
		return s.operator(args)
	case syntax.Case:
		return s.firstTrue(args)
	case syntax.Switch:
		return s.firstEqual(args[0], args[1:])
	case syntax.Cast, syntax.TryCast:
		s.name, s.lenient = "CAST", n.Kind == syntax.TryCast
		return s.castAs(args[0], n.Text, args[1:])
	}
	return s.unknownColumn(n)
}

// ColumnOf returns the column that n names, if it is no more than that.
func (b *Binder) ColumnOf(n *syntax.Node) (Column, bool) {
	if n.Kind != syntax.Name && (n.Kind != syntax.Field || !b.isTable(n.Args[0])) {
		return Column{}, false
	}
	i := findName(b.columnNames(), n.Text)
	if i < 0 {
		return Column{}, false
	}
	return b.Columns[i], true
}

// IsTable reports whether name may stand before a column's.
func (b *Binder) IsTable(name string) bool {
	return slices.ContainsFunc(b.Tables, func(table string) bool { return strings.EqualFold(table, name) })
}

// isTable lets a nested column hide a table of the same name.
func (b *Binder) isTable(n *syntax.Node) bool {
	if n.Kind != syntax.Name || !b.IsTable(n.Text) {
		return false
	}
	column, ok := b.ColumnOf(n)
	return !ok || !column.Type.Kind.IsNested()
}

func (b *Binder) columnNames() []string {
	names := make([]string, len(b.Columns))
	for i, c := range b.Columns {
		names[i] = c.Name
	}
	return names
}

// findName prefers the exact name, and else accepts the only one that differs in letter case.
func findName(names []string, name string) int {
	found, ambiguous := -1, false
	for i, known := range slices.Backward(names) {
		switch {
		case known == name:
			return i
		case !strings.EqualFold(known, name):
		case found < 0:
			found = i
		case known != names[found]:
			ambiguous = true
		}
	}
	if ambiguous {
		return -1
	}
	return found
}

func (s site) unknownColumn(n *syntax.Node) *Expr {
	hint := options.Suggest(n.Text, s.columnNames())
	if hint == "" && s.Query[n.At] == '"' {
		hint = "; a string takes single quotes"
	}
	return s.refuse("unknown column %q%s", n.Text, hint)
}

func (s site) column(c Column) *Expr {
	if c.Slot < 0 {
		return invalid
	}
	s.Read(c.Slot)
	return s.lazy(c.Type, nil, func(f frame) *vector {
		if f.loaded[c.Slot] == nil {
			f.loaded[c.Slot] = load(f.scratch, &c.Type, f.columns[c.Slot])
		}
		return f.loaded[c.Slot]
	})
}

func (s site) constant(t connector.Type, v *vector) *Expr {
	return &Expr{Type: t, at: s.at, constant: v}
}

func (s site) null(t connector.Type) *Expr { return s.constant(t, allNull) }

func (s site) text(value string) *Expr {
	return s.constant(text, &vector{offsets: []int32{0, int32(len(value))}, data: []byte(value)})
}

func (s site) integer(value int64) *Expr {
	if value < math.MinInt32 || value > math.MaxInt32 {
		return s.constant(bigint, &vector{ints: []int64{value}})
	}
	return s.constant(integer, &vector{ints: []int64{value}})
}

func (s site) number(digits string) *Expr {
	var e *Expr
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		e = s.integer(whole)
	} else if !strings.ContainsAny(digits, ".eE") {
		return s.exactNumber(digits)
	} else if value, err := strconv.ParseFloat(digits, 64); err == nil {
		e = s.constant(double, &vector{floats: []float64{value}})
	} else {
		return s.refuse("the number is too large for a double")
	}
	e.digits = digits
	return e
}

func (s site) operator(args []*Expr) *Expr {
	switch s.name {
	case "AND", "OR":
		return s.connect(s.name == "OR", args)
	case "NOT":
		return s.not(args[0])
	case "IS NULL":
		return s.isNull(args[0])
	case "IS TRUE":
		return s.isTrue(args[0])
	case "IS FALSE":
		return s.isTrue(s.not(args[0]))
	case "IN":
		return s.in(args[0], args[1:])
	case "BETWEEN":
		return s.share(args[0], func(value *Expr) *Expr {
			return s.connect(false, []*Expr{s.compare(">=", value, args[1]), s.compare("<=", value, args[2])})
		})
	case "LIKE":
		return s.like(args)
	case "||":
		return s.concat(args)
	case "AT TIME ZONE":
		return s.atTimeZone(args[0], args[1])
	case "+", "-", "*", "/", "%":
		if len(args) == 1 {
			return s.signed(args[0])
		}
		return s.arithmetic(s.name[0], args[0], args[1])
	}
	return s.compare(s.name, args[0], args[1])
}
