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
	return s.kernel(boolean, []*Expr{s.condition(e)}, func(_ frame, v []*vector) *vector {
		out := make([]bool, len(v[0].bools))
		for i, b := range v[0].bools {
			out[i] = !b
		}
		return &vector{mask: v[0].mask, null: v[0].null, bools: out}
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
	return s.rows(boolean, []*Expr{s.condition(e).orNull()}, func(r *row) error { return r.setBool(r.args[0].isTrue(r.i)) })
}

// narrowed returns a frame whose skipped rows may be added to.
func (f frame) narrowed() frame {
	skip := make([]bool, f.n)
	copy(skip, f.skip)
	return frame{Rows: f.Rows, skip: skip}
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
			// A term's NULLs may be the skipped rows themselves, so those are copied, never changed.
			v, next := f.run(term), f.narrowed()
			if v.null != nil && unknown == nil {
				unknown = make([]bool, f.n)
			}
			for i, settled := range next.skip {
				decides := count(v.bools[i&v.mask] == deciding)
				if v.null != nil {
					decides &^= count(v.null[i&v.mask])
					unknown[i] = count(unknown[i])|count(v.null[i&v.mask]) != 0
				}
				next.skip[i] = count(settled)|decides != 0
			}
			f = next
		}
		for i := range unknown {
			unknown[i] = count(unknown[i])&^count(f.skip[i]) != 0
		}
		for i, settled := range f.skip {
			f.skip[i] = settled == deciding
		}
		return &vector{mask: everyRow, null: unknown, bools: f.skip}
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
	return s.choose(results, conditions, func(f frame, branch int) (*vector, func(int) bool) {
		condition, taken, wanted := f.run(conditions[branch]), f.narrowed(), false
		for i, skipped := range taken.skip {
			taken.skip[i] = skipped || !condition.isTrue(i)
			wanted = wanted || !taken.skip[i]
		}
		if !wanted {
			return nil, nil
		}
		return taken.run(results[branch]), condition.isTrue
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
	return s.choose(args, nil, func(f frame, branch int) (*vector, func(int) bool) {
		v := f.run(args[branch])
		return v, func(i int) bool { return !v.isNull(i) }
	})
}

// choose offers the open rows to each branch in turn. try returns the branch's values and
// which rows it takes, or nil if it takes none. Rows that no branch takes are NULL.
func (s site) choose(results, conditions []*Expr, try func(open frame, branch int) (*vector, func(row int) bool)) *Expr {
	t, zone := results[0].Type, results[0].zone
	for _, e := range results {
		if zone == nil {
			zone = e.zone
		}
	}
	return s.lazy(t, slices.Concat(results, conditions), func(f frame) *vector {
		values, chosen, open := []*vector{allNull}, make([]int32, f.n), f
		for branch := 0; branch < len(results) && (open.skip == nil || slices.Contains(open.skip, false)); branch++ {
			v, takes := try(open, branch)
			if v == nil {
				continue
			}
			open = open.narrowed()
			for i, settled := range open.skip {
				if !settled && takes(i) {
					open.skip[i], chosen[i] = true, int32(len(values))
				}
			}
			values = append(values, v)
		}
		return s.eachRow(f, &t, values, f.skip, func(r *row) error { return r.copy(int(chosen[r.i])) })
	}).in(zone)
}

func (s site) nullIf(value, unwanted *Expr) *Expr {
	return s.share(value, func(value *Expr) *Expr {
		return s.firstTrue([]*Expr{s.compare("=", value, unwanted), s.null(connector.Null.Type()), value})
	})
}
