package cells

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javatime"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Print appends a value that is not NULL.
type Print func(dst []byte, values arrow.Array, row int) ([]byte, error)

// Printer returns the way to print values of t: dates by the patterns, floats as Java does, and the
// rest as [connector.Type.AppendText]. iso puts a T in a timestamp that has no pattern; an instant always has one.
func (s *Style) Printer(t connector.Type, iso bool) Print {
	switch {
	case t.Kind == connector.Float32:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			return scalar.AppendJavaFloat(dst, float64(values.(*array.Float32).Value(row)), 32), nil
		}
	case t.Kind == connector.Float64:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			return scalar.AppendJavaFloat(dst, values.(*array.Float64).Value(row), 64), nil
		}
	case t.Kind == connector.Date && s.date != nil:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			return s.date.AppendDate(dst, int32(values.(*array.Date32).Value(row)))
		}
	case t.Kind == connector.Time && s.time != nil:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			return s.time.AppendTime(dst, int64(values.(*array.Time64).Value(row)))
		}
	case t.Kind == connector.Timestamp && s.datetime != nil && s.datetime.Needs()&javatime.Offset == 0:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			return s.datetime.AppendTimestamp(dst, int64(values.(*array.Timestamp).Value(row)))
		}
	case t.Kind == connector.TimestampTZ && s.datetime != nil && s.datetime.Mentions()&javatime.Offset != 0:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			return s.datetime.AppendInstant(dst, int64(values.(*array.Timestamp).Value(row)), time.UTC)
		}
	case t.Kind == connector.TimestampTZ, t.Kind == connector.Timestamp && iso:
		return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
			start := len(dst)
			dst = t.AppendText(dst, values, row)
			for i := start + len("infinity"); i < len(dst); i++ {
				if dst[i] == ' ' {
					dst[i] = 'T'
					break
				}
			}
			return dst, nil
		}
	}
	return func(dst []byte, values arrow.Array, row int) ([]byte, error) {
		return t.AppendText(dst, values, row), nil
	}
}
