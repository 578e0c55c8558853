package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/schema"
	"github.com/culvert-data/culvert/internal/transform"
)

// table takes columns as "name type". The first is the primary key.
func table(t testing.TB, specs ...string) *connector.Table {
	t.Helper()
	in := &connector.Table{ID: connector.TableID{Name: "t"}, Distinct: true}
	unnamed := map[string]connector.Kind{"unsigned": connector.Uint64, "numeric": connector.Numeric, "json": connector.JSON, "duration": connector.Duration}
	for _, spec := range specs {
		name, typeName, _ := strings.Cut(spec, " ")
		typ, err := schema.ParseTypeName(typeName)
		if kind, ok := unnamed[typeName]; ok {
			typ = kind.Type()
		} else if err != nil {
			t.Fatal(err)
		}
		in.Columns = append(in.Columns, connector.Column{Name: name, Type: typ})
	}
	in.PrimaryKey = in.ColumnNames()[:1]
	return in
}

// batch takes rows as "1|text|NULL", each perhaps after an operation such as "-U ".
// Its arrays are slices of longer ones, as a transform may get them.
func batch(t testing.TB, in *connector.Table, lines ...string) connector.Batch {
	t.Helper()
	builders := make([]*connector.ColumnBuilder, len(in.Columns))
	for i, c := range in.Columns {
		builders[i] = connector.NewColumnBuilder(c.Type)
	}
	var ops []connector.Op
	for _, line := range append(lines[len(lines)-1:], lines...) {
		if op := slices.Index([]string{"+I ", "-U ", "+U ", "-D "}, line[:min(3, len(line))]); op >= 0 {
			ops, line = append(ops, connector.Op(op)), line[3:]
		}
		for i, value := range strings.Split(line, "|") {
			if value == "NULL" {
				builders[i].AppendNull()
			} else if err := builders[i].AppendParsed([]byte(value)); err != nil {
				t.Fatal(err)
			}
		}
	}
	values := make([]arrow.Array, len(builders))
	for i, b := range builders {
		values[i] = b.Take()
	}
	return connector.NewBatch(in, values, ops).Slice(1, len(lines)+1)
}

func bind(in *connector.Table, query string) (step *transform.Step, warnings []string, err error) {
	env := transform.Env{Inputs: []string{"orders"}, Warn: func(_, message string) { warnings = append(warnings, message) }}
	q, err := Def.New(env, &Options{Query: query})
	if err == nil {
		step, err = q.Bind(in)
	}
	return step, warnings, err
}

func lines(b connector.Batch) (all []string) {
	for row := range b.Len() {
		values := make([]string, len(b.Table.Columns))
		for i, c := range b.Table.Columns {
			if values[i] = "NULL"; !columns.IsNull(b.Rows.Column(i), row) {
				values[i] = string(c.Type.AppendText(nil, b.Rows.Column(i), row))
			}
		}
		line := strings.Join(values, "|")
		if b.Ops != nil {
			line = b.Ops[row].Short() + " " + line
		}
		all = append(all, line)
	}
	return all
}

// run blanks the columns that the step says it does not need, as the planner may.
func run(b connector.Batch, query string) (got []string, err error) {
	step, _, err := bind(b.Table, query)
	if err != nil {
		return nil, err
	}
	values := slices.Clone(b.Rows.Columns())
	for i, c := range b.Table.Columns {
		if i > 0 && !slices.Contains(step.Reads, i) && !slices.Contains(step.Outputs[0].Origins, i) {
			values[i] = columns.Nulls(c.Type, b.Len())
		}
	}
	err = step.Apply(connector.NewBatch(b.Table, values, b.Ops), func(out connector.Batch) error {
		got = append(got, lines(out)...)
		return nil
	})
	return got, err
}

func expect(t *testing.T, b connector.Batch, query string, want ...string) {
	t.Helper()
	if got, err := run(b, query); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s\n got %q, %v\nwant %q", query, got, err, want)
	}
}

func expectError(t *testing.T, b connector.Batch, query string, want string) {
	t.Helper()
	if got, err := run(b, query); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s\n got %q, %v\nwant an error with %q", query, got, err, want)
	}
}

func TestSelect(t *testing.T) {
	b := batch(t, table(t, "id int", "Name string", "n int"), "1|ann|0", "2|NULL|5", "3|bo|NULL")
	expect(t, b, "select * from t where n > 0 or name = 'bo'", "2|NULL|5", "3|bo|NULL")
	expect(t, b, "select o.id + 1 id, id as `old id`, upper(o.NAME) from orders o -- note\n where id < 3;", "2|1|ANN", "3|2|NULL")
	expect(t, b, "select t.*, 'x' c, null d from t where id = 1", "1|ann|0|x|NULL")
	expect(t, b, "select id from t where n > 9")
	expect(t, b, "select 1 from t where null")
}

func TestRowsThatAreNotEvaluatedRaiseNoError(t *testing.T) {
	b := batch(t, table(t, "id int", "n int", "s string"), "1|0|x", "2|5|7", "3|NULL|NULL")
	expect(t, b, "select 10 / n from t where n <> 0", "2")
	expect(t, b, "select id from t where n <> 0 and 10 / n = 2", "2")
	expect(t, b, "select n = 0 or 10 / n = 3 from t", "true", "false", "NULL")
	expect(t, b, "select case when n = 0 then -1 when cast(s as int) = 7 then 10 / n end from t", "-1", "2", "NULL")
	expect(t, b, "select coalesce(nullif(n, 5), cast(s as int)) from t", "0", "7", "NULL")
	expect(t, b, "select case when id > 1 then (case when n > 0 or 1 / n = 1 then s end) else 'first' end from t", "first", "7", "NULL")
}

func TestFailuresNameTheRow(t *testing.T) {
	b := batch(t, table(t, "id int", "n int", "s string"), "1|1|1", "2|2147483647|2", "3|0|x")
	expectError(t, b, "select n + 1 as next from t where id > 1", "table t, column next, key id=2: line 1, column 10 of the query: +: the result does not fit int")
	expectError(t, b, "select s from t\nwhere cast(s as int) > 0", `table t, key id=3: line 2, column 7 of the query: CAST: cannot read "x" as int`)
	if _, err := run(b, "select 1 / n from t"); !errors.As(err, new(*connector.ValueError)) {
		t.Errorf("got %v, want a ValueError", err)
	}
}

func TestAllProblemsAreReported(t *testing.T) {
	in := table(t, "id int", "name string")
	_, _, err := bind(in, "select namx, my_udf(id) + 1 a,\n  upper(id) b, id, id from t where name")
	want := []string{
		`line 1, column 8 of the query: unknown column "namx"; did you mean "name"?`,
		"line 1, column 14 of the query: unknown function MY_UDF (user-defined functions are Java code",
		"line 2, column 9 of the query: in UPPER(s), s must be text, not int",
		`line 2, column 20 of the query: the result would have two columns named "id"`,
		"line 2, column 36 of the query: WHERE needs a condition, not string",
	}
	got := strings.Split(fmt.Sprint(err), "\n")
	if !slices.EqualFunc(got, want, func(got, want string) bool { return strings.HasPrefix(got, "query: "+want) }) {
		t.Errorf("got\n%v", err)
	}
	if !errors.As(err, new(*connector.OptionError)) {
		t.Error("the problems are not OptionErrors")
	}
	for query, want := range map[string]string{
		"select count(*) from t":                            "one row at a time",
		"select lpad(name) from t":                          "write LPAD(s, n[, pad])",
		`select id from t where name = "somebody"`:          "a string takes single quotes",
		"select des_encrypt('hunter2hunter2', name) from t": "name this column",
		"select x.* from t":                                 `unknown table "x"`,
		"select x from t lateral view explode(id) as x":     "EXPLODE needs an array, not int",
	} {
		if _, _, err := bind(in, query); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want one problem with %q", query, err, want)
		}
	}
}

func TestPatternsThatReadNothingAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		"yyyyMM": "no whole date", "MM-dd HH:mm": "no whole date", "yyyy-MM-dd hh:mm": "write H for",
		"yyyy-MM-dd hh:mm a": "", "yyyy-MM[-dd]": "", "yyyyDDD": "", "HH": "", "mm:ss": "no time of day", "yyyy-MM-dd[ HH:mm[XXX]]": "",
	} {
		_, _, err := bind(table(t, "s string"), "select to_date(s, '"+pattern+"') from t")
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	in := table(t, "id int", "s string")
	for query, want := range map[string]string{
		"select id from ORDERS":                 "",
		"select id from dual":                   "",
		"select id + 1 as id from t":            "the key (id) of table",
		"select s as id from t":                 "the key (id) of table",
		"select id + 1 as next from t":          "",
		"select id from other":                  "FROM names other",
		"select cast(s as varchar(3)) from t":   "has no effect",
		"select split(s, '.') from t":           "write '[.]'",
		"select trim(s, 'ab') from t":           "only the first character",
		"select week(date '2024-01-01') from t": "2.3.12",
	} {
		if _, warnings, err := bind(in, query); err != nil || len(warnings) != min(len(want), 1) || !strings.Contains(strings.Join(warnings, ""), want) {
			t.Errorf("%s: got %q, %v; want %q", query, warnings, err, want)
		}
	}
}

func TestWhatSurvives(t *testing.T) {
	in := table(t, "id int", "email string", "unused string", "n int", "flag boolean")
	in.Columns[1].Length, in.Columns[1].Comment, in.Columns[1].Native = 80, "login", connector.Native{System: "mysql", Type: "varchar(80)"}
	in.Indexes = []connector.Index{
		{Name: "by_email", Kind: connector.UniqueIndex, Columns: []connector.IndexColumn{{Name: "email"}}},
		{Name: "by_n", Kind: connector.PlainIndex, Columns: []connector.IndexColumn{{Name: "n"}}},
	}
	step, _, err := bind(in, "select email as login, id as k, n + 1 as n from t where flag")
	if err != nil {
		t.Fatal(err)
	}
	out, login := step.Outputs[0], in.Columns[1]
	login.Name = "login"
	if !slices.Equal(step.Reads, []int{3, 4}) || !slices.Equal(out.Origins, []int{1, 0, transform.Computed}) {
		t.Errorf("reads %v, origins %v", step.Reads, out.Origins)
	}
	if got := out.Table; !slices.Equal(got.PrimaryKey, []string{"k"}) || !got.Distinct || len(got.Indexes) != 1 ||
		!slices.Equal(got.UniqueKey(), []string{"login"}) || fmt.Sprint(got.Columns[0]) != fmt.Sprint(login) {
		t.Errorf("got %+v", got)
	}
	if step, _, _ = bind(in, "select id % 2 as id from t"); step.Outputs[0].Table.PrimaryKey != nil || step.Outputs[0].Table.Distinct {
		t.Error("a computed column stayed the key")
	}
	step, warnings, _ := bind(in, "select * from t lateral view explode(split(unused, ',')) as part")
	if got := step.Outputs[0].Table; got.PrimaryKey != nil || got.Distinct || got.UniqueKey() != nil || len(warnings) != 1 || in.UniqueKey() == nil {
		t.Errorf("after EXPLODE: %+v, warnings %q", got, warnings)
	}
}

func TestKindsThatOnlyDatabasesHave(t *testing.T) {
	in := table(t, "id unsigned", "n numeric", "j json", "d duration", "at timestamp_tz", "nothing null")
	b := batch(t, in, `18446744073709551615|1.50|{"a": 1}|-838:59:59|2024-01-01 00:00:00Z|NULL`, `1|NaN|[]|10:30:00|infinity|NULL`)
	expect(t, b, "select id + 1, coalesce(id, id), id > 9223372036854775807, -id from t",
		"18446744073709551616|18446744073709551615|true|-18446744073709551615", "2|1|false|-1")
	expectError(t, b, "select cast(id as bigint) from t", "18446744073709551615 does not fit bigint")
	expect(t, b, "select n > 2, cast(n as double), abs(n), length(j), j || '' from t", `false|1.5|1.50|8|{"a": 1}`, "true|NaN|NaN|2|[]")
	expectError(t, b, "select n * 2 from t", "key id=1")
	expect(t, b, "select d < '00:00:00', cast(d as string) from t", "true|-838:59:59", "false|10:30")
	expectError(t, b, "select hour(d) from t", "-838:59:59 is not a time of day")
	expect(t, b, "select at > '2024-01-01T00:30:00+01:00', cast(at as date), nothing is null, nothing + 1, coalesce(nothing, 'x') from t",
		"true|2024-01-01|true|NULL|x", "true|infinity|true|NULL|x")
}

func TestNestedValues(t *testing.T) {
	in := table(t, "id int", "a array<int>", "m map<string,int>", "byNumber map<tinyint,string>", "r int")
	in.Columns[4].Type = connector.RowOf(connector.Field{Name: "tags", Type: in.Columns[2].Type}, connector.Field{Name: "x", Type: connector.String.Type()})
	b := batch(t, in, `1|[5,6]|{"k":1}|{"1":"one"}|{"tags":{"deep":9},"x":"a"}`, `257|NULL|{}|{"1":"one"}|NULL`, `0|[]|NULL|NULL|{"x":"c"}`)
	expect(t, b, "select a[id], array_max(a), m.k, m['z'], byNumber[id], r.tags.deep, t.r.X, r.tags from t",
		`6|6|1|NULL|one|9|a|{"deep":9}`, "NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL", "NULL|NULL|NULL|NULL|NULL|NULL|c|NULL")
	expect(t, b, "select coalesce(a, array(id)), array(r)[0].x from t", "[5,6]|a", "[257]|NULL", "[]|c")
}

func TestPatternsFromAColumn(t *testing.T) {
	b := batch(t, table(t, "id int", "s string", "p string"), "1|abc|a.c", "2|a_c|a_c", "3|abc|a_c", "4|abc|(")
	expect(t, b, "select s like p, regexp_like(s, p), regexp_replace(s, p, p) from t where id < 4", "false|true|a.c", "true|true|a_c", "true|false|abc")
	expectError(t, b, "select regexp_like(s, p) from t", "key id=4")
}

func TestManyBranchesAreComputedInPieces(t *testing.T) {
	var rows []string
	query := "select case id"
	for i := range 3000 {
		rows = append(rows, fmt.Sprint(i))
		query += fmt.Sprintf(" when %d then cast(id as decimal(20,0))", i)
	}
	b := batch(t, table(t, "id int"), rows...)
	step, _, err := bind(b.Table, query+" end from t")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	err = step.Apply(b, func(out connector.Batch) error {
		if got = append(got, lines(out)...); out.Len() == b.Len() {
			t.Error("the values of all branches were held at once")
		}
		return nil
	})
	if err != nil || !slices.Equal(got, rows) {
		t.Errorf("got %d rows, %v", len(got), err)
	}
}

func TestLongValuesAreComputedInPieces(t *testing.T) {
	var rows []string
	for i := range 21 {
		rows = append(rows, fmt.Sprintf("-U %d", i), fmt.Sprintf("+U %d", i))
	}
	b := batch(t, table(t, "id int"), rows...)
	step, _, err := bind(b.Table, "select id, space(2000000 + id) from t")
	if err != nil {
		t.Fatal(err)
	}
	var next int32
	err = step.Apply(b, func(out connector.Batch) error {
		if size := columns.Size(out); size > 33<<20 || out.Op(0) != connector.UpdateBefore {
			t.Errorf("a batch of %d bytes starts with %s", size, out.Op(0))
		}
		for _, id := range columns.Values[int32](out.Rows.Column(0)) {
			if next++; id != (next-1)/2 {
				t.Errorf("row %d has id %d", next, id)
			}
		}
		return nil
	})
	if err != nil || next != 42 {
		t.Errorf("%d rows, %v", next, err)
	}
}

func FuzzQuery(f *testing.F) {
	in := table(f, "id int", "s string", "d decimal(38,18)", "x double", "at timestamp", "a array<string>", "m map<string,int>", "n numeric", "u unsigned", "b boolean")
	b := batch(f, in, `1|añb|-99999999999999999999.5|1e308|infinity|["a",null]|{"k":1}|NaN|18446744073709551615|true`,
		"-2147483648|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL", `0||0|NaN|2024-02-29 23:59:59|[]|{}|-0.5|0|false`)
	for _, seed := range []string{
		"select id * d / u % n, round(x, id), ceil(d), mod(x, d) from t where b or s like '%_a' escape '!'",
		"select case id when 1 then s else null end, coalesce(a, array(s))[0], m.k from t lateral view outer explode(a) as e",
		"select dateadd(at, id, 'MONTH'), extract(week from at at time zone 'UTC+8'), try_cast(s as decimal(5,2)) from t",
		"select lpad(s, id, s), regexp_substr(s, s, id), concat_ws(s, a, m), e from t lateral view explode(split(s)) as e where id in (1,2,3,4)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(_ *testing.T, query string) { _, _ = run(b, query) })
}
