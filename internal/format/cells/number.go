package cells

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/culvert-data/culvert/internal/scalar"
)

// number is a cell read under one choice of decimal mark.
type number struct {
	plain    []byte // as package scalar reads it
	whole    int    // digits before the mark
	places   int    // digits after it
	exponent bool
	grouped  bool // has marks between thousands
	special  bool // NaN or an infinity
	// code is set where a number would not keep what is written: 007, +1, -0, 1., 12E3.
	code bool
}

// respell reads a number whose decimal mark is point, and whose thousands may be set apart by the
// other mark, a space or an apostrophe. It appends the plain spelling to dst.
func respell(dst, text []byte, point byte) (n number, ok bool) {
	if rest, minus := bytes.CutPrefix(text, []byte("−")); minus {
		dst, text = append(dst, '-'), rest
	} else if len(text) > 0 && text[0] == '-' {
		dst, text = append(dst, '-'), text[1:]
	} else if len(text) > 0 && text[0] == '+' {
		n.code, text = true, text[1:]
	}
	start := len(dst)
	n.whole = countDigits(text)
	if n.whole == 0 && len(text) <= len("Infinity") {
		if n.special = true; bytes.EqualFold(text, []byte("inf")) || bytes.EqualFold(text, []byte("Infinity")) {
			n.plain, n.code = append(dst, "Infinity"...), false
			return n, true
		} else if start == 0 && (string(text) == "NaN" || string(text) == "nan") {
			n.plain = append(dst, "NaN"...)
			return n, true
		}
		n.special = false
	}
	dst, text = append(dst, text[:n.whole]...), text[n.whole:]
	if len(text) > 3 && text[0] != point && n.whole > 0 && n.whole <= 3 && dst[start] != '0' {
		mark := groupMark(text)
		for len(mark) > 0 && bytes.HasPrefix(text, mark) && countDigits(text[len(mark):]) == 3 {
			dst, text = append(dst, text[len(mark):][:3]...), text[len(mark)+3:]
			n.whole, n.grouped = n.whole+3, true
		}
	}
	if len(text) > 0 && text[0] == point {
		n.places = countDigits(text[1:])
		dst, text = append(append(dst, '.'), text[1:1+n.places]...), text[1+n.places:]
		n.code = n.code || n.places == 0
	}
	if n.whole+n.places == 0 {
		return n, false
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		power := text[1:]
		if power[0] == '-' || power[0] == '+' {
			power = power[1:]
		} else if n.places == 0 {
			n.code = true
		}
		if len(power) == 0 || len(power) > 4 || countDigits(power) < len(power) {
			return n, false
		}
		dst, text, n.exponent = append(dst, text...), nil, true
	}
	n.plain = dst
	n.code = n.code || (n.whole > 1 && dst[start] == '0') || string(dst) == "-0"
	return n, len(text) == 0
}

func groupMark(text []byte) []byte {
	switch r, size := utf8.DecodeRune(text); r {
	case ',', '.', ' ', '\'', '’', '\u00a0', '\u202f':
		return text[:size]
	}
	return nil
}

func countDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

// padded reports whether the number ends in a zero that a float would drop. The one in 3.0 does not count.
func (n *number) padded() bool {
	return !n.exponent && n.places > 1 && n.plain[len(n.plain)-1] == '0'
}

// float returns the nearest double, and whether that prints as the same number again.
func (n *number) float() (f float64, exact bool) {
	if units, places, ok := quick(n.plain); ok {
		if f, ok := quickFloat(units, places); ok {
			return f, true
		}
	}
	f, err := scalar.ParseFloat(n.plain, 64)
	if err != nil || n.special || (!n.exponent && n.whole+n.places <= floatDigits) {
		return f, err == nil
	}
	var buffer [40]byte
	return f, scalar.SameNumber(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64), n.plain)
}

// A double keeps any number of this many digits.
const floatDigits = 15

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// quick reads the common number, such as -12.50, as -1250 with two places. It leaves any other
// spelling, and more than 18 digits, to respell.
func quick(text []byte) (units int64, places int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || (len(text) > 18 && (len(text) > 24 || len(bytes.TrimLeft(text, "0.")) > 18)) {
		return 0, 0, false
	}
	whole := len(text)
	for i, c := range text {
		if c -= '0'; c <= 9 {
			units = units*10 + int64(c)
		} else if text[i] == '.' && whole == len(text) && i > 0 && i < len(text)-1 {
			whole, places = i, len(text)-1-i
		} else {
			return 0, 0, false
		}
	}
	if whole > 1 && text[0] == '0' {
		return 0, 0, false
	}
	if negative {
		return -units, places, units != 0
	}
	return units, places, true
}

// quickFloat returns the double nearest to what quick read, if it can tell cheaply
// that the double's shortest spelling is that same number.
func quickFloat(units int64, places int) (f float64, ok bool) {
	size, ten := max(units, -units), math.Pow10(places)
	if size < powersOfTen[floatDigits] {
		return float64(units) / ten, true // both are exact, so the quotient is the nearest
	}
	// The quotient is at most a step or two off. Scaled so that the text's last digit counts
	// 2^shift, a step between doubles is 5^places and the error a small whole number.
	guess := math.Float64bits(float64(size) / ten)
	mantissa, shift := int64(guess&(1<<52-1)|1<<52), 1075-int(guess>>52)-places
	if shift < 0 || shift > 58 || mantissa < 1<<52+4 || mantissa > 1<<53-4 {
		return 0, false
	}
	digit, step := int64(1)<<shift, int64(ten/float64(int64(1)<<places))
	off := size*digit - mantissa*step // the products overflow, but their difference does not
	for ; 2*off > step; off -= step {
		guess++
	}
	for ; 2*off < -step; off += step {
		guess--
	}
	last := size % 10
	nearest := 2*max(off, -off) < min(step, digit)
	shortest := 2*(last*digit-off) > step && 2*((10-last)*digit+off) > step
	return math.Copysign(math.Float64frombits(guess), float64(units)), nearest && shortest
}

// trim drops the spaces, tabs, line ends and no-break spaces around a value.
func trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' < 94 && text[n-1]-'!' < 94 {
		return text
	}
	return bytes.TrimSpace(text)
}
