package javatime

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files.
)

const maxOffset = 18 * 3600

var regions sync.Map // name to *time.Location

// Zone reads a zone as Java's ZoneId does: Asia/Shanghai, Z, UTC, +08:00, UTC+8 or GMT-0530.
// Unlike in POSIX, UTC+8 is east of Greenwich.
func Zone(name string) (*time.Location, error) {
	offset := name
	for _, prefix := range []string{"UTC", "GMT", "UT"} {
		if rest, found := strings.CutPrefix(name, prefix); found {
			offset = rest
			break
		}
	}
	if name == "Z" || (offset == "" && name != "") {
		return time.UTC, nil
	}
	if seconds, ok := fixedOffset(offset); ok {
		prefix := name[:len(name)-len(offset)]
		return time.FixedZone(string(appendOffset(nil, seconds, offsetStyle{prefix: prefix, colons: true, least: 2, most: 3})), seconds), nil
	}
	if zone, ok := regions.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %.60q; write a name such as Asia/Shanghai or an offset such as +08:00", name)
	}
	regions.Store(strings.Clone(name), zone)
	return zone, nil
}

func fixedOffset(text string) (seconds int, ok bool) {
	if len(text) == 2 {
		text = text[:1] + "0" + text[1:]
	}
	seconds, rest, ok := readOffset([]byte(text), offsetStyle{colons: strings.Contains(text, ":"), least: 1, most: 3})
	return seconds, ok && len(rest) == 0
}

// WallOffset returns the seconds east of UTC that turn a wall time, in seconds from 1970, into an instant.
// As in Java, a time that the zone repeats or skips takes the offset from before the change.
func WallOffset(wall int64, zone *time.Location) int {
	offsetAt := func(instant int64) int {
		_, offset := time.Unix(instant, 0).In(zone).Zone()
		return offset
	}
	before, after := offsetAt(wall-86_400), offsetAt(wall+86_400)
	if before != after && offsetAt(wall-int64(before)) != before && offsetAt(wall-int64(after)) == after {
		return after
	}
	return before
}
