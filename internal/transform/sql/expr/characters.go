package expr

import (
	"encoding/binary"
	"unicode/utf8"
)

// Lengths and positions count Unicode code points.

func firstCharacter(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return s[:size]
}

// offsetOf returns the bytes that the first n characters take.
func offsetOf(s string, n int) int {
	at := 0
	for ; n > 0 && at < len(s); n-- {
		for at++; at < len(s) && !utf8.RuneStart(s[at]); {
			at++
		}
	}
	return at
}

// offsetOfLast returns where the last n characters start.
func offsetOfLast(s string, n int) int {
	at := len(s)
	for ; n > 0 && at > 0; n-- {
		for at--; at > 0 && !utf8.RuneStart(s[at]); {
			at--
		}
	}
	return at
}

const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// appendFlipped changes the case of the 26 letters from first on, eight bytes at a time.
// It reports false, and appends nothing, unless text is all ASCII.
func appendFlipped(dst, text []byte, first byte) ([]byte, bool) {
	start := len(dst)
	dst = append(dst, text...)
	rest, seen := dst[start:], uint64(0)
	fromFirst, pastLast := uint64(0x80-first)*eachByte, uint64(0x80-first-26)*eachByte
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		seen |= word
		binary.LittleEndian.PutUint64(rest, word^((word+fromFirst)&^(word+pastLast)&topBits)>>2)
	}
	for i, c := range rest {
		seen |= uint64(c)
		rest[i] ^= byte(count(c-first < 26)) << 5
	}
	if seen&topBits != 0 {
		return dst[:start], false
	}
	return dst, true
}
