package scalar

import "strconv"

// AppendDate prints yyyy-MM-dd, with a minus sign before year 0, or infinity or -infinity.
func AppendDate(dst []byte, days int32) []byte {
	switch {
	case IsCalendarDate(days):
		year, month, day := Civil(int64(days))
		return appendYMD(dst, year, month, day)
	case days == DateInfinity:
		return append(dst, "infinity"...)
	case days == DateNegInfinity:
		return append(dst, "-infinity"...)
	}
	return appendPartial(dst, int(days-DateNegInfinity-1))
}

// AppendTimestamp prints the date, a space and the time, or infinity or -infinity.
func AppendTimestamp(dst []byte, micros int64) []byte {
	switch {
	case IsCalendarTimestamp(micros):
		days, clock := FloorDiv(micros, MicrosPerDay)
		year, month, day := Civil(days)
		return AppendClock(append(appendYMD(dst, year, month, day), ' '), clock)
	case micros == TimestampInfinity:
		return append(dst, "infinity"...)
	case micros == TimestampNegInfinity:
		return append(dst, "-infinity"...)
	}
	packed, clock := FloorDiv(micros-TimestampNegInfinity-1, MicrosPerDay)
	return AppendClock(append(appendPartial(dst, int(packed)), ' '), clock)
}

// AppendClock prints a time of day or a signed duration as HH:mm:ss, then a fraction
// of three or six digits if there is one.
func AppendClock(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds, fraction := size/MicrosPerSecond, int(size%MicrosPerSecond)
	if hours := seconds / 3600; hours < 100 {
		dst = appendPair(dst, int(hours))
	} else {
		dst = strconv.AppendUint(dst, hours, 10)
	}
	dst = appendPair(append(dst, ':'), int(seconds/60%60))
	dst = appendPair(append(dst, ':'), int(seconds%60))
	if fraction == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	if fraction%1000 == 0 {
		return dst[:len(dst)-3]
	}
	return dst
}

func appendPartial(dst []byte, packed int) []byte {
	return appendYMD(dst, packed>>9, packed>>5&15, packed&31)
}

func appendYMD(dst []byte, year, month, day int) []byte {
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year < 10_000 {
		dst = appendPair(appendPair(dst, year/100), year%100)
	} else {
		dst = strconv.AppendInt(dst, int64(year), 10)
	}
	return appendPair(append(appendPair(append(dst, '-'), month), '-'), day)
}

func appendPair(dst []byte, n int) []byte {
	return append(dst, byte('0'+n/10), byte('0'+n%10))
}
