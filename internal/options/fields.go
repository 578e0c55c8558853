// Package options fills option structs from a job file, and describes them for the reference.
// The tags are documented in package connector.
package options

import (
	"reflect"
	"strings"

	"github.com/culvert-data/culvert/connector"
)

// Field is one option of a struct.
type Field struct {
	Names        []string // the current spelling first
	Help         string
	Default      string
	Required     bool
	Min, Max     string
	Enum         []string
	Placeholders bool
	NoEffect     string

	goType reflect.Type
	index  []int
}

// Fields lists the options of the struct that options points to.
func Fields(options any) []Field { return fieldsOf(reflect.TypeOf(options).Elem()) }

func fieldsOf(t reflect.Type) []Field {
	var fields []Field
	for i := range t.NumField() {
		f := t.Field(i)
		names, tagged := f.Tag.Lookup("opt")
		if !tagged && f.Anonymous && f.Type.Kind() == reflect.Struct {
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				fields = append(fields, inner)
			}
		}
		if !tagged {
			continue
		}
		field := Field{
			Names: strings.Split(names, ","), Help: f.Tag.Get("help"), Default: f.Tag.Get("default"),
			Required: f.Tag.Get("required") == "true", Min: f.Tag.Get("min"), Max: f.Tag.Get("max"),
			Placeholders: f.Tag.Get("placeholders") == "true", NoEffect: f.Tag.Get("noeffect"),
			goType: f.Type, index: []int{i},
		}
		if enum := f.Tag.Get("enum"); enum != "" {
			field.Enum = strings.Split(enum, ",")
		}
		fields = append(fields, field)
	}
	return fields
}

var (
	configType      = reflect.TypeFor[connector.Config]()
	secretType      = reflect.TypeFor[connector.Secret]()
	unmarshalerType = reflect.TypeFor[connector.ConfigUnmarshaler]()
)

func readsItself(t reflect.Type) bool {
	return t == configType || reflect.PointerTo(t).Implements(unmarshalerType)
}

// element strips pointers and slices.
func element(t reflect.Type) reflect.Type {
	for !readsItself(t) && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	return t
}

// Members lists the options inside a block, or inside each block of a list.
func (f Field) Members() []Field {
	if t := element(f.goType); t.Kind() == reflect.Struct && !readsItself(t) {
		return fieldsOf(t)
	}
	return nil
}

// TypeName says what kind of value the option takes.
func (f Field) TypeName() string {
	t := f.goType
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case t == secretType:
		return "secret"
	case t == configType:
		return "value"
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint(), zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice && !readsItself(t):
		return "list"
	}
	return "block"
}

// Find returns the value of the first of these options that is set. A name is tried as one key,
// then split at its dots as a path through nested blocks.
func Find(block *connector.Config, names ...string) *connector.Config {
	for _, name := range names {
		if found := block.Get(name); found != nil && found.Kind != connector.ConfigNull {
			return found
		}
		for i := range len(name) {
			if name[i] != '.' {
				continue
			}
			if inner := block.Get(name[:i]); inner != nil {
				if found := Find(inner, name[i+1:]); found != nil {
					return found
				}
			}
		}
	}
	return nil
}
