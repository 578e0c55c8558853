// Package columnartest helps to test the binary formats, also against independent readers and writers.
package columnartest

import (
	"bytes"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
)

//go:embed dump.py
var prelude string

// Python runs a script in which path names a file that holds content, pa is pyarrow, and dump prints
// a table for [Dumped]. It returns what the script printed, and what the file holds afterwards.
func Python(t testing.TB, content []byte, script string) (printed, after []byte) {
	t.Helper()
	program := os.Getenv("CULVERT_TEST_PYTHON")
	if program == "" {
		t.Fatal(`CULVERT_TEST_PYTHON is not set; run eval "$(scripts/servers up python)"`)
	}
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	command := exec.Command(program, "-c", prelude+script, path)
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s", err, &stderr)
	}
	if after, err = os.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	return printed, after
}

// Made returns the file that a script leaves at path.
func Made(t testing.TB, script string) []byte {
	t.Helper()
	_, file := Python(t, nil, script)
	return file
}

// Values holds each column's values in a form that loses nothing and that Python can make too.
type Values map[string][]any

// Dumped returns the table that a script gives to dump.
func Dumped(t testing.TB, content []byte, script string) Values {
	t.Helper()
	printed, _ := Python(t, content, script)
	var values Values
	if err := json.Unmarshal(printed, &values); err != nil {
		t.Fatal(err)
	}
	return values
}

// ValuesOf returns the values in some batches.
func ValuesOf(batches ...connector.Batch) Values {
	values := Values{}
	for _, b := range batches {
		for i, c := range b.Table.Columns {
			values[c.Name] = append(values[c.Name], exactEach(&c.Type, b.Rows.Column(i), 0, int64(b.Len()))...)
		}
	}
	return values
}

// Expect fails the test at the first difference in each column.
func (got Values) Expect(t testing.TB, want Values) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d columns, want %d", len(got), len(want))
	}
	for name, column := range want {
		if len(got[name]) != len(column) {
			t.Fatalf("column %s: got %d rows, want %d", name, len(got[name]), len(column))
		}
		for row := range column {
			if !reflect.DeepEqual(got[name][row], column[row]) {
				t.Errorf("column %s, row %d: got %.200s, want %.200s", name, row, fmt.Sprint(got[name][row]), fmt.Sprint(column[row]))
				break
			}
		}
	}
}

func exactEach(t *connector.Type, values arrow.Array, from, to int64) []any {
	all := []any{}
	for row := from; row < to; row++ {
		all = append(all, exact(t, values, int(row)))
	}
	return all
}

func exact(t *connector.Type, values arrow.Array, row int) any {
	if columns.IsNull(values, row) {
		return nil
	}
	all := []any{}
	switch a := values.(type) {
	case *array.Map:
		for from, to := a.ValueOffsets(row); from < to; from++ {
			all = append(all, []any{exact(t.Key, a.Keys(), int(from)), exact(t.Elem, a.Items(), int(from))})
		}
	case *array.List:
		from, to := a.ValueOffsets(row)
		return exactEach(t.Elem, a.ListValues(), from, to)
	case *array.Struct:
		for i := range t.Fields {
			all = append(all, exact(&t.Fields[i].Type, a.Field(i), row))
		}
	case *array.Boolean:
		return a.Value(row)
	case *array.Date32:
		return strconv.Itoa(int(a.Value(row)))
	case *array.Time64, *array.Timestamp:
		return strconv.FormatInt(columns.Values[int64](a)[row], 10)
	case *array.Float32:
		return exactFloat(float64(a.Value(row)))
	case *array.Float64:
		return exactFloat(a.Value(row))
	case *array.Binary:
		return hex.EncodeToString(a.Value(row))
	default:
		return string(t.AppendText(nil, values, row))
	}
	return all
}

func exactFloat(f float64) string {
	if math.IsNaN(f) {
		return "NaN"
	}
	return fmt.Sprintf("%016x", math.Float64bits(f))
}
