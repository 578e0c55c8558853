package orc

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/internal/format/columnar"
)

// A dictionary is dropped if more than three quarters of a stripe's first values are distinct.
const trialValues = 8192

func (c *column) addBytes(values arrow.ArrayData, rows []int32) {
	offsets := arrow.GetOffsets[int32](values, 1)
	var text []byte
	if buffer := values.Buffers()[2]; buffer != nil {
		text = buffer.Bytes()
	}
	value := func(i int) []byte { return text[offsets[rows[i]]:offsets[rows[i]+1]] }
	for c.numbered && len(rows) > 0 {
		number := c.dictionary.Number(value(0))
		if number < 0 || (len(c.entries) == trialValues && c.dictionary.Len() > trialValues*3/4) {
			c.dropDictionary()
			break
		}
		c.entries, rows = append(c.entries, uint16(number)), rows[1:]
	}
	c.addDirect(&c.data, len(rows), value)
}

func (c *column) addDirect(data *outStream, n int, value func(i int) []byte) {
	c.addRuns(&c.second, false, n, func(i int) int64 {
		v := value(i)
		if data.pending = append(data.pending, v...); len(data.pending) >= chunkBytes {
			c.settle(data, false)
		}
		return int64(len(v))
	})
}

func (c *column) dropDictionary() {
	for entries := range slices.Chunk(c.entries, 8192) {
		c.addDirect(&c.data, len(entries), func(i int) []byte { return c.dictionary.Entry(int(entries[i])) })
	}
	c.numbered, c.entries, c.dictionary = false, nil, columnar.Dictionary{}
}

// endDictionary writes the entries in their order, as the format asks, and the values as positions among them.
func (c *column) endDictionary() *outStream {
	sorted, ranks := make([]int, c.dictionary.Len()), make([]int64, c.dictionary.Len())
	for i := range sorted {
		sorted[i] = i
	}
	slices.SortFunc(sorted, func(a, b int) int { return bytes.Compare(c.dictionary.Entry(a), c.dictionary.Entry(b)) })
	for rank, entry := range sorted {
		ranks[entry] = int64(rank)
	}
	dictionary := &outStream{kind: streamDictionary}
	c.addDirect(dictionary, len(sorted), func(i int) []byte { return c.dictionary.Entry(sorted[i]) })
	for entries := range slices.Chunk(c.entries, 8192) {
		c.addRuns(&c.data, false, len(entries), func(i int) int64 { return ranks[entries[i]] })
		c.settle(&c.data, false)
	}
	c.entries = c.entries[:0]
	c.dictionary.Truncate(0)
	return dictionary
}
