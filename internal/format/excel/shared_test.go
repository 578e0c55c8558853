//go:build shared

package excel

import (
	"os"
	"strings"
	"testing"

	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

func TestWorkbooksOfSeaTunnel(t *testing.T) {
	for _, name := range []string{"e2e.xlsx", "e2e.xls"} {
		file, err := os.ReadFile("../../../../shared/seatunnel-suite/data/excel/" + name)
		Must(t, err)
		table, batches, err := Decode(newDecoder(t, ReadOptions{}), file, nil)
		Must(t, err)
		rows := strings.Split(Lines(batches...), "\n")
		if len(table.Columns) != 15 || len(rows) != 5 || !strings.Contains(rows[0], `"rDAya",true,25,22478,1333226130,`) || !strings.Contains(rows[0], `"2023-05-17 00:36:12"`) {
			t.Errorf("%s: %d columns and %d rows, from %s", name, len(table.Columns), len(rows), rows[0])
		}
	}
}
