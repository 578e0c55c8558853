package columns

import (
	"bytes"

	"github.com/culvert-data/culvert/connector"
)

// Partition deals the rows of a batch into n groups, keeping their order, so that rows with
// equal keys share a group. Keys are equal across integer widths and decimal scales, as merged
// shards need, and across ASCII letter case and trailing spaces, as many collations have it.
func Partition(b connector.Batch, key []int, n int) [][]int32 {
	const prime = 0x9e3779b97f4a7c15
	hashes := make([]uint64, b.Len())
	var text []byte
	for _, column := range key {
		t, values := &b.Table.Columns[column].Type, b.Rows.Column(column)
		for row, h := range hashes {
			if IsNull(values, row) {
				continue
			}
			text = t.AppendText(text[:0], values, row)
			significant := bytes.TrimRight(text, " ")
			if t.Kind.IsNumber() && bytes.IndexByte(text, '.') >= 0 {
				significant = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte{'.'})
			}
			for _, c := range significant {
				h = (h ^ uint64(c|0x20)) * prime
			}
			hashes[row] = (h ^ h>>32) * prime
		}
	}
	groups := make([][]int32, n)
	for row, h := range hashes {
		group := (h >> 32) * uint64(n) >> 32
		groups[group] = append(groups[group], int32(row))
	}
	return groups
}
