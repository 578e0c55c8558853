package sql

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connectors/fake"
	"github.com/culvert-data/culvert/internal/jobtest"
	"github.com/culvert-data/culvert/internal/transform"
)

func fromManual(t *testing.T, pattern string, count int) []string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(pattern).FindAllString(string(page), -1)
	if len(found) != count {
		t.Fatalf("the manual has %d matches of %s, want %d", len(found), pattern, count)
	}
	return found
}

func TestJobInTheManual(t *testing.T) {
	job := strings.Replace(fromManual(t, `(?s)source \{.*?Console \{\} \}`, 1)[0], "Console", "Capture", 1)
	result, err := jobtest.Run(t, job, jobtest.With{Connectors: []connector.Definition{fake.Source}, Transforms: []transform.Definition{Def}})
	if want := []string{"1|LAMP|59.97", "3|CHAIR|91.00"}; err != nil || !slices.Equal(result.Rows, want) || len(result.Warnings) > 0 {
		t.Errorf("got %q, warnings %q, %v; want %q", result.Rows, result.Warnings, err, want)
	}
}

func TestExplodeInTheManual(t *testing.T) {
	queries := fromManual(t, `(?m)^SELECT id, [^\r\n]*`, 2)
	b := batch(t, table(t, "id int", "tags string"), "1|a,, b")
	expect(t, b, queries[0], "1|a", "1|", "1| b")
	expect(t, b, queries[1], "1|a", "1|b")
}
