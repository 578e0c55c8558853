package expr

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
)

// ValueSize returns about how many bytes one value takes.
func ValueSize(values arrow.Array, row int) int {
	size := 8
	switch a := values.(type) {
	case array.BinaryLike:
		size += a.ValueLen(row)
	case array.ListLike:
		for from, to := a.ValueOffsets(row); from < to; from++ {
			size += ValueSize(a.ListValues(), int(from))
		}
	case *array.Struct:
		for i := range a.NumField() {
			size += ValueSize(a.Field(i), row)
		}
	}
	return size
}

// members returns where the elements or entries of an array or map argument are among all of them.
func (r *row) members(arg int) (from, to int) {
	v := r.args[arg]
	start, end := v.nested.(array.ListLike).ValueOffsets(r.i & v.mask)
	return int(start), int(end)
}

// inner makes an expression that looks inside its first argument. Each row is given all the
// values that part finds in that column, as further arguments.
func (s site) inner(t connector.Type, args []*Expr, part func(arrow.Array) []*vector, compute func(*row) error) *Expr {
	return s.kernel(t, args, func(f frame, v []*vector) *vector {
		if v[0].nested == nil {
			return allNull
		}
		return s.eachRow(f, &t, append(v, part(v[0].nested)...), f.nulls(v...), compute)
	})
}

func elementsOf(t *connector.Type) func(arrow.Array) []*vector {
	return func(a arrow.Array) []*vector { return []*vector{load(nil, t.Elem, a.(*array.List).ListValues())} }
}

func (s site) field(e *Expr, name string) *Expr {
	if e.is(connector.Map) {
		return s.index(e, s.text(name))
	}
	if e.is(connector.JSON) {
		return s.refuse("a json value has no fields in SQL; use the JsonPath transform")
	}
	if !e.is(connector.Row) {
		return s.refuse("%s has no field %q; only rows and maps have fields", e.Type, name)
	}
	names := make([]string, len(e.Type.Fields))
	for i, f := range e.Type.Fields {
		names[i] = f.Name
	}
	i := findName(names, name)
	if i < 0 {
		return s.refuse("unknown field %q%s", name, options.Suggest(name, names))
	}
	t := e.Type.Fields[i].Type
	return s.inner(t, []*Expr{e},
		func(a arrow.Array) []*vector { return []*vector{load(nil, &t, a.(*array.Struct).Field(i))} },
		func(r *row) error { return r.copyFrom(r.args[1], r.i&r.args[0].mask) })
}

func (s site) index(e, key *Expr) *Expr {
	switch {
	case e.is(connector.Map):
		return s.lookUp(e, key)
	case e.is(connector.Row) && key.is(connector.String) && key.isValue():
		return s.field(e, key.constant.text(0))
	case !e.is(connector.Array):
		return s.refuse("[ ] needs an array or a map, not %s", e.Type)
	case !key.Type.Kind.IsInteger():
		return s.Refuse(key.at, "an array's index is an integer, not %s", key.Type)
	}
	return s.inner(*e.Type.Elem, []*Expr{e, s.cast(key, bigint)}, elementsOf(&e.Type), func(r *row) error {
		from, to := r.members(0)
		if at := r.int(1); at >= 0 && at < int64(to-from) {
			return r.copyFrom(r.args[2], from+int(at))
		}
		return r.setNull()
	})
}

func (s site) lookUp(e, key *Expr) *Expr {
	keyType := *e.Type.Key
	key = s.readLike(key, s.null(keyType), true)
	if _, ok := common(key.Type, keyType); key != invalid && (!ok || keyType.Kind.IsNested()) {
		return s.Refuse(key.at, "the keys of this map are %s, not %s", keyType, key.Type)
	}
	// A key that the map's type cannot hold is not in the map.
	s.lenient = true
	exact := s.share(key, func(key *Expr) *Expr {
		converted := s.cast(key, keyType)
		return s.firstTrue([]*Expr{s.compare("=", key, converted), converted, s.null(keyType)})
	})
	s.lenient = false
	entries := func(a arrow.Array) []*vector {
		return []*vector{load(nil, e.Type.Key, a.(*array.Map).Keys()), load(nil, e.Type.Elem, a.(*array.Map).Items())}
	}
	return s.inner(*e.Type.Elem, []*Expr{e, exact}, entries, func(r *row) error {
		for at, end := r.members(0); at < end; at++ {
			if order(keyType.Kind, r.args[2], at, r.args[1], r.i) == 0 {
				return r.copyFrom(r.args[3], at)
			}
		}
		return r.setNull()
	})
}

func (s site) array(args []*Expr) *Expr {
	elem := text
	if len(args) > 0 {
		var ok bool
		if args, ok = s.unify(args, false); !ok {
			return invalid
		}
		if !args[0].is(connector.Null) {
			elem = args[0].Type
		}
	}
	for i := range args {
		args[i] = args[i].orNull()
	}
	return s.rows(connector.ArrayOf(elem), args, func(r *row) error {
		start := r.nestedBytes
		for _, v := range r.args {
			if r.nestedBytes += 8; v.nested != nil {
				r.nestedBytes += ValueSize(v.nested, r.i&v.mask)
			} else if v.offsets != nil {
				r.nestedBytes += len(v.bytes(r.i))
			}
			if r.nestedBytes-start > maxValueBytes {
				return errTooLong
			}
			v.appendTo(r.nested.Child(0), r.i)
		}
		r.nested.EndNested()
		return nil
	})
}

// extreme is ARRAY_MAX for a sign of 1, and ARRAY_MIN for -1.
func extreme(sign int) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		elem := *args[0].Type.Elem
		if elem.Kind.IsNested() {
			return s.refuse("cannot compare values of type %s", elem)
		}
		return s.inner(elem, args, elementsOf(&args[0].Type), func(r *row) error {
			elements, best := r.args[1], -1
			for at, end := r.members(0); at < end; at++ {
				if !elements.isNull(at) && (best < 0 || order(elem.Kind, elements, at, elements, best) == sign) {
					best = at
				}
			}
			if best < 0 {
				return r.setNull()
			}
			return r.copyFrom(elements, best)
		})
	}
}
