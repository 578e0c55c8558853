package javatime

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/culvert-data/culvert/internal/scalar"
)

// Parsed is what a text says.
type Parsed struct {
	Has    Parts
	Days   int64
	Clock  int64 // microseconds from 00:00 to 24:00
	Offset int   // seconds east of UTC
}

// Errors of the parsers. They leave the text out; the caller knows whether it may be shown.
var (
	ErrMismatch = errors.New("does not match the pattern")
	ErrNoSuch   = errors.New("no such date or time")
	errNoDate   = errors.New("the pattern gives no whole date")
	errNoTime   = errors.New("the pattern gives no time of day")
	errHalfDay  = errors.New("h and K count to 12 and need a for AM or PM; write H for a 24-hour clock")
)

// CheckReadable reports a pattern, such as yyyy-MM, from which no text could give the date or time that it mentions.
func (p *Pattern) CheckReadable() error {
	sample, _ := p.AppendInstant(nil, time.Date(2001, 11, 21, 10, 11, 12, 0, time.UTC).UnixMicro(), time.UTC)
	if _, err := p.Parse(sample); errors.Is(err, errNoDate) || errors.Is(err, errNoTime) || errors.Is(err, errHalfDay) {
		return err
	}
	return nil
}

// ParseDate reads a date. It refuses a time of day other than midnight.
func (p *Pattern) ParseDate(text []byte) (int32, error) {
	v, err := p.Parse(text)
	switch days := int32(v.Days); {
	case err != nil:
		return 0, err
	case v.Has&Date == 0:
		return 0, errNoDate
	case v.Clock != 0:
		return 0, errors.New("a date cannot hold its time of day")
	case int64(days) != v.Days || !scalar.IsCalendarDate(days):
		return 0, scalar.ErrRange
	default:
		return days, nil
	}
}

// ParseTime reads a time of day, in microseconds.
func (p *Pattern) ParseTime(text []byte) (int64, error) {
	v, err := p.Parse(text)
	if err == nil && v.Has&Time == 0 {
		err = errNoTime
	}
	return v.Clock, err
}

// ParseTimestamp reads a date and time; a missing time is midnight. If the text has
// an offset or a zone, zoned is true and the result is the instant in UTC.
func (p *Pattern) ParseTimestamp(text []byte) (micros int64, zoned bool, err error) {
	v, err := p.Parse(text)
	if err != nil {
		return 0, false, err
	}
	if v.Has&Date == 0 {
		return 0, false, errNoDate
	}
	micros, ok := scalar.JoinTimestamp(v.Days, v.Clock-int64(v.Offset)*scalar.MicrosPerSecond)
	if !ok {
		return 0, false, scalar.ErrRange
	}
	return micros, v.Has&Offset != 0, nil
}

// Parse reads the whole of text. Fields that say the same thing twice must agree.
func (p *Pattern) Parse(text []byte) (Parsed, error) {
	var f fields
	if rest, ok := f.read(text, p.items); !ok || len(rest) > 0 {
		return Parsed{}, ErrMismatch
	}
	return f.resolve()
}

// fields holds the numbers read so far, by pattern letter.
type fields struct {
	seen   uint64
	values [64]int32
	zone   *time.Location
}

func (f *fields) has(letter byte) bool { return f.seen&(1<<(letter&63)) != 0 }

// get returns 0 for a field that was not read.
func (f *fields) get(letter byte) int {
	if !f.has(letter) {
		return 0
	}
	return int(f.values[letter&63])
}

func (f *fields) set(letter byte, value int) bool {
	if f.has(letter) {
		return f.get(letter) == value
	}
	f.seen |= 1 << (letter & 63)
	f.values[letter&63] = int32(value)
	return true
}

func (f *fields) read(text []byte, items []item) (rest []byte, ok bool) {
	for i := range items {
		switch it := &items[i]; it.letter {
		case 0:
			text, ok = cut(text, it.text)
		case '[':
			seen, zone := f.seen, f.zone
			if after, matched := f.read(text, it.section); matched {
				text = after
			} else {
				f.seen, f.zone = seen, zone
			}
			ok = true
		case 'X', 'x', 'Z':
			var seconds int
			seconds, text, ok = readOffset(text, it.offsetStyle())
			ok = ok && f.set('X', seconds)
		case 'V', 'z':
			text, ok = f.readZone(text)
		default:
			text, ok = f.readField(text, it)
		}
		if !ok {
			return nil, false
		}
	}
	return text, true
}

func (f *fields) readField(text []byte, it *item) ([]byte, bool) {
	letter := it.letter
	if letter == 'L' {
		letter = 'M'
	}
	least, most := it.digits()
	if least == 0 {
		for value := 1; value <= it.names(); value++ {
			if name := it.name(value); len(text) >= len(name) && bytes.EqualFold(text[:len(name)], []byte(name)) {
				return text[len(name):], f.set(letter, value)
			}
		}
		return nil, false
	}
	isYear, sign := letter == 'y' || letter == 'u' || letter == 'Y', 1
	if isYear && least != 2 {
		if len(text) > 0 && (text[0] == '-' || (text[0] == '+' && least >= 4)) {
			sign, text = ','-int(text[0]), text[1:]
		} else if least >= 4 {
			most = least
		}
	}
	width := least
	if least < most {
		for width = 0; width < min(len(text), most+it.reserve) && isDigit(text[width]); {
			width++
		}
		width = max(least, width-it.reserve)
	}
	value, ok := number(text, width)
	switch {
	case !ok:
		return nil, false
	case isYear && least == 2:
		value += 2000
	case letter == 'S':
		letter, value = 'n', value*powersOfTen[9-width]
	}
	return text[width:], f.set(letter, sign*value)
}

func (f *fields) readZone(text []byte) ([]byte, bool) {
	end := 0
	for end < len(text) && (isLetter(text[end]) || isDigit(text[end]) || bytes.IndexByte([]byte("/_+-:"), text[end]) >= 0) {
		end++
	}
	zone, err := Zone(string(text[:end]))
	f.zone = zone
	return text[end:], err == nil
}

func readOffset(text []byte, style offsetStyle) (seconds int, rest []byte, ok bool) {
	rest, ok = cut(text, style.prefix)
	if !ok || len(rest) == 0 || (rest[0] != '+' && rest[0] != '-') {
		rest, ok = cut(text, style.zero)
		return 0, rest, ok && style.zero != ""
	}
	sign, rest := ','-int(rest[0]), rest[1:]
	for i, unit := range []int{3600, 60, 1}[:style.most] {
		digits, separated := rest, true
		if i > 0 && style.colons {
			digits, separated = cut(rest, ":")
		}
		part, ok := number(digits, 2)
		if !ok || !separated || part > 59 {
			return sign * seconds, rest, i >= style.least && seconds <= maxOffset
		}
		seconds, rest = seconds+part*unit, digits[2:]
	}
	return sign * seconds, rest, seconds <= maxOffset
}

func cut(text []byte, prefix string) ([]byte, bool) {
	if len(text) < len(prefix) || string(text[:len(prefix)]) != prefix {
		return text, false
	}
	return text[len(prefix):], true
}

func number(text []byte, width int) (value int, ok bool) {
	if len(text) < width {
		return 0, false
	}
	for _, c := range text[:width] {
		if !isDigit(c) {
			return 0, false
		}
		value = value*10 + int(c-'0')
	}
	return value, true
}

func (f *fields) resolve() (Parsed, error) {
	var m moment
	if err := f.resolveDate(&m); err != nil {
		return Parsed{}, err
	}
	if err := f.resolveTime(&m); err != nil {
		return Parsed{}, err
	}
	for _, letter := range []byte("yuYGMdDQqEewHkKhamsAn") {
		if f.has(letter) && f.get(letter) != m.field(letter) {
			return Parsed{}, ErrNoSuch
		}
	}
	v := Parsed{Has: m.has, Days: m.days, Clock: m.clock, Offset: f.get('X')}
	if f.has('X') {
		v.Has |= Offset
	} else if f.zone != nil {
		v.Has, v.Offset = v.Has|Offset, WallOffset(v.Days*86_400+v.Clock/scalar.MicrosPerSecond, f.zone)
	}
	return v, nil
}

// resolveDate and resolveTime may let a field run over; resolve then finds that it reads back differently.
func (f *fields) resolveDate(m *moment) error {
	year, hasYear := f.get('u'), f.has('u') || f.has('y')
	if f.has('y') {
		if year = f.get('y'); f.get('G') == 1 {
			year = 1 - year
		}
	}
	switch {
	case hasYear && f.has('M') && f.has('d'):
		if !scalar.IsValidDate(year, f.get('M'), f.get('d')) {
			return ErrNoSuch
		}
		m.has, m.year, m.month, m.day = Date, year, f.get('M'), f.get('d')
		m.days = scalar.Days(m.year, m.month, m.day)
	case hasYear && f.has('D'):
		m.has, m.days = Date, scalar.Days(year, 1, 1)+int64(f.get('D'))-1
		m.year, m.month, m.day = scalar.Civil(m.days)
	case f.hasAny("yuYGMdDQqEew"):
		return errNoDate
	}
	return nil
}

func (f *fields) resolveTime(m *moment) error {
	var hour int
	switch {
	case f.has('H'):
		hour = f.get('H')
	case f.has('k'):
		hour = f.get('k') % 24
	case f.hasAny("hK") && f.has('a'):
		hour = max(f.get('h'), f.get('K'))%12 + 12*(f.get('a')-1)
	case f.hasAny("hK"):
		return errHalfDay
	case f.has('A'):
		m.clock = int64(f.get('A')) * 1000
	case f.hasAny("amsn"):
		return errNoTime
	default:
		return nil
	}
	if f.get('n')%1000 != 0 {
		return fmt.Errorf("the fraction is %w", scalar.ErrNanos)
	}
	m.has |= Time
	if f.hasAny("HkhK") {
		m.clock = int64(hour*3600+f.get('m')*60+f.get('s'))*scalar.MicrosPerSecond + int64(f.get('n')/1000)
	}
	if m.clock > scalar.MicrosPerDay {
		return ErrNoSuch
	}
	return nil
}

func (f *fields) hasAny(letters string) bool {
	for i := range len(letters) {
		if f.has(letters[i]) {
			return true
		}
	}
	return false
}
