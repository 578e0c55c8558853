package scalar

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unsafe"
)

// Errors of the integer and boolean parsers.
var (
	ErrInteger = errors.New("not a whole number")
	ErrBool    = errors.New("not true or false")
)

// ParseInt reads a signed integer of the given width in bits.
func ParseInt(text []byte, width int) (int64, error) {
	negative, digits := cutSign(text)
	size, err := parseDigits(digits)
	limit := uint64(1) << (width - 1)
	switch {
	case err != nil:
		return 0, err
	case negative && size <= limit:
		return -int64(size), nil
	case size < limit:
		return int64(size), nil
	}
	return 0, ErrRange
}

// ParseUint reads an unsigned 64-bit integer.
func ParseUint(text []byte) (uint64, error) {
	negative, digits := cutSign(text)
	size, err := parseDigits(digits)
	if err == nil && negative && size != 0 {
		return 0, ErrRange
	}
	return size, err
}

func parseDigits(digits []byte) (uint64, error) {
	if len(digits) == 0 {
		return 0, ErrInteger
	}
	var n uint64
	for i, c := range digits {
		if !isDigit(c) {
			return 0, ErrInteger
		}
		if i >= 19 && n > (math.MaxUint64-uint64(c-'0'))/10 {
			return 0, ErrRange
		}
		n = n*10 + uint64(c-'0')
	}
	return n, nil
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// ParseFloat reads the nearest float of the given width in bits.
func ParseFloat(text []byte, width int) (float64, error) {
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), width)
	if err == nil {
		return f, nil
	}
	if errors.Is(err, strconv.ErrRange) {
		return 0, ErrRange
	}
	return 0, ErrNumber
}

// ParseBool reads true, false, t, f, 1 or 0 in any letter case.
func ParseBool(text []byte) (bool, error) {
	if len(text) == 1 {
		switch text[0] {
		case '1', 't', 'T':
			return true, nil
		case '0', 'f', 'F':
			return false, nil
		}
	}
	if isTrue := bytes.EqualFold(text, []byte("true")); isTrue || bytes.EqualFold(text, []byte("false")) {
		return isTrue, nil
	}
	return false, ErrBool
}

// AppendFloat prints the shortest text that reads back as f, or NaN, Infinity or -Infinity.
func AppendFloat(dst []byte, f float64, width int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, width)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, width)
}

// AppendJavaFloat prints f as Java does (1.0, 1.5E10), for text that must match SeaTunnel's.
func AppendJavaFloat(dst []byte, f float64, width int) []byte {
	size := math.Abs(f)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return AppendFloat(dst, f, width)
	}
	var buffer [32]byte
	format := byte('f')
	if size != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'e'
	}
	mantissa, exponent, scientific := bytes.Cut(strconv.AppendFloat(buffer[:0], f, format, -1, width), []byte{'e'})
	if dst = append(dst, mantissa...); bytes.IndexByte(mantissa, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !scientific {
		return dst
	}
	if dst = append(dst, 'E'); exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
