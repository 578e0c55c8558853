package cells

import (
	"bytes"
	"errors"
	"strings"

	"github.com/culvert-data/culvert/internal/scalar"
)

// moment is a date, perhaps with a time, as people spell it.
type moment struct {
	year, month, day int
	unordered        bool  // as in 01/02/2024: month and day may be the other way round
	clock            int64 // less the offset, if there is one
	timed, zoned     bool
}

// order says which of day and month comes first in 01/02/2024.
type order uint8

const (
	dayFirst order = 1 << iota
	monthFirst
	eitherOrder = dayFirst | monthFirst
)

// orders returns those in which the date exists.
func (m *moment) orders() (possible order) {
	if scalar.IsValidDate(m.year, m.month, m.day) {
		possible = monthFirst
	}
	if m.unordered && scalar.IsValidDate(m.year, m.day, m.month) {
		possible |= dayFirst
	}
	return possible
}

var errOrder = errors.New(`the order of day and month is not certain; set date_format or datetime_format, such as "dd/MM/yyyy" or "MM/dd/yyyy"`)

// micros resolves the moment. A date that only exists in one order proves nothing about
// its neighbours, so it is refused too unless the column's order is known.
func (m *moment) micros(known order) (int64, error) {
	month, day := m.month, m.day
	if m.unordered {
		if known == 0 && month == day {
			known = monthFirst
		}
		if known&m.orders() == 0 {
			return 0, errOrder
		}
		if known == dayFirst {
			month, day = day, month
		}
	}
	return scalar.Days(m.year, month, day)*scalar.MicrosPerDay + m.clock, nil
}

// readMoment reads 2024/1/31, 31.01.2024, 1/31/2024, 31 Jan 2024, January 31, 2024 or 2024年1月31日,
// and any time of day after it. A year has four digits.
func readMoment(text []byte) (m moment, ok bool) {
	var parts [3]datePart
	for i := range parts {
		if parts[i], text = cutDatePart(text, i == 2); parts[i].size == 0 {
			return m, false
		}
	}
	a, b, c := parts[0], parts[1], parts[2]
	switch {
	case !a.named && !b.named && a.mark != b.mark, c.named, a.named && b.named:
		return m, false
	case a.isYear() && a.mark == '.' && b.size+c.size < 4:
		return m, false // 2024.1.2 is more often a version
	case a.isYear() && b.isSmall() && c.isSmall() && (b.named || a.mark != ' '):
		m.year, m.month, m.day = a.value, b.value, c.value
	case !c.isYear() || !a.isSmall() || !b.isSmall():
		return m, false
	case b.named:
		m.year, m.month, m.day = c.value, b.value, a.value
	case a.named || a.mark != ' ':
		m.year, m.month, m.day, m.unordered = c.value, a.value, b.value, !a.named
	}
	if m.orders() == 0 {
		return m, false
	}
	if len(text) == 0 {
		return m, true
	}
	if text = bytes.TrimPrefix(text, []byte(",")); len(text) == 0 || (text[0] != ' ' && text[0] != 'T') {
		return m, false
	}
	m.clock, m.zoned, ok = readClock(bytes.TrimLeft(text[1:], " "))
	m.timed = true
	return m, ok
}

type datePart struct {
	value, size int
	named       bool
	mark        byte // what follows it
}

func (p datePart) isYear() bool  { return !p.named && p.size == 4 && p.value >= 1000 }
func (p datePart) isSmall() bool { return p.named || p.size <= 2 }

var months = [...]string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}

func cutDatePart(text []byte, last bool) (p datePart, rest []byte) {
	if p.size = countDigits(text); p.size > 4 {
		return datePart{}, nil
	}
	for _, c := range text[:p.size] {
		p.value = p.value*10 + int(c-'0')
	}
	if p.size == 0 {
		n := 0
		for n < len(text) && text[n]|0x20-'a' < 26 {
			n++
		}
		for i, name := range months {
			if (n == 3 || n == len(name) || (n == 4 && i == 8)) && strings.EqualFold(string(text[:n]), name[:n]) {
				p = datePart{value: i + 1, size: n, named: true}
			}
		}
	}
	rest = text[p.size:]
	if last {
		return p, bytes.TrimPrefix(rest, []byte("日"))
	}
	if bytes.HasPrefix(rest, []byte("年")) || bytes.HasPrefix(rest, []byte("月")) {
		return p, rest[len("年"):]
	}
	if len(rest) == 0 || strings.IndexByte("-/., ", rest[0]) < 0 || (rest[0] == ',' && !bytes.HasPrefix(rest, []byte(", "))) {
		return datePart{}, nil
	}
	if p.mark = rest[0]; p.mark == ',' {
		p.mark = ' '
	}
	return p, bytes.TrimPrefix(rest[1:], []byte(" "))
}

// readClock reads 9:05, 21:05:00.25+01:00 or 9:05:00 PM.
func readClock(text []byte) (micros int64, zoned, ok bool) {
	var half byte
	if n := len(text); n > 2 && text[n-1]|0x20 == 'm' && (text[n-2]|0x20 == 'a' || text[n-2]|0x20 == 'p') {
		half, text = text[n-2]|0x20, trim(text[:n-2])
	}
	var buffer [64]byte
	micros, zoned, err := scalar.ParseTimestamp(append(append(buffer[:0], "1970-01-01 "...), text...), scalar.CalendarDates)
	if err != nil || half == 0 {
		return micros, zoned, err == nil
	}
	const hour = 3600 * scalar.MicrosPerSecond
	ok = !zoned && micros >= hour && micros < 13*hour
	if micros %= 12 * hour; half == 'p' {
		micros += 12 * hour
	}
	return micros, false, ok
}
