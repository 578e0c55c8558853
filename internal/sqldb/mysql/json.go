package mysql

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/culvert-data/culvert/internal/scalar"
)

// appendExactJSON copies a document so that the JSON type keeps its numbers, or says which one it cannot.
// The type holds 64-bit integers and doubles, and its parser misses about one long double in twelve
// by the last bit. Those get a spelling that it reads right.
func appendExactJSON(dst, document []byte) ([]byte, error) {
	copied := 0
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '"':
			for i++; i < len(document) && document[i] != '"'; i++ {
				if document[i] == '\\' {
					i++
				}
			}
		case c >= '0' && c <= '9':
			start, end := i, len(document)-len(bytes.TrimLeft(document[i:], "+-.eE0123456789"))
			text, negative := document[start:end], i > 0 && document[i-1] == '-'
			if i = end - 1; parsesExactly(text, negative) {
				continue
			}
			var ok bool
			if dst, ok = appendExactDouble(append(dst, document[copied:start]...), text, negative); !ok {
				return dst, fmt.Errorf("the JSON type would round the number %.60s; load into a LONGTEXT column", text)
			}
			copied = end
		}
	}
	return append(dst, document[copied:]...), nil
}

func parsesExactly(digits []byte, negative bool) bool {
	if len(digits) <= 15 && !bytes.ContainsAny(digits, "eE") {
		return true
	}
	n, err := scalar.ParseUint(digits)
	return err == nil && (!negative || n <= 1<<63)
}

// appendExactDouble looks for digits and an exponent that both a correct parser and the server's read as the number.
func appendExactDouble(dst, text []byte, negative bool) ([]byte, bool) {
	var scratch, spelling [64]byte
	v, err := scalar.ParseFloat(text, 64)
	if err != nil || !scalar.SameNumber(text, strconv.AppendFloat(scratch[:0], v, 'e', -1, 64)) {
		return dst, false
	}
	if v == 0 {
		return append(dst, "0.0"...), true
	}
	rounded, power, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], v, 'e', 17, 64), []byte{'e'})
	nearest, _ := scalar.ParseUint(append(rounded[:1], rounded[2:]...))
	exponent, _ := scalar.ParseInt(power, 32)
	// Each number of digits, and each step within the double's precision, is another chance.
	vary := rand.NewPCG(0, 0)
	for attempt := range 20_000 {
		extra, step := attempt%8-2, uint64(0)
		if attempt >= 8 {
			extra, step = int(vary.Uint64()%uint64(min(attempt, 250)))-2, vary.Uint64()%(nearest>>52+3)-(nearest>>53+1)
		}
		digits := strconv.AppendUint(spelling[:0], nearest+step, 10)
		digits = digits[:len(digits)+min(extra, 0)]
		for range extra {
			digits = append(digits, '0'+byte(vary.Uint64()%10))
		}
		e := int(exponent) - 17 - extra
		if asServerReads(digits, e, negative) != v {
			continue
		}
		number := strconv.AppendInt(append(digits, 'e'), int64(e), 10)
		if correct, _ := scalar.ParseFloat(number, 64); correct == v {
			return append(dst, number...), true
		}
	}
	return dst, false
}

// asServerReads follows its parser, which gathers digits in an integer while they fit, then in a
// double, and scales the result with one rounded operation.
func asServerReads(digits []byte, exponent int, negative bool) float64 {
	var whole, limit uint64 = 0, math.MaxUint64
	if negative {
		limit = 1 << 63
	}
	for ; len(digits) > 0 && whole <= (limit-uint64(digits[0]-'0'))/10; digits = digits[1:] {
		whole = whole*10 + uint64(digits[0]-'0')
	}
	v := float64(whole)
	for _, digit := range digits {
		v = float64(v*10) + float64(digit-'0')
	}
	if exponent < -308 {
		v, exponent = v/1e308, exponent+308
	}
	// math.Pow10 is not always the nearest double.
	scale, _ := scalar.ParseFloat(strconv.AppendInt(append(make([]byte, 0, 8), "1e"...), int64(max(exponent, -exponent)), 10), 64)
	if exponent < 0 {
		return v / scale
	}
	return v * scale
}
