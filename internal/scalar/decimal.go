package scalar

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// MaxPrecision is the most digits that a fixed-width decimal holds.
const MaxPrecision = 38

// DecimalNaN stands for PostgreSQL's NaN, which any numeric column there may hold.
// It fits no precision.
var DecimalNaN = decimal128.New(math.MaxInt64, math.MaxUint64)

// Errors of the number parsers.
var (
	ErrNumber   = errors.New("not a number")
	ErrFraction = errors.New("more decimal places than the type holds")
)

var powersOfTen = func() (powers [20]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// ParseDecimal reads a number into units of 10^-scale. It never rounds.
func ParseDecimal(text []byte, precision, scale int) (decimal128.Num, error) {
	negative, digits := cutSign(text)
	var units uint64
	point := -1
	for i, c := range digits {
		if isDigit(c) {
			units = units*10 + uint64(c-'0')
		} else if c == '.' && point < 0 {
			point = i
		} else {
			return parseWideDecimal(text, precision, scale)
		}
	}
	whole, places := len(digits), 0
	if point >= 0 {
		whole, places = point, len(digits)-point-1
	}
	if whole == 0 || places > scale || whole+scale > 18 {
		return parseWideDecimal(text, precision, scale)
	}
	if units *= powersOfTen[scale-places]; precision <= 18 && units >= powersOfTen[precision] {
		return decimal128.Num{}, ErrRange
	}
	if negative {
		return decimal128.FromI64(-int64(units)), nil
	}
	return decimal128.FromU64(units), nil
}

func parseWideDecimal(text []byte, precision, scale int) (decimal128.Num, error) {
	if string(text) == "NaN" {
		return DecimalNaN, nil
	}
	var buffer [64]byte
	negative, digits, exponent, ok := significand(buffer[:0], text)
	zeros := exponent + scale
	switch {
	case !ok:
		return decimal128.Num{}, ErrNumber
	case len(digits) == 0:
		return decimal128.Num{}, nil
	case len(digits)+zeros > precision:
		return decimal128.Num{}, ErrRange
	case zeros < 0:
		return decimal128.Num{}, ErrFraction
	}
	var high, low uint64
	for i := range len(digits) + zeros {
		var digit uint64
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, digit, 0)
		high, low = high*10+over+carry, sum
	}
	n := decimal128.New(int64(high), low)
	if negative {
		return n.Negate(), nil
	}
	return n, nil
}

// significand takes a number apart as digits × 10^exponent, with no zero at either end
// of the digits. Zero has no digits.
func significand(buffer, text []byte) (negative bool, digits []byte, exponent int, ok bool) {
	negative, text = cutSign(text)
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		power, err := ParseInt(text[e+1:], 32)
		if err != nil {
			return false, nil, 0, false
		}
		text, exponent = text[:e], int(power)
	}
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	buffer = append(append(buffer, whole...), fraction...)
	for _, c := range buffer {
		if !isDigit(c) {
			return false, nil, 0, false
		}
	}
	digits = bytes.TrimRight(buffer, "0")
	exponent += len(buffer) - len(digits) - len(fraction)
	return negative, bytes.TrimLeft(digits, "0"), exponent, len(buffer) > 0
}

// maxNumericDigits is the most that PostgreSQL holds before the point.
const maxNumericDigits = 131_072

// PlainNumber rewrites a decimal of any size without exponent, plus sign or leading zeros.
// With a precision it must fit, and gets exactly scale places; without, it keeps the places
// that it has. NaN and the infinities pass as they are.
func PlainNumber(text []byte, precision, scale int) ([]byte, error) {
	if s := string(text); s == "NaN" || s == "Infinity" || s == "-Infinity" {
		return text, nil
	}
	negative, digits, exponent, ok := significand(nil, text)
	if len(digits) == 0 {
		negative, exponent = false, 0
	}
	whole := len(digits) + exponent
	switch {
	case !ok:
		return nil, ErrNumber
	case whole > maxNumericDigits || -exponent > maxNumericDigits || (precision > 0 && whole > precision-scale):
		return nil, ErrRange
	case precision > 0 && -exponent > scale:
		return nil, ErrFraction
	case precision == 0:
		scale = max(-exponent, 0)
		if _, fraction, _ := bytes.Cut(text, []byte{'.'}); !bytes.ContainsAny(text, "eE") {
			scale = len(fraction)
		}
	}
	plain := make([]byte, 0, max(whole, 1)+scale+2)
	if negative {
		plain = append(plain, '-')
	}
	for i := min(0, whole-1); i < whole+scale; i++ {
		if i == whole {
			plain = append(plain, '.')
		}
		if i >= 0 && i < len(digits) {
			plain = append(plain, digits[i])
		} else {
			plain = append(plain, '0')
		}
	}
	return plain, nil
}

// SameNumber reports whether two texts spell one number.
func SameNumber(a, b []byte) bool {
	var bufferA, bufferB [64]byte
	negativeA, digitsA, exponentA, okA := significand(bufferA[:0], a)
	negativeB, digitsB, exponentB, okB := significand(bufferB[:0], b)
	if !okA || !okB {
		return bytes.Equal(a, b)
	}
	return bytes.Equal(digitsA, digitsB) && (len(digitsA) == 0 || (negativeA == negativeB && exponentA == exponentB))
}

// AppendDecimal prints n with exactly scale decimal places.
func AppendDecimal(dst []byte, n decimal128.Num, scale int) []byte {
	if n == DecimalNaN {
		return append(dst, "NaN"...)
	}
	if n.Sign() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	var buffer [40]byte
	digits := buffer[:0]
	if n.HighBits() == 0 {
		digits = strconv.AppendUint(digits, n.LowBits(), 10)
	} else {
		upper, lower := bits.Div64(uint64(n.HighBits()), n.LowBits(), powersOfTen[19])
		digits = strconv.AppendUint(digits, upper, 10)
		for i := 18; i >= 0; i-- {
			digits = append(digits, byte('0'+lower/powersOfTen[i]%10))
		}
	}
	if scale == 0 {
		return append(dst, digits...)
	}
	if whole := len(digits) - scale; whole > 0 {
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
