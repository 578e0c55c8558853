package orc

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is a Protocol Buffers message. Callers give the field numbers of ORC's orc_proto.proto.
type message []byte

func (m message) withNumber(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) withBytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// valid reports whether m is whole. Of one that is not, the getters see the fields before the fault.
func (m message) valid() bool {
	for len(m) > 0 {
		_, _, n := protowire.ConsumeField(m)
		if n < 0 {
			return false
		}
		m = m[n:]
	}
	return true
}

// each yields the encoded values of one field: a varint's own bytes, or what follows a length.
func (m message) each(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			number, typ, n := protowire.ConsumeField(rest)
			if n < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			value := rest[tag:n]
			if typ == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if rest = rest[n:]; number == field && !yield(value) {
				return
			}
		}
	}
}

// numbers returns a repeated field, packed or not.
func (m message) numbers(field protowire.Number) (all []uint64) {
	for value := range m.each(field) {
		for v, n := protowire.ConsumeVarint(value); n > 0; v, n = protowire.ConsumeVarint(value) {
			all, value = append(all, v), value[n:]
		}
	}
	return all
}

// bytes returns a field's value, or nil.
func (m message) bytes(field protowire.Number) (last message) {
	for value := range m.each(field) {
		last = value
	}
	return last
}

// number returns a field's value, or 0.
func (m message) number(field protowire.Number) uint64 {
	v, _ := protowire.ConsumeVarint(m.bytes(field))
	return v
}
