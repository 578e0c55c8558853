package expr

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

func calendarFunctions() []function {
	const unitNames = "YEAR, QUARTER, MONTH, WEEK, DAY (the default), HOUR, MINUTE, SECOND or MILLISECOND"
	return []function{{
		"CURRENT_TIMESTAMP NOW", "", "timestamp", "The time in the process's zone, read once for each batch. The three CURRENT_ functions need no parentheses.",
		examples{"NOW() > TIMESTAMP '2020-01-01 00:00:00'", "true"},
		current(timestamp),
	}, {
		"CURRENT_DATE", "", "date", "The date of NOW.",
		examples{"CURRENT_DATE = CAST(NOW() AS DATE)", "true"},
		current(date),
	}, {
		"CURRENT_TIME", "", "time", "The time of day of NOW.",
		examples{"CURRENT_TIME = CAST(NOW() AS TIME)", "true"},
		current(timeOfDay),
	}, {
		"DATEADD TIMESTAMPADD", "x datetime, n integer, unit word?", sameType,
		"Adds n units: " + unitNames + ". A day that the new month lacks becomes its last. A time of day wraps at midnight.",
		examples{"DATEADD(DATE '2024-01-31', 1, 'MONTH')", "2024-02-29", "DATEADD(TIMESTAMP '2024-01-31 23:30:00', 45, 'MINUTE')", "2024-02-01 00:15:00", "DATEADD(TIME '00:30:00', -1, 'HOUR')", "23:30:00"},
		site.dateAdd,
	}, {
		"DATEDIFF", "from datetime, to datetime, unit word?", "bigint",
		"The whole units from one value to the other. DAY and the units of months look at the dates only; the unit DAYTIME counts periods of 24 hours.",
		examples{"DATEDIFF('2024-01-31 23:00:00', '2024-02-01 01:00:00')", "1", "DATEDIFF('2024-01-31 23:00:00', '2024-02-01 01:00:00', 'DAYTIME')", "0", "DATEDIFF('2021-04-15', '2023-04-14', 'MONTH')", "23"},
		site.dateDiff,
	}, {
		"DATE_TRUNC", "x datetime, unit word?", "timestamp, or the timestamp_tz or time that x is", "The start of the unit that x lies in. Weeks start on Monday.",
		examples{"DATE_TRUNC('2024-03-09 14:05:59', 'HOUR')", "2024-03-09 14:00:00", "DATE_TRUNC('2024-05-09', 'QUARTER')", "2024-04-01 00:00:00", "DATE_TRUNC('2024-03-10', 'WEEK')", "2024-03-04 00:00:00"},
		site.dateTrunc,
	}}
}

func current(t connector.Type) func(site, []*Expr) *Expr {
	return func(s site, _ []*Expr) *Expr {
		now := s.lazy(instant, nil, func(f frame) *vector { return &vector{ints: []int64{f.now.UnixMicro()}} })
		return s.cast(now.in(time.Local), t)
	}
}

// unit is a step of the calendar or the clock. One of its sizes is set.
type unit struct {
	name                 string
	months, days, micros int64
}

var units = []unit{
	{name: "YEAR", months: 12}, {name: "QUARTER", months: 3}, {name: "MONTH", months: 1},
	{name: "WEEK", days: 7}, {name: "DAY", days: 1}, {name: "DAYTIME", micros: scalar.MicrosPerDay},
	{name: "HOUR", micros: microsPerHour}, {name: "MINUTE", micros: microsPerMinute},
	{name: "SECOND", micros: scalar.MicrosPerSecond}, {name: "MILLISECOND", micros: 1000},
}

// unitOf reads the optional unit at a position, for the value that comes first.
func (s site) unitOf(args []*Expr, position int) (unit, bool) {
	name := "DAY"
	if position < len(args) {
		name, s.at = strings.ToUpper(args[position].constant.text(0)), args[position].at
	}
	i := slices.IndexFunc(units, func(u unit) bool { return u.name == name })
	switch {
	case i < 0:
		s.refuse("unknown unit %.40q; the units are YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND and MILLISECOND", name)
	case args[0].is(connector.Time) && units[i].micros == 0:
		s.refuse("a time has no %s", name)
	default:
		return units[i], true
	}
	return unit{}, false
}

func (s site) dateAdd(args []*Expr) *Expr {
	e := args[0]
	u, ok := s.unitOf(args, 2)
	if !ok {
		return invalid
	}
	if e.is(connector.Date) && u.micros != 0 {
		return s.refuse("a date has no %s; CAST it to TIMESTAMP first", u.name)
	}
	return s.rows(e.Type, args[:2], func(r *row) error {
		days, clock, err := e.wall(r.int(0))
		if err != nil {
			return err
		}
		const beyondAnyDate = 1 << 34
		n := r.int(1)
		switch {
		case e.is(connector.Time):
			_, clock = scalar.FloorDiv(clock+n%(scalar.MicrosPerDay/u.micros)*u.micros, scalar.MicrosPerDay)
		case u.micros != 0:
			sum := multiplySmall(n, u.micros).Add(widen(r.int(0)))
			if !isSmall(sum) || !scalar.IsCalendarTimestamp(int64(sum.LowBits())) {
				return errMomentRange
			}
			return r.setInt(int64(sum.LowBits()))
		case n > beyondAnyDate || n < -beyondAnyDate:
			return errMomentRange
		case u.days != 0:
			days += n * u.days
		default:
			days = addMonths(days, n*u.months)
		}
		return r.setWall(days, clock, e.zone)
	}).in(e.zone)
}

func addMonths(days, months int64) int64 {
	year, month, day := scalar.Civil(days)
	years, fromJanuary := scalar.FloorDiv(int64(month-1)+months, 12)
	year, month = year+int(years), int(fromJanuary)+1
	for !scalar.IsValidDate(year, month, day) {
		day--
	}
	return scalar.Days(year, month, day)
}

func (s site) dateDiff(args []*Expr) *Expr {
	u, ok := s.unitOf(args, 2)
	if !ok {
		return invalid
	}
	ends, ok := s.unify(args[:2], true)
	if !ok {
		return invalid
	}
	// Both ends are read in one zone, so that a day starts at the same instant for both.
	view := ends[0].in(cmp.Or(ends[0].zone, ends[1].zone))
	return s.rows(bigint, ends, func(r *row) error {
		from, _, errFrom := view.wall(r.int(0))
		to, _, errTo := view.wall(r.int(1))
		switch {
		case errFrom != nil || errTo != nil:
			return cmp.Or(errFrom, errTo)
		case u.months != 0:
			return r.setInt(wholeMonths(from, to) / u.months)
		case u.days == 1:
			return r.setInt(to - from)
		}
		var elapsed decimal128.Num
		if elapsed = widen(r.int(1)).Sub(widen(r.int(0))); view.is(connector.Date) {
			elapsed = multiplySmall(to-from, scalar.MicrosPerDay)
		}
		return r.setInt(int64(divide(elapsed, uint64(u.micros+u.days*scalar.MicrosPerDay), towardZero).LowBits()))
	})
}

func wholeMonths(from, to int64) int64 {
	position := func(days int64) int64 {
		year, month, day := scalar.Civil(days)
		return int64((year*12+month)*32 + day)
	}
	return (position(to) - position(from)) / 32
}

func (s site) dateTrunc(args []*Expr) *Expr {
	e, t := args[0], args[0].Type
	u, ok := s.unitOf(args, 1)
	if !ok {
		return invalid
	}
	if t.Kind == connector.Date {
		t = timestamp
	}
	return s.rows(t, args[:1], func(r *row) error {
		days, clock, err := e.wall(r.int(0))
		switch {
		case err != nil:
			return err
		case u.micros != 0 && !e.is(connector.Date):
			return r.setInt(r.int(0) - clock%u.micros)
		case u.days == 7:
			days -= weekday(days) - 1
		case u.months != 0:
			year, month, _ := scalar.Civil(days)
			days = scalar.Days(year, month-(month-1)%int(u.months), 1)
		}
		return r.setWall(days, 0, e.zone)
	}).in(e.zone)
}

// weekday counts from Monday as 1.
func weekday(days int64) int64 {
	_, fromMonday := scalar.FloorDiv(days+3, 7)
	return fromMonday + 1
}
