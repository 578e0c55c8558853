//go:build shared

package csv

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/formattest"
)

// Each sample has its right values beside it, as JSON strings.
func TestSharedSamples(t *testing.T) {
	paths, _ := filepath.Glob("../../../../shared/data/csv/*.csv")
	if len(paths) == 0 {
		t.Fatal("no samples in ../shared/data/csv")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			content, err := os.ReadFile(path)
			must(t, err)
			if strings.HasSuffix(path, "_crlf.csv") && !bytes.Contains(content, []byte("\r")) {
				// These copies have lost the line ends that their right values still have.
				content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
			}
			expected, err := os.ReadFile(strings.TrimSuffix(path, "csv") + "json")
			must(t, err)
			var want []map[string]string
			must(t, json.Unmarshal(expected, &want))
			in := formattest.Input(path, content)
			r, err := asCSV.Describe(t, "", "", in)
			must(t, err)
			rows, err := r.Rows(in, format.Part{})
			must(t, err)
			r.CheckCuts(t, in, rows, 1)
			if len(rows) != len(want) || len(r.Table.Columns) != len(want[0]) {
				t.Fatalf("got %v, want %v", rows, want)
			}
			for i, row := range rows {
				var values []any
				must(t, json.Unmarshal([]byte(row), &values))
				for j, c := range r.Table.Columns {
					if got, right := values[j], want[i][c.Name]; fmt.Sprint(got) != right {
						t.Errorf("row %d, column %s: got %#v, want %q", i+1, c.Name, got, right)
					}
				}
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
