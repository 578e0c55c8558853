package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// A binary numeric is a count of digits, the weight of the first, a sign and a scale,
// then the digits, in base 10000. All are 16 bits wide.
const (
	signNegative    = 0x4000
	signNaN         = 0xc000
	signInfinity    = 0xd000
	signNegInfinity = 0xf000
	maxNumericScale = 0x3fff
)

var (
	be           = binary.BigEndian
	smallPowers  = [...]uint64{1, 10, 100, 1000, 10000}
	errMalformed = errors.New("the server sent a malformed value")
)

// smallDecimal decodes a numeric whose units fit 64 bits, and declines any other.
func smallDecimal(value []byte, scale int) (decimal128.Num, bool) {
	if len(value) < 8 || len(value) > 16 || len(value) != 8+2*int(be.Uint16(value)) || be.Uint16(value[4:]) > signNegative {
		return decimal128.Num{}, false
	}
	var units uint64
	for i := 8; i < len(value); i += 2 {
		units = units*10000 + uint64(be.Uint16(value[i:]))
	}
	shift := scale + 4*(int(int16(be.Uint16(value[2:])))+1-(len(value)-8)/2)
	if shift < 0 {
		if shift < -3 || units%smallPowers[-shift] != 0 {
			return decimal128.Num{}, false
		}
		units /= smallPowers[-shift]
	}
	for ; shift > 0; shift -= 4 {
		var overflow uint64
		if overflow, units = bits.Mul64(units, smallPowers[min(shift, 4)]); overflow != 0 {
			return decimal128.Num{}, false
		}
	}
	if value[4] != 0 {
		return decimal128.FromU64(units).Negate(), true
	}
	return decimal128.FromU64(units), true
}

// appendNumericText prints a binary numeric as the server would.
func appendNumericText(dst, value []byte) ([]byte, error) {
	if len(value) < 8 || len(value) != 8+2*int(be.Uint16(value)) {
		return dst, errMalformed
	}
	switch be.Uint16(value[4:]) {
	case signNaN:
		return append(dst, "NaN"...), nil
	case signInfinity:
		return append(dst, "Infinity"...), nil
	case signNegInfinity:
		return append(dst, "-Infinity"...), nil
	case signNegative:
		dst = append(dst, '-')
	}
	weight, scale, digits := int(int16(be.Uint16(value[2:]))), int(be.Uint16(value[6:])), value[8:]
	digit := func(i int) uint16 {
		if i < 0 || 2*i >= len(digits) {
			return 0
		}
		return be.Uint16(digits[2*i:])
	}
	appendGroup := func(d uint16) {
		dst = append(dst, byte('0'+d/1000), byte('0'+d/100%10), byte('0'+d/10%10), byte('0'+d%10))
	}
	if weight < 0 {
		dst = append(dst, '0')
	} else {
		dst = strconv.AppendUint(dst, uint64(digit(0)), 10)
	}
	for i := 1; i <= weight; i++ {
		appendGroup(digit(i))
	}
	if scale == 0 {
		return dst, nil
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		appendGroup(digit(i))
	}
	return dst[:end], nil
}

// The server strips leading and trailing zero digits itself, so the encoders leave them.
func appendNumericHeader(dst []byte, digits, weight int, sign uint16, scale int) []byte {
	return be.AppendUint64(dst, uint64(uint16(digits))<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(uint16(scale)))
}

// appendSmallDecimal encodes a decimal of up to about 16 digits, and declines any other.
func appendSmallDecimal(dst []byte, n decimal128.Num, scale int) ([]byte, bool) {
	var sign uint16
	if n.HighBits() < 0 {
		sign, n = signNegative, n.Negate()
	}
	overflow, units := bits.Mul64(n.LowBits(), smallPowers[-scale&3])
	if overflow != 0 || n.HighBits() != 0 {
		return dst, false
	}
	var digits [10]byte
	at := len(digits)
	for ; units > 0; units /= 10000 {
		at -= 2
		be.PutUint16(digits[at:], uint16(units%10000))
	}
	count := (len(digits) - at) / 2
	return append(appendNumericHeader(dst, count, count-(scale+3)/4-1, sign, scale), digits[at:]...), true
}

// appendNumeric encodes a number written without exponent.
func appendNumeric(dst, text []byte) []byte {
	switch string(text) {
	case "NaN":
		return appendNumericHeader(dst, 0, 0, signNaN, 0)
	case "Infinity":
		return appendNumericHeader(dst, 0, 0, signInfinity, 0)
	case "-Infinity":
		return appendNumericHeader(dst, 0, 0, signNegInfinity, 0)
	}
	var sign uint16
	if len(text) > 0 && text[0] == '-' {
		sign, text = signNegative, text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	// A scale past the limit must reach the server as one, not wrapped around.
	dst = appendNumericHeader(dst, before+after, before-1, sign, min(len(fraction), maxNumericScale+1))
	return appendGroups(appendGroups(dst, whole, len(whole)-4*before), fraction, 0)
}

// appendGroups packs digits in fours, starting at a position at or before the first.
func appendGroups(dst, digits []byte, from int) []byte {
	for ; from < len(digits); from += 4 {
		var group uint16
		for i := from; i < from+4; i++ {
			if group *= 10; i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		dst = be.AppendUint16(dst, group)
	}
	return dst
}
