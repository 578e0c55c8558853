package expr

import (
	"slices"
	"strings"
	"sync"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
)

// function is one entry of the table from which calls are bound and the reference is written.
type function struct {
	names string // separated by spaces
	// parameters reads like "s text, n integer?, more any...". The kinds are those of site.argument.
	// ? marks an optional one, and ... any number of them.
	parameters string
	returns    string
	summary    string
	examples   examples
	// bind gets as many arguments as parameters allows, each converted to its kind.
	bind func(site, []*Expr) *Expr
}

// examples holds expressions and their results in turn.
type examples []string

type chapter struct {
	title     string
	functions []function
}

func chapters() []chapter {
	return []chapter{
		{"Text", slices.Concat(measuringFunctions(), editingFunctions(), encodingFunctions())},
		{"Regular expressions", regexFunctions()},
		{"Numbers", slices.Concat(numberFunctions(), realFunctions())},
		{"Dates and times", slices.Concat(calendarFunctions(), partFunctions(), patternFunctions())},
		{"Choices and arrays", generalFunctions()},
	}
}

var (
	functions     map[string]function
	functionsOnce sync.Once
)

func functionsByName() map[string]function {
	functionsOnce.Do(func() {
		functions = map[string]function{}
		for _, c := range chapters() {
			for _, f := range c.functions {
				for name := range strings.FieldsSeq(f.names) {
					functions[name] = f
				}
			}
		}
	})
	return functions
}

type parameter struct {
	name, kind         string
	optional, repeated bool
}

func (f function) signature() (parameters []parameter) {
	for written := range strings.SplitSeq(f.parameters, ", ") {
		if name, kind, ok := strings.Cut(written, " "); ok {
			p := parameter{name: name, kind: strings.TrimRight(kind, "?."), repeated: strings.HasSuffix(kind, "...")}
			p.optional = p.kind != kind
			parameters = append(parameters, p)
		}
	}
	return parameters
}

// usage spells a call, as in LPAD(s, n[, pad]).
func (f function) usage(name string) string {
	var list, closing string
	for i, p := range f.signature() {
		if p.optional {
			list, closing = list+"[", closing+"]"
		}
		list += strings.Repeat(", ", min(i, 1)) + p.name + strings.Repeat("...", count(p.repeated))
	}
	return name + "(" + list + closing + ")"
}

func (s site) call(args []*Expr) *Expr {
	f, ok := functionsByName()[s.name]
	if !ok {
		return s.unknownFunction()
	}
	parameters, least := f.signature(), 0
	for _, p := range parameters {
		least += count(!p.optional)
	}
	if len(args) < least || (len(args) > len(parameters) && !strings.HasSuffix(f.parameters, "...")) {
		return s.refuse("wrong number of arguments; write %s", f.usage(s.name))
	}
	for i, e := range args {
		if e == invalid {
			continue
		}
		p := parameters[min(i, len(parameters)-1)]
		converted, wanted := s.argument(e, p.kind)
		if args[i] = converted; converted == nil {
			args[i] = s.Refuse(e.at, "in %s, %s must be %s, not %s", f.usage(s.name), p.name, wanted, e.Type)
		}
	}
	if slices.Contains(args, invalid) {
		return invalid
	}
	return f.bind(s, args)
}

// argument converts a value for a parameter, or returns nil and what is wanted.
func (s site) argument(e *Expr, kind string) (converted *Expr, wanted string) {
	k := e.Type.Kind
	null := k == connector.Null
	switch kind {
	case "text":
		if wanted = "text"; null || isText(k) {
			converted = s.cast(e, text)
		}
	case "word":
		if wanted = "a written string"; k == connector.String && e.isValue() {
			converted = e
		}
	case "integer":
		if wanted = "an integer"; null || k.IsInteger() || (k == connector.Decimal && e.Type.Scale == 0) {
			converted = s.cast(e, bigint)
		}
	case "number", "double":
		if wanted = "a number"; null || (k.IsNumber() && kind == "double") {
			converted = s.cast(e, double)
		} else if k.IsNumber() {
			converted = e
		}
	case "datetime":
		converted, wanted = s.moment(e), "a date, time or timestamp"
	case "array":
		if wanted = "an array"; k == connector.Array {
			converted = e
		}
	default:
		converted = e
	}
	return converted, wanted
}

func (s site) unknownFunction() *Expr {
	switch s.name {
	case "COUNT", "SUM", "AVG", "MIN", "MAX":
		return s.refuse("%s is not supported: the transform sees one row at a time. Put it in the source's query", s.name)
	case "EXPLODE":
		return s.refuse("EXPLODE belongs after the table: FROM t LATERAL VIEW EXPLODE(array) AS name")
	}
	var names []string
	for name := range functionsByName() {
		names = append(names, name)
	}
	slices.Sort(names)
	return s.refuse("unknown function %s (user-defined functions are Java code, which Culvert cannot run)%s", s.name, options.Suggest(s.name, names))
}

// giving binds a function whose type is fixed. The arguments at the given positions may be NULL.
func giving(t connector.Type, compute func(*row) error, mayBeNull ...int) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr { return s.rows(t, allowNull(args, mayBeNull...), compute) }
}

func allowNull(args []*Expr, positions ...int) []*Expr {
	for _, i := range positions {
		if i < len(args) {
			args[i] = args[i].orNull()
		}
	}
	return args
}

type memoKey struct {
	first, second string
	position      int
}

// prepare compiles two text arguments, such as a pattern and its flags. A missing or NULL second is empty.
// Constants are compiled now, and refused if they are wrong; other values as they come.
func prepare[T any](s site, args []*Expr, first, second int, compile func(first, second string) (T, error)) (func(*row) (T, error), bool) {
	if slices.Contains(args, invalid) {
		return nil, false
	}
	if args[first].isValue() && (second >= len(args) || args[second].constant != nil) {
		extra := ""
		if second < len(args) && args[second].isValue() {
			extra = args[second].constant.text(0)
		}
		compiled, err := compile(args[first].constant.text(0), extra)
		if err != nil {
			s.Refuse(args[first].at, "%s: %w", s.name, err)
		}
		return func(*row) (T, error) { return compiled, nil }, err == nil
	}
	return func(r *row) (T, error) {
		key := memoKey{r.text(first), r.textOr(second, ""), first}
		if compiled, ok := r.memo[key]; ok {
			return compiled.(T), nil
		}
		const mostRemembered = 64
		if r.memo == nil || len(r.memo) == mostRemembered {
			r.memo = map[memoKey]any{}
		}
		compiled, err := compile(key.first, key.second)
		if err == nil {
			r.memo[key] = compiled
		}
		return compiled, err
	}, true
}

// noArgument is a position for prepare at which there never is one.
const noArgument = 1 << 30

// prepared binds a function that works with what prepare compiles.
func prepared[T any](s site, t connector.Type, args []*Expr, first, second int, compile func(first, second string) (T, error), compute func(*row, T) error) *Expr {
	get, ok := prepare(s, args, first, second, compile)
	if !ok {
		return invalid
	}
	return s.rows(t, args, func(r *row) error {
		compiled, err := get(r)
		if err != nil {
			return err
		}
		return compute(r, compiled)
	})
}
