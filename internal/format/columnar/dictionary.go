package columnar

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
)

// A dictionary stays small enough for the processor's cache, and for 16-bit numbers.
const (
	maxEntries    = math.MaxUint16
	maxEntryBytes = 1 << 20
)

// Dictionary numbers distinct values from zero. The zero Dictionary is empty.
type Dictionary struct {
	data  []byte
	ends  []int32
	keys  []uint64 // for each entry, the value itself if it is short, else its hash
	slots []uint16 // an entry's number plus one
	shift uint
	seed  maphash.Seed
}

// Len returns the number of entries.
func (d *Dictionary) Len() int { return len(d.keys) }

// Size returns the bytes in all entries.
func (d *Dictionary) Size() int { return len(d.data) }

// Entry returns one value.
func (d *Dictionary) Entry(i int) []byte { return d.data[d.ends[i]:d.ends[i+1]] }

// Truncate keeps the first n entries.
func (d *Dictionary) Truncate(n int) {
	if n < d.Len() {
		d.data, d.ends, d.keys = d.data[:d.ends[n]], d.ends[:n+1], d.keys[:n]
		d.rehash()
	}
}

func (d *Dictionary) rehash() {
	if d.ends == nil {
		d.ends, d.seed = []int32{0}, maphash.MakeSeed()
	}
	width := max(bits.Len(uint(len(d.keys)))+2, 8)
	d.slots, d.shift = make([]uint16, 1<<width), uint(64-width)
	for i, key := range d.keys {
		at := d.home(key)
		for d.slots[at] != 0 {
			at = (at + 1) & (len(d.slots) - 1)
		}
		d.slots[at] = uint16(i + 1)
	}
}

func (d *Dictionary) home(key uint64) int {
	return int((key ^ key>>32) * 0x9e3779b97f4a7c15 >> (d.shift & 63))
}

// Number returns the number of a value, adding it if it is new. It returns -1 when there is no room.
func (d *Dictionary) Number(value []byte) int {
	if d.slots == nil {
		d.rehash()
	}
	// Below eight bytes, the value and its length make a key that needs no comparison.
	n := len(value)
	key := uint64(n) << 56
	switch {
	case n >= 8:
		key = maphash.Bytes(d.seed, value) | 1<<63
	case cap(value) >= 8:
		key |= binary.LittleEndian.Uint64(value[:8]) & (1<<(8*n) - 1)
	default:
		for i, b := range value {
			key |= uint64(b) << (8 * i)
		}
	}
	at := d.home(key)
	for ; d.slots[at] != 0; at = (at + 1) & (len(d.slots) - 1) {
		if i := int(d.slots[at]) - 1; d.keys[i] == key && (n < 8 || bytes.Equal(d.Entry(i), value)) {
			return i
		}
	}
	return d.add(at, key, value)
}

// NumberWords is Number for many values of four or eight bytes, in a dictionary that holds no others.
// It reports false when there is no room.
func (d *Dictionary) NumberWords(numbers []uint16, words []byte, width int) bool {
	if d.slots == nil {
		d.rehash()
	}
	for i := range numbers {
		word := words[i*width:]
		key := uint64(binary.LittleEndian.Uint32(word))
		if width == 8 {
			key = binary.LittleEndian.Uint64(word)
		}
		at := d.home(key)
		for d.slots[at] != 0 && d.keys[d.slots[at]-1] != key {
			at = (at + 1) & (len(d.slots) - 1)
		}
		number := int(d.slots[at]) - 1
		if number < 0 {
			if number = d.add(at, key, word[:width]); number < 0 {
				return false
			}
		}
		numbers[i] = uint16(number)
	}
	return true
}

func (d *Dictionary) add(slot int, key uint64, value []byte) int {
	if len(d.keys) == maxEntries || len(d.data)+len(value) > maxEntryBytes {
		return -1
	}
	d.data = append(d.data, value...)
	d.ends, d.keys = append(d.ends, int32(len(d.data))), append(d.keys, key)
	if d.slots[slot] = uint16(len(d.keys)); 4*len(d.keys) > len(d.slots) {
		d.rehash()
	}
	return len(d.keys) - 1
}
