package expr

import (
	"slices"

	"github.com/culvert-data/culvert/connector"
)

func (s site) condition(e *Expr) *Expr {
	if e != invalid && !e.is(connector.Bool, connector.Null) {
		return s.Refuse(e.at, "%s needs a condition, not %s", s.name, e.Type)
	}
	return e.as(boolean)
}

func (s site) not(e *Expr) *Expr {
	return s.kernel(boolean, []*Expr{s.condition(e)}, func(f frame, v []*vector) *vector {
		return &vector{mask: everyRow, null: f.nulls(v...), bools: f.orNot(nil, v[0].bools)}
	})
}

func (s site) isNull(e *Expr) *Expr {
	return s.kernel(boolean, []*Expr{e}, func(_ frame, v []*vector) *vector {
		if v[0].null == nil {
			return &vector{bools: []bool{false}}
		}
		return &vector{mask: v[0].mask, bools: v[0].null}
	})
}

func (s site) isTrue(e *Expr) *Expr {
	return s.kernel(boolean, []*Expr{s.condition(e)}, func(f frame, v []*vector) *vector {
		return &vector{mask: everyRow, bools: f.where(v[0], true)}
	})
}

// connect is OR if the deciding value is true, and AND if it is false.
func (s site) connect(deciding bool, terms []*Expr) *Expr {
	terms = slices.Clone(terms)
	for i, term := range terms {
		terms[i] = s.condition(term)
	}
	return s.lazy(boolean, terms, func(f frame) *vector {
		var unknown []bool
		for _, term := range terms {
			v := f.run(term)
			if f.skip = f.or(f.skip, f.where(v, deciding)); v.null != nil {
				unknown = f.or(unknown, v.null)
			}
		}
		if unknown != nil {
			unknown = f.andNot(unknown, f.skip)
		}
		return &vector{mask: everyRow, null: unknown, bools: f.either(f.skip, !deciding, nil, false, false)}
	})
}

// firstTrue takes conditions and results in turn, and then the result for the remaining rows.
func (s site) firstTrue(args []*Expr) *Expr {
	var conditions, results []*Expr
	for ; len(args) > 1; args = args[2:] {
		conditions, results = append(conditions, s.condition(args[0])), append(results, args[1])
	}
	conditions = append(conditions, s.constant(boolean, &vector{bools: []bool{true}}))
	results, ok := s.unify(append(results, args[0]), false)
	if !ok {
		return invalid
	}
	return s.choose(results, conditions, func(f frame, branch int) (*vector, []bool) {
		taken := f.andNot(f.where(f.run(conditions[branch]), true), f.skip)
		if !slices.Contains(taken, true) {
			return nil, nil
		}
		f.skip = f.orNot(nil, taken)
		return f.run(results[branch]), taken
	})
}

func (s site) firstEqual(value *Expr, args []*Expr) *Expr {
	return s.share(value, func(value *Expr) *Expr {
		args = slices.Clone(args)
		for i := 0; i < len(args)-1; i += 2 {
			args[i] = site{Binder: s.Binder, at: args[i].at, name: s.name}.compare("=", value, args[i])
		}
		return s.firstTrue(args)
	})
}

func (s site) coalesce(args []*Expr) *Expr {
	args, ok := s.unify(args, false)
	if !ok {
		return invalid
	}
	return s.choose(args, nil, func(f frame, branch int) (*vector, []bool) {
		v := f.run(args[branch])
		return v, f.either(f.skip, false, v.null, false, true)
	})
}

// choose offers the open rows to each branch in turn. try returns the branch's values and
// which of those rows it takes, or nil if it takes none. Rows that no branch takes are NULL.
func (s site) choose(results, conditions []*Expr, try func(open frame, branch int) (values *vector, taken []bool)) *Expr {
	t, zone := results[0].Type, results[0].zone
	for _, e := range results {
		if zone == nil {
			zone = e.zone
		}
	}
	return s.lazy(t, slices.Concat(results, conditions), func(f frame) *vector {
		values, chosen, open, held := []*vector{allNull}, make([]int32, f.n), f, 0
		for branch := 0; branch < len(results) && (open.skip == nil || slices.Contains(open.skip, false)); branch++ {
			v, taken := try(open, branch)
			if v == nil {
				continue
			}
			open.skip = open.or(open.skip, taken)
			for i, is := range flagBytes(taken) {
				chosen[i] += int32(is) * int32(len(values))
			}
			values, held = append(values, v), s.hold(f, held, v)
		}
		return s.eachRow(f, &t, values, f.skip, func(r *row) error { return r.copy(int(chosen[r.i])) })
	}).in(zone)
}

func (s site) nullIf(value, unwanted *Expr) *Expr {
	return s.share(value, func(value *Expr) *Expr {
		return s.firstTrue([]*Expr{s.compare("=", value, unwanted), s.null(connector.Null.Type()), value})
	})
}
