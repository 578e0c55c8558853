package hocon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
)

var world = Options{
	Lookup: func(name string) (string, bool) { return "a b,${c}", name == "outside" },
	ReadFile: func(path string) ([]byte, error) {
		text, ok := map[string]string{"common.conf": "a = 1\nb { x = 2 }", "loop.conf": `include "loop.conf"`}[path]
		if !ok {
			return nil, fs.ErrNotExist
		}
		return []byte(text), nil
	},
}

var valid = []struct{ text, want string }{
	{"job.mode = BATCH\njob = x", `{"job.mode":"BATCH","job":"x"}`},
	{`a->b = 1, a->c : 2, "d->e" = 3`, `{"a":{"b":1,"c":2},"d->e":3}`},
	{`f { zeta=int, "unit.price"=double, "10"=string, "2"=string }`, `{"f":{"zeta":"int","unit.price":"double","10":"string","2":"string"}}`},
	{"sink { A { x = 1 }\n A { plugin_name = B } }", `{"sink":[{"plugin_name":"A","x":1},{"plugin_name":"B"}]}`},
	{"sink { A { source { x = 1 } } }", `{"sink":[{"plugin_name":"A","source":{"x":1}}]}`},
	{"source { A {} } source { B {} }", `{"source":[{"plugin_name":"B"}]}`},
	{"a = x  y // c\nb = ; # c\nc = /tmp/x\nd = 007\ne = 1e+3", `{"a":"x  y","b":";","c":"/tmp/x","d":"007","e":1e+3}`},
	{"\ufeffa = \"\"\"x\r\n\"y\"\"\"\"\r\nb = \"\\u0001\\t\"\r\n", `{"a":"x\r\n\"y\"","b":"\u0001\t"}`},
	{"a = [1\n2,\n[3], {b = null},]", `{"a":[1,2,[3],{"b":null}]}`},
	{"a { x = 1, y = 2 }\na { x = 3 }\nb = ${a} { z = ${a->y} }", `{"a":{"x":3,"y":2},"b":{"x":3,"y":2,"z":2}}`},
	{"a = [1]\na += 2\na = ${a} [3]\nb += 1", `{"a":[1,2,3],"b":[1]}`},
	{"a = 1\na = ${?none}\nb = ${?none}\nc = \"<\"${outside}\">\"", `{"a":1,"c":"<a b,${c}>"}`},
	{"a { x = 1, y = ${a.x} }", `{"a":{"x":1,"y":1}}`},
	{"include \"common\"\ninclude \"none.conf\"\nb { y = ${a} }", `{"a":1,"b":{"x":2,"y":1}}`},
}

func TestParse(t *testing.T) {
	for _, c := range valid {
		got, err := Parse("job.conf", []byte(c.text), world)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if text := string(got.AppendJSON(nil)); text != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.text, text, c.want)
		}
	}
}

func TestProblemsHavePositionsAndNoSecrets(t *testing.T) {
	bomb := "a0 = [hunter2]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d = [${a%d}, ${a%d}]\n", i+1, i, i)
	}
	for _, c := range []struct{ file, text, want string }{
		{"j", "a {\n  password = hunter2@x\n  é = \"hunter2\n}", "j:2:21 this character is special|j:3:7 this quote is not closed"},
		{"j", "a {\n b { password = hunter2 }", "j:1:3 this { is never closed"},
		{"j", "a = 1 }", "j:1:7 this bracket closes nothing"},
		{"j", "password hunter2\nb = ${hunter2}", "j:1:17 expected a key|j:2:5 the variable here has no value"},
		{"j", "a = ${b}\nb = ${a}", "j:2:5 the variable|j:1:5 the variable"},
		{"j", "a = ${b:hunter2}", "j:1:5 a default works only inside quotes"},
		{"j", `a = "hunter2\q"`, "j:1:5 this text has a backslash"},
		{"j", "a = \xffhunter2", "j:1:5 this is not UTF-8"},
		{"j", "a = " + strings.Repeat("[", 100), "j:1:69 nested deeper"},
		{"j", strings.Repeat(" ", MaxSize+1), "j the job is larger"},
		{"j", bomb, "grow past the limit"},
		{"j", `include "loop.conf"`, "loop.conf:1:1 includes nest"},
		{"j", `include required("none")`, "j:1:1 cannot include"},
		{"j.json", "{\"a\": 1,\n \"a\": 2}", `j.json:2:2 the key "a" is given twice`},
		{"j.json", "{\"a\":\n hunter2}", "j.json:2:2 this is not valid JSON"},
	} {
		_, err := Parse(c.file, []byte(c.text), world)
		problems, want := describe(err), strings.Split(c.want, "|")
		if len(problems) != len(want) {
			t.Errorf("%.40q: got %q, want %q", c.text, problems, want)
			continue
		}
		for i, problem := range problems {
			if !strings.Contains(problem, want[i]) || strings.Contains(problem, "hunter2") {
				t.Errorf("%.40q: got %q, want %q", c.text, problem, want[i])
			}
		}
	}
}

// What parses must print as JSON that reads back the same.
func FuzzParse(f *testing.F) {
	for _, c := range valid {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Parse("job.conf", []byte(text), world)
		if err != nil {
			return
		}
		printed := config.AppendJSON(nil)
		if !json.Valid(printed) {
			t.Fatalf("%q printed as %s", text, printed)
		}
		again, err := ParseValue(string(printed))
		if err != nil && strings.Contains(err.Error(), "limit") {
			return
		}
		if err != nil || string(again.AppendJSON(nil)) != string(printed) {
			t.Fatalf("%s read back as %v, %v", printed, again, err)
		}
	})
}

func describe(err error) (problems []string) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, e := range joined.Unwrap() {
			problem, _ := errors.AsType[*connector.OptionError](e)
			problems = append(problems, fmt.Sprint(problem.At, " ", problem.Err))
		}
	}
	return problems
}
