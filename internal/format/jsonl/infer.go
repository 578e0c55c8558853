package jsonl

import (
	"fmt"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format/cells"
	"github.com/culvert-data/culvert/internal/format/textio"
)

// shape is what the sample had at one place in its records.
type shape struct {
	name    string
	column  int // in the survey
	kinds   kinds
	objects int
	members int // of all those objects
	fields  []*shape
	index   map[string]*shape
	elem    *shape
	habit   cells.Habit
}

type kinds uint8

const (
	texts kinds = 1 << iota
	specials
	numbers
	bools
	arrays
	objects
	irregular
)

// An object with more keys than this is a map, and stays JSON.
const maxFields = 256

func (h *shape) field(name string) *shape {
	if h == nil {
		return nil
	}
	return h.index[name]
}

type inference struct {
	survey *cells.Survey
	shapes int
	warn   func(option, message string)
}

func (in *inference) newShape(name string) *shape {
	in.shapes++
	return &shape{name: name, column: in.shapes}
}

func (in *inference) observe(s *scanner, h *shape, depth int) error {
	c := s.peek()
	switch {
	case h.kinds&irregular != 0 || depth >= textio.MaxDepth:
		h.kinds |= irregular
		return s.skip(depth)
	case c == '{':
		return in.observeObject(s, h, depth+1)
	case c == '[':
		if h.kinds |= arrays; h.elem == nil {
			h.elem = in.newShape("")
		}
		for first := true; ; first = false {
			if more, err := s.more(']', first); !more {
				return err
			}
			if err := in.observe(s, h.elem, depth+1); err != nil {
				return err
			}
		}
	case c == '"':
		text, err := s.text()
		if err == nil && isSpecial(text) {
			h.kinds |= specials
			in.survey.Add(h.column, text)
		} else if err == nil {
			h.kinds |= texts
			in.survey.AddText(h.column, text)
		}
		return err
	}
	text, err := s.bare(c)
	switch {
	case err != nil, c == 'n':
	case c == 't', c == 'f':
		h.kinds |= bools
	default:
		h.kinds |= numbers
		in.survey.Add(h.column, text)
	}
	return err
}

func (in *inference) observeObject(s *scanner, h *shape, depth int) error {
	if h.kinds |= objects; h.index == nil {
		h.index = map[string]*shape{}
	}
	h.objects++
	for i := 0; ; i++ {
		if more, err := s.more('}', i == 0); !more {
			return err
		}
		key, err := s.key()
		if err != nil {
			return err
		}
		var field *shape
		if i < len(h.fields) && h.fields[i].name == string(key) {
			field = h.fields[i]
		} else if field = h.index[string(key)]; field == nil {
			field = in.newShape(string(key))
			switch {
			case depth == 1 && len(h.fields) == textio.MaxColumns:
				return fmt.Errorf("the records have more than the limit of %d different keys; declare a schema", textio.MaxColumns)
			case depth > 1 && (len(h.fields) == maxFields || in.shapes > 4*textio.MaxColumns || len(key) == 0):
				h.kinds, field.kinds, in.shapes = h.kinds|irregular, irregular, in.shapes-1
			default:
				h.fields, h.index[field.name] = append(h.fields, field), field
			}
		}
		h.members++
		if err := in.observe(s, field, depth); err != nil {
			return atKey(field.name, err)
		}
	}
}

// typeOf returns a type that keeps every value seen. Where nothing narrower does, that is JSON.
func (in *inference) typeOf(h *shape, path string) connector.Type {
	h.habit = in.survey.Habit(h.column)
	h.habit.Inferred = true
	switch h.kinds {
	case 0, specials, texts | specials:
		return connector.String.Type()
	case bools:
		return connector.Bool.Type()
	case texts:
		t, doubt := in.survey.Type(h.column)
		if doubt != "" {
			in.warn("schema", fmt.Sprintf("column %s is read as text: %s", path, doubt))
		}
		return t
	case numbers, numbers | specials:
		if t, _ := in.survey.Type(h.column); t.Kind.IsNumber() {
			return t
		}
		return connector.Numeric.Type()
	case arrays:
		if h.elem.kinds != 0 {
			if elem := in.typeOf(h.elem, path); elem.Kind != connector.JSON {
				return connector.ArrayOf(elem)
			}
		}
	case objects:
		// Objects that share few of their keys are maps, to which later rows will add.
		if len(h.fields) > 0 && 2*h.members >= h.objects*len(h.fields) {
			fields := make([]connector.Field, len(h.fields))
			for i, f := range h.fields {
				fields[i] = connector.Field{Name: f.name, Type: in.typeOf(f, path+"."+f.name)}
			}
			return connector.RowOf(fields...)
		}
	default:
		if h.kinds&irregular == 0 {
			in.warn("schema", fmt.Sprintf("column %s holds several kinds of value, such as numbers and strings, so it is read as JSON; declare a schema to convert them", path))
		}
	}
	return connector.JSON.Type()
}
