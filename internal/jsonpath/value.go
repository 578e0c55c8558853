package jsonpath

import (
	"iter"

	"github.com/culvert-data/culvert/internal/scalar"
)

// Value is a part of a document. It is valid until the document's next Parse or Get.
type Value struct {
	doc *Document
	at  int32
}

func (v Value) node() *node { return &v.doc.nodes[v.at] }

// Kind returns the value's shape.
func (v Value) Kind() Kind { return v.node().kind }

// Key returns the value's name within its object.
func (v Value) Key() string { return v.node().key }

// Text returns a string without its quotes, or another scalar as it was written.
func (v Value) Text() string { return v.node().text }

// Members yields the values directly inside an array or object.
func (v Value) Members() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		end := v.at + v.node().size
		for at := v.at + 1; at < end && yield(Value{v.doc, at}); {
			at += v.doc.nodes[at].size
		}
	}
}

// Len returns the number of members.
func (v Value) Len() (n int) {
	for range v.Members() {
		n++
	}
	return n
}

// Field returns the last member of an object with this name.
func (v Value) Field(name string) (field Value, ok bool) {
	if v.Kind() == Object {
		for member := range v.Members() {
			if member.Key() == name {
				field, ok = member, true
			}
		}
	}
	return field, ok
}

// Element returns a member of an array. A negative position counts from the end.
func (v Value) Element(position int) (Value, bool) {
	if v.Kind() == Array {
		if position < 0 {
			position += v.Len()
		}
		for member := range v.Members() {
			if position--; position == -1 {
				return member, true
			}
		}
	}
	return Value{}, false
}

// AppendJSON prints the value as strict JSON without spaces.
func (v Value) AppendJSON(dst []byte) []byte {
	kind, brackets := v.Kind(), "[]"
	switch kind {
	case String:
		return scalar.AppendJSONString(dst, v.Text())
	case Null, Bool, Number:
		return append(dst, v.Text()...)
	case Object:
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for at, end := v.at+1, v.at+v.node().size; at < end; at += v.doc.nodes[at].size {
		member := Value{v.doc, at}
		if at > v.at+1 {
			dst = append(dst, ',')
		}
		if kind == Object {
			dst = append(scalar.AppendJSONString(dst, member.Key()), ':')
		}
		dst = member.AppendJSON(dst)
	}
	return append(dst, brackets[1])
}
