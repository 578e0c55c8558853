package job_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connectors/fake"
	"github.com/culvert-data/culvert/internal/job"
	"github.com/culvert-data/culvert/internal/jobtest"
	transforms "github.com/culvert-data/culvert/internal/transform/all"
)

func run(t *testing.T, text string, more ...connector.Definition) (jobtest.Result, error) {
	t.Helper()
	result, err := jobtest.Run(t, text, jobtest.With{Connectors: append(more, fake.Source), Transforms: transforms.Definitions()})
	slices.Sort(result.Rows)
	return result, err
}

// numbers is a source of one row.
func numbers(n int, more string) string {
	return fmt.Sprintf("FakeSource { schema { fields { n = int } }, rows = [{kind = INSERT, fields = [%d]}], %s }\n", n, more)
}

func double(more string) string {
	return "Sql { query = \"select n * 2 as n from dual\", " + more + " }\n"
}

func sections(sources, transforms, sinks string) string {
	return "source {\n" + sources + "}\ntransform {\n" + transforms + "}\nsink {\n" + sinks + "}"
}

func TestWiring(t *testing.T) {
	for _, c := range []struct{ name, text, rows, warning string }{
		{"a named transform is not bypassed", sections(numbers(1, ""), double("plugin_output = t"), "Capture {}"), "2", ""},
		{"a wrong name only warns", sections(numbers(1, ""), double(""), "Capture { source_table_name = x }"), "2", `8:11: sink Capture: nothing has the plugin_output "x"`},
		{"one read feeds many sinks", sections(numbers(1, ""), "", "Capture {}\nCapture {}"), "1 1", ""},
		{"a union", sections(numbers(1, "plugin_output = a")+numbers(5, "result_table_name = b"), "", "Capture { plugin_input = [a, b] }"), "1 5", ""},
		{"transforms in any order, in a diamond", sections(numbers(1, "plugin_output = a"),
			double("plugin_input = b, plugin_output = c")+double("plugin_input = a, plugin_output = b"), `Capture { plugin_input = "a, c" }`), "1 4", ""},
		{"a table that does not match passes", sections(numbers(1, ""), double(`table_match_regex = "x.*"`), "Capture {}"), "1", "apply to none of the tables"},
		{"a table without an entry gets the defaults", sections(numbers(1, "plugin_output = a"),
			"RowKindExtractor { table_transform = [{table_path = b, transform_type = FULL}] }", "Capture {}"), "1|+I", "no table is called b"},
		{"table_transform replaces the block's options", sections(numbers(1, "plugin_output = a"),
			double(`table_transform = [{table_path = a, query = "select n + 9 as n from a"}]`), "Capture {}"), "10", "apply to none"},
	} {
		result, err := run(t, c.text)
		warnings := strings.Join(result.Warnings, "\n")
		if rows := strings.Join(result.Rows, " "); err != nil || rows != c.rows || !strings.Contains(warnings, c.warning) || (c.warning == "" && warnings != "") {
			t.Errorf("%s: rows %q, warnings %q, %v", c.name, rows, warnings, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	two := numbers(1, "plugin_output = a") + numbers(2, "plugin_output = b")
	for want, text := range map[string]string{
		"the job has no sink":          "source {" + numbers(1, "") + "}",
		`unknown section "transforms"`: sections(numbers(1, ""), "", "Capture {}") + "\ntransforms { Sql {} }",
		"would be bypassed":            sections(numbers(1, "plugin_output = a"), double("plugin_output = b"), "Capture { plugin_input = a }"),
		`nothing reads "b"`:            sections(two, "", "Capture { plugin_input = a }"),
		"plugin_input is required":     sections(two, "", "Capture {}"),
		"is already used on line 2":    sections(two+numbers(3, "plugin_output = a"), "", "Capture { plugin_input = [a, b] }"),
		"in a circle": sections(numbers(1, "plugin_output = a"),
			double("plugin_input = [a, c], plugin_output = b")+double("plugin_input = b, plugin_output = c"), "Capture { plugin_input = c }"),
		"have n int and n string": sections(numbers(1, "plugin_output = a")+"FakeSource { schema.fields { n = string }, plugin_output = b }", "", "Capture { plugin_input = [a, b] }"),
		"only base64 is built in": "env { shade.identifier = rot13 }\n" + sections(numbers(1, ""), "", "Capture {}"),
	} {
		if _, err := run(t, text); !errors.As(err, new(job.InvalidError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestParseVariables(t *testing.T) {
	got, err := job.ParseVariables([]string{`a=1,b=[x,y=2],c="p,q=r"`, "d=x y,z", "e=", "url=h?u=1&p=2"})
	want := map[string]string{"a": "1", "b": "[x,y=2]", "c": "p,q=r", "d": "x y,z", "e": "", "url": "h?u=1&p=2"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{"novalue", "table_name=t"} {
		if _, err := job.ParseVariables([]string{bad}); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

type echoOptions struct {
	Password connector.Secret `opt:"password"`
	User     string           `opt:"user"`
	Table    string           `opt:"table" placeholders:"true"`
}

func TestVariablesAndShade(t *testing.T) {
	var got echoOptions
	echo := connector.DefineSink("Echo", "", func(_ connector.Env, o echoOptions) (connector.Sink, error) { got = o; return nil, nil })
	load := func(env, options string) error {
		_, err := job.Load(job.Input{
			File: "job.conf", Text: []byte("env { " + env + " }\n" + sections(numbers(1, ""), "", "Echo { "+options+" }")),
			Variables:   map[string]string{"v": `a"} ${w}`, "w": "i", "empty": ""},
			Environment: func(name string) (string, bool) { return "env", name == "w" },
		}, job.Registry{Connectors: []connector.Definition{echo, fake.Source}})
		return err
	}
	for _, c := range []struct {
		env, options string
		want         echoOptions
	}{
		{"", `password = ${v}, user = "${v}"`, echoOptions{Password: `a"} ${w}`, User: `a"} ${w}`}},
		{"", `password = ${w}, user = "${w}"`, echoOptions{Password: "env", User: "i"}},
		{"", `user = "${empty: d }${none:}${none}", table = "${schema_name:x}"`, echoOptions{User: "d${none}", Table: "${schema_name:x}"}},
		{"shade.identifier = base64", `password = "cHc=", user = "cHc="`, echoOptions{Password: "pw", User: "cHc="}},
		{"shade { identifier = base64, options = [user] }", `user = "cHc="`, echoOptions{User: "pw"}},
	} {
		if err := load(c.env, c.options); err != nil || got != c.want {
			t.Errorf("%s: got %q %+v, %v", c.options, string(got.Password), got, err)
		}
	}
	if err := load("", `user = "${table_name}"`); err == nil || !strings.Contains(err.Error(), "takes no placeholder") {
		t.Errorf("a placeholder that would stay text: %v", err)
	}
}

// wide emits one row, in which column i holds i, and records the columns that it was asked for.
type wide struct {
	table *connector.Table
	read  []int
}

func (w *wide) Tables(context.Context) ([]*connector.Table, error) {
	w.table = &connector.Table{ID: connector.TableID{Name: "wide"}, PrimaryKey: []string{"b"}}
	for i, name := range []string{"a", "b", "c", "d", "e"} {
		w.table.Columns, w.read = append(w.table.Columns, connector.Column{Name: name, Type: connector.Int32.Type()}), append(w.read, i)
	}
	return []*connector.Table{w.table}, nil
}

func (w *wide) Project(t *connector.Table, columns []int) *connector.Table {
	w.table, w.read = t.Clone(), columns
	w.table.Columns = nil
	for _, i := range columns {
		w.table.Columns = append(w.table.Columns, t.Columns[i])
	}
	return w.table
}

func (w *wide) Plan(context.Context, []byte, []int) (connector.Plan[int], error) {
	return connector.Plan[int]{Finite: []int{0}}, nil
}

func (w *wide) Read(_ context.Context, _ int, emit connector.Emit[int]) error {
	b := connector.NewBuilder(w.table)
	for i, column := range w.read {
		b.Column(i).AppendInt32(int32(column))
	}
	b.EndRow(connector.Insert)
	return emit(b.Take(), nil)
}

func TestProjectionReachesTheSource(t *testing.T) {
	const filter = `Sql { plugin_input = w, plugin_output = x, query = "select a, d, e from w where c > 0" }` + "\n"
	for _, c := range []struct{ transforms, sinks, want string }{
		{filter + "Filter { plugin_input = x, plugin_output = y, exclude_fields = [a, e] }", "Capture { plugin_input = y }", "[1 2 3] [3]"},
		{filter, "Capture { plugin_input = x }\nCapture { plugin_input = w }", "[0 1 2 3 4] [0|1|2|3|4 0|3|4]"},
	} {
		source := &wide{}
		definition := connector.DefineSource("Wide", "", func(connector.Env, struct{}) (connector.Source[int], error) { return source, nil })
		result, err := run(t, sections("Wide { plugin_output = w }", c.transforms, c.sinks), definition)
		if got := fmt.Sprint(source.read, result.Rows); err != nil || got != c.want {
			t.Errorf("got %s, want %s; %v", got, c.want, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	sink := connector.DefineSink("Capture", "", func(connector.Env, struct{}) (connector.Sink, error) { return nil, nil })
	f.Add(sections(numbers(1, "plugin_output = a"), double("plugin_input = [a]"), "Capture { multi_table_sink_replica = 2 }"))
	f.Add(`env { shade.identifier = base64 }, source = [{plugin_name = FakeSource, schema.columns = [{name = a, type = "map<int,{b=date}>"}]}], sink = [1]`)
	f.Fuzz(func(t *testing.T, text string) {
		j, err := job.Load(job.Input{File: "job.conf", Text: []byte(text)}, job.Registry{Connectors: []connector.Definition{fake.Source, sink}, Transforms: transforms.Definitions()})
		if err == nil && (len(j.Sources) == 0 || len(j.Sinks) == 0) || err != nil && !strings.HasPrefix(err.Error(), "job.conf") {
			t.Fatalf("%+v, %v", j, err)
		}
	})
}

func TestJobsPastTheLimitsAreRefused(t *testing.T) {
	var diamonds string
	for i := range 40 {
		diamonds += fmt.Sprintf("Filter { plugin_input = t%d, plugin_output = b%[1]d, include_fields = [n] }\n", i)
		diamonds += fmt.Sprintf("Filter { plugin_input = [t%d, b%[1]d], plugin_output = t%d, include_fields = [n] }\n", i, i+1)
	}
	for want, text := range map[string]string{
		"limit of 2000 blocks":   sections(numbers(1, ""), "", strings.Repeat("Capture {}\n", 2001)),
		"limit of 100000 tables": sections(numbers(1, "plugin_output = t0"), diamonds, "Capture { plugin_input = t40 }"),
	} {
		if _, err := run(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}
