// Package scalar parses and prints single values exactly and without allocating.
// The standard library's general parsers cost more than all the rest of a copy.
package scalar

import "math"

// Dates count days, and timestamps microseconds, from 1970-01-01.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = 86_400 * MicrosPerSecond
)

// Databases hold dates that are on no calendar: PostgreSQL's infinities and MySQL's
// dates with a zero or impossible part. They travel in ranges that no real date reaches.
const (
	DateInfinity         = math.MaxInt32
	DateNegInfinity      = math.MinInt32
	TimestampInfinity    = math.MaxInt64
	TimestampNegInfinity = math.MinInt64

	partialDates = 10_000 << 9
)

// IsCalendarDate reports whether days is a real day, and neither infinite nor partial.
func IsCalendarDate(days int32) bool {
	return days > DateNegInfinity+partialDates && days != DateInfinity
}

// IsCalendarTimestamp is IsCalendarDate for timestamps.
func IsCalendarTimestamp(micros int64) bool {
	return micros > TimestampNegInfinity+partialDates*MicrosPerDay && micros != TimestampInfinity
}

// PartialDate carries a date such as 0000-00-00 or 2019-06-00. The year is 0 to 9999.
func PartialDate(year, month, day int) int32 {
	return DateNegInfinity + 1 + int32(year<<9|month<<5|day)
}

// PartialTimestamp carries a time of day on a partial date.
func PartialTimestamp(year, month, day int, clock int64) int64 {
	return TimestampNegInfinity + 1 + int64(year<<9|month<<5|day)*MicrosPerDay + clock
}

// IsValidDate reports whether the proleptic Gregorian calendar has this day.
func IsValidDate(year, month, day int) bool {
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return day <= 29
	}
	return day <= int([...]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1])
}

const (
	daysPerEra   = 146_097 // 400 years
	eraStartDays = 719_468 // from 0000-03-01 to 1970-01-01
)

// Days returns the date of a valid calendar day. Year 0 is 1 BC.
func Days(year, month, day int) int64 {
	// Years that start in March put the leap day last.
	if month <= 2 {
		year, month = year-1, month+12
	}
	era, y := FloorDiv(int64(year), 400)
	return era*daysPerEra + y*365 + y/4 - y/100 + int64((153*(month-3)+2)/5+day-1) - eraStartDays
}

// Civil is the inverse of Days.
func Civil(days int64) (year, month, day int) {
	era, rest := FloorDiv(days+eraStartDays, daysPerEra)
	d := uint32(rest)
	y := (d - d/1460 + d/36524 - d/146096) / 365
	d -= 365*y + y/4 - y/100
	m := (5*d + 2) / 153
	year, month, day = int(era)*400+int(y), int(m)+3, int(d-(153*m+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// FloorDiv divides rounding down, so the remainder is never negative.
func FloorDiv(a, b int64) (quotient, remainder int64) {
	quotient, remainder = a/b, a%b
	if remainder < 0 {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

// JoinTimestamp adds a time of day to a date. It reports false past the range of timestamps.
func JoinTimestamp(days, clock int64) (int64, bool) {
	const lastDay = TimestampInfinity / MicrosPerDay
	if days > lastDay || days < -lastDay {
		return 0, false
	}
	micros := days*MicrosPerDay + clock
	overflowed := (clock > 0 && micros < days*MicrosPerDay) || (clock < 0 && micros > days*MicrosPerDay)
	return micros, !overflowed && IsCalendarTimestamp(micros)
}
