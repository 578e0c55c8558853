package scalar

import "errors"

// Errors of the parsers. They leave the text out; the caller knows whether it may be shown.
var (
	ErrDate      = errors.New("not a date (yyyy-MM-dd)")
	ErrClock     = errors.New("not a time (HH:mm:ss)")
	ErrTimestamp = errors.New("not a timestamp (yyyy-MM-dd HH:mm:ss)")
	ErrNanos     = errors.New("finer than a microsecond")
	ErrRange     = errors.New("out of range")
)

// Dates says which dates a parser accepts.
type Dates bool

// A file's 2023-02-30 is a mistake; MySQL's is a stored value.
const (
	CalendarDates Dates = false
	PartialDates  Dates = true
)

// ParseDate reads what AppendDate prints.
func ParseDate(text []byte, accept Dates) (int32, error) {
	year, month, day, rest, ok := cutYMD(text)
	switch {
	case !ok || len(rest) > 0:
		if sign := infinitySign(text); sign > 0 {
			return DateInfinity, nil
		} else if sign < 0 {
			return DateNegInfinity, nil
		}
	case IsValidDate(year, month, day):
		days := Days(year, month, day)
		if days != int64(int32(days)) || !IsCalendarDate(int32(days)) {
			return 0, ErrRange
		}
		return int32(days), nil
	case accept == PartialDates && fitsPartial(year, month, day):
		return PartialDate(year, month, day), nil
	}
	return 0, ErrDate
}

// ParseTimestamp reads a date, then optionally a space or T, a time and a UTC offset.
// With an offset, zoned is true and the result is the instant in UTC.
func ParseTimestamp(text []byte, accept Dates) (micros int64, zoned bool, err error) {
	year, month, day, rest, ok := cutYMD(text)
	if !ok {
		if sign := infinitySign(text); sign > 0 {
			return TimestampInfinity, false, nil
		} else if sign < 0 {
			return TimestampNegInfinity, false, nil
		}
		return 0, false, ErrTimestamp
	}
	var clock, offset int64
	if len(rest) > 0 {
		if rest[0] != ' ' && rest[0] != 'T' {
			return 0, false, ErrTimestamp
		}
		if clock, rest, err = cutClock(rest[1:]); errors.Is(err, ErrNanos) {
			return 0, false, err
		} else if err != nil || clock >= MicrosPerDay {
			return 0, false, ErrTimestamp
		}
	}
	if zoned = len(rest) > 0; zoned {
		if offset, ok = parseOffset(rest); !ok {
			return 0, false, ErrTimestamp
		}
	}
	if !IsValidDate(year, month, day) {
		if accept == PartialDates && offset == 0 && fitsPartial(year, month, day) {
			return PartialTimestamp(year, month, day, clock), zoned, nil
		}
		return 0, false, ErrTimestamp
	}
	if micros, ok = JoinTimestamp(Days(year, month, day), clock-offset); !ok {
		return 0, false, ErrRange
	}
	return micros, zoned, nil
}

// ParseClock reads what AppendClock prints. The seconds may be left out.
func ParseClock(text []byte) (int64, error) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	micros, rest, err := cutClock(text)
	if err == nil && len(rest) > 0 {
		return 0, ErrClock
	}
	return sign * micros, err
}

func fitsPartial(year, month, day int) bool {
	return year >= 0 && year <= 9999 && month <= 12 && day <= 31
}

func infinitySign(text []byte) int {
	switch string(text) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

func cutYMD(text []byte) (year, month, day int, rest []byte, ok bool) {
	sign := 1
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	year, n := leadingDigits(text, 7)
	if text = text[n:]; n < 4 || len(text) < 6 || text[0] != '-' || text[3] != '-' {
		return 0, 0, 0, nil, false
	}
	month, day = pair(text[1:]), pair(text[4:])
	return sign * year, month, day, text[6:], month >= 0 && day >= 0
}

func cutClock(text []byte) (micros int64, rest []byte, err error) {
	hours, n := leadingDigits(text, 9)
	if text = text[n:]; n == 0 || len(text) < 3 || text[0] != ':' {
		return 0, nil, ErrClock
	}
	minutes, seconds, hasSeconds := pair(text[1:]), 0, false
	if text = text[3:]; len(text) >= 3 && text[0] == ':' {
		seconds, text, hasSeconds = pair(text[1:]), text[3:], true
	}
	if uint(minutes) > 59 || uint(seconds) > 59 {
		return 0, nil, ErrClock
	}
	micros = (int64(hours)*3600 + int64(minutes*60+seconds)) * MicrosPerSecond
	if !hasSeconds || len(text) == 0 || text[0] != '.' {
		return micros, text, nil
	}
	fraction, n := leadingDigits(text[1:], 6)
	if n == 0 {
		return 0, nil, ErrClock
	}
	for text = text[1+n:]; len(text) > 0 && isDigit(text[0]); text = text[1:] {
		if text[0] != '0' {
			return 0, nil, ErrNanos
		}
	}
	return micros + int64(fraction)*int64(powersOfTen[6-n]), text, nil
}

// parseOffset reads Z, +HH, +HHmm, +HH:mm or +HH:mm:ss, after an optional space.
func parseOffset(text []byte) (micros int64, ok bool) {
	if text[0] == ' ' {
		text = text[1:]
	}
	if string(text) == "Z" || string(text) == "UTC" {
		return 0, true
	}
	if len(text) < 3 || (text[0] != '+' && text[0] != '-') {
		return 0, false
	}
	unit, rest := int64(3600*MicrosPerSecond), text[1:]
	for ; len(rest) >= 2 && unit >= MicrosPerSecond; unit /= 60 {
		part := pair(rest)
		if uint(part) > 59 {
			return 0, false
		}
		micros += int64(part) * unit
		if rest = rest[2:]; len(rest) > 1 && rest[0] == ':' {
			rest = rest[1:]
		}
	}
	ok = len(rest) == 0 && micros <= 18*3600*MicrosPerSecond
	if text[0] == '-' {
		micros = -micros
	}
	return micros, ok
}

func leadingDigits(text []byte, most int) (value, count int) {
	for ; count < len(text) && count < most && isDigit(text[count]); count++ {
		value = value*10 + int(text[count]-'0')
	}
	return value, count
}

// pair reads two digits, or returns -1.
func pair(text []byte) int {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return -1
	}
	return int(text[0]-'0')*10 + int(text[1]-'0')
}

func isDigit(c byte) bool { return c-'0' < 10 }
