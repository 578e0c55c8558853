package expr

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// printer prints the first argument as Java's toString does, which is what SeaTunnel's jobs get.
func printer(e *Expr) func(*row) error {
	t, print := &e.Type, numberPrinter(&e.Type)
	return func(r *row) error {
		switch k := t.Kind; {
		case k.IsNumber():
			r.out = print(r.out, r)
		case k == connector.Bool:
			r.out = strconv.AppendBool(r.out, r.bool(0))
		case formOf(k) == textForm:
			if k == connector.Bytes && !utf8.Valid(r.bytes(0)) {
				return errors.New("the bytes are not UTF-8 text; use RAWTOHEX")
			}
			r.out = append(r.out, r.bytes(0)...)
		case k == connector.Date:
			r.out = scalar.AppendDate(r.out, int32(r.int(0)))
		case isClock(k):
			r.out = appendShortClock(r.out, r.int(0))
		case k.IsNested():
			r.out = t.AppendJSON(r.out, r.args[0].nested, r.i&r.args[0].mask)
		default:
			r.out = e.appendISO(r.out, r.int(0))
		}
		return nil
	}
}

func numberPrinter(t *connector.Type) func(dst []byte, r *row) []byte {
	switch formOf(t.Kind) {
	case intForm:
		return func(dst []byte, r *row) []byte { return strconv.AppendInt(dst, r.int(0), 10) }
	case floatForm:
		return func(dst []byte, r *row) []byte { return scalar.AppendJavaFloat(dst, r.float(0), widthOf(t.Kind)) }
	case decimalForm:
		return func(dst []byte, r *row) []byte { return scalar.AppendDecimal(dst, r.decimal(0), t.Scale) }
	}
	return func(dst []byte, r *row) []byte { return append(dst, r.bytes(0)...) }
}

// appendShortClock leaves out seconds that are zero.
func appendShortClock(dst []byte, micros int64) []byte {
	if dst = scalar.AppendClock(dst, micros); micros%microsPerMinute == 0 {
		return dst[:len(dst)-len(":00")]
	}
	return dst
}

func (e *Expr) appendISO(dst []byte, micros int64) []byte {
	days, clock, err := e.wall(micros)
	if err != nil {
		return scalar.AppendTimestamp(dst, micros)
	}
	if dst = appendShortClock(append(scalar.AppendDate(dst, int32(days)), 'T'), clock); !e.is(connector.TimestampTZ) {
		return dst
	}
	switch offset := e.offsetAt(micros); {
	case offset == 0:
		return append(dst, 'Z')
	case offset > 0:
		return appendShortClock(append(dst, '+'), offset)
	default:
		return appendShortClock(dst, offset)
	}
}
