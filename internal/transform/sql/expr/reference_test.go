package expr

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/transform/sql/syntax"
)

var update = flag.Bool("update", false, "rewrite docs/sql-functions.md")

func evaluate(expression string) (result string, t connector.Type, err error) {
	b := Binder{Query: "SELECT " + expression + " FROM dual"}
	q, err := syntax.Parse(b.Query)
	if err != nil {
		return "", t, err
	}
	e := b.Bind(q.Items[0].Value)
	if len(b.Problems) > 0 {
		return "", t, b.Problems[0]
	}
	values, failure := e.Values(Rows{Len: 3, Now: time.Now()})
	switch {
	case failure != nil:
		return "", e.Type, failure.Err
	case columns.IsNull(values, 2):
		return "NULL", e.Type, nil
	case e.is(connector.String):
		return "'" + string(e.Type.AppendText(nil, values, 2)) + "'", e.Type, nil
	}
	return string(e.Type.AppendText(nil, values, 2)), e.Type, nil
}

func TestExamples(t *testing.T) {
	for _, f := range functionsByName() {
		if len(f.examples) == 0 {
			t.Errorf("%s has no example", f.names)
		}
		for pair := range slices.Chunk(f.examples, 2) {
			got, typ, err := evaluate(pair[0])
			if err != nil || got != pair[1] {
				t.Errorf("%s = %s, %v; the reference says %s", pair[0], got, err, pair[1])
			}
			called, _, _ := strings.Cut(pair[0], "(")
			isCall := slices.Contains(strings.Fields(f.names), called) && strings.HasSuffix(pair[0], ")")
			if isCall && !strings.Contains(f.returns, " ") && typ.String() != f.returns {
				t.Errorf("%s is a %s; the reference says %s", pair[0], typ, f.returns)
			}
		}
	}
}

const referenceHeading = `# SQL functions

<!-- Generated from the function table: go test ./internal/transform/sql/expr -update -->

The functions of the [Sql transform](sql.md), which also describes the operators and CAST.
Names ignore letter case. A NULL argument gives NULL unless an entry says otherwise.
Positions count characters from 1. Each example is run by a test.
`

func reference() string {
	var page strings.Builder
	page.WriteString(referenceHeading)
	for _, c := range chapters() {
		fmt.Fprintf(&page, "\n## %s\n", c.title)
		for _, f := range c.functions {
			names := strings.Fields(f.names)
			fmt.Fprintf(&page, "\n### %s\n\n`%s` returns %s. %s\n\n```sql\n", strings.Join(names, ", "), f.usage(names[0]), f.returns, f.summary)
			for pair := range slices.Chunk(f.examples, 2) {
				fmt.Fprintf(&page, "%s  -- %s\n", pair[0], pair[1])
			}
			page.WriteString("```\n")
		}
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../../../docs/sql-functions.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil || strings.ReplaceAll(string(page), "\r\n", "\n") != reference() {
		t.Errorf("docs/sql-functions.md is stale (%v); run go test ./internal/transform/sql/expr -update", err)
	}
}
