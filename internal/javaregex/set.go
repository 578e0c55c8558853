package javaregex

import (
	"cmp"
	"slices"
	"strconv"
	"unicode"
)

// set holds characters as rising ranges that do not touch.
type set []span

type span struct{ low, high rune }

// spans reads pairs of first and last characters.
func spans(pairs string) (s set) {
	for r := []rune(pairs); len(r) > 0; r = r[2:] {
		s = append(s, span{r[0], r[1]})
	}
	return s.sorted()
}

func tables(all ...*unicode.RangeTable) (s set) {
	add := func(low, high, stride rune) {
		for ; stride > 1 && low < high; low += stride {
			s = append(s, span{low, low})
		}
		s = append(s, span{low, high})
	}
	for _, table := range all {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return s.sorted()
}

// sorted makes a set of any ranges, in place.
func (s set) sorted() set {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	out := s[:0]
	for _, r := range s {
		if last := len(out) - 1; last >= 0 && r.low <= out[last].high+1 {
			out[last].high = max(out[last].high, r.high)
		} else {
			out = append(out, r)
		}
	}
	return out
}

func (s set) or(other set) set  { return slices.Concat(s, other).sorted() }
func (s set) and(other set) set { return s.not().or(other.not()).not() }

func (s set) not() (out set) {
	next := rune(0)
	for _, r := range s {
		if r.low > next {
			out = append(out, span{next, r.low - 1})
		}
		next = r.high + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, span{next, unicode.MaxRune})
	}
	return out
}

func (s set) has(c rune) bool {
	return slices.ContainsFunc(s, func(r span) bool { return r.low <= c && c <= r.high })
}

// String spells the set for either engine.
func (s set) String() string {
	// Text never holds half of a surrogate pair, and Go would read one as U+FFFD.
	if len(s) == 0 || len(s) == 1 && s[0].low >= 0xd800 && s[0].high <= 0xdfff {
		return `[^\x{0}-\x{10ffff}]`
	}
	code := func(dst []byte, r rune) []byte {
		return append(strconv.AppendInt(append(dst, `\x{`...), int64(r), 16), '}')
	}
	if len(s) == 1 && s[0].low == s[0].high {
		return string(code(nil, s[0].low))
	}
	out := []byte{'['}
	for _, r := range s {
		if out = code(out, r.low); r.high > r.low {
			out = code(append(out, '-'), r.high)
		}
	}
	return string(append(out, ']'))
}

// fold adds the other letter case where the flags ask for it: of ASCII only, unless u is set.
func (t *translation) fold(s set) set {
	if t.flags&CaseInsensitive == 0 {
		return s
	}
	limit := rune(unicode.MaxASCII)
	if t.flags&UnicodeCase != 0 {
		limit = unicode.MaxRune
	}
	out := slices.Clone(s)
	for _, r := range s {
		for _, cased := range unicode.CaseRanges {
			for c := max(r.low, rune(cased.Lo)); c <= min(r.high, rune(cased.Hi), limit); c++ {
				for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
					if other <= limit {
						out = append(out, span{other, other})
					}
				}
			}
		}
	}
	return out.sorted()
}
