package load

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// converter returns one column of a batch in its target's type, if the target holds every value exactly.
type converter func(connector.Batch) (arrow.Array, error)

// scan finds the first value of an array that a target would alter.
type scan func(values arrow.Array) (row int, err error)

func isMoment(k connector.Kind) bool {
	return k == connector.Date || k == connector.Timestamp || k == connector.TimestampTZ
}

func (s *Sink) newConverter(position int, source *connector.Column, target *sqldb.Column, check sqldb.Check, identifies bool) converter {
	scans := s.scans(source, target, identifies)
	if check != nil {
		scans = append(scans, everyValue(check))
	}
	zone, from, to := s.traits.Zone, source.Type, target.Type
	return func(b connector.Batch) (values arrow.Array, err error) {
		var row int
		given := b.Rows.Column(position)
		if values = given; zone != nil && from.Kind == connector.TimestampTZ && (to.Kind == connector.Timestamp || to.Kind == connector.Date) {
			if values, row, err = toWallTimes(values, zone, identifies); err != nil {
				return nil, b.ValueError(row, position, err)
			}
		}
		values, row, err = columns.Convert(values, from, to)
		switch {
		case err != nil && sqldb.IsFlag(source) && to.Kind == connector.Bool:
			err = fmt.Errorf("%s is not a boolean; set int_type_narrowing = false on the source and make the column an integer", given.ValueStr(row))
		case err != nil:
		case zone != nil && to.Kind == connector.TimestampTZ && from.Kind != connector.TimestampTZ:
			values, row, err = toInstants(values, given, zone)
		case identifies && b.Table.Distinct && from.Kind == connector.String && to.Kind.IsInteger():
			row, err = findRespelled(given, values, to)
		}
		for i := 0; err == nil && i < len(scans); i++ {
			row, err = scans[i](values)
		}
		if err != nil {
			return nil, b.ValueError(row, position, err)
		}
		return values, nil
	}
}

// findRespelled finds a key such as 007, which as a number would replace the row whose key is 7.
func findRespelled(given, numbers arrow.Array, t connector.Type) (int, error) {
	var text []byte
	return everyValue(func(_ arrow.Array, row int) error {
		if text = t.AppendText(text[:0], numbers, row); !bytes.Equal(text, sqldb.VaryingOf(given).At(row)) {
			return fmt.Errorf("the key would become %s, which another row may have; make the column text, or cast in a transform", text)
		}
		return nil
	})(numbers)
}

func (s *Sink) scans(source *connector.Column, target *sqldb.Column, identifies bool) []scan {
	var scans []scan
	kind := target.Type.Kind
	// Servers replace these NULLs: with the next number, or the current time.
	if identifies || (target.NotNull && kind == connector.TimestampTZ) {
		scans = append(scans, findNull)
	}
	if isMoment(kind) {
		scans = append(scans, onlyIf(hasOddDates, everyValue(s.dateCheck(kind))))
	}
	if digits := target.FractionDigits; digits != nil && *digits < 6 && kind >= connector.Time && kind <= connector.TimestampTZ {
		scans = append(scans, fractionScan(target, *digits))
	}
	if target.Length > 0 && (kind == connector.String || kind == connector.Bytes) {
		scans = append(scans, lengthScan(target))
	}
	if !s.traits.NULInText && kind == connector.String && source.Native.System != s.traits.System {
		scans = append(scans, onlyIf(hasNUL, everyValue(func(values arrow.Array, row int) error {
			if bytes.IndexByte(sqldb.VaryingOf(values).At(row), 0) >= 0 {
				return errors.New("the text holds a NUL character, which PostgreSQL cannot store; set nul_character_handling to STRIP or REPLACE")
			}
			return nil
		})))
	}
	return scans
}

func everyValue(check sqldb.Check) scan {
	return func(values arrow.Array) (int, error) {
		field := sqldb.NewField(values, nil)
		for row := range values.Len() {
			if !field.IsNull(row) {
				if err := check(values, row); err != nil {
					return row, err
				}
			}
		}
		return 0, nil
	}
}

// onlyIf spares a slow scan where a quick look finds nothing.
func onlyIf(suspect func(arrow.Array) bool, slow scan) scan {
	return func(values arrow.Array) (int, error) {
		if !suspect(values) {
			return 0, nil
		}
		return slow(values)
	}
}

func findNull(values arrow.Array) (int, error) {
	for row := 0; values.NullN() > 0 && row < values.Len(); row++ {
		if values.IsNull(row) {
			return row, errors.New("it is NULL, which a key or NOT NULL column cannot be")
		}
	}
	return 0, nil
}

func hasNUL(values arrow.Array) bool { return bytes.IndexByte(sqldb.VaryingOf(values).All(), 0) >= 0 }

func hasOddDates(values arrow.Array) bool {
	if dates, ok := values.(*array.Date32); ok {
		for _, days := range dates.Date32Values() {
			if !scalar.IsCalendarDate(int32(days)) {
				return true
			}
		}
		return false
	}
	for _, micros := range columns.Values[int64](values) {
		if !scalar.IsCalendarTimestamp(micros) {
			return true
		}
	}
	return false
}

func (s *Sink) dateCheck(kind connector.Kind) sqldb.Check {
	t := kind.Type()
	return func(values arrow.Array, row int) error {
		if t.IsOrdinary(values, row) {
			return nil
		}
		text := t.AppendText(nil, values, row)
		if infinite := bytes.HasSuffix(text, []byte("infinity")); (infinite && s.traits.InfiniteDates) || (!infinite && s.traits.PartialDates) {
			return nil
		}
		return fmt.Errorf("%s has no date %s; set invalid_date_handling = SET_NULL to write NULL instead", s.traits.Catalog, text)
	}
}

func fractionScan(target *sqldb.Column, digits int) scan {
	unit := [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10}[digits]
	return func(values arrow.Array) (int, error) {
		for row, micros := range columns.Values[int64](values) {
			if micros%unit == 0 || values.IsNull(row) || micros == scalar.TimestampInfinity || micros == scalar.TimestampNegInfinity {
				continue
			}
			if target.Type.IsOrdinary(values, row) || (micros-scalar.PartialTimestamp(0, 0, 0, 0))%unit != 0 {
				return row, fmt.Errorf("%s would round %s; give the column more fractional digits", target.Native.Type, target.Type.AppendText(nil, values, row))
			}
		}
		return 0, nil
	}
}

func lengthScan(target *sqldb.Column) scan {
	return func(values arrow.Array) (int, error) {
		v := sqldb.VaryingOf(values)
		for row := range values.Len() {
			length := len(v.At(row))
			if int64(length) > target.Length && target.Type.Kind == connector.String {
				length = utf8.RuneCount(v.At(row))
			}
			if int64(length) > target.Length && values.IsValid(row) {
				return row, fmt.Errorf("a length of %d is too much for %s; widen the column", length, target.Native.Type)
			}
		}
		return 0, nil
	}
}

// convert returns some of the load's columns for all rows; nil means every column.
func (b *binding) convert(rows []connector.Batch, positions []int) ([]sqldb.Part, error) {
	converters := b.converters
	if positions != nil {
		converters = nil
		for _, i := range positions {
			converters = append(converters, b.converters[i])
		}
	}
	parts := make([]sqldb.Part, len(rows))
	for i, batch := range rows {
		parts[i] = make(sqldb.Part, len(converters))
		for j, convert := range converters {
			var err error
			if parts[i][j], err = convert(batch); err != nil {
				return nil, err
			}
		}
	}
	return parts, nil
}
