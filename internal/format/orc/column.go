package orc

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/format/columnar"
	"github.com/culvert-data/culvert/internal/scalar"
)

// column is one type's part of the open stripe.
type column struct {
	*scratch
	typ          connector.Type
	described    message
	children     []*column
	count, nulls uint64 // in the whole file

	present, flags bitset
	anyNull        bool
	data, second   outStream // second holds lengths, scales or nanoseconds
	valid, inner   []int32

	// Text is held as numbers while a dictionary pays, since a stripe has only one encoding.
	numbered   bool
	dictionary columnar.Dictionary
	entries    []uint16
}

type bitset struct {
	bytes []byte
	n     uint
}

func (b *bitset) add(bit bool) {
	if b.n%8 == 0 {
		b.bytes = append(b.bytes, 0)
	}
	if bit {
		b.bytes[b.n/8] |= 0x80 >> (b.n % 8)
	}
	b.n++
}

func (b *bitset) addOnes(n int) {
	for ; n > 0 && b.n%8 != 0; n-- {
		b.add(true)
	}
	for ; n >= 8; n -= 8 {
		b.bytes, b.n = append(b.bytes, 0xff), b.n+8
	}
	for range n {
		b.add(true)
	}
}

var storedKinds = [...]uint64{
	connector.Bool: kindBoolean, connector.Int8: kindByte, connector.Int16: kindShort, connector.Int32: kindInt, connector.Int64: kindLong,
	connector.Float32: kindFloat, connector.Float64: kindDouble, connector.Decimal: kindDecimal, connector.String: kindString, connector.Bytes: kindBinary,
	connector.Date: kindDate, connector.Time: kindTimestamp, connector.Timestamp: kindTimestamp, connector.TimestampTZ: kindInstant,
	connector.Array: kindList, connector.Map: kindMap, connector.Row: kindStruct,
}

func (w *writer) newColumn(t connector.Type) *column {
	c := &column{scratch: &w.scratch, typ: t, numbered: t.Kind == connector.String, data: outStream{kind: streamData}, second: outStream{kind: streamLength}}
	w.columns = append(w.columns, c)
	var ids []byte
	var names message
	add := func(member connector.Type) {
		ids = binary.AppendUvarint(ids, uint64(len(w.columns)))
		c.children = append(c.children, w.newColumn(member))
	}
	if t.Key != nil {
		add(*t.Key)
	}
	if t.Elem != nil {
		add(*t.Elem)
	}
	for _, f := range t.Fields {
		add(f.Type)
		names = names.withBytes(3, []byte(f.Name))
	}
	c.described = c.described.withNumber(1, storedKinds[t.Kind])
	switch storedKinds[t.Kind] {
	case kindList, kindMap, kindStruct:
		c.described = append(c.described.withBytes(2, ids), names...)
	case kindDecimal:
		c.described, c.second.kind = c.described.withNumber(5, uint64(t.Precision)).withNumber(6, uint64(t.Scale)), streamSecondary
	case kindTimestamp, kindInstant:
		c.second.kind = streamSecondary
	}
	return c
}

func (c *column) size() int {
	return len(c.present.bytes) + len(c.flags.bytes) + len(c.data.pending) + c.data.done.Len() + len(c.second.pending) + c.second.done.Len() +
		2*len(c.entries) + c.dictionary.Size()
}

// add takes some rows of an array: those whose parents are not NULL.
func (c *column) add(values arrow.Array, rows []int32) {
	if values.NullN() == 0 {
		c.present.addOnes(len(rows))
	} else {
		c.valid = c.valid[:0]
		for _, row := range rows {
			valid := values.IsValid(int(row))
			if c.present.add(valid); valid {
				c.valid = append(c.valid, row)
			}
		}
		c.anyNull, c.nulls = c.anyNull || len(c.valid) < len(rows), c.nulls+uint64(len(rows)-len(c.valid))
		rows = c.valid
	}
	if c.count += uint64(len(rows)); len(rows) > 0 {
		c.addValid(values, rows)
		c.settle(&c.data, false)
		c.settle(&c.second, false)
	}
}

func (c *column) addValid(values arrow.Array, rows []int32) {
	switch a := values.(type) {
	case *array.Boolean:
		for _, row := range rows {
			c.flags.add(a.Value(int(row)))
		}
	case *array.Int8:
		c.bytes = appendFixed[int8](c.bytes[:0], a, rows)
		c.data.pending = appendByteRuns(c.data.pending, c.bytes)
	case *array.Int16:
		addIntegers[int16](c, a, rows)
	case *array.Int32, *array.Date32:
		addIntegers[int32](c, a, rows)
	case *array.Int64:
		addIntegers[int64](c, a, rows)
	case *array.Float32:
		c.data.pending = appendFixed[int32](c.data.pending, a, rows)
	case *array.Float64:
		c.data.pending = appendFixed[int64](c.data.pending, a, rows)
	case *array.Decimal128:
		for _, row := range rows {
			c.data.pending = appendDecimal(c.data.pending, a.Value(int(row)))
		}
		c.addRuns(&c.second, true, len(rows), func(int) int64 { return int64(c.typ.Scale) })
	case *array.Time64, *array.Timestamp:
		c.addTimestamps(columns.Values[int64](a), rows)
	case *array.String, *array.Binary:
		c.addBytes(a.Data(), rows)
	case *array.Struct:
		for i, child := range c.children {
			child.add(a.Field(i), rows)
		}
	case array.ListLike:
		c.inner = c.inner[:0]
		c.addRuns(&c.second, false, len(rows), func(i int) int64 {
			from, to := a.ValueOffsets(int(rows[i]))
			for at := from; at < to; at++ {
				c.inner = append(c.inner, int32(at))
			}
			return to - from
		})
		if entries, isMap := a.(*array.Map); isMap {
			c.children[0].add(entries.Keys(), c.inner)
			c.children[1].add(entries.Items(), c.inner)
		} else {
			c.children[0].add(a.ListValues(), c.inner)
		}
	}
}

func (c *column) addRuns(to *outStream, signed bool, n int, value func(i int) int64) {
	numbers := slices.Grow(c.numbers[:0], n)[:n]
	for i := range numbers {
		numbers[i] = value(i)
	}
	c.numbers, to.pending = numbers, appendIntegerRuns(to.pending, numbers, signed)
}

func addIntegers[T int16 | int32 | int64](c *column, values arrow.Array, rows []int32) {
	in := columns.Values[T](values)
	c.addRuns(&c.data, true, len(rows), func(i int) int64 { return int64(in[rows[i]]) })
}

// appendFixed keeps the machine's byte order, which is ORC's on every platform that Culvert is built for.
func appendFixed[T int8 | int32 | int64](dst []byte, values arrow.Array, rows []int32) []byte {
	in := columns.Values[T](values)
	if len(rows) == len(in) {
		return append(dst, arrow.GetBytes(in)...)
	}
	for _, row := range rows {
		dst = append(dst, arrow.GetBytes(in[row:row+1])...)
	}
	return dst
}

// appendDecimal appends a zigzag varint of 128 bits.
func appendDecimal(dst []byte, units decimal128.Num) []byte {
	sign := uint64(units.HighBits() >> 63)
	high, low := (uint64(units.HighBits())<<1|units.LowBits()>>63)^sign, units.LowBits()<<1^sign
	for ; high != 0; high, low = high>>7, low>>7|high<<57 {
		dst = append(dst, byte(low)|0x80)
	}
	return binary.AppendUvarint(dst, low)
}

func (c *column) addTimestamps(micros []int64, rows []int32) {
	c.addRuns(&c.data, true, len(rows), func(i int) int64 {
		seconds, fraction := scalar.FloorDiv(micros[rows[i]], scalar.MicrosPerSecond)
		if seconds < 0 && fraction >= 1000 { // readers undo this, as Java's first writer made it
			seconds++
		}
		return seconds - timeBase
	})
	c.addRuns(&c.second, false, len(rows), func(i int) int64 {
		// The low three bits count the zeros taken off the nanoseconds, less one.
		switch _, fraction := scalar.FloorDiv(micros[rows[i]], scalar.MicrosPerSecond); {
		case fraction == 0:
			return 0
		case fraction%1000 == 0:
			return fraction/1000<<3 | 5
		default:
			return fraction<<3 | 2
		}
	})
}

// endStripe returns the column's encoding and streams, which the caller empties.
func (c *column) endStripe() (encoding message, streams []*outStream) {
	if c.anyNull {
		streams = append(streams, &outStream{kind: streamPresent, pending: appendByteRuns(nil, c.present.bytes)})
	}
	c.data.pending = appendByteRuns(c.data.pending, c.flags.bytes)
	c.present, c.flags, c.anyNull = bitset{bytes: c.present.bytes[:0]}, bitset{bytes: c.flags.bytes[:0]}, false
	switch storedKinds[c.typ.Kind] {
	case kindStruct:
		return encoding.withNumber(1, 0), streams
	case kindBoolean, kindByte, kindFloat, kindDouble:
		return encoding.withNumber(1, 0), append(streams, &c.data)
	case kindShort, kindInt, kindLong, kindDate:
		return encoding.withNumber(1, withRunsV2), append(streams, &c.data)
	case kindList, kindMap:
		return encoding.withNumber(1, withRunsV2), append(streams, &c.second)
	}
	if len(c.entries) > 0 {
		encoding = encoding.withNumber(1, withRunsV2|withDictionary).withNumber(2, uint64(c.dictionary.Len()))
		return encoding, append(streams, &c.data, &c.second, c.endDictionary())
	}
	return encoding.withNumber(1, withRunsV2), append(streams, &c.data, &c.second)
}
