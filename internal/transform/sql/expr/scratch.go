package expr

import (
	"encoding/binary"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// scratch is reused memory for the values between the steps of an expression. It stays in the
// processor's cache, and spares the garbage collector most of what an evaluation would cost it.
type scratch struct {
	words []uint64
	used  int
}

const scratchWords = 1 << 18

var scratches = sync.Pool{New: func() any { return &scratch{words: make([]uint64, scratchWords)} }}

func borrowScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) giveBack() {
	s.used = 0
	scratches.Put(s)
}

// temporary returns room for n values, all of which the caller must set. They last as long as the evaluation.
func temporary[T bool | int64 | float64 | decimal128.Num](s *scratch, n int) []T {
	var one T
	words := (n*int(unsafe.Sizeof(one)) + 7) / 8
	if s == nil || n == 0 || s.used+words > len(s.words) {
		return make([]T, n)
	}
	s.used += words
	return unsafe.Slice((*T)(unsafe.Pointer(&s.words[s.used-words])), n)
}

func flagBytes(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}

// either returns a || b, eight rows at a time, negating the sides and the result as told.
// A nil side is all false, and one of length 1 is a constant.
func (f frame) either(a []bool, notA bool, b []bool, notB, notResult bool) []bool {
	result := temporary[bool](f.scratch, f.n)
	out, left, right := flagBytes(result), flagBytes(f.spread(a)), flagBytes(f.spread(b))
	flipA, flipB, flipResult := uint64(count(notA))*eachByte, uint64(count(notB))*eachByte, uint64(count(notResult))*eachByte
	for ; len(out) >= 8 && len(left) >= 8 && len(right) >= 8; out, left, right = out[8:], left[8:], right[8:] {
		binary.LittleEndian.PutUint64(out, ((binary.LittleEndian.Uint64(left)^flipA)|(binary.LittleEndian.Uint64(right)^flipB))^flipResult)
	}
	for i := range out {
		out[i] = ((left[i] ^ byte(flipA)) | (right[i] ^ byte(flipB))) ^ byte(flipResult)
	}
	return result
}

func (f frame) or(a, b []bool) []bool     { return f.either(a, false, b, false, false) }
func (f frame) orNot(a, b []bool) []bool  { return f.either(a, false, b, true, false) }
func (f frame) andNot(a, b []bool) []bool { return f.either(a, true, b, false, true) }

// spread gives a flag for every row.
func (f frame) spread(flags []bool) []bool {
	if len(flags) == f.n {
		return flags
	}
	all := temporary[bool](f.scratch, f.n)
	if clear(all); len(flags) == 1 && flags[0] {
		for i := range all {
			all[i] = true
		}
	}
	return all
}

// where returns the rows in which a condition has this value, and is not NULL.
func (f frame) where(condition *vector, value bool) []bool {
	if value && condition.null == nil {
		return f.spread(condition.bools)
	}
	return f.either(condition.bools, value, condition.null, false, true)
}
