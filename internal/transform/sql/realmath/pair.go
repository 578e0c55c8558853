package realmath

import "math"

// pair is the sum of two floats, which holds about 32 digits.
type pair struct{ hi, lo float64 }

var (
	one    = pair{1, 0}
	ln2    = pair{0.6931471805599453, 2.3190468138462996e-17}
	ln10   = pair{2.302585092994046, -2.1707562233822494e-16}
	halfPi = pair{1.5707963267948966, 6.123233995736766e-17}
)

// halfPiRest continues halfPi, for angles so near a multiple of it that its digits cancel.
const halfPiRest = -1.4973849048591698e-33

func sum(a, b float64) pair {
	s := a + b
	v := s - a
	return pair{s, (a - (s - v)) + (b - v)}
}

func product(a, b float64) pair {
	p := float64(a * b) // the conversion forbids fusing
	return pair{p, math.FMA(a, b, -p)}
}

func (a pair) neg() pair { return pair{-a.hi, -a.lo} }

func (a pair) add(b pair) pair {
	s := sum(a.hi, b.hi)
	return sum(s.hi, s.lo+a.lo+b.lo)
}

func (a pair) mul(b pair) pair {
	p := product(a.hi, b.hi)
	return sum(p.hi, p.lo+a.hi*b.lo+a.lo*b.hi)
}

func (a pair) div(b pair) pair {
	q := a.hi / b.hi
	return sum(q, a.add(b.mul(pair{-q, 0})).hi/b.hi)
}

func (a pair) scale(exponent int) pair {
	return pair{math.Ldexp(a.hi, exponent), math.Ldexp(a.lo, exponent)}
}

func inverse(n float64) pair {
	q := 1 / n
	return pair{q, math.FMA(-q, n, 1) / n}
}

// expm1 returns m and k such that e^x is (1+m) × 2^k.
func expm1(x pair) (m pair, k int) {
	const halvings = 6
	whole := math.Round(x.hi / ln2.hi)
	r := x.add(ln2.mul(pair{-whole, 0})).mul(pair{1.0 / (1 << halvings), 0})
	tail := r.hi * (1.0/24 + r.hi*(1.0/120+r.hi*(1.0/720+r.hi*(1.0/5040+r.hi*(1.0/40320+r.hi/362880)))))
	m = inverse(6).add(pair{tail, 0}).mul(r).add(pair{0.5, 0}).mul(r).add(one).mul(r)
	for range halvings {
		m = m.mul(m.add(pair{2, 0}))
	}
	return m, int(whole)
}

// log takes one Newton step from the standard library's answer.
func log(x float64) pair {
	fraction, exponent := math.Frexp(x)
	if fraction < 0.75 {
		fraction, exponent = fraction*2, exponent-1
	}
	guess := math.Log(fraction)
	m, k := expm1(pair{guess, 0})
	if k != 0 {
		m = m.add(one).scale(k).add(one.neg())
	}
	step := pair{fraction - 1, 0}.add(m.neg()).hi / fraction
	return sum(guess, step).add(ln2.mul(pair{float64(exponent), 0}))
}

func sincos(x float64) (sin, cos pair) {
	quarters := math.Round(x / halfPi.hi)
	r := pair{x, 0}.add(product(-quarters, halfPi.hi)).add(product(-quarters, halfPi.lo)).add(pair{-quarters * halfPiRest, 0})
	square := r.mul(r).neg()
	sin, cos = one, one
	for n := 22.0; n > 0; n -= 2 {
		sin = sin.mul(square).mul(inverse(n * (n + 1))).add(one)
		cos = cos.mul(square).mul(inverse(n * (n - 1))).add(one)
	}
	sin = sin.mul(r)
	for range int64(quarters) & 3 {
		sin, cos = cos, sin.neg()
	}
	return sin, cos
}
