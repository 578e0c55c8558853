// Package realmath computes elementary functions with spare digits and rounds once.
//
// Go's own can be a few units off in the last place, and differ between processors:
// math.Log10(1000) is not 3. Java's logarithms, powers and sines nearly always give the nearest float,
// and jobs compare doubles exactly. Extreme arguments are left to the standard library.
package realmath

import "math"

func within(x, least, most float64) bool { return math.Abs(x) > least && math.Abs(x) < most }

// Exp returns e to the power x.
func Exp(x float64) float64 {
	if !within(x, 0, 746) {
		return math.Exp(x)
	}
	m, k := expm1(pair{x, 0})
	return math.Ldexp(m.add(one).hi, k)
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if !(x > 0 && x <= math.MaxFloat64) {
		return math.Log(x)
	}
	return log(x).hi
}

// Log10 returns the logarithm to base 10.
func Log10(x float64) float64 {
	if !(x > 0 && x <= math.MaxFloat64) {
		return math.Log10(x)
	}
	return log(x).div(ln10).hi
}

// Pow returns x to the power y.
func Pow(x, y float64) float64 {
	if y == 2 {
		return x * x
	}
	rough := math.Pow(x, y)
	if !within(rough, 1e-300, 1e308) || !within(x, 0, math.MaxFloat64) || !within(y, 0, 1e300) {
		return rough
	}
	m, k := expm1(log(math.Abs(x)).mul(pair{y, 0}))
	return math.Copysign(math.Ldexp(m.add(one).hi, k), rough)
}

// Sin returns the sine.
func Sin(x float64) float64 {
	return circular(x, math.Sin, func(sin, _ pair) pair { return sin })
}

// Cos returns the cosine.
func Cos(x float64) float64 {
	return circular(x, math.Cos, func(_, cos pair) pair { return cos })
}

// Tan returns the tangent.
func Tan(x float64) float64 { return circular(x, math.Tan, pair.div) }

func circular(x float64, rough func(float64) float64, pick func(sin, cos pair) pair) float64 {
	if !within(x, 1e-100, 1e12) {
		return rough(x)
	}
	return pick(sincos(x)).hi
}

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	return hyperbolic(x, math.Sinh, func(sinh, _ pair) pair { return sinh })
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	return hyperbolic(x, math.Cosh, func(_, cosh pair) pair { return cosh })
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 { return hyperbolic(x, math.Tanh, pair.div) }

func hyperbolic(x float64, rough func(float64) float64, pick func(sinh, cosh pair) pair) float64 {
	if !within(x, 1e-9, 700) {
		return rough(x)
	}
	m, k := expm1(pair{x, 0})
	up := m.add(one).scale(k)
	down := one.div(up)
	return pick(up.add(down.neg()).scale(-1), up.add(down).scale(-1)).hi
}

// Asin returns the arc sine.
func Asin(x float64) float64 { return angle(pair{x, 0}, otherSide(x)) }

// Acos returns the arc cosine.
func Acos(x float64) float64 { return angle(otherSide(x), pair{x, 0}) }

// Atan returns the arc tangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// Atan2 returns the angle of the point x, y.
func Atan2(y, x float64) float64 { return angle(pair{y, 0}, pair{x, 0}) }

// otherSide returns the square root of 1 - x².
func otherSide(x float64) pair {
	square := sum(1, -x).mul(sum(1, x))
	root := math.Sqrt(square.hi)
	if root == 0 {
		return pair{}
	}
	return sum(root, square.add(product(-root, root)).hi/(2*root))
}

func angle(y, x pair) float64 {
	guess := math.Atan2(y.hi, x.hi)
	if !within(y.hi, 1e-100, 1e100) || !within(x.hi, 1e-100, 1e100) {
		return guess
	}
	sin, cos := sincos(guess)
	return guess + y.mul(cos).add(x.mul(sin).neg()).hi/(x.hi*cos.hi+y.hi*sin.hi)
}
