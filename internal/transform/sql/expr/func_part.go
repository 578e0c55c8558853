package expr

import (
	"errors"
	"strings"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

func partFunctions() []function {
	const moment = "'2024-03-10 14:05:59'"
	part := func(name, field, summary, result string) function {
		return function{name, "x datetime", "int", summary, examples{name + "(" + moment + ")", result},
			func(s site, args []*Expr) *Expr { return s.part(args[0], field) }}
	}
	return []function{
		part("YEAR", "YEAR", "The year.", "2024"),
		part("QUARTER", "QUARTER", "The quarter, 1 to 4.", "1"),
		part("MONTH", "MONTH", "The month, 1 to 12.", "3"),
		part("DAY_OF_MONTH", "DAY", "The day of the month.", "10"),
		part("DAY_OF_WEEK", "DAYOFWEEK", "The day of the week, from 1 for Monday to 7 for Sunday.", "7"),
		part("DAY_OF_YEAR", "DOY", "The day of the year, 1 to 366.", "70"),
		part("HOUR", "HOUR", "The hour.", "14"),
		part("MINUTE", "MINUTE", "The minute.", "5"),
		part("SECOND", "SECOND", "The whole second.", "59"),
		{
			"WEEK", "x datetime", "int", "One more than `EXTRACT(WEEK FROM x)`, as in SeaTunnel up to 2.3.12. Using it gives a warning.",
			examples{"WEEK(" + moment + ")", "11"},
			func(s site, args []*Expr) *Expr {
				s.warn("WEEK is one more than the ISO week, as in SeaTunnel up to 2.3.12; for the number that 2.3.13 gives, write EXTRACT(WEEK FROM x)")
				return s.arithmetic('+', s.part(args[0], "WEEK"), s.integer(1))
			},
		}, {
			"EXTRACT", "x datetime, field word", "int",
			"Usually written `EXTRACT(field FROM x)`. The fields are " + fieldNames + ". " +
				"DOW counts from 0 for Sunday; ISODOW and DAYOFWEEK from 1 for Monday. WEEK is the ISO week, except that days stay in their own year, in week 0 or 53. " +
				"MILLISECOND and MICROSECONDS are the fraction of the second. EPOCH is seconds since 1970, taking a wall time as UTC; past 2038 it does not fit, and is an error.",
			examples{"EXTRACT(DOW FROM " + moment + ")", "0", "EXTRACT(WEEK FROM DATE '2021-01-03')", "0", "EXTRACT(ISOYEAR FROM DATE '2021-01-03')", "2020", "EXTRACT(EPOCH FROM " + moment + ")", "1710079559"},
			func(s site, args []*Expr) *Expr { return s.part(args[0], strings.ToUpper(args[1].constant.text(0))) },
		}, {
			"DAYNAME", "x datetime", "string", "The English name of the day.",
			examples{"DAYNAME(" + moment + ")", "'Sunday'"},
			nameOf("DOW", func(n int64) string { return time.Weekday(n).String() }),
		}, {
			"MONTHNAME", "x datetime", "string", "The English name of the month.",
			examples{"MONTHNAME(" + moment + ")", "'March'"},
			nameOf("MONTH", func(n int64) string { return time.Month(n).String() }),
		},
	}
}

func nameOf(field string, name func(int64) string) func(site, []*Expr) *Expr {
	return func(s site, args []*Expr) *Expr {
		return s.rows(text, []*Expr{s.part(args[0], field)}, func(r *row) error { return r.write(name(r.int(0))) })
	}
}

const fieldNames = "MILLENNIUM, CENTURY, DECADE, YEAR, ISOYEAR, QUARTER, MONTH, WEEK, DAY, DOY, DAYOFYEAR, DOW, ISODOW, DAYOFWEEK, HOUR, MINUTE, SECOND, MILLISECOND, MICROSECONDS and EPOCH"

func (s site) part(e *Expr, field string) *Expr {
	ofDate, ofClock := datePart(field), clockPart(field)
	switch {
	case ofDate == nil && ofClock == nil && field != "EPOCH":
		return s.refuse("unknown field %.40q; the fields are %s", field, fieldNames)
	case ofClock == nil && e.is(connector.Time):
		return s.refuse("a time has no %s", field)
	}
	return s.rows(integer, []*Expr{e}, func(r *row) error {
		days, clock, err := e.wall(r.int(0))
		switch {
		case err != nil:
			return err
		case ofDate != nil:
			return r.setInt(ofDate(days))
		case ofClock != nil:
			return r.setInt(ofClock(clock))
		}
		seconds, _ := scalar.FloorDiv(r.int(0), scalar.MicrosPerSecond)
		if e.is(connector.Date) {
			seconds = days * 86_400
		}
		if !fitsInt(seconds, connector.Int32) {
			return errors.New("the seconds do not fit int; write DATEDIFF('1970-01-01', x, 'SECOND')")
		}
		return r.setInt(seconds)
	})
}

func yearOf(days int64) int64 {
	year, _, _ := scalar.Civil(days)
	return int64(year)
}

func monthOf(days int64) int64 {
	_, month, _ := scalar.Civil(days)
	return int64(month)
}

func dayOfYear(days int64) int64 { return days - scalar.Days(int(yearOf(days)), 1, 1) + 1 }

func datePart(field string) func(days int64) int64 {
	period := func(years int64) func(int64) int64 {
		return func(days int64) int64 {
			if year := yearOf(days); year > 0 {
				return (year-1)/years + 1
			}
			return yearOf(days) / years
		}
	}
	switch field {
	case "MILLENNIUM":
		return period(1000)
	case "CENTURY":
		return period(100)
	case "DECADE":
		return func(days int64) int64 { return yearOf(days) / 10 }
	case "YEAR":
		return yearOf
	case "ISOYEAR":
		return func(days int64) int64 { return yearOf(days + 4 - weekday(days)) }
	case "QUARTER":
		return func(days int64) int64 { return (monthOf(days) + 2) / 3 }
	case "MONTH":
		return monthOf
	case "WEEK":
		return func(days int64) int64 { return (dayOfYear(days) - weekday(days) + 10) / 7 }
	case "DAY":
		return func(days int64) int64 { _, _, day := scalar.Civil(days); return int64(day) }
	case "DOY", "DAYOFYEAR":
		return dayOfYear
	case "DOW":
		return func(days int64) int64 { return weekday(days) % 7 }
	case "ISODOW", "DAYOFWEEK":
		return weekday
	}
	return nil
}

func clockPart(field string) func(clock int64) int64 {
	switch field {
	case "HOUR":
		return func(clock int64) int64 { return clock / microsPerHour }
	case "MINUTE":
		return func(clock int64) int64 { return clock / microsPerMinute % 60 }
	case "SECOND":
		return func(clock int64) int64 { return clock / scalar.MicrosPerSecond % 60 }
	case "MILLISECOND":
		return func(clock int64) int64 { return clock / 1000 % 1000 }
	case "MICROSECONDS":
		return func(clock int64) int64 { return clock % scalar.MicrosPerSecond }
	}
	return nil
}
