package postgres

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

const moneyPlaces = 2

var (
	// One of the groups is the number of decimal places that the type keeps.
	limitedPlaces = regexp.MustCompile(`^(?:numeric\(\d+,(\d+)\)\[\]|time\w*\((\d)\).*\[\]|interval(?:.* second)?\((\d)\)(?:\[\])?|money(?:\[\])?)$`)
	limitedFields = regexp.MustCompile(`^interval .*(?:year|month|day|hour|minute)(?:\[\])?$`)
)

// roundingCheck covers the types that the server parses from text and rounds without a word.
// handed is the type in which the values arrive. It returns nil where nothing can be rounded.
func roundingCheck(target *sqldb.Column, source *connector.Column, handed connector.Type) sqldb.Check {
	native := target.Native.Type
	if source.Native.System == sqldb.Postgres && source.Native.Type == native {
		return nil
	}
	if limitedFields.MatchString(native) {
		return func(arrow.Array, int) error {
			return fmt.Errorf("%s drops the smaller parts of a value; make the column a plain interval", native)
		}
	}
	match := limitedPlaces.FindStringSubmatch(native)
	if match == nil {
		return nil
	}
	places, err := strconv.Atoi(match[1] + match[2] + match[3])
	if err != nil {
		places = moneyPlaces
	}
	tooFine := regexp.MustCompile(fmt.Sprintf(`\.\d{%d}\d*[1-9]|\d[eE]-`, places))
	return func(values arrow.Array, row int) error {
		if text := handed.AppendText(nil, values, row); tooFine.Match(text) {
			return fmt.Errorf("%s would round %.60s; give the column more decimal places", native, text)
		}
		return nil
	}
}
