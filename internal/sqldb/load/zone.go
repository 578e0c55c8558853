package load

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/javatime"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

func offsetAt(instant int64, zone *time.Location) int64 {
	_, offset := time.Unix(instant, 0).In(zone).Zone()
	return int64(offset)
}

// toWallTimes refuses, in a key, the second instant of a wall time that the zone repeats.
func toWallTimes(instants arrow.Array, zone *time.Location, isKey bool) (arrow.Array, int, error) {
	return shift(instants, func(_ int, instant int64) (int64, error) {
		offset := offsetAt(instant, zone)
		if isKey && int64(javatime.WallOffset(instant+offset, zone)) != offset {
			return 0, fmt.Errorf("its wall time comes twice in %s, so two keys would become one; set the zone in url to UTC", zone)
		}
		return offset, nil
	})
}

// toInstants leaves alone the values that were given as text with a zone.
func toInstants(walls, given arrow.Array, zone *time.Location) (arrow.Array, int, error) {
	_, fromText := given.(*array.String)
	return shift(walls, func(row int, wall int64) (int64, error) {
		if fromText {
			if _, zoned, _ := scalar.ParseTimestamp(sqldb.VaryingOf(given).At(row), scalar.CalendarDates); zoned {
				return 0, nil
			}
		}
		offset := int64(javatime.WallOffset(wall, zone))
		// A day whose midnight is skipped still has a first instant.
		if _, isDay := given.(*array.Date32); !isDay && offsetAt(wall-offset, zone) != offset {
			return 0, fmt.Errorf("the clocks of %s skip this time; use a column without a time zone, or set the zone in url to UTC", zone)
		}
		return -offset, nil
	})
}

// shift moves each timestamp by some seconds, or returns the row that cannot be moved.
func shift(values arrow.Array, by func(row int, seconds int64) (int64, error)) (arrow.Array, int, error) {
	out := connector.NewColumnBuilder(connector.TimestampTZ.Type())
	for row, micros := range columns.Values[int64](values) {
		switch seconds, _ := scalar.FloorDiv(micros, scalar.MicrosPerSecond); {
		case values.IsNull(row):
			out.AppendNull()
		case scalar.IsCalendarTimestamp(micros):
			offset, err := by(row, seconds)
			if err != nil {
				return nil, row, err
			}
			out.AppendInt64(micros + offset*scalar.MicrosPerSecond)
		default:
			out.AppendInt64(micros)
		}
	}
	return out.Take(), 0, nil
}
