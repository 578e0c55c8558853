package connectortest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
)

// sample is values of one type, in the spelling of AppendText.
type sample struct {
	name     string
	typ      connector.Type
	ordinary []string
	limits   limits
}

type limits map[string]string

func samples() []sample {
	var everyByte [256]byte
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	nines := func(n int) string { return strings.Repeat("9", n) }
	text, integer := connector.String.Type(), connector.Int32.Type()
	return []sample{
		{"boolean", connector.Bool.Type(), []string{"true", "false"}, nil},
		{"tinyint", connector.Int8.Type(), []string{"0", "-128", "127"}, nil},
		{"smallint", connector.Int16.Type(), []string{"0", "-32768", "32767"}, nil},
		{"int", integer, []string{"0", "-2147483648", "2147483647"}, nil},
		{"bigint", connector.Int64.Type(), []string{"0", "-1", "4294967296"}, limits{
			"min": "-9223372036854775808", "max": "9223372036854775807", "beyond_double": "9007199254740993",
		}},
		{"bigint_unsigned", connector.Uint64.Type(), []string{"0", "4294967296"}, limits{
			"beyond_signed": "9223372036854775808", "max": "18446744073709551615",
		}},
		{"float", connector.Float32.Type(), []string{"0", "-1.5", "0.1", "1.2345678"}, limits{
			"max": "3.4028235e38", "tiny": "1e-45", "negative_zero": "-0", "nan": "NaN", "infinity": "Infinity", "negative_infinity": "-Infinity",
		}},
		{"double", connector.Float64.Type(), []string{"0", "-1.5", "0.1", "0.30000000000000004"}, limits{
			"max": "1.7976931348623157e308", "tiny": "5e-324", "negative_zero": "-0", "nan": "NaN", "infinity": "Infinity", "negative_infinity": "-Infinity",
		}},
		{"decimal", connector.DecimalOf(10, 2), []string{"0.00", "-0.01", "99999999.99", "-99999999.99"}, limits{"nan": "NaN"}},
		{"decimal38", connector.DecimalOf(38, 10), []string{"0.0000000000", "-12.5000000000"}, limits{
			"max": nines(28) + "." + nines(10), "min": "-" + nines(28) + "." + nines(10), "tiny": "0.0000000001",
		}},
		{"numeric", connector.Numeric.Type(), []string{"0", "-12.5"}, limits{
			"huge": nines(100), "tiny": "0." + strings.Repeat("0", 99) + "1", "nan": "NaN", "infinity": "Infinity",
		}},
		{"string", text, []string{"plain", "Zoë 数据 🚰", `it's "quoted"; 100%`}, limits{
			"empty": "", "spaces": "  a  ", "separators": "a,b\tc|d\x01e", "line_breaks": "a\nb\r\nc\r", "backslashes": `\a\\b\`,
			"null_word": "NULL", "null_escape": `\N`, "zero_byte": "a\x00b", "digits": "007", "formula": "=1+1", "markup": "<a>&amp;]]>",
			"byte_order_mark": "\ufeffa", "long": strings.Repeat("é123456789", 120_000),
		}},
		{"json", connector.JSON.Type(), []string{`{"a":[1,true,null],"b":"é\n"}`, `[]`}, limits{
			"null": "null", "string": `"a"`, "long_number": `[12345678901234567890123.5]`, "zero_byte": `["\u0000"]`,
		}},
		{"bytes", connector.Bytes.Type(), []string{"YWJj"}, limits{
			"empty": "", "every_byte": base64.StdEncoding.EncodeToString(everyByte[:]), "trailing_zeros": "YQAA",
			"long": base64.StdEncoding.EncodeToString(slices.Repeat(everyByte[:], 5000)),
		}},
		{"date", connector.Date.Type(), []string{"1970-01-01", "1969-12-31", "2024-02-29"}, limits{
			"year_1": "0001-01-01", "calendar_gap": "1582-10-10", "year_9999": "9999-12-31", "year_10000": "10000-01-01", "before_year_0": "-0043-03-15",
			"zero": "0000-00-00", "zero_day": "2024-02-00", "infinity": "infinity", "negative_infinity": "-infinity",
		}},
		{"time", connector.Time.Type(), []string{"00:00:00", "12:34:56"}, limits{"last_microsecond": "23:59:59.999999", "end_of_day": "24:00:00"}},
		{"duration", connector.Duration.Type(), []string{"00:00:00", "12:34:56"}, limits{
			"negative": "-00:00:00.000001", "days": "838:59:59", "years": "-100000:00:00.500",
		}},
		{"timestamp", connector.Timestamp.Type(), []string{"1970-01-01 00:00:00", "2024-02-29 12:34:56"}, timestampLimits("")},
		{"timestamp_tz", connector.TimestampTZ.Type(), []string{"2001-09-09 01:46:40Z", "2024-02-29 12:34:56Z"}, timestampLimits("Z")},
		{"array", connector.ArrayOf(integer), []string{"[1,-2,3]"}, limits{"empty": "[]", "null_element": "[1,null]"}},
		{"array_of_string", connector.ArrayOf(text), []string{`["a","é"]`}, limits{
			"awkward_elements": `["","NULL","a,b","{\"}\\"," "]`, "one_empty_element": `[""]`,
		}},
		{"map", connector.MapOf(text, integer), []string{`{"a":1,"b":2}`}, limits{"empty": "{}", "null_value": `{"a":null}`, "awkward_keys": `{"":1,"a=b,\"":2}`}},
		{"row", connector.RowOf(connector.Field{Name: "n", Type: integer}, connector.Field{Name: "s", Type: text}),
			[]string{`{"n":1,"s":"a"}`}, limits{"null_fields": `{"n":null,"s":null}`}},
	}
}

func timestampLimits(zone string) limits {
	return limits{
		"before_epoch": "1969-12-31 23:59:59.999999" + zone, "after_2038": "2038-01-19 03:14:08.000001" + zone,
		"clock_change": "2024-03-10 02:30:00" + zone, "year_1": "0001-01-01 00:00:00" + zone,
		"year_9999": "9999-12-31 23:59:59.999999" + zone, "year_10000": "10000-01-01 00:00:00" + zone,
		"zero": "0000-00-00 00:00:00", "infinity": "infinity", "negative_infinity": "-infinity",
	}
}

// errCannotHold is a fixture's word that its system has no such value.
var errCannotHold = errors.New("the system does not take the rows")

// typeChecks gives each limit a table of its own, so that one refusal hides no other value.
func typeChecks(carry func(*trial, *connector.Table, []Row) error) []check {
	var checks []check
	for _, s := range samples() {
		checks = append(checks, check{"types/" + s.name + "/ordinary", func(tr *trial) error {
			rows := []Row{{ID: 1}}
			for _, value := range s.ordinary {
				rows = append(rows, Row{int64(len(rows) + 1), &value})
			}
			return carry(tr, newTable(s.typ), rows)
		}})
		for _, name := range slices.Sorted(maps.Keys(s.limits)) {
			checks = append(checks, check{"types/" + s.name + "/" + name, func(tr *trial) error {
				return tr.allowRefusal(carry(tr, newTable(s.typ), []Row{{1, new(s.limits[name])}}))
			}})
		}
	}
	return checks
}

func (tr *trial) allowRefusal(err error) error {
	refusal, refused := errors.AsType[*connector.ValueError](err)
	switch {
	case errors.Is(err, errCannotHold):
		return fmt.Errorf("%w: %w", errNotApplicable, err)
	case !refused:
		return err
	case connector.IsRetryable(err):
		return fmt.Errorf("a refused value is marked as retryable: %w", err)
	case refusal.Table == "" || refusal.Key == "" || !strings.EqualFold(refusal.Column, "v"):
		return fmt.Errorf("a refusal must name the table, the column and the row's key: %w", err)
	}
	tr.t.Logf("refused: %.300v", err)
	return nil
}
