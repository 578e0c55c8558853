package javatime

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/culvert-data/culvert/internal/scalar"
)

// ErrNoCalendar refuses to print an infinite date, or one such as 0000-00-00.
var ErrNoCalendar = errors.New("the date is infinite or on no calendar, so no pattern can print it")

// AppendDate prints a date. Time fields print midnight.
func (p *Pattern) AppendDate(dst []byte, days int32) ([]byte, error) {
	if !scalar.IsCalendarDate(days) {
		return dst, ErrNoCalendar
	}
	return p.print(dst, &moment{has: Date | p.needs&Time, days: int64(days)})
}

// AppendTime prints a time of day, in microseconds from 00:00 to 24:00.
func (p *Pattern) AppendTime(dst []byte, clock int64) ([]byte, error) {
	if clock < 0 || clock > scalar.MicrosPerDay {
		return dst, fmt.Errorf("%s is not a time of day", scalar.AppendClock(nil, clock))
	}
	return p.print(dst, &moment{has: Time, clock: clock})
}

// AppendTimestamp prints a wall time.
func (p *Pattern) AppendTimestamp(dst []byte, micros int64) ([]byte, error) {
	if !scalar.IsCalendarTimestamp(micros) {
		return dst, ErrNoCalendar
	}
	days, clock := scalar.FloorDiv(micros, scalar.MicrosPerDay)
	return p.print(dst, &moment{has: Date | Time, days: days, clock: clock})
}

// AppendInstant prints an instant as the clocks of a zone show it.
func (p *Pattern) AppendInstant(dst []byte, micros int64, zone *time.Location) ([]byte, error) {
	if !scalar.IsCalendarTimestamp(micros) {
		return dst, ErrNoCalendar
	}
	m := moment{has: Date | Time | Offset, zone: zone}
	m.zoneShort, m.offset = time.UnixMicro(micros).In(zone).Zone()
	days, clock := scalar.FloorDiv(micros, scalar.MicrosPerDay)
	m.days, m.clock = scalar.FloorDiv(clock+int64(m.offset)*scalar.MicrosPerSecond, scalar.MicrosPerDay)
	m.days += days
	return p.print(dst, &m)
}

type moment struct {
	has              Parts
	days, clock      int64
	year, month, day int
	offset           int // seconds east of UTC
	zone             *time.Location
	zoneShort        string
}

func (p *Pattern) print(dst []byte, m *moment) ([]byte, error) {
	switch missing := p.needs &^ m.has; {
	case missing&Date != 0:
		return dst, fmt.Errorf("the pattern %q needs a date, and the value has none", p.source)
	case missing != 0:
		return dst, fmt.Errorf("the pattern %q needs a time zone, and the value has none", p.source)
	}
	m.year, m.month, m.day = scalar.Civil(m.days)
	return m.appendItems(dst, p.items), nil
}

func (m *moment) appendItems(dst []byte, items []item) []byte {
	for i := range items {
		switch it := &items[i]; it.letter {
		case 0:
			dst = append(dst, it.text...)
		case '[':
			if it.needs&^m.has == 0 {
				dst = m.appendItems(dst, it.section)
			}
		case 'y', 'u', 'Y':
			dst = appendYear(dst, m.field(it.letter), it.count)
		case 'S':
			dst = appendPadded(dst, m.field('n')/powersOfTen[9-it.count], it.count)
		case 'X', 'x', 'Z':
			dst = appendOffset(dst, m.offset, it.offsetStyle())
		case 'V':
			dst = append(dst, m.zone.String()...)
		case 'z':
			dst = append(dst, m.zoneShort...)
		default:
			if least, _ := it.digits(); least > 0 {
				dst = appendPadded(dst, m.field(it.letter), least)
			} else {
				dst = append(dst, it.name(m.field(it.letter))...)
			}
		}
	}
	return dst
}

var powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// field returns the number that a pattern letter stands for.
func (m *moment) field(letter byte) int {
	const microsPerHour = 3600 * scalar.MicrosPerSecond
	switch letter {
	case 'u':
		return m.year
	case 'y':
		return max(m.year, 1-m.year)
	case 'G':
		return 1 + min(max(m.year, 0), 1)
	case 'M', 'L':
		return m.month
	case 'd':
		return m.day
	case 'D':
		return int(m.days-scalar.Days(m.year, 1, 1)) + 1
	case 'Q', 'q':
		return (m.month + 2) / 3
	case 'E', 'e':
		_, fromSunday := scalar.FloorDiv(m.days+4, 7)
		return int(fromSunday) + 1
	case 'Y', 'w':
		// A US week belongs to the year of its Saturday.
		saturday := m.days + int64(7-m.field('e'))
		year, _, _ := scalar.Civil(saturday)
		if letter == 'Y' {
			return year
		}
		return int(saturday-scalar.Days(year, 1, 1))/7 + 1
	case 'H':
		return int(m.clock / microsPerHour)
	case 'k':
		return (m.field('H')+23)%24 + 1
	case 'K':
		return m.field('H') % 12
	case 'h':
		return (m.field('H')+11)%12 + 1
	case 'a':
		return m.field('H')%24/12 + 1
	case 'm':
		return int(m.clock / (60 * scalar.MicrosPerSecond) % 60)
	case 's':
		return int(m.clock / scalar.MicrosPerSecond % 60)
	case 'A':
		return int(m.clock / 1000)
	}
	return int(m.clock%scalar.MicrosPerSecond) * 1000
}

func appendYear(dst []byte, year, width int) []byte {
	switch {
	case width == 2:
		year = max(year, -year) % 100
	case year < 0:
		dst, year = append(dst, '-'), -year
	case width >= 4 && year >= powersOfTen[width]:
		dst = append(dst, '+')
	}
	return appendPadded(dst, year, width)
}

func appendPadded(dst []byte, n, width int) []byte {
	if width == 2 && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for ; width > 1 && n < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

type offsetStyle struct {
	prefix      string
	zero        string // printed alone for UTC, unless empty
	colons      bool
	least, most int // of hours, minutes and seconds
}

func (it *item) offsetStyle() offsetStyle {
	switch {
	case it.letter == 'Z' && it.count <= 3:
		return offsetStyle{least: 2, most: 2}
	case it.letter == 'Z' && it.count == 4:
		return offsetStyle{prefix: "GMT", zero: "GMT", colons: true, least: 2, most: 3}
	}
	style := offsetStyle{zero: "Z", colons: it.count == 3 || it.count == 5, least: min(it.count, 2), most: 2 + it.count/4}
	if it.letter == 'x' {
		style.zero = ""
	}
	return style
}

func appendOffset(dst []byte, seconds int, style offsetStyle) []byte {
	if seconds == 0 && style.zero != "" {
		return append(dst, style.zero...)
	}
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = append(append(dst, style.prefix...), sign)
	parts, n := [...]int{seconds / 3600, seconds / 60 % 60, seconds % 60}, style.most
	for n > style.least && parts[n-1] == 0 {
		n--
	}
	for i, part := range parts[:n] {
		if i > 0 && style.colons {
			dst = append(dst, ':')
		}
		dst = appendPadded(dst, part, 2)
	}
	return dst
}
