package scalar

import (
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestCalendarAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		micros := random.Int64N(2e17) - 6e16
		want := time.UnixMicro(micros).UTC()
		text := AppendTimestamp(nil, micros)
		if printed, err := time.Parse(time.DateTime, string(text)); err != nil || !printed.Equal(want) {
			t.Fatalf("%s printed as %s", want, text)
		}
		if back, _, err := ParseTimestamp(text, CalendarDates); back != micros || err != nil {
			t.Fatalf("%s read back as %d, not %d: %v", text, back, micros, err)
		}
	}
}

func TestPartialDates(t *testing.T) {
	for _, text := range []string{"0000-00-00", "2019-06-00", "9999-02-31"} {
		days, err := ParseDate([]byte(text), PartialDates)
		if err != nil || IsCalendarDate(days) || string(AppendDate(nil, days)) != text {
			t.Errorf("%s: %d, %v", text, days, err)
		}
		text += " 23:59:59.999999"
		micros, _, err := ParseTimestamp([]byte(text), PartialDates)
		if err != nil || IsCalendarTimestamp(micros) || string(AppendTimestamp(nil, micros)) != text {
			t.Errorf("%s: %d, %v", text, micros, err)
		}
	}
}

func TestJavaFloats(t *testing.T) {
	for f, want := range map[float64]string{1: "1.0", -0.001: "-0.001", 1e7: "1.0E7", 1.5e-10: "1.5E-10", 9999999.5: "9999999.5"} {
		if got := string(AppendJavaFloat(nil, f, 64)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, text := range []string{"0", "-12.50", "1e3", "0.000", "99999999999999999999.999", "+.5", "1.2345"} {
		f.Add(text, uint8(23), uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, p, s uint8) {
		precision := 1 + int(p)%MaxPrecision
		scale := int(s) % (precision + 1)
		if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(exponent) > 3 || strings.Trim(text, "0123456789+-.eE") != "" || strings.ContainsAny(text, "/_xXbBoOpP") {
			return
		}
		want, valid := new(big.Rat).SetString(text)
		if valid {
			want.Mul(want, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
			valid = want.IsInt() && len(new(big.Int).Abs(want.Num()).String()) <= precision
		}
		got, err := ParseDecimal([]byte(text), precision, scale)
		if (err == nil) != valid || (valid && got.BigInt().Cmp(want.Num()) != 0) {
			t.Fatalf("%q as (%d,%d): got %v, %v; want %v", text, precision, scale, got.BigInt(), err, want)
		}
	})
}

func FuzzParseInt(f *testing.F) {
	f.Add("-9223372036854775808")
	f.Add("00000000000000000000018446744073709551617")
	f.Fuzz(func(t *testing.T, text string) {
		want, wantErr := strconv.ParseInt(text, 10, 64)
		if got, err := ParseInt([]byte(text), 64); (err == nil) != (wantErr == nil) || (err == nil && got != want) {
			t.Fatalf("%q: got %d, %v", text, got, err)
		}
	})
}
