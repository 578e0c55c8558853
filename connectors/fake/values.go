package fake

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/zeebo/xxh3"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// random is SplitMix64, which can start at any row for the price of one value.
type random struct{ state uint64 }

func (r *random) seed(table, row uint64) {
	r.state = table
	r.state = r.next() + row
	r.state = r.next()
}

func (r *random) next() uint64 {
	r.state += 0x9e3779b97f4a7c15
	z := (r.state ^ r.state>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// below returns a number under n, or 0 if n is 0.
func (r *random) below(n uint64) uint64 {
	high, _ := bits.Mul64(r.next(), n)
	return high
}

func (r *random) between(least, most float64) float64 {
	share := float64(r.next()>>11) / (1 << 53)
	// The conversions forbid a fused multiply-add, whose result would depend on the processor.
	return min(max(float64(least*(1-share))+float64(most*share), least), most)
}

func (r *random) appendFrom(dst []byte, alphabet string, n int) []byte {
	var word uint64
	for i := range n {
		if i%8 == 0 {
			word = r.next()
		}
		var digit uint64
		digit, word = bits.Mul64(word, uint64(len(alphabet)))
		dst = append(dst, alphabet[digit])
	}
	return dst
}

func pick[T any](r *random, choices []T) T { return choices[r.below(uint64(len(choices)))] }

// generator appends one random value and returns a fingerprint that equal values share,
// by which a map keeps its keys distinct. It serves one goroutine.
type generator func(r *random, out *connector.ColumnBuilder) uint64

func (s sizing) generator(t connector.Type, year int) generator {
	if t.Vector != "" {
		return s.vectors(t.Vector)
	}
	switch t.Kind {
	case connector.Null:
		return func(_ *random, out *connector.ColumnBuilder) uint64 { out.AppendNull(); return 0 }
	case connector.Bool:
		return integers[int8](0, 2, nil)
	case connector.Int8:
		return integers(s.TinyintMin, s.TinyintMax, s.TinyintTemplate)
	case connector.Int16:
		return integers(s.SmallintMin, s.SmallintMax, s.SmallintTemplate)
	case connector.Int32:
		return integers(s.IntMin, s.IntMax, s.IntTemplate)
	case connector.Int64:
		return integers(s.BigintMin, s.BigintMax, s.BigintTemplate)
	case connector.Uint64:
		return integers[int64](0, math.MaxInt64, nil)
	case connector.Float32:
		return floats(s.FloatMin, s.FloatMax, s.FloatTemplate, s.scale)
	case connector.Float64:
		return floats(s.DoubleMin, s.DoubleMax, s.DoubleTemplate, s.scale)
	case connector.Decimal, connector.Numeric:
		return decimals(t)
	case connector.String, connector.JSON:
		return texts(s.length, s.StringTemplate, t.Kind == connector.JSON)
	case connector.Bytes:
		return texts(s.BytesLength, nil, false)
	case connector.Array:
		return repeat(s.ArraySize, s.generator(*t.Elem, year))
	case connector.Map:
		return entries(s.MapSize, s.generator(*t.Key, year), s.generator(*t.Elem, year))
	case connector.Row:
		fields := make([]generator, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = s.generator(f.Type, year)
		}
		return func(r *random, out *connector.ColumnBuilder) (sum uint64) {
			for i, field := range fields {
				sum = sum*31 + field(r, out.Child(i))
			}
			out.EndNested()
			return sum
		}
	}
	return s.moments(t.Kind, year)
}

func integers[T int8 | int16 | int32 | int64](least, limit T, choices []T) generator {
	return func(r *random, out *connector.ColumnBuilder) uint64 {
		v := int64(least) + int64(r.below(uint64(int64(limit)-int64(least))))
		if len(choices) > 0 {
			v = int64(pick(r, choices))
		}
		appendInteger(out, v)
		return uint64(v)
	}
}

func appendInteger(out *connector.ColumnBuilder, v int64) {
	switch out.Type().Kind {
	case connector.Bool:
		out.AppendBool(v != 0)
	case connector.Int8:
		out.AppendInt8(int8(v))
	case connector.Int16:
		out.AppendInt16(int16(v))
	case connector.Int32, connector.Date:
		out.AppendInt32(int32(v))
	default:
		out.AppendInt64(v)
	}
}

// floats rounds to scale decimal places, unless that is negative.
func floats[T float32 | float64](least, most T, choices []T, scale int) generator {
	unit := math.Pow10(scale)
	return func(r *random, out *connector.ColumnBuilder) uint64 {
		v := r.between(float64(least), float64(most))
		if len(choices) > 0 {
			v = float64(pick(r, choices))
		} else if scale >= 0 && math.Abs(v*unit) < 1<<53 {
			v = math.Round(v*unit) / unit
		}
		if out.Type().Kind == connector.Float32 {
			out.AppendFloat32(float32(v))
		} else {
			out.AppendFloat64(v)
		}
		return math.Float64bits(float64(T(v)))
	}
}

func decimals(t connector.Type) generator {
	if t.Precision == 0 {
		t.Precision, t.Scale = 38, 18
	}
	if t.Kind == connector.Numeric {
		var text []byte
		return func(r *random, out *connector.ColumnBuilder) uint64 {
			text = r.appendFrom(append(text[:0], '0'), "0123456789", t.Precision-t.Scale)
			text = r.appendFrom(append(text, '.'), "0123456789", t.Scale)
			plain, _ := scalar.PlainNumber(append(text, '0'), t.Precision, t.Scale)
			out.AppendBytes(plain)
			return xxh3.Hash(text)
		}
	}
	lowDigits := min(t.Precision, 19)
	lowLimit, highLimit := decimal128.GetScaleMultiplier(lowDigits).LowBits(), decimal128.GetScaleMultiplier(t.Precision-lowDigits).LowBits()
	return func(r *random, out *connector.ColumnBuilder) uint64 {
		high, low := bits.Mul64(r.below(highLimit), lowLimit)
		low, carry := bits.Add64(low, r.below(lowLimit), 0)
		out.AppendDecimal(decimal128.New(int64(high+carry), low))
		return low
	}
}

func texts(length int, choices []string, asJSON bool) generator {
	var text, quoted []byte
	return func(r *random, out *connector.ColumnBuilder) uint64 {
		if len(choices) > 0 {
			text = append(text[:0], pick(r, choices)...)
		} else {
			text = r.appendFrom(text[:0], "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", length)
		}
		if asJSON {
			quoted = scalar.AppendJSONString(quoted[:0], text)
			out.AppendBytes(quoted)
		} else {
			out.AppendBytes(text)
		}
		return xxh3.Hash(text)
	}
}

func (s sizing) moments(kind connector.Kind, thisYear int) generator {
	part := func(r *random, choices []int, first int, count uint64) int {
		if len(choices) > 0 {
			return pick(r, choices)
		}
		return first + int(r.below(count))
	}
	return func(r *random, out *connector.ColumnBuilder) uint64 {
		var v int64
		if kind != connector.Time && kind != connector.Duration {
			year, month, day := part(r, s.Years, thisYear, 1), part(r, s.Months, 1, 12), part(r, s.Days, 1, 28)
			for day > 28 && !scalar.IsValidDate(year, month, day) {
				day--
			}
			v = scalar.Days(year, month, day)
		}
		if kind != connector.Date {
			seconds := part(r, s.Hours, 0, 24)*3600 + part(r, s.Minutes, 0, 60)*60 + part(r, s.Seconds, 0, 60)
			v = v*scalar.MicrosPerDay + int64(seconds)*scalar.MicrosPerSecond
		}
		appendInteger(out, v)
		return uint64(v)
	}
}

func repeat(n int, element generator) generator {
	return func(r *random, out *connector.ColumnBuilder) (sum uint64) {
		for range n {
			sum = sum*31 + element(r, out.Child(0))
		}
		out.EndNested()
		return sum
	}
}

func entries(n int, key, value generator) generator {
	seen := map[uint64]bool{}
	return func(r *random, out *connector.ColumnBuilder) (sum uint64) {
		clear(seen)
		for range n {
			k := key(r, out.Child(0))
			if seen[k] {
				out.Child(0).Truncate(out.Child(1).Len())
				continue
			}
			seen[k] = true
			sum += k ^ value(r, out.Child(1))
		}
		out.EndNested()
		return sum
	}
}

func (s sizing) vectors(name string) generator {
	n, most := s.dimension(name), float64(math.MaxFloat32)
	if name == "float16_vector" {
		most = float64(float16.MaxNum.Float32())
	}
	least := min(max(s.VectorMin, -most), most)
	if s.VectorMax != nil {
		most = max(min(*s.VectorMax, most), least)
	}
	number := floats(float32(least), float32(most), nil, -1)
	switch name {
	case "float_vector":
		return repeat(n, number)
	case "sparse_float_vector":
		// Each index comes from its own stretch of the range, so all n differ.
		drawn, stretch := 0, math.MaxInt32/max(n, 1)
		return entries(n, func(r *random, out *connector.ColumnBuilder) uint64 {
			index := uint64(drawn%n*stretch) + r.below(uint64(stretch))
			drawn++
			out.AppendInt32(int32(index))
			return index
		}, number)
	}
	var packed []byte
	return func(r *random, out *connector.ColumnBuilder) uint64 {
		packed = packed[:0]
		for i := range n {
			switch v := float32(r.between(least, most)); {
			case name == "float16_vector":
				packed = binary.BigEndian.AppendUint16(packed, float16.New(v).Uint16())
			case name == "bfloat16_vector":
				packed = binary.BigEndian.AppendUint16(packed, uint16(math.Float32bits(v)>>16))
			case i%8 == 0:
				packed = append(packed, byte(r.next()))
			}
		}
		out.AppendBytes(packed)
		return xxh3.Hash(packed)
	}
}
