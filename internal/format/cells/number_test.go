package cells

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/culvert-data/culvert/internal/scalar"
)

func checkQuickFloat(t *testing.T, text string) (taken bool) {
	units, places, ok := quick([]byte(text))
	if !ok {
		return false
	}
	got, ok := quickFloat(units, places)
	want, _ := strconv.ParseFloat(text, 64)
	if ok && (got != want || !scalar.SameNumber([]byte(text), strconv.AppendFloat(nil, want, 'e', -1, 64))) {
		t.Fatalf("%s: got %v, where the nearest is %v", text, got, want)
	}
	return ok
}

func TestQuickFloatAgreesWithStrconv(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	const rounds = 200_000
	for range rounds {
		f := (random.Float64() - 0.5) * math.Pow10(random.IntN(20)-4)
		text := strconv.FormatFloat(f, 'f', -1, 64)
		if checkQuickFloat(t, text) {
			taken++
		}
		digit := strconv.Itoa(random.IntN(10))
		checkQuickFloat(t, text+digit)
		checkQuickFloat(t, text[:len(text)-1]+digit)
	}
	if taken < rounds*9/10 {
		t.Errorf("only %d of %d doubles took the quick way", taken, rounds)
	}
}

func FuzzQuickFloat(f *testing.F) {
	for _, seed := range []string{"0.30000000000000004", "-9007199254740993", "0.0000012345678901234567", "0.50000000000000011"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkQuickFloat(t, text) })
}
