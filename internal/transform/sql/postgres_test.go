package sql

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
)

// grammar maps each type to the ways to write one; <type> stands for a smaller expression.
// Where the dialects spell one thing differently, PostgreSQL's spelling follows " ~~ ", with $1 for the first operand.
// The first entry lists the leaves. No expression can fail, so that the order of evaluation does not matter.
var grammar = map[string][]string{
	"small": {"j;k;0;1;2;3;7", "abs(<small>)", "(<int> % 6)"},
	"int": {"i;j;k;0;-1;12;cast(null as int)",
		"(<int> + <int>)", "(<int> - <int>)", "(<int> * <small>)", "(<int> / nullif(<int>, 0))", "(<int> % nullif(<int>, 0))", "mod(<int>, 7)", "(- <int>)", "abs(<int>)",
		"length(<text>)", "octet_length(<text>)", "position(coalesce(<text>, '') in coalesce(<text>, ''))", "nullif(<int>, <int>)", "coalesce(<int>, <int>)",
		"case when <bool> then <int> when <bool> then <int> else <int> end", "case <small> when 1 then <int> when <small> then <int> end",
		"sign(<decimal>) ~~ sign($1)::int", "ceil(d) ~~ ceil(d)::int", "floor(x) ~~ floor(x)::int", "cast(d as int) ~~ trunc(d)::int", "cast(<bool> as int)",
		"year(<date>) ~~ extract(year from $1)::int", "quarter(<moment>) ~~ extract(quarter from $1)::int", "day_of_year(<date>) ~~ extract(doy from $1)::int",
		"day_of_week(<date>) ~~ extract(isodow from $1)::int", "extract(isoyear from <date>) ~~ extract(isoyear from $1)::int", "minute(<moment>) ~~ extract(minute from $1)::int",
		"datediff(<date>, <date>) ~~ ($2 - $1)", "datediff(<moment>, <moment>, 'DAYTIME') ~~ trunc(extract(epoch from $2 - $1) / 86400)::int",
		"datediff(<date>, <date>, 'YEAR') ~~ extract(year from age($2::timestamp, $1::timestamp))::int"},
	"decimal": {"d;e;n;cast(-0.5 as decimal(3,2))",
		"(<decimal> + <decimal>)", "(<decimal> - <decimal>)", "(<decimal> - big)", "(d * d)", "(e * e)", "(n * d)", "(e * j)", "(<decimal> * 1.5)", "(<int> + <decimal>)", "(- <decimal>)", "abs(<decimal>)",
		"(<decimal> % nullif(<decimal>, 0))", "(d / nullif(j, 0)) ~~ round(d::numeric(99,60) / nullif(j, 0), 2)", "(e / nullif(d, 0)) ~~ round(e::numeric(99,60) / nullif(d, 0), 10)",
		"(d / nullif(e, 0)) ~~ round(d::numeric(99,60) / nullif(e, 0), 10)",
		"round(<decimal>, 1)", "round(<decimal>, -2)", "round(<decimal>, coalesce(j, 0))", "trunc(<decimal>, 3)", "ceil(<decimal>, 0) ~~ ceil($1)", "floor(<decimal>, 0) ~~ floor($1)",
		"cast(<decimal> as decimal(60,3))", "cast(e as decimal(25,4))", "cast(cast(d as varchar) as decimal(9,1))", "coalesce(<decimal>, <decimal>)", "case when <bool> then <decimal> else <int> end"},
	"double": {"x;y;cast(0.1 as double precision)",
		"(<double> + <double>)", "(<double> - <int>)", "(<double> * <double>)", "(<double> / nullif(y, 0))", "abs(<double>)", "sqrt(abs(<double>))",
		"cast(<decimal> as double precision)", "ceil(<double>, 0) ~~ ceil($1)", "round(x, 2) ~~ round(x::text::numeric, 2)::float8", "coalesce(<double>, <int>)"},
	"text": {"s;u;'';'a';'ab';'é'",
		"concat(<text>, <int>, <text>)", "concat_ws('-', <text>, <text>)", "left(<text>, abs(<small>))", "right(<text>, abs(<small>))", "replace(<text>, coalesce(<text>, ''), 'xy')",
		"substring(<text>, 1 + abs(<small>), 2) ~~ nullif(substring($1, 1 + abs($2), 2), '')", "lpad(<text>, <small>, '*')", "rpad(<text>, <small>)", "trim(<text>)", "ltrim(<text>, 'a')",
		"trim(trailing 'b' from <text>)", "repeat(<text>, <small>)", "translate(<text>, 'aé', 'éZ')", `upper(<text>) ~~ (upper($1 collate "und-x-icu") collate "C")`, `lower(<text>) ~~ (lower($1 collate "und-x-icu") collate "C")`,
		"cast(<int> as varchar)", "cast(d as varchar)", "cast(<date> as varchar)", "coalesce(<text>, <text>)", "case when <bool> then <text> end", "regexp_replace(<text>, '[ab]+', '#') ~~ regexp_replace($1, '[ab]+', '#', 'g')",
		"formatdatetime(<moment>, 'EEE yyyy/MM/dd hh:mm:ss.SSS a') ~~ to_char($1, 'Dy YYYY/MM/DD HH12:MI:SS.MS AM')"},
	"date": {"born;date '2024-02-29'", "cast(<moment> as date)", "dateadd(<date>, <small>) ~~ ($1 + $2::int)", "dateadd(<date>, <small>, 'MONTH') ~~ ($1 + $2 * interval '1 month')::date", "coalesce(<date>, <date>)"},
	"moment": {"seen;timestamp '1999-12-31 23:59:59.5'", "cast(<date> as timestamp)", "dateadd(<moment>, <int>, 'MINUTE') ~~ ($1 + $2 * interval '1 minute')",
		"dateadd(<moment>, <small>, 'YEAR') ~~ ($1 + $2 * interval '1 year')", "date_trunc(<moment>, 'WEEK') ~~ date_trunc('week', $1)", "date_trunc(<moment>, 'HOUR') ~~ date_trunc('hour', $1)", "date_trunc(<moment>, 'QUARTER') ~~ date_trunc('quarter', $1)"},
	"bool": {"flag;true;cast(null as boolean);(j > 0);(k = j)",
		"(<bool> and <bool>)", "(<bool> or <bool>)", "(<bool> or <bool> and not <bool>)", "(not <bool>)", "(<bool> is not false)", "(<bool> = <bool>)", "(<text> is null)",
		"(<int> < <int>)", "(<int> <> <int>)", "(<decimal> >= <decimal>)", "(<decimal> = <int>)", "(big > 1.5)", "(<double> <= <double>)", "(<double> > <int>)", "(<text> = <text>)", "(<text> < <text>)", "(<text> != <text>)",
		"(<date> <= <moment>)", "(<moment> > '2001-02-03 04:05:06')", "(<int> between <int> and <int>)", "(<decimal> not between -1 and 100.5)",
		"(<int> in (<int>, <int>))", "(<small> not in (1, 2, 3, 5, 7))", "(<small> in (0, 1, 2, null))", "(<text> in ('', 'a', 'b', 'ab'))", "(d in (0, 1, 0.5, -0.5))", "(<text> like <text>)", "(<text> not like '%a_%b%')"},
}

var operand = regexp.MustCompile(`<[a-z]+>`)

func generate(random *rand.Rand, grammar map[string][]string, kind string, depth int) (ours, theirs string) {
	ways := grammar[kind]
	if depth == 0 || random.IntN(6) == 0 {
		leaves := strings.Split(ways[0], ";")
		leaf := leaves[random.IntN(len(leaves))]
		if leaf[0] == '\'' {
			return leaf, "(" + leaf + `::text collate "C")`
		}
		return leaf, leaf
	}
	ours, theirs, differs := strings.Cut(ways[1+random.IntN(len(ways)-1)], " ~~ ")
	if n := 0; !differs {
		theirs = operand.ReplaceAllStringFunc(ours, func(string) string { n++; return fmt.Sprint("$", n) })
	}
	n := 0
	ours = operand.ReplaceAllStringFunc(ours, func(kind string) string {
		inner, theirInner := generate(random, grammar, strings.Trim(kind, "<>"), depth-1)
		n++
		theirs = strings.ReplaceAll(theirs, fmt.Sprint("$", n), "("+theirInner+")")
		return inner
	})
	return ours, theirs
}

// inPostgres copies a batch to the temporary table t.
func inPostgres(t *testing.T, b connector.Batch) *pgx.Conn {
	t.Helper()
	address := os.Getenv("CULVERT_TEST_POSTGRES")
	if address == "" {
		t.Fatal(`CULVERT_TEST_POSTGRES is not set; run eval "$(scripts/servers up postgres)"`)
	}
	conn, err := pgx.Connect(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	var declared []string
	spelling := strings.NewReplacer("string", `text collate "C"`, "double", "float8")
	for _, c := range b.Table.Columns {
		declared = append(declared, c.Name+" "+spelling.Replace(c.Type.String()))
	}
	if _, err := conn.Exec(t.Context(), "set jit = off; create temporary table t ("+strings.Join(declared, ", ")+")"); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Join(lines(b), "\n")), "copy t from stdin (delimiter '|', null 'NULL')"); err != nil {
		t.Fatal(err)
	}
	return conn
}

func askPostgres(t *testing.T, conn *pgx.Conn, expression, rest string) ([]string, error) {
	rows, _ := conn.Query(t.Context(), "select coalesce(("+expression+")::text, 'NULL') from t "+rest+" order by id", pgx.QueryExecModeSimpleProtocol)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func randomRows(t *testing.T, random *rand.Rand) connector.Batch {
	digits := func(most int) string {
		return strconv.FormatUint(random.Uint64N(uint64(math.Pow10(random.IntN(most+1)))), 10)
	}
	number := func(whole, places int) string {
		return []string{"", "-"}[random.IntN(2)] + digits(whole) + "." + digits(places)
	}
	word := func() (s string) {
		for range random.IntN(6) {
			s += []string{"a", "b", "a", "B", " ", "%", "_", "é", "😀"}[random.IntN(9)]
		}
		return s
	}
	var rows []string
	for id := range 40 {
		seen := scalar.AppendTimestamp(nil, random.Int64N(4e15)-1e15)
		born := scalar.AppendDate(nil, random.Int32N(30_000)-5_000)
		row := []string{fmt.Sprint(random.IntN(2001) - 1000), fmt.Sprint(random.IntN(9) - 3), fmt.Sprint(random.IntN(4)), fmt.Sprint(int64(random.Uint64()) >> random.IntN(64)),
			number(4, 2), number(8, 10), number(19, 19) + digits(9), number(3, 4), number(1, 15), word(), word(), fmt.Sprint(id%3 == 0), string(born), string(seen)}
		for i := range row {
			if random.IntN(8) == 0 {
				row[i] = "NULL"
			}
		}
		rows = append(rows, fmt.Sprint(id, "|", strings.Join(row, "|")))
	}
	return batch(t, table(t, "id int", "i int", "j smallint", "k int", "big bigint", "d decimal(8,2)", "e decimal(24,10)", "n numeric",
		"x double", "y double", "s string", "u string", "flag boolean", "born date", "seen timestamp"), rows...)
}

func sameValue(kind string) func(ours, theirs string) bool {
	return func(ours, theirs string) bool {
		switch kind {
		case "decimal":
			return scalar.SameNumber([]byte(ours), []byte(theirs))
		case "double":
			a, errA := strconv.ParseFloat(ours, 64)
			b, errB := strconv.ParseFloat(theirs, 64)
			return ours == theirs || (errA == nil && errB == nil && a == b)
		case "moment":
			return strings.TrimRight(ours, "0") == strings.TrimRight(theirs, "0")
		}
		return ours == theirs
	}
}

func TestAgreesWithPostgres(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := randomRows(t, random)
		conn := inPostgres(t, b)
		for range 1000 {
			kind := []string{"int", "decimal", "decimal", "double", "text", "date", "moment", "bool", "bool"}[random.IntN(9)]
			ours, theirs := generate(random, grammar, kind, 4)
			ourFilter, theirFilter := generate(random, grammar, "bool", 2*random.IntN(2))
			query := "select " + ours + " from t where id < 20 or " + ourFilter
			want, err := askPostgres(t, conn, theirs, "where id < 20 or "+theirFilter)
			if err != nil {
				t.Fatalf("seed %d: PostgreSQL: %s: %v", seed, theirs, err)
			}
			if got, err := run(b, query); err != nil || !slices.EqualFunc(got, want, sameValue(kind)) {
				t.Fatalf("seed %d: %s\n got %q, %v\nwant %q", seed, query, got, err, want)
			}
		}
	}
}

func TestFailsWherePostgresDoes(t *testing.T) {
	limits := map[string][]string{"n": {"i;j;big;1;-1;2;46341", "(<n> + <n>)", "(<n> - <n>)", "(<n> * <n>)", "(<n> / <n>)", "(<n> % <n>)", "(- <n>)", "abs(<n>)", "cast(<n> as int)", "cast(<n> as bigint)"}}
	b := batch(t, table(t, "id int", "i int", "j int", "big bigint"),
		"0|2147483647|0|9223372036854775807", "1|-2147483648|-1|-9223372036854775808", "2|46340|1|3037000500", "3|-7|3|-4294967296")
	conn, random, failures := inPostgres(t, b), rand.New(rand.NewPCG(1, 1)), 0
	for range 2000 {
		expression, _ := generate(random, limits, "n", 2)
		filter := fmt.Sprint("where id = ", random.IntN(b.Len()))
		want, theirErr := askPostgres(t, conn, expression, filter)
		if refusal := new(pgconn.PgError); theirErr != nil && (!errors.As(theirErr, &refusal) || refusal.Code[:2] != "22") {
			t.Fatalf("PostgreSQL: %s: %v", expression, theirErr)
		} else if theirErr != nil {
			failures++
		}
		if got, err := run(b, "select "+expression+" from t "+filter); (err == nil) != (theirErr == nil) || !slices.Equal(got, want) {
			t.Fatalf("%s %s\n got %q, %v\nwant %q, %v", expression, filter, got, err, want, theirErr)
		}
	}
	if failures < 100 {
		t.Errorf("only %d expressions met a limit", failures)
	}
}

// PostgreSQL's numeric functions give as many digits as are asked for, and so the nearest double.
// Its trigonometry is the C library's, which may be a unit off.
func TestRealFunctionsAreNearest(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var rows []string
	for id := range 500 {
		// Binary fractions this short have the same value as doubles and as decimals.
		x := math.Ldexp(float64(1+random.IntN(1<<20)), -14-random.IntN(7))
		rows = append(rows, fmt.Sprintf("%d|%.20f", id, x))
	}
	b := batch(t, table(t, "id int", "x decimal(38,20)"), rows...)
	conn := inPostgres(t, b)
	const long = "x::numeric(80,60)"
	for ours, theirs := range map[string]string{
		"exp(x)": "exp(" + long + ")", "ln(x)": "ln(" + long + ")", "log10(x)": "log(" + long + ")", "power(x, -2.75)": "power(" + long + ", -2.75)",
		"sinh(x)": "(exp(" + long + ") - exp(-" + long + ")) / 2", "cosh(x)": "(exp(" + long + ") + exp(-" + long + ")) / 2", "tanh(x)": "1 - 2 / (exp(2 * " + long + ") + 1)",
		"sin(x)": "", "cos(x)": "", "tan(x)": "", "atan(x)": "", "asin(x * 0.015625)": "", "acos(x * 0.015625)": "", "atan2(x, -3)": "",
	} {
		allowed := 0
		if theirs == "" {
			theirs, allowed = ours, len(rows)/50
		}
		want, err := askPostgres(t, conn, "("+theirs+")::float8", "")
		got, ourErr := run(b, "select "+ours+" from t")
		if err != nil || ourErr != nil {
			t.Fatal(ours, err, ourErr)
		}
		for i := range want {
			a, _ := strconv.ParseFloat(got[i], 64)
			b, _ := strconv.ParseFloat(want[i], 64)
			if a == b {
				continue
			}
			if allowed--; allowed < 0 || math.Nextafter(a, b) != b {
				t.Fatalf("%s of row %s: got %v, want %v", ours, rows[i], a, b)
			}
		}
	}
}
