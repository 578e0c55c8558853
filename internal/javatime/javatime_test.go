package javatime

import (
	"strings"
	"testing"
	"time"
)

func compile(t testing.TB, pattern string) *Pattern {
	t.Helper()
	p, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPrint(t *testing.T) {
	instant := time.Date(2021, 12, 26, 7, 4, 5, 123456000, time.UTC).UnixMicro()
	zone, _ := Zone("UTC+8")
	for pattern, want := range map[string]string{
		"yyyy-MM-dd HH:mm:ss.S":        "2021-12-26 15:04:05.1",
		"yy/M/d h:m:s a":               "21/12/26 3:4:5 PM",
		"yyyyMMddHHmmssSSSSSSSSS":      "20211226150405123456000",
		"EEE, d MMM uuuu G":            "Sun, 26 Dec 2021 AD",
		"EEEE MMMM QQQ D":              "Sunday December Q4 360",
		"YYYY-ww e":                    "2022-01 1",
		"yyyy年M月d日 'o''clock' ''":      "2021年12月26日 o'clock '",
		"X XX XXX xxx Z ZZZZ ZZZZZ VV": "+08 +0800 +08:00 +08:00 +0800 GMT+08:00 +08:00 UTC+08:00",
		"HH[:mm[:ss]] kk KK":           "15:04:05 15 03",
	} {
		if got, err := compile(t, pattern).AppendInstant(nil, instant, zone); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
		}
	}
	if got, _ := compile(t, "yyyy-MM-dd[ HH:mm][XXX]").AppendDate(nil, 1); string(got) != "1970-01-02" {
		t.Errorf("optional sections on a date gave %q", got)
	}
	if _, err := compile(t, "HH:mmXXX").AppendTimestamp(nil, 0); err == nil {
		t.Error("a wall time printed an offset")
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{"yyyyMMddHHmmssSSS", "20240229235958123", "2024-02-29T23:59:58.123Z"},
		{"yMMdd", "20240229", "2024-02-29T00:00:00Z"},
		{"d/M/yy h:mm a", "1/2/03 12:05 AM", "2003-02-01T00:05:00Z"},
		{"dd-MMM-yyyy", "05-JAN-2020", "2020-01-05T00:00:00Z"},
		{"yyyy-DDD", "2024-366", "2024-12-31T00:00:00Z"},
		{"yyyy-MM-dd[ HH:mm[:ss]]", "2024-01-02 03:04", "2024-01-02T03:04:00Z"},
		{"yyyy-MM-dd'T'HH:mmXXX", "2024-01-02T03:04-05:30", "2024-01-02T08:34:00Z"},
		{"yyyy-MM-dd HH:mm VV", "2024-10-27 02:30 Europe/Berlin", "2024-10-27T00:30:00Z"},
		{"yyyy-MM-dd HH:mm VV", "2024-03-31 02:30 Europe/Berlin", "2024-03-31T01:30:00Z"},
		{"yyyy-MM-dd HH:mm VV", "2024-03-31 03:30 Europe/Berlin", "2024-03-31T01:30:00Z"},
		{"yyyy-MM-dd", "2023-02-29", "no such"},
		{"yyyy-DDD", "2023-366", "no such"},
		{"yyyy-MM-dd HH:mm", "2023-02-01 10:60", "no such"},
		{"yyyy-MM-dd HH:mm", "2023-02-01 25:00", "no such"},
		{"EEE yyyy-MM-dd", "Mon 2021-12-26", "no such"},
		{"yyyy-MM-dd", "2023-2-01", "does not match"},
		{"yyyy-MM-dd", "2023-02-01 ", "does not match"},
		{"yyyy-MM", "2023-02", "no whole date"},
		{"yyyy-MM-dd hh:mm", "2023-02-01 03:00", "write H"},
		{"yyyy-MM-dd HH:mm:ss.SSSSSSSSS", "2023-02-01 03:00:00.000000001", "finer"},
	} {
		micros, _, err := compile(t, c.pattern).ParseTimestamp([]byte(c.text))
		got := time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q as %s: got %s, want %s", c.text, c.pattern, got, c.want)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, pattern := range []string{"yyyy-MM-ddTHH", "'open", "ddd", "YYYY-MM-dd", "a]", "#", strings.Repeat("[", 100)} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%q compiled", pattern)
		}
	}
}

func TestZone(t *testing.T) {
	for name, want := range map[string]int{"UTC+8": 28800, "GMT-05:30": -19800, "+0100": 3600, "Z": 0, "UT": 0, "Asia/Kolkata": 19800} {
		zone, err := Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := time.Unix(0, 0).In(zone).Zone(); got != want {
			t.Errorf("%s is %d s from UTC, want %d", name, got, want)
		}
	}
	for _, name := range []string{"", "Local", "UTC+19", "+8:0", "Mars/Olympus", "../etc"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestNoAllocation(t *testing.T) {
	p, text := compile(t, "yyyy-MMM-dd HH:mm:ss[.SSS]"), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() {
		text, _ = p.AppendTimestamp(text[:0], 1e15)
		if micros, _, _ := p.ParseTimestamp(text); micros != 1e15 {
			t.Fatalf("%s read back as %d", text, micros)
		}
	}); n > 0 {
		t.Errorf("%v allocations for one value", n)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("yyyy-MM-dd[ HH:mm:ss.SSS]XXX", "2024-01-02 03:04:05.678Z", int64(1e15))
	f.Add("EEE QQQQ G h a ZZZZ VV", "Mon", int64(-1e17))
	exact := compile(f, "uuuu-MM-dd HH:mm:ss.SSSSSS")
	f.Fuzz(func(t *testing.T, pattern, text string, micros int64) {
		if p, err := Compile(pattern); err == nil {
			printed, _ := p.AppendInstant(nil, micros, time.UTC)
			_, _ = p.Parse(printed)
			_, _ = p.Parse([]byte(text))
		}
		if printed, err := exact.AppendTimestamp(nil, micros); err == nil {
			if back, _, err := exact.ParseTimestamp(printed); err != nil || back != micros {
				t.Fatalf("%d printed as %s and read back as %d, %v", micros, printed, back, err)
			}
		}
	})
}
