package expr

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javatime"
	"github.com/culvert-data/culvert/internal/scalar"
)

const (
	microsPerMinute = 60 * scalar.MicrosPerSecond
	microsPerHour   = 60 * microsPerMinute
)

var errMomentRange = errors.New("the result is outside the range of dates")

// offsetAt returns the microseconds by which the expression's zone is ahead of UTC at an instant.
func (e *Expr) offsetAt(micros int64) int64 {
	if e.zone == nil {
		return 0
	}
	_, seconds := time.UnixMicro(micros).In(e.zone).Zone()
	return int64(seconds) * scalar.MicrosPerSecond
}

// wall returns the date and the time of day that one of the expression's values shows.
func (e *Expr) wall(value int64) (days, clock int64, err error) {
	switch k := e.Type.Kind; {
	case isClock(k):
		return 0, value, nil
	case k == connector.Date && scalar.IsCalendarDate(int32(value)):
		return value, 0, nil
	case k == connector.Date || !scalar.IsCalendarTimestamp(value):
		return 0, 0, errNoCalendar(k, value)
	}
	if days, clock = scalar.FloorDiv(value, scalar.MicrosPerDay); e.zone != nil && e.is(connector.TimestampTZ) {
		carry, clock := scalar.FloorDiv(clock+e.offsetAt(value), scalar.MicrosPerDay)
		return days + carry, clock, nil
	}
	return days, clock, nil
}

// setWall is the inverse of wall, for a result in the given zone.
func (r *row) setWall(days, clock int64, zone *time.Location) error {
	switch k := r.typ.Kind; {
	case isClock(k):
		return r.setInt(clock)
	case k == connector.Date:
		if days != int64(int32(days)) || !scalar.IsCalendarDate(int32(days)) {
			return errMomentRange
		}
		return r.setInt(days)
	case k == connector.TimestampTZ && zone != nil:
		clock -= int64(javatime.WallOffset(days*86_400+clock/scalar.MicrosPerSecond, zone)) * scalar.MicrosPerSecond
	}
	micros, ok := scalar.JoinTimestamp(days, clock)
	if !ok {
		return errMomentRange
	}
	return r.setInt(micros)
}

// castMoment is the part of cast that concerns dates and times.
func (s site) castMoment(e *Expr, to connector.Type) *Expr {
	var convert func(*row) error
	switch f, t := e.Type.Kind, to.Kind; {
	case isText(f) && (hasDate(t) || isClock(t)):
		convert = func(r *row) error { return r.setParsedMoment(bytes.TrimSpace(r.bytes(0)), e.zone) }
	case hasDate(f) && (hasDate(t) || t == connector.Time):
		convert = func(r *row) error {
			days, clock, err := e.wall(r.int(0))
			if err != nil && t != connector.Time {
				return r.setOffCalendar(f, r.int(0))
			} else if err != nil {
				return err
			}
			return r.setWall(days, clock, e.zone)
		}
	case f == connector.Duration && t == connector.Time:
		convert = func(r *row) error { return r.setClock(r.int(0)) }
	case f.IsInteger() && (t == connector.Date || t == connector.Time):
		e, convert = s.cast(e, bigint), readDigits
	case f.IsInteger() && t == connector.TimestampTZ:
		e, convert = s.cast(e, bigint), func(r *row) error {
			days, millis := scalar.FloorDiv(r.int(0), scalar.MicrosPerDay/1000)
			return r.setWall(days, millis*1000, nil)
		}
	case f.IsInteger() && t == connector.Timestamp:
		return s.cast(s.cast(e, instant).in(time.Local), to)
	case f == connector.TimestampTZ && t == connector.Int64:
		convert = func(r *row) error {
			millis, _ := scalar.FloorDiv(r.int(0), 1000)
			if _, _, err := e.wall(r.int(0)); err != nil {
				return err
			}
			return r.setInt(millis)
		}
	default:
		return s.refuse("cannot CAST %s to %s", e.Type, to)
	}
	return s.rows(to, []*Expr{e}, convert).in(e.zone)
}

// setOffCalendar carries an infinite or partial date between the date and timestamp types.
func (r *row) setOffCalendar(from connector.Kind, value int64) error {
	if from == connector.Date {
		r.scratch = scalar.AppendDate(r.scratch[:0], int32(value))
	} else {
		r.scratch = scalar.AppendTimestamp(r.scratch[:0], value)
	}
	return r.setParsedOffCalendar(r.scratch)
}

func (r *row) setParsedOffCalendar(written []byte) (err error) {
	if r.typ.Kind == connector.Date {
		day, _, _ := bytes.Cut(written, []byte{' '})
		days, err := scalar.ParseDate(day, scalar.PartialDates)
		r.result.ints[r.i] = int64(days)
		return err
	}
	r.result.ints[r.i], _, err = scalar.ParseTimestamp(written, scalar.PartialDates)
	return err
}

func (r *row) setClock(micros int64) error {
	if r.typ.Kind == connector.Time && (micros < 0 || micros > scalar.MicrosPerDay) {
		return fmt.Errorf("%s is not a time of day", scalar.AppendClock(nil, micros))
	}
	return r.setInt(micros)
}

func (r *row) setParsedMoment(written []byte, zone *time.Location) error {
	if isClock(r.typ.Kind) {
		micros, err := scalar.ParseClock(written)
		if err != nil {
			return errUnreadable(written, r.typ, err)
		}
		return r.setClock(micros)
	}
	micros, zoned, err := scalar.ParseTimestamp(written, scalar.Dates(bytes.HasPrefix(written, []byte("0000-00-00"))))
	switch {
	case err != nil:
		return errUnreadable(written, r.typ, err)
	case !scalar.IsCalendarTimestamp(micros):
		return r.setOffCalendar(connector.Timestamp, micros)
	case zoned && r.typ.Kind != connector.TimestampTZ:
		return errUnreadable(written, r.typ, errors.New("it has a time zone; CAST it to TIMESTAMP_TZ"))
	case zoned:
		return r.setInt(micros)
	}
	days, clock := scalar.FloorDiv(micros, scalar.MicrosPerDay)
	return r.setWall(days, clock, zone)
}

// readDigits reads 20230625 as a date, and 235109 as a time.
func readDigits(r *row) error {
	n := r.int(0)
	first, second, third := n/10_000, n/100%100, n%100
	if r.typ.Kind == connector.Time {
		if n < 0 || first > 23 || second > 59 || third > 59 {
			return fmt.Errorf("%d is not a time in the form HHmmss", n)
		}
		return r.setInt(first*microsPerHour + second*microsPerMinute + third*scalar.MicrosPerSecond)
	}
	if first > 9999 || !scalar.IsValidDate(int(first), int(second), int(third)) {
		return fmt.Errorf("%d is not a date in the form yyyyMMdd", n)
	}
	return r.setInt(scalar.Days(int(first), int(second), int(third)))
}

// moment accepts a date, time or timestamp, or a written string that spells one. It returns nil for the rest.
func (s site) moment(e *Expr) *Expr {
	switch k := e.Type.Kind; {
	case k == connector.Null:
		return s.null(timestamp)
	case k == connector.Duration:
		return s.cast(e, timeOfDay)
	case hasDate(k) || k == connector.Time:
		return e
	case k != connector.String || !e.isValue():
		return nil
	}
	written, model := e.constant.text(0), s.null(date)
	if _, zoned, _ := scalar.ParseTimestamp([]byte(written), scalar.CalendarDates); zoned {
		model.Type = instant
	} else if !strings.Contains(written, "-") {
		model.Type = timeOfDay
	}
	return s.readLike(e, model, true)
}

func (s site) atTimeZone(e, name *Expr) *Expr {
	if !name.is(connector.String) || !name.isValue() {
		return s.Refuse(name.at, "AT TIME ZONE needs the zone as a written string")
	}
	zone, err := javatime.Zone(name.constant.text(0))
	if err != nil {
		return s.Refuse(name.at, "%w", err)
	}
	value := s.moment(e)
	if value == nil || value.is(connector.Time) {
		return s.refuse("AT TIME ZONE needs a timestamp, not %s", e.Type)
	}
	if !value.is(connector.TimestampTZ) && value.zone == nil {
		value = value.in(time.Local)
	}
	return s.cast(value, instant).in(zone)
}
