package sqldb

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
)

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"jdbc:mysql://db":                           "[db:0]    map[]",
		"jdbc:mariadb://a:1,[::1]:2/d%20b?x=1&y":    "[a:1 [::1]:2] d b   map[x:1 y:]",
		"jdbc:postgresql://u:p@s/s?@h/d":            "[h:0] d u p@s/s? map[]",
		"jdbc:postgresql://h:5/d?user=me@corp":      "[h:5] d   map[user:me@corp]",
		"jdbc:mysql://u:p@h/d?password=a@b&z=GMT+8": "[h:0] d u p map[password:a@b z:GMT+8]",
		"jdbc:sqlite:file:///tmp/a%3Fb.db?mode=ro":  "[] /tmp/a?b.db   map[mode:ro]",
		`jdbc:sqlite:C:\data\100%.db`:               `[] C:\data\100%.db   map[]`,
	} {
		a, err := ParseURL(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := fmt.Sprint(a.Hosts, " ", a.Database, " ", a.User, " ", string(a.Password), " ", a.Params); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	f.Add("a:1,[::1]/d?x=1", "p@ss/?=")
	f.Fuzz(func(t *testing.T, rest, password string) {
		if _, err := ParseURL("jdbc:mysql://user:hunter2" + password + "@" + rest); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password shows in %q", err)
		}
	})
}

func TestParseStatement(t *testing.T) {
	for _, c := range []struct{ system, sql, want string }{
		{MySQL, `select ?, 'a\'?', "?", ` + "`?`" + `, :x # ?`, `select <0>, 'a\'?', "?", ` + "`?`" + `, :x`},
		{MySQL, "set a = 1--?;", "set a = 1--<0>"},
		{Postgres, `values (:a::text, '12:30', '\', E'\':no', $q$ :no $q$, x[1:2], :é_1) /* :no */ ;`, `values (<a>::text, '12:30', '\', E'\':no', $q$ :no $q$, x[1:2], <é_1>)`},
		{Postgres, "where j ?? ? -- ?\n and 1", "where j ? <0> -- ?\n and 1"},
	} {
		s := ParseStatement(c.sql, c.system)
		got := s.Join(func(i int) string {
			if s.Names != nil {
				return "<" + s.Names[i] + ">"
			}
			return fmt.Sprint("<", i, ">")
		})
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAsInsert(t *testing.T) {
	for sql, want := range map[string]string{
		`INSERT  INTO S."a.B"(X, "y,z")VALUES(?,?);`:           `["s" "a.B"] ["x" "y,z"] true`,
		"insert into t values (:a, :a)":                        `["t"] [] true`,
		"insert into t values (?, now())":                      `[] [] false`,
		"insert into t values (?) on conflict (id) do nothing": `[] [] false`,
		"insert ignore into t values (?)":                      `[] [] false`,
		"insert into t values (?); insert into u values (?)":   `[] [] false`,
	} {
		table, columns, ok := ParseStatement(sql, Postgres).AsInsert(Postgres)
		if got := fmt.Sprintf("%q %q %t", table, columns, ok); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func FuzzStatement(f *testing.F) {
	f.Add(`insert into "a" values (:b, $x$?$x$, E'\'') -- ?`, `a"; drop table b`)
	f.Fuzz(func(t *testing.T, sql, name string) {
		for _, system := range []string{MySQL, Postgres, SQLite} {
			if got := strings.Join(tokenize(sql, system), ""); got != sql {
				t.Fatalf("tokens spell %q", got)
			}
			ParseStatement(sql, system).AsInsert(system)
			// Whatever a name holds, it stays one token.
			table := &connector.Table{ID: connector.TableID{Name: name}}
			if expanded, err := ExpandSQL(table, `"${table_name}" '${table_name}' t_${table_name}`, system); err == nil && len(tokenize(expanded, system)) != 5 {
				t.Fatalf("expanded to %q", expanded)
			}
		}
		SplitName(sql, '.')
		if got := SplitName(Enclose("`", name)+"."+Enclose(`"`, name), '.'); !slices.Equal(got, []NamePart{{name, true}, {name, true}}) {
			t.Fatalf("%q came back as %v", name, got)
		}
	})
}

// Checkpoints of earlier releases hold this form, and servers hold transactions with this prefix.
func TestAStoredBranchStaysReadable(t *testing.T) {
	const stored = `{"name":"culvert-0123456789abcdef-k3-2-7","owner":"0123456789abcdef","writer":2,"database":"shop","receipt":"8812"}`
	want := Branch{Name: BranchPrefix("0123456789abcdef") + "k3-2-7", Owner: "0123456789abcdef", Writer: 2, Database: "shop", Receipt: "8812"}
	var got Branch
	if err := json.Unmarshal([]byte(stored), &got); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
