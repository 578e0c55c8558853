package expr

import (
	"cmp"
	"fmt"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javatime"
	"github.com/culvert-data/culvert/internal/scalar"
)

func patternFunctions() []function {
	return []function{{
		"FORMATDATETIME", "x datetime, pattern text", "string", "Prints by a [Java date pattern](sql.md#date-patterns).",
		examples{"FORMATDATETIME('2024-03-09 14:05:59', 'EEE d MMM yyyy, h:mm a')", "'Sat 9 Mar 2024, 2:05 PM'",
			"FORMATDATETIME('2024-03-09T14:05:00Z' AT TIME ZONE 'Asia/Tokyo', 'HH:mm XXX')", "'23:05 +09:00'"},
		site.format,
	}, {
		"TO_CHAR", "x any, pattern text?", "string", "FORMATDATETIME for a date or time with a pattern; otherwise a cast to text.",
		examples{"TO_CHAR(DATE '2024-03-09', 'yyyyMMdd')", "'20240309'", "TO_CHAR(1.50)", "'1.5'"},
		func(s site, args []*Expr) *Expr {
			if k := args[0].Type.Kind; len(args) == 2 && (hasDate(k) || isClock(k)) {
				return s.format([]*Expr{s.moment(args[0]), args[1]})
			} else if len(args) == 2 {
				s.warn("the pattern of TO_CHAR has no effect on %s", args[0].Type)
			}
			return s.cast(args[0], text).as(text)
		},
	}, {
		"PARSEDATETIME TO_DATE", "s text, pattern word", "date, time, timestamp or timestamp_tz, by the pattern", "Reads by a Java date pattern. Text that does not match is an error.",
		examples{"TO_DATE('09/03/2024', 'dd/MM/yyyy')", "2024-03-09", "PARSEDATETIME('20240309140559', 'yyyyMMddHHmmss')", "2024-03-09 14:05:59", "PARSEDATETIME('2024-03-09 14:05 +0100', 'yyyy-MM-dd HH:mm Z')", "2024-03-09 13:05:00Z"},
		site.parseMoment,
	}, {
		"IS_DATE", "s text, pattern text", "boolean", "Whether PARSEDATETIME would succeed. So it is true for NULL.",
		examples{"IS_DATE('2023-02-29', 'yyyy-MM-dd')", "false"},
		func(s site, args []*Expr) *Expr {
			return prepared(s, boolean, allowNull(args, 0), 1, noArgument, compilePattern, func(r *row, p *javatime.Pattern) error {
				_, err := p.Parse(r.bytes(0))
				return r.setBool(err == nil || r.isNull(0))
			})
		},
	}, {
		"FROM_UNIXTIME", "seconds number, pattern text, zone text?", "string", "Prints seconds since 1970 as the time in a zone, by default the process's.",
		examples{"FROM_UNIXTIME(1672502400, 'yyyy-MM-dd HH:mm:ss', 'UTC+8')", "'2023-01-01 00:00:00'"},
		site.fromUnixTime,
	}}
}

func compilePattern(pattern, _ string) (*javatime.Pattern, error) { return javatime.Compile(pattern) }

func (s site) format(args []*Expr) *Expr {
	e := args[0]
	print := func(dst []byte, p *javatime.Pattern, value int64) ([]byte, error) {
		switch e.Type.Kind {
		case connector.Date:
			return p.AppendDate(dst, int32(value))
		case connector.Time:
			return p.AppendTime(dst, value)
		case connector.Timestamp:
			return p.AppendTimestamp(dst, value)
		}
		return p.AppendInstant(dst, value, cmp.Or(e.zone, time.UTC))
	}
	compile := func(pattern, _ string) (*javatime.Pattern, error) {
		p, err := javatime.Compile(pattern)
		if err == nil {
			_, err = print(nil, p, 0)
		}
		return p, err
	}
	return prepared(s, text, args, 1, noArgument, compile, func(r *row, p *javatime.Pattern) (err error) {
		r.out, err = print(r.out, p, r.int(0))
		return err
	})
}

func (s site) parseMoment(args []*Expr) *Expr {
	p, err := javatime.Compile(args[1].constant.text(0))
	if err == nil {
		err = p.CheckReadable()
	}
	if err != nil {
		return s.Refuse(args[1].at, "%s: %w", s.name, err)
	}
	var t connector.Type
	switch p.Mentions() {
	case javatime.Date:
		t = date
	case javatime.Time:
		t = timeOfDay
	case javatime.Date | javatime.Time:
		t = timestamp
	case javatime.Date | javatime.Offset, javatime.Date | javatime.Time | javatime.Offset:
		t = instant
	default:
		return s.Refuse(args[1].at, "the pattern %q spells no date, time or timestamp", p)
	}
	return s.rows(t, args[:1], func(r *row) (err error) {
		var value int64
		if t.Kind == connector.Time {
			value, err = p.ParseTime(r.bytes(0))
		} else if value, _, err = p.ParseTimestamp(r.bytes(0)); t.Kind == connector.Date {
			value /= scalar.MicrosPerDay
		}
		if err != nil {
			return fmt.Errorf("cannot read %.60q as %s: %w", r.text(0), p, err)
		}
		return r.setInt(value)
	})
}

func (s site) fromUnixTime(args []*Expr) *Expr {
	type style struct {
		pattern *javatime.Pattern
		zone    *time.Location
	}
	compile := func(pattern, zone string) (compiled style, err error) {
		if compiled.zone = time.Local; zone != "" {
			compiled.zone, err = javatime.Zone(zone)
		}
		if err == nil {
			compiled.pattern, err = javatime.Compile(pattern)
		}
		return compiled, err
	}
	args[0] = s.cast(args[0], bigint)
	return prepared(s, text, args, 1, 2, compile, func(r *row, style style) (err error) {
		days, seconds := scalar.FloorDiv(r.int(0), 86_400)
		micros, ok := scalar.JoinTimestamp(days, seconds*scalar.MicrosPerSecond)
		if !ok {
			return errMomentRange
		}
		r.out, err = style.pattern.AppendInstant(r.out, micros, style.zone)
		return err
	})
}
