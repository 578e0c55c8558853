package parquet

import (
	"cmp"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/culvert-data/culvert/internal/format/columnar"
)

// A page ends at the first batch that takes it past one of these, so it stays in the processor's cache.
const (
	pageValues = 16384
	pageBytes  = 128 << 10
)

// scratch is the working memory that the chunks of one file share.
type scratch struct {
	codec        codec
	page, packed []byte
	numbers      []uint16
	rows, all    []int32
}

// allRows returns 0 to n-1.
func (s *scratch) allRows(n int) []int32 {
	for len(s.all) < n {
		s.all = append(s.all, int32(len(s.all)))
	}
	return s.all[:n]
}

// chunk is one leaf's part of the open row group.
type chunk struct {
	leaf
	max     levels
	scratch *scratch

	// The open page.
	defs, reps []uint8
	values     []byte
	count      int // of values that are not NULL

	dictionary   columnar.Dictionary
	noDictionary bool // it did not pay, and is not tried again in this file
	pages        columnar.Spool
	totals
}

// totals are what the footer says of a chunk.
type totals struct {
	bounds
	levels, nulls, saved    int64 // saved: bytes, by compression
	plainPages, numberPages int32
	fellBack                bool // readers expect no dictionary pages after that
}

func (c *chunk) size() int { return c.pages.Len() + len(c.values) + len(c.defs) + c.dictionary.Size() }

// add takes the values whose levels were just appended.
func (c *chunk) add(values arrow.Array, rows []int32) {
	if len(rows) > 0 {
		c.values, c.count = c.plain(c.values, values, rows), c.count+len(rows)
	}
	if len(c.defs) >= pageValues || len(c.values) >= pageBytes {
		c.endPage()
	}
}

func (c *chunk) endPage() {
	page := appendLevels(appendLevels(c.scratch.page[:0], c.reps, c.max.rep), c.defs, c.max.def)
	encoding := parquet.Encodings.Plain
	switch {
	case c.count == 0:
	case c.physical == parquet.Types.Boolean:
		c.widen(&c.leaf, []byte{slices.Min(c.values), slices.Max(c.values)})
		page = appendPacked(page, c.values, 1)
	case c.number():
		encoding = parquet.Encodings.RLEDict
		width := max(bits.Len(uint(c.dictionary.Len()-1)), 1)
		page = appendHybrid(append(page, byte(width)), c.scratch.numbers, width)
	default:
		c.widen(&c.leaf, c.values)
		page = append(page, c.values...)
	}
	if encoding == parquet.Encodings.Plain {
		c.plainPages++
	} else {
		c.numberPages++
	}
	c.scratch.page = page
	rle := int(parquet.Encodings.RLE)
	c.addPage(&c.pages, page, dataPage, len(c.defs), int(encoding), rle, rle)
	c.levels, c.nulls = c.levels+int64(len(c.defs)), c.nulls+int64(len(c.defs)-c.count)
	c.defs, c.reps, c.values, c.count = c.defs[:0], c.reps[:0], c.values[:0], 0
}

// number looks the open page's values up in the dictionary, and reports whether that pays.
func (c *chunk) number() bool {
	if c.noDictionary || c.fellBack {
		return false
	}
	known := c.dictionary.Len()
	numbers := slices.Grow(c.scratch.numbers[:0], c.count)[:c.count]
	c.scratch.numbers = numbers
	fits := true
	if c.width == 4 || c.width == 8 {
		fits = c.dictionary.NumberWords(numbers, c.values, c.width)
	} else {
		for i, rest := 0, c.values; i < len(numbers) && fits; i++ {
			var value []byte
			value, rest = nextPlain(rest, c.width)
			number := c.dictionary.Number(value)
			numbers[i], fits = uint16(number), number >= 0
		}
	}
	// A page of mostly new values foretells more of them than a dictionary holds.
	if fits && c.dictionary.Len()-known <= c.count*3/4 {
		return true
	}
	c.dictionary.Truncate(known)
	c.fellBack = true
	c.noDictionary = c.count >= 1024 || !fits // a few values say little of the rest
	return false
}

// The types of page, and the fields of a page header that describe each.
type pageKind struct{ typ, field int }

var dataPage, dictionaryPage = pageKind{0, 5}, pageKind{2, 7}

// addPage compresses a page and puts its header before it. That is Thrift's compact form
// of three numbers and a struct of more numbers.
func (c *chunk) addPage(to *columnar.Spool, page []byte, kind pageKind, details ...int) {
	const nextNumber, structType = 0x15, 0x0c
	packed := c.scratch.codec.pack(c.scratch.packed, page)
	c.scratch.packed, c.saved = packed, c.saved+int64(len(page)-len(packed))
	dst := make([]byte, 0, 64)
	for _, n := range [...]int{kind.typ, len(page), len(packed)} {
		dst = binary.AppendVarint(append(dst, nextNumber), int64(n))
	}
	dst = append(dst, byte((kind.field-3)<<4|structType))
	for _, n := range details {
		dst = binary.AppendVarint(append(dst, nextNumber), int64(n))
	}
	to.Append(append(dst, 0, 0))
	to.Append(packed)
}

// writeTo writes the chunk at an offset of the file, describes it, and starts the next.
func (c *chunk) writeTo(out io.Writer, offset int64, meta *metadata.ColumnChunkMetaDataBuilder) (int64, error) {
	if len(c.defs) > 0 {
		c.endPage()
	}
	info := metadata.ChunkMetaInfo{NumValues: c.levels, IndexPageOffset: -1}
	encodings := metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{}}
	if c.plainPages > 0 {
		encodings.DataEncodingStats[parquet.Encodings.Plain] = c.plainPages
	}
	var dictionary columnar.Spool
	if c.numberPages > 0 {
		entries := c.scratch.page[:0]
		for i := range c.dictionary.Len() {
			entry := c.dictionary.Entry(i)
			if c.width == 0 {
				entries = binary.LittleEndian.AppendUint32(entries, uint32(len(entry)))
			}
			entries = append(entries, entry...)
		}
		c.widen(&c.leaf, entries)
		c.addPage(&dictionary, entries, dictionaryPage, c.dictionary.Len(), int(parquet.Encodings.Plain))
		info.DictPageOffset = offset
		encodings.DictEncodingStats = map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
		encodings.DataEncodingStats[parquet.Encodings.RLEDict] = c.numberPages
	}
	info.DataPageOffset = offset + int64(dictionary.Len())
	info.CompressedSize = int64(dictionary.Len() + c.pages.Len())
	info.UncompressedSize = info.CompressedSize + c.saved
	meta.SetStats(c.statistics(&c.leaf, c.nulls))
	if err := meta.Finish(info, c.numberPages > 0, c.plainPages > 0, encodings); err != nil {
		return 0, err
	}
	c.dictionary.Truncate(0)
	c.totals = totals{}
	return info.CompressedSize, cmp.Or(dictionary.Drain(out), c.pages.Drain(out))
}
