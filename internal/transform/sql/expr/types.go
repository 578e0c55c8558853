package expr

import (
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

func isFloat(k connector.Kind) bool { return formOf(k) == floatForm }

// isSigned reports the integer kinds that are held as int64.
func isSigned(k connector.Kind) bool { return k >= connector.Int8 && k <= connector.Int64 }

func hasDate(k connector.Kind) bool {
	return k == connector.Date || k == connector.Timestamp || k == connector.TimestampTZ
}

func isClock(k connector.Kind) bool { return k == connector.Time || k == connector.Duration }

func isText(k connector.Kind) bool { return k == connector.String || k == connector.JSON }

func isDecimal(e *Expr) bool { return e.is(connector.Decimal, connector.Numeric) }

// isUnbounded reports a Numeric that declares no digits.
func isUnbounded(t connector.Type) bool { return t.Kind == connector.Numeric && t.Precision == 0 }

// digitsOf returns the digits that an exact type may have before and after the point.
func digitsOf(t connector.Type) (whole, scale int) {
	if t.Kind.IsInteger() {
		return [...]int{3, 5, 10, 19, 20}[t.Kind-connector.Int8], 0
	}
	return t.Precision - t.Scale, t.Scale
}

// maxDeclaredDigits is the largest precision that PostgreSQL lets a column declare.
const maxDeclaredDigits = 1000

func decimalWith(whole, scale int) connector.Type {
	if whole+scale > maxDeclaredDigits {
		return connector.Numeric.Type()
	}
	return connector.DecimalOf(max(whole+scale, 1), scale)
}

// exactNumber makes a decimal constant with just the digits that are written.
func (s site) exactNumber(digits string) *Expr {
	plain, err := scalar.PlainNumber([]byte(digits), 0, 0)
	if err != nil {
		return s.refuse("the number has too many digits")
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(string(plain), "-0"), ".")
	return s.cast(s.text(string(plain)), decimalWith(len(whole), len(fraction)))
}

// keepExact turns written numbers into decimals if the other operands are exact and one is a decimal.
// To compare, it does so beside a bigint too, which a double could not tell from its neighbours.
func (s site) keepExact(args []*Expr, comparing bool) []*Expr {
	var exact, point, wide bool
	for _, e := range args {
		switch k := e.Type.Kind; {
		case e.digits != "":
			point, wide = point || isFloat(k), wide || k == connector.Int64
		case isFloat(k):
			return args
		default:
			exact, wide = exact || (k.IsNumber() && !isSigned(k)), wide || k == connector.Int64
		}
	}
	if !exact && (!comparing || !wide || !point) {
		return args
	}
	args = slices.Clone(args)
	for i, e := range args {
		if e.digits != "" {
			args[i] = s.exactNumber(e.digits)
		}
	}
	return args
}

// common returns the type that holds the values of two others.
func common(a, b connector.Type) (connector.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch low, high := a.Kind, b.Kind; {
	case low == connector.Null, a.Equal(b), isSigned(low) && isSigned(high),
		hasDate(low) && hasDate(high), isClock(low) && isClock(high):
		return b, true
	case isText(low) && isText(high):
		return text, true
	case low == connector.Array && high == connector.Array:
		elem, ok := common(*a.Elem, *b.Elem)
		return connector.ArrayOf(elem), ok
	case !low.IsNumber() || !high.IsNumber():
		return a, false
	case isFloat(low) || isFloat(high):
		return double, true
	case isUnbounded(a) || isUnbounded(b):
		return connector.Numeric.Type(), true
	}
	wholeA, scaleA := digitsOf(a)
	wholeB, scaleB := digitsOf(b)
	return decimalWith(max(wholeA, wholeB), max(scaleA, scaleB)), true
}

// unify converts values to one type. Values that are compared must be of one family, though a
// written string is read as a value of the others' family. Results that have no common type become text.
func (s site) unify(args []*Expr, comparing bool) ([]*Expr, bool) {
	if slices.Contains(args, invalid) {
		return nil, false
	}
	args = slices.Clone(args)
	typed := func(e *Expr) bool { return !e.is(connector.Null, connector.String) }
	at := slices.IndexFunc(args, func(e *Expr) bool { return typed(e) && e.digits == "" })
	if at < 0 {
		at = slices.IndexFunc(args, typed)
	}
	// As in SeaTunnel, a string that comes first makes the result a string.
	if at >= 0 && (comparing || !args[0].is(connector.String) || hasDate(args[at].Type.Kind)) {
		model := args[at]
		for i, e := range args {
			if args[i] = s.readLike(e, model, comparing); !comparing {
				args[i] = s.narrowLike(args[i], model)
			}
		}
	}
	if args = s.keepExact(args, comparing); slices.Contains(args, invalid) {
		return nil, false
	}
	t := args[0].Type
	mayBeText := !comparing && slices.ContainsFunc(args, func(e *Expr) bool { return e.is(connector.String) })
	for _, e := range args[1:] {
		both, ok := common(t, e.Type)
		switch {
		case ok:
			t = both
		case mayBeText && !t.Kind.IsNested() && !e.Type.Kind.IsNested():
			t = text
		case comparing:
			s.refuse("cannot compare %s with %s; CAST one of them", t, e.Type)
			return nil, false
		default:
			s.refuse("%s cannot give both %s and %s; CAST one of them", s.name, t, e.Type)
			return nil, false
		}
	}
	if !comparing && isFloat(t.Kind) && slices.ContainsFunc(args, isDecimal) {
		t = connector.Numeric.Type()
	}
	for i, e := range args {
		args[i] = s.cast(e, t)
	}
	return args, !slices.Contains(args, invalid)
}

// narrowLike gives a written number the model's type if that loses nothing, so that COALESCE(x, 0)
// has the type of x. CASE widens small integers, as it does in SeaTunnel.
func (s site) narrowLike(e, model *Expr) *Expr {
	smallInteger := model.is(connector.Int8, connector.Int16, connector.Uint64) && e.Type.Kind.IsInteger() && s.name != "CASE"
	if e.digits == "" || (!smallInteger && !model.is(connector.Float32)) {
		return e
	}
	narrow := s.cast(e, model.Type)
	if printed := s.cast(narrow, text); printed.isValue() && scalar.SameNumber(printed.constant.bytes(0), []byte(e.digits)) {
		return narrow
	}
	return e
}

// readLike reads a written string as a value of the model's family, and 0 or 1 as a boolean.
func (s site) readLike(e, model *Expr, must bool) *Expr {
	k := model.Type.Kind
	if k == connector.Bool && (e.digits == "0" || e.digits == "1") {
		return s.cast(e, boolean)
	}
	if !e.is(connector.String) || !e.isValue() || isText(k) || k.IsNested() {
		return e
	}
	to, written := model.Type, strings.TrimSpace(e.constant.text(0))
	switch {
	case k.IsNumber():
		if _, err := scalar.ParseFloat([]byte(written), 64); err == nil && strings.ContainsAny(written, "0123456789") {
			return site{Binder: s.Binder, at: e.at}.number(written)
		}
	case k == connector.Date && strings.Contains(written, ":"):
		to = timestamp
	case k == connector.Time:
		to = timeOfDay
	}
	read := s.cast(e.in(model.zone), to)
	if _, failure := tryOnce(read); failure == nil {
		return read
	} else if must {
		return s.Refuse(e.at, "%w", failure.Err)
	}
	return e
}
