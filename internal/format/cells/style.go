// Package cells reads and prints values as files of text spell them. It finds a header and matches
// it to columns, infers types from a sample, and decodes cells straight into column builders.
//
// It never guesses. Where a cell has two readings, as 01/02/2024 and 1,234 do, the column must
// prove one or an option must name it.
package cells

import (
	"errors"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/javatime"
	"github.com/culvert-data/culvert/internal/scalar"
)

// Style is what a job's options say about spelling. It is safe for concurrent use.
type Style struct {
	date, datetime, time *javatime.Pattern
	patterned            bool
	point                byte
	order                order
}

// NewStyle compiles the date patterns. decimalSeparator is ".", "," or empty.
func NewStyle(spellings format.Spellings, decimalSeparator string) (*Style, error) {
	s := &Style{}
	var problems []error
	compile := func(option, text string, must, mustNot javatime.Parts, fault string) *javatime.Pattern {
		if text == "" {
			return nil
		}
		pattern, err := javatime.Compile(text)
		if err != nil {
			problems = append(problems, connector.BadOption(option, "%w", err))
		} else if pattern.Mentions()&must == 0 || pattern.Needs()&mustNot != 0 {
			problems = append(problems, connector.BadOption(option, "%q %s", text, fault))
		}
		s.patterned = true
		return pattern
	}
	s.date = compile("date_format", spellings.DateFormat, javatime.Date, javatime.Offset, `is no pattern of a date, such as "dd/MM/yyyy"`)
	s.datetime = compile("datetime_format", spellings.DatetimeFormat, javatime.Date, 0, `is no pattern of a timestamp, such as "dd/MM/yyyy HH:mm"`)
	s.time = compile("time_format", spellings.TimeFormat, javatime.Time, javatime.Date|javatime.Offset, `is no pattern of a time of day, such as "HH:mm"`)
	if s.order = patternOrder(spellings.DateFormat) | patternOrder(spellings.DatetimeFormat); s.order == eitherOrder {
		s.order = 0
	}
	switch decimalSeparator {
	case "":
	case ".", ",":
		s.point = decimalSeparator[0]
	default:
		problems = append(problems, connector.BadOption("decimal_separator", `must be "." or ","`))
	}
	return s, errors.Join(problems...)
}

// patternOrder lets date_format = "dd/MM/yyyy" also settle 01/02/2024 10:30.
func patternOrder(pattern string) order {
	switch {
	case strings.Contains(pattern, "MMM"):
	case strings.HasPrefix(pattern, "d"):
		return dayFirst
	case strings.HasPrefix(pattern, "M"):
		return monthFirst
	}
	return 0
}

var errNoMoment = errors.New("not a date in a known spelling; set date_format or datetime_format")

// moment reads a date or timestamp by the patterns, or else in any spelling that it knows.
func (s *Style) moment(text []byte) (moment, error) {
	cause := errNoMoment
	for _, pattern := range [...]*javatime.Pattern{s.date, s.datetime} {
		if pattern == nil {
			continue
		}
		parsed, err := pattern.Parse(text)
		if err != nil || parsed.Has&javatime.Date == 0 {
			cause = errNoPattern
			continue
		}
		m := moment{timed: parsed.Has&javatime.Time != 0, zoned: parsed.Has&javatime.Offset != 0}
		m.year, m.month, m.day = scalar.Civil(parsed.Days)
		m.clock = parsed.Clock - int64(parsed.Offset)*scalar.MicrosPerSecond
		return m, nil
	}
	if m, ok := readMoment(text); ok {
		return m, nil
	}
	return moment{}, cause
}

var errNoPattern = errors.New("it does not match date_format or datetime_format, or there is no such date")

// clock reads a time of day. Without a type to go by, 10:30 may be a score and is not taken for one.
func (s *Style) clock(text []byte, inferring bool) (micros int64, ok bool) {
	if s.time != nil {
		if micros, err := s.time.ParseTime(text); err == nil {
			return micros, true
		}
	}
	if len(text) < len("0:00") || text[0]-'0' > 9 || (inferring && (len(text) < len("00:00:00") || text[2] != ':' || text[5] != ':')) {
		return 0, false
	}
	micros, zoned, ok := readClock(text)
	return micros, ok && !zoned
}
