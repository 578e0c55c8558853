package jsonl

import (
	"errors"
	"fmt"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/scalar"
)

// value appends JSON values to one column, or to one part of a nested column.
type value struct {
	out          *connector.ColumnBuilder
	kind         connector.Kind
	inferred     bool
	quoted, bare cells.Decode // of strings, and of numbers and booleans
	key          cells.Decode // of a Map
	elem         *value
	object       *object
}

// newValue reads into out. sampled is nil unless the type was inferred.
func newValue(style *cells.Style, out *connector.ColumnBuilder, sampled *shape) *value {
	t := out.Type()
	v := &value{out: out, kind: t.Kind, inferred: sampled != nil}
	var habit cells.Habit
	var elem *shape
	if sampled != nil {
		habit, elem = sampled.habit, sampled.elem
	}
	switch t.Kind {
	case connector.Array:
		v.elem = newValue(style, out.Child(0), elem)
	case connector.Map:
		v.key, v.elem = style.Decoder(out.Child(0), habit), newValue(style, out.Child(1), nil)
	case connector.Row:
		v.object = newObject(sampled != nil)
		for i, f := range t.Fields {
			v.object.add(f.Name, newValue(style, out.Child(i), sampled.field(f.Name)))
		}
	case connector.Bytes:
		v.quoted, v.bare = out.AppendParsed, out.AppendParsed
	default:
		v.quoted, v.bare = style.Decoder(out, habit), style.Decoder(out, habit.Typed())
	}
	return v
}

func (v *value) read(s *scanner, depth int) error {
	c := s.peek()
	switch {
	case c == 'n':
		_, err := s.word("null")
		v.out.AppendNull()
		return err
	case c == '"' && v.kind != connector.JSON && v.quoted != nil:
		return v.readText(s)
	case v.kind == connector.JSON, v.kind == connector.String && !v.inferred:
		text, err := s.raw(depth)
		if err == nil && s.sawNaN && v.kind == connector.JSON {
			return errors.New("not JSON: NaN and Infinity must be in quotes")
		}
		v.out.AppendBytes(text)
		return err
	case c == '{' && v.object != nil:
		if err := v.object.read(s, depth+1); err != nil {
			return err
		}
		v.out.EndNested()
		return nil
	case c == '{' && v.kind == connector.Map, c == '[' && v.kind == connector.Array:
		return v.readItems(s, c+2, depth+1)
	case c != '{' && c != '[' && c != '"' && v.bare != nil && (!v.inferred || v.kind >= connector.Bool && v.kind <= connector.Numeric):
		text, err := s.bare(c)
		if err != nil {
			return err
		}
		return v.bare(text)
	}
	text, err := s.raw(depth)
	if err != nil {
		return err
	}
	return cells.Misfit(text, v.out.Type(), v.inferred, errOtherKind)
}

var errOtherKind = errors.New("it is another kind of JSON value")

func (v *value) readText(s *scanner) error {
	text, err := s.text()
	switch {
	case err != nil:
		return err
	case v.kind == connector.String:
		v.out.AppendBytes(text)
		return nil
	case v.inferred && (len(text) == 0 || v.kind <= connector.Numeric && !isSpecial(text)):
		return cells.Misfit(text, v.out.Type(), true, errors.New("it is a string"))
	}
	return v.quoted(text)
}

// isSpecial reports whether a string stands for a number that JSON lacks.
func isSpecial(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

func (v *value) readItems(s *scanner, closer byte, depth int) error {
	for first := true; ; first = false {
		if more, err := s.more(closer, first); err != nil {
			return err
		} else if !more {
			v.out.EndNested()
			return nil
		}
		if v.key != nil {
			if err := v.readKey(s); err != nil {
				return err
			}
		}
		if err := v.elem.read(s, depth); err != nil {
			return err
		}
	}
}

func (v *value) readKey(s *scanner) error {
	key, err := s.key()
	if err != nil {
		return err
	}
	if t := v.out.Type().Key; t.Kind == connector.String {
		return v.key(key)
	} else if t.Kind == connector.Bytes || cells.Fold(string(key)) == "" {
		return v.out.Child(0).AppendParsed(key) // a blank key must not become NULL
	}
	return v.key(key)
}

// object appends the members of JSON objects to the columns of a table or the fields of a Row.
type object struct {
	members  []member
	exact    map[string]int
	folded   map[string]int // -1 where two names fold alike
	others   map[string]int // what folded gave for keys that were met
	inferred bool
	serial   uint64 // of the object being read
	matched  bool   // some object had a known key
}

type member struct {
	name    string
	prefix  string // "name":
	value   *value // nil when the job does not use it
	serial  uint64 // of the last object that had it
	exactly bool
}

func newObject(inferred bool) *object {
	return &object{inferred: inferred, exact: map[string]int{}, folded: map[string]int{}, others: map[string]int{}}
}

func (o *object) add(name string, v *value) {
	o.exact[name] = len(o.members)
	if _, taken := o.folded[cells.Fold(name)]; taken {
		o.folded[cells.Fold(name)] = -1
	} else {
		o.folded[cells.Fold(name)] = len(o.members)
	}
	o.members = append(o.members, member{name: name, prefix: string(scalar.AppendJSONString(nil, name)) + ":", value: v})
}

// keyError is a fault in the value of a key.
type keyError struct {
	path  string
	cause error
}

func (e *keyError) Error() string { return "column " + e.path + ": " + e.cause.Error() }
func (e *keyError) Unwrap() error { return e.cause }

func atKey(name string, err error) error {
	if inner := (*keyError)(nil); errors.As(err, &inner) {
		return &keyError{name + "." + inner.path, inner.cause}
	}
	return &keyError{name, err}
}

var errRepeated = errors.New("the key is there twice in one object; remove one")

func (o *object) read(s *scanner, depth int) error {
	o.serial++
	found := 0
	for i, first := 0, true; ; first = false {
		if more, err := s.more('}', first); err != nil {
			return err
		} else if !more {
			break
		}
		// Keys mostly come in the same order, and then need no look-up.
		exactly := true
		if s.peek(); i < len(o.members) && hasPrefix(s.data[s.p:], o.members[i].prefix) {
			s.p += len(o.members[i].prefix)
		} else if at, exact, err := o.find(s, depth); err != nil {
			return err
		} else if at < 0 {
			continue
		} else {
			i, exactly = at, exact
		}
		m := &o.members[i]
		i++
		v := m.value
		switch {
		case m.serial != o.serial:
			m.serial, m.exactly, found = o.serial, exactly, found+1
		case m.exactly == exactly:
			return atKey(m.name, errRepeated)
		case !exactly:
			v = nil
		case v != nil:
			m.exactly = true
			v.out.Truncate(v.out.Len() - 1)
		}
		var err error
		if v != nil {
			err = v.read(s, depth)
		} else {
			err = s.skip(depth)
		}
		if err != nil {
			return atKey(m.name, err)
		}
	}
	o.matched = o.matched || found > 0
	for i := 0; found < len(o.members); i++ {
		if m := &o.members[i]; m.serial != o.serial {
			if found++; m.value != nil {
				m.value.out.AppendNull()
			}
		}
	}
	return nil
}

// find reads a key and returns its member. Where there is none, it moves past the value and returns -1.
func (o *object) find(s *scanner, depth int) (i int, exact bool, err error) {
	key, err := s.key()
	if err != nil {
		return 0, false, err
	}
	if i, exact = o.exact[string(key)]; exact {
		return i, true, nil
	}
	if o.inferred {
		name := fmt.Sprintf("%.80s", key)
		text, err := s.raw(depth)
		if err == nil && string(text) != "null" {
			err = atKey(name, errors.New("the rows that the columns were inferred from have no such key; "+cells.Reinfer))
		}
		return -1, false, err
	}
	i, met := o.others[string(key)]
	if !met {
		if i, met = o.folded[cells.Fold(string(key))]; !met {
			i = -1
		}
		if len(o.others) < 1024 && len(key) < 256 {
			o.others[string(key)] = i
		}
	}
	if i < 0 {
		err = s.skip(depth)
	}
	return i, false, err
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}
