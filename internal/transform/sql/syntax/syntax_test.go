package syntax

import (
	"errors"
	"strings"
	"testing"
)

func spell(n *Node) string {
	if len(n.Args) == 0 {
		return n.Text
	}
	parts := []string{n.Text}
	for _, arg := range n.Args {
		parts = append(parts, spell(arg))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestPrecedence(t *testing.T) {
	for text, want := range map[string]string{
		"a or not b = 1 and c or d":          "(OR a (AND (NOT (= b 1)) c) d)",
		"1 - 2 - 3 * -x || 'it''s'":          "(|| (- (- 1 2) (* 3 (- x))) it's)",
		"a not between 1 and 2 and b != .5":  "(AND (NOT (BETWEEN a 1 2)) (<> b .5))",
		"a.`b.c`[0]::int is not null":        "(NOT (IS NULL (INT ( (b.c a) 0))))",
		"left(date, /* n */ 1e+3)":           "(LEFT date 1e+3)",
		"position('a' in end || 名)":          "(POSITION a (|| end 名))",
		"substring(s from 2 for 3)":          "(SUBSTRING s 2 3)",
		"case end when 1 then 2 else 3 end ": "(CASE end 1 2 3)",
	} {
		q, err := Parse("select " + text + " from t")
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := spell(q.Items[0].Value); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestProblems(t *testing.T) {
	for text, want := range map[string]string{
		"":                                          "line 1, column 1 of the query: expected SELECT",
		"select a,\n from t":                        `line 2, column 2 of the query: expected an expression, found "from"`,
		"select é 'secret' from t":                  "column 10 of the query: expected FROM, found a string",
		"select a from t left join u on 1":          "column 17 of the query: a join is not supported",
		"select a from t, u":                        "a join is not supported",
		"select a from t x group by a":              "GROUP BY is not supported",
		"select a from t limit 1":                   "LIMIT is not supported",
		"select distinct a from t":                  "DISTINCT is not supported",
		"select a from (select 1) u":                "subquery",
		"select a from t where a in (select 1)":     "subquery",
		"select a from t; drop table t":             "expected the end of the query",
		"select 'open from t":                       "column 8 of the query: this quote is not closed",
		"select 1st from t":                         "backticks",
		"select now() - interval '1' day from t":    "DATEADD",
		"select " + strings.Repeat("(", 100_000):    "nests more than 200",
		"select " + strings.Repeat("not ", 100_000): "nests more than 200",
		"select " + strings.Repeat("- ", 100_000):   "nests more than 200",
		"select " + strings.Repeat("1+", 100_000):   "nests more than 200",
		"select " + strings.Repeat("a.", 100_000):   "nests more than 200",
		strings.Repeat(" ", MaxLength+1):            "longer than",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
	if _, err := Parse("select 1 from t where " + strings.Repeat("a = 1 or ", 10_000) + "b"); err != nil {
		t.Errorf("a long run of OR: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("select a.b[1], -1.5e3, trim(both 'x' from s) as `n`, t.* from db.t t lateral view outer explode(a) v as b where not a like 'x' escape '!' -- end")
	f.Add("select case when a in (1, 2) then cast(b as decimal(5,2)) else extract(year from c at time zone 'Z') end from t;")
	f.Fuzz(func(t *testing.T, text string) {
		q, err := Parse(text)
		if err != nil {
			if !errors.As(err, new(*Error)) {
				t.Fatalf("%v has no position", err)
			}
			return
		}
		for _, item := range q.Items {
			if item.Value.Mentions(func(n *Node) bool { return n.At >= len(text) || n.depth > MaxDepth }) {
				t.Fatal("a node lies outside the query, or too deep")
			}
		}
	})
}
