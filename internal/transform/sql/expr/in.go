package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
)

// in looks the written values of a list up in a set, and compares the other items one by one.
func (s site) in(value *Expr, list []*Expr) *Expr {
	const worthASet = 4
	written := slices.DeleteFunc(slices.Clone(list), func(e *Expr) bool { return !e.isValue() })
	if len(written) < worthASet {
		written = nil
	}
	return s.share(value, func(value *Expr) *Expr {
		var tests []*Expr
		if written != nil {
			tests = append(tests, s.inWritten(value, written))
		}
		for _, item := range list {
			if len(tests) > 0 && tests[len(tests)-1] == invalid {
				return invalid
			}
			if written == nil || !item.isValue() {
				tests = append(tests, s.compare("=", value, item))
			}
		}
		return s.connect(true, tests)
	})
}

func (s site) inWritten(value *Expr, list []*Expr) *Expr {
	args, ok := s.comparable(append([]*Expr{value}, list...))
	if !ok {
		return invalid
	}
	value, list = args[0], args[1:]
	if at := slices.IndexFunc(list, func(e *Expr) bool { return !e.isValue() }); at >= 0 {
		return s.Refuse(list[at].at, "this value does not fit %s", value.Type)
	}
	switch formOf(value.Type.Kind) {
	case boolForm:
		return inSet(s, value, list, func(v *vector, i int) bool { return v.bools[i&v.mask] })
	case intForm:
		return inSet(s, value, list, func(v *vector, i int) int64 { return v.ints[i&v.mask] })
	case floatForm:
		return inSet(s, value, list, func(v *vector, i int) float64 { return v.floats[i&v.mask] })
	case decimalForm:
		return inSet(s, value, list, func(v *vector, i int) decimal128.Num { return v.decimals[i&v.mask] })
	}
	if !value.is(connector.Numeric) {
		return inSet(s, value, list, (*vector).text)
	}
	type number struct {
		sign            int
		whole, fraction string
	}
	return inSet(s, value, list, func(v *vector, i int) (n number) {
		n.sign, n.whole, n.fraction = splitNumeric(v.text(i))
		return n
	})
}

func inSet[T comparable](s site, value *Expr, list []*Expr, at func(*vector, int) T) *Expr {
	set := make(map[T]bool, len(list))
	for _, item := range list {
		set[at(item.constant, 0)] = true
	}
	return s.rows(boolean, []*Expr{value}, func(r *row) error { return r.setBool(set[at(r.args[0], r.i)]) })
}
