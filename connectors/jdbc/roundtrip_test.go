package jdbc

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/dbtest"
	"github.com/culvert-data/culvert/internal/scalar"
)

// domain is the values of one type that all four databases hold.
type domain struct {
	typ    connector.Type
	limits []string
	random func(*rand.Rand) string
}

func domains() []domain {
	integer := func(bits int) func(*rand.Rand) string {
		return func(r *rand.Rand) string { return fmt.Sprint(int64(r.Uint64()) >> (64 - 1 - r.IntN(bits))) }
	}
	decimal := func(precision, scale int) domain {
		digits := func(r *rand.Rand, n int) string {
			text := []byte(strings.Repeat("0", n))
			for i := r.IntN(n + 1); i < n-r.IntN(n+1)/2; i++ {
				text[i] += byte(r.IntN(10))
			}
			return string(text)
		}
		most := strings.Repeat("9", precision-scale) + "." + strings.Repeat("9", scale)
		return domain{connector.DecimalOf(precision, scale), []string{"0.0", most, "-" + most, "0." + strings.Repeat("0", scale-1) + "1"},
			func(r *rand.Rand) string {
				return "-"[r.IntN(2):] + digits(r, precision-scale) + "." + digits(r, scale-1) + "1"
			}}
	}
	between := func(r *rand.Rand, from, to int64) int64 { return from + r.Int64N(to-from) }
	first, last := scalar.Days(1, 1, 1), scalar.Days(9999, 12, 31)
	alphabet := []rune("ab '\"\\\t\n\r,;%_?é山🦉\x01\x1a\u2028N")
	return []domain{
		{connector.Bool.Type(), []string{"true", "false"}, func(r *rand.Rand) string { return fmt.Sprint(r.IntN(2) == 0) }},
		{connector.Int8.Type(), []string{"-128", "127"}, integer(8)},
		{connector.Int16.Type(), []string{"-32768", "32767"}, integer(16)},
		{connector.Int32.Type(), []string{"-2147483648", "2147483647"}, integer(32)},
		{connector.Int64.Type(), []string{"-9223372036854775808", "9223372036854775807"}, integer(64)},
		{connector.Uint64.Type(), []string{"0", "18446744073709551615"}, func(r *rand.Rand) string { return fmt.Sprint(r.Uint64()) }},
		{connector.Float32.Type(), []string{"3.4028235e38", "-1e-45", "7.038531e-26"}, func(r *rand.Rand) string {
			return fmt.Sprint(math.Float32frombits(r.Uint32N(0x7f800000)))
		}},
		{connector.Float64.Type(), []string{"1.7976931348623157e308", "-5e-324", "0.1"}, func(r *rand.Rand) string {
			return fmt.Sprint(math.Float64frombits(r.Uint64N(0x7ff << 52)))
		}},
		decimal(10, 2), decimal(15, 7), decimal(38, 9), decimal(38, 30),
		{connector.String.Type(), []string{"", " ", `\N`, "NULL", "007", `\`}, func(r *rand.Rand) string {
			text := make([]rune, r.IntN(40))
			for i := range text {
				text[i] = alphabet[r.IntN(len(alphabet))]
			}
			return string(text)
		}},
		{connector.JSON.Type(), []string{"null", `"é\\\""`, "[18446744073709551615]", "1.5"}, func(r *rand.Rand) string { return fmt.Sprintf(`{"a":[%d,true]}`, r.Int64()) }},
		{connector.Bytes.Type(), []string{"", "AA==", "XE4="}, func(r *rand.Rand) string {
			raw := make([]byte, r.IntN(60))
			for i := range raw {
				raw[i] = byte(r.UintN(256))
			}
			return base64.StdEncoding.EncodeToString(raw)
		}},
		{connector.Date.Type(), []string{"0001-01-01", "9999-12-31", "1582-10-10"}, func(r *rand.Rand) string {
			return string(scalar.AppendDate(nil, int32(between(r, first, last))))
		}},
		{connector.Time.Type(), []string{"00:00:00", "23:59:59.999999", "24:00:00"}, func(r *rand.Rand) string {
			return string(scalar.AppendClock(nil, r.Int64N(scalar.MicrosPerDay)))
		}},
		{connector.Duration.Type(), []string{"-838:59:59", "838:59:59", "-00:00:00.000001"}, func(r *rand.Rand) string {
			return string(scalar.AppendClock(nil, between(r, -30*scalar.MicrosPerDay, 30*scalar.MicrosPerDay)))
		}},
		{connector.Timestamp.Type(), []string{"0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"}, func(r *rand.Rand) string {
			return string(scalar.AppendTimestamp(nil, between(r, first*scalar.MicrosPerDay, last*scalar.MicrosPerDay)))
		}},
		{connector.TimestampTZ.Type(), []string{"1970-01-01 00:00:01Z", "2038-01-19 03:14:07.999999Z"}, func(r *rand.Rand) string {
			return string(scalar.AppendTimestamp(nil, between(r, 1e6, 2e15))) + "Z"
		}},
	}
}

// Rows go from each database into tables created in each other, by insert and then by merge, and back
// into the original columns. The independent client must then see what it first stored.
func TestEveryTypeBetweenEachPair(t *testing.T) {
	const seed, rows = 20240229, 150
	dbtest.Each(t, func(t *testing.T, from *dbtest.DB) {
		r := rand.New(rand.NewPCG(seed, 0))
		definitions, selected, tuples := []string{"id bigint NOT NULL PRIMARY KEY"}, []string{"id"}, make([]string, rows)
		for i, d := range domains() {
			name := fmt.Sprint("c", i)
			definitions = append(definitions, name+" "+nativeType(from.Kind, d.typ))
			if from.Kind == dbtest.SQLite {
				name = "quote(" + name + ")"
			} else if d.typ.Kind == connector.Float32 {
				name += " * 1e0"
			}
			selected = append(selected, name)
			for row := range tuples {
				value := new(d.random(r))
				if row < len(d.limits) {
					value = &d.limits[row]
				} else if r.IntN(8) == 0 {
					value = nil
				}
				if value != nil && d.typ.Kind == connector.Decimal {
					value = new(canonical(d.typ, value))
				}
				tuples[row] += ", " + literal(from.Kind, d.typ, value)
			}
		}
		for row := range tuples {
			tuples[row] = fmt.Sprintf("(%d%s)", row, tuples[row])
		}
		from.Run(fmt.Sprintf("CREATE TABLE every (%s); INSERT INTO every VALUES %s", strings.Join(definitions, ", "), strings.Join(tuples, ", ")))
		query := "SELECT " + strings.Join(selected, ", ") + " FROM every ORDER BY id"
		// MySQL prints JSON in its own way.
		read := func() []string {
			return strings.Split(strings.NewReplacer(`": `, `":`, ", t", ",t").Replace(strings.Join(from.Rows(query), "\x00")), "\x00")
		}
		want := read()
		for _, kind := range []dbtest.Kind{dbtest.MySQL, dbtest.MariaDB, dbtest.Postgres, dbtest.SQLite} {
			to := dbtest.New(t, kind)
			for _, pass := range []string{"insert", "merge"} {
				mustTransfer(t, from, "table_path = every, split.size = 40", to, "")
				from.Run("DELETE FROM every")
				mustTransfer(t, to, "table_path = every", from, "")
				t.Logf("seed %d, by %s through %s", seed, pass, kind)
				wantEqual(t, read(), want...)
				to.Run("UPDATE every SET c3 = 0, c12 = 'stale', c14 = NULL")
			}
		}
	})
}
