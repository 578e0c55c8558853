//go:build shared

package parquet

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

func TestFilesOfParquetTesting(t *testing.T) {
	paths, _ := filepath.Glob("../../../../shared/data/parquet/*.parquet")
	if len(paths) == 0 {
		t.Fatal("no files in ../shared/data/parquet")
	}
	for _, path := range append(paths, "../../../../shared/seatunnel-suite/data/parquet/e2e.parquet") {
		name := strings.TrimSuffix(filepath.Base(path), ".parquet")
		t.Run(name, func(t *testing.T) {
			file, err := os.ReadFile(path)
			Must(t, err)
			table, batches, err := Decode(decoder(), file, nil)
			Must(t, err)
			got, want := ValuesOf(batches...), Values{}
			if expected, err := os.ReadFile(strings.TrimSuffix(path, ".parquet") + "_expect.csv"); err == nil {
				records, err := csv.NewReader(strings.NewReader(string(expected))).ReadAll()
				Must(t, err)
				for _, record := range records[1:] {
					for i, cell := range record {
						var value any
						if cell != "" {
							value = cell
						}
						want[table.Columns[i].Name] = append(want[table.Columns[i].Name], value)
					}
				}
			} else if name == "int96_from_spark" {
				want["a"] = []any{"1704141296123456", "1704070800000000", "253402225200000000", "1735599600000000", nil, "9089380393200000000"}
			} else {
				want = Dumped(t, file, readTable)
			}
			got.Expect(t, want)

			again, err := Encode(newEncoder(t, "snappy", WriteOptions{}), table, batches...)
			Must(t, err)
			Dumped(t, again, readTable).Expect(t, want)
		})
	}
}
