package expr

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/culvert-data/culvert/internal/transform/sql/realmath"
)

func realFunctions() []function {
	ofOne := func(name, summary string, compute func(float64) float64, example, result string) function {
		return function{name, "x double", "double", summary, examples{example, result},
			giving(double, func(r *row) error { return r.setFloat(compute(r.float(0))) })}
	}
	return []function{
		ofOne("SQRT", "The square root, or NaN below zero.", math.Sqrt, "SQRT(10.24)", "3.2"),
		ofOne("EXP", "e to the power x.", realmath.Exp, "EXP(1)", "2.718281828459045"),
		{
			"POWER", "x double, y double", "double", "x to the power y.",
			examples{"POWER(1.1, 10)", "2.5937424601000023"},
			giving(double, func(r *row) error { return r.setFloat(realmath.Pow(r.float(0), r.float(1))) }),
		}, {
			"LN", "x double", "double", "The natural logarithm. Zero or less is an error.",
			examples{"LN(10)", "2.302585092994046"},
			giving(double, func(r *row) error { return r.setLogarithm(math.E, r.float(0)) }),
		}, {
			"LOG10", "x double", "double", "The logarithm to base 10.",
			examples{"LOG10(1000)", "3"},
			giving(double, func(r *row) error { return r.setLogarithm(10, r.float(0)) }),
		}, {
			"LOG", "base double, x double", "double", "The logarithm to a base.",
			examples{"LOG(2, 1024)", "10"},
			giving(double, func(r *row) error { return r.setLogarithm(r.float(0), r.float(1)) }),
		}, {
			"PI", "", "double", "π.",
			examples{"PI()", "3.141592653589793"},
			func(s site, _ []*Expr) *Expr { return s.constant(double, &vector{floats: []float64{math.Pi}}) },
		},
		ofOne("RADIANS", "Degrees as radians.", func(x float64) float64 { return x * (math.Pi / 180) }, "RADIANS(180)", "3.141592653589793"),
		ofOne("SIN", "The sine of an angle in radians.", realmath.Sin, "SIN(1)", "0.8414709848078965"),
		ofOne("COS", "The cosine.", realmath.Cos, "COS(1)", "0.5403023058681398"),
		ofOne("TAN", "The tangent.", realmath.Tan, "TAN(1)", "1.5574077246549023"),
		{
			"COT", "x double", "double", "The cotangent. Zero is an error.",
			examples{"COT(1)", "0.6420926159343306"},
			giving(double, func(r *row) error {
				if r.float(0) == 0 {
					return errDivideByZero
				}
				return r.setFloat(1 / realmath.Tan(r.float(0)))
			}),
		},
		ofOne("ASIN", "The arc sine, or NaN outside -1 to 1.", realmath.Asin, "ASIN(1)", "1.5707963267948966"),
		ofOne("ACOS", "The arc cosine, or NaN outside -1 to 1.", realmath.Acos, "ACOS(0.5)", "1.0471975511965979"),
		ofOne("ATAN", "The arc tangent.", realmath.Atan, "ATAN(1)", "0.7853981633974483"),
		{
			"ATAN2", "y double, x double", "double", "The angle of the point x, y.",
			examples{"ATAN2(1, -1)", "2.356194490192345"},
			giving(double, func(r *row) error { return r.setFloat(realmath.Atan2(r.float(0), r.float(1))) }),
		},
		ofOne("SINH", "The hyperbolic sine.", realmath.Sinh, "SINH(1)", "1.1752011936438014"),
		ofOne("COSH", "The hyperbolic cosine.", realmath.Cosh, "COSH(1)", "1.5430806348152437"),
		ofOne("TANH", "The hyperbolic tangent.", realmath.Tanh, "TANH(1)", "0.7615941559557649"),
		{
			"RAND RANDOM", "seed integer?", "double", "A random number from 0 up to 1, new for each row. A seed always gives the same number, the first of Java's generator.",
			examples{"RAND() < 1", "true", "RAND(42)", "0.7275636800328681"},
			giving(double, func(r *row) error {
				if r.has(0) {
					return r.setFloat(firstJavaRandom(int32(r.int(0))))
				}
				return r.setFloat(rand.Float64())
			}),
		},
	}
}

func (r *row) setLogarithm(base, x float64) error {
	switch {
	case base <= 0 || x <= 0:
		return fmt.Errorf("%v has no logarithm", min(base, x))
	case base == math.E:
		return r.setFloat(realmath.Log(x))
	case base == 10:
		return r.setFloat(realmath.Log10(x))
	}
	return r.setFloat(realmath.Log(x) / realmath.Log(base))
}

// firstJavaRandom is the generator that the documentation of java.util.Random specifies.
func firstJavaRandom(seed int32) float64 {
	const multiplier, increment, stateBits = 0x5DEECE66D, 11, 48
	state := uint64(seed) ^ multiplier
	next := func(bits int) uint64 {
		state = (state*multiplier + increment) & (1<<stateBits - 1)
		return state >> (stateBits - bits)
	}
	return float64(next(26)<<27+next(27)) / (1 << 53)
}
