//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func testBench(t *testing.T) *bench { return &bench{ctx: t.Context(), dir: t.TempDir(), runs: 2} }

func piping(b *bench, text string) side {
	return side{name: text, pipeline: []command{{"echo", text}, {"tee", "rows"}}, digest: func() (string, error) {
		rows, err := os.ReadFile(filepath.Join(b.dir, "rows"))
		return string(rows), err
	}}
}

func TestSidesMustLeaveTheSameRows(t *testing.T) {
	b := testBench(t)
	took, err := b.measure("same", "a\n", piping(b, "a"), piping(b, "a"))
	if err != nil || len(took) != 2 || took[1].wall <= 0 || took[1].memory <= 0 {
		t.Fatalf("got %+v, %v", took, err)
	}
	if _, err := b.measure("other", "", piping(b, "a"), piping(b, "b")); err == nil || !strings.Contains(err.Error(), "the rows differ") {
		t.Fatalf("got %v", err)
	}
}

func TestAnyFailingCommandFailsThePipeline(t *testing.T) {
	for _, pipeline := range [][]command{{{"false"}, {"cat"}}, {{"yes"}, {"false"}}, {{"yes"}, {"./missing"}}} {
		if _, err := testBench(t).output(pipeline...); err == nil {
			t.Errorf("%q succeeded", pipeline)
		}
	}
}

func TestReportSaysWhichTargetsAreMissed(t *testing.T) {
	b := testBench(t)
	b.atMost("copy", "wall ratio", 0.91, 0.9)
	b.atLeast("copy", "a|b", 2, 2)
	var out strings.Builder
	b.report.print(&out, "group")
	want := "| copy | wall ratio | 0.91 | at most 0.9 | **missed** |\n| copy | a\\|b | 2.00 | at least 2 | met |\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Fatalf("got\n%s", out.String())
	}
}
