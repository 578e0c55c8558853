package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/transform"
	"github.com/culvert-data/culvert/internal/transform/sql"
)

// The queries run over rows that are already in memory, so each side times itself, and neither
// process start nor reading is counted. The first query has the target; the others are its parts.
var transformCases = []struct{ name, query string }{
	{"SQL filter, decimals and text", "SELECT id, price * quantity * (1 - discount) AS total, upper(name) AS name FROM t WHERE quantity > 10 AND price < 900"},
	{"SQL filter alone", "SELECT id, price FROM t WHERE quantity > 10 AND price < 900"},
	{"SQL decimals alone", "SELECT id, price * quantity * (1 - discount) AS total FROM t"},
	{"SQL text alone", "SELECT id, upper(name) AS name FROM t"},
}

const duckDBQueryVersion = "2.0.1"

// duckDBQuery makes the same rows as orderBatches. EXPLAIN ANALYZE runs a query and drops its rows.
const duckDBQuery = `
import duckdb, hashlib, json, sys, time
rows, runs, query = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
db.execute(f"""CREATE TABLE t AS SELECT id, (r % 50)::INT AS quantity, (r // 50 % 100000 * 0.01)::DECIMAL(12,2) AS price,
    (r // 7 % 20 * 0.01)::DECIMAL(4,2) AS discount, 'Customer ' || r % 10000000 AS name
    FROM (SELECT range AS id, range * range % 1000003 * 2654435761 % 4294967291 AS r FROM range({rows}))""")
seconds = []
for _ in range(runs + 1):
    start = time.process_time()
    db.execute("EXPLAIN ANALYZE " + query).fetchall()
    seconds.append(time.process_time() - start)
digest, count = hashlib.sha256(), 0
db.execute(f"SELECT concat_ws('|', *COLUMNS(*)) FROM ({query}) ORDER BY id")
while lines := db.fetchmany(10000):
    count += len(lines)
    digest.update("".join(line + "|\n" for line, in lines).encode())
print(json.dumps({"Seconds": seconds[1:], "Digest": f"{count} rows, {digest.hexdigest()}"}))
`

// queryRuns is what one side did with one query, after a first run that is not counted.
type queryRuns struct {
	Seconds []float64
	Digest  string
}

func transformQueries(b *bench) error {
	defer debug.FreeOSMemory() // or the input would count in the peak of later groups
	var input []connector.Batch
	for i, c := range transformCases {
		if !b.wants(c.name) {
			continue
		}
		if input == nil {
			input = orderBatches(b.rows)
		}
		ours, err := queryInCulvert(input, c.query, b.runs)
		if err != nil {
			return fmt.Errorf("%s, Culvert: %w", c.name, err)
		}
		theirs, err := queryInDuckDB(b, c.query)
		if err != nil {
			return fmt.Errorf("%s, DuckDB: %w", c.name, err)
		}
		if ours.Digest != theirs.Digest {
			return fmt.Errorf("%s: the rows differ: Culvert has %s, DuckDB %s", c.name, ours.Digest, theirs.Digest)
		}
		slices.Sort(ours.Seconds)
		slices.Sort(theirs.Seconds)
		ourTime, theirTime := median(ours.Seconds), median(theirs.Seconds)
		b.report.sides = append(b.report.sides,
			[]string{c.name, "Culvert", fmt.Sprintf("%.3f (%.3f to %.3f)", ourTime, ours.Seconds[0], slices.Max(ours.Seconds)), "at most the wall time", "",
				"`" + c.query + "` into Arrow batches, on one thread that also collects garbage"},
			[]string{c.name, "DuckDB " + duckDBQueryVersion, "", fmt.Sprintf("%.3f", theirTime), "", "the same on one thread, under EXPLAIN ANALYZE, which does not copy the result out"})
		if i == 0 {
			b.atMost(c.name, "CPU, as a multiple of DuckDB's", ourTime/theirTime, 2)
		}
	}
	return nil
}

func orderBatches(rows int) (batches []connector.Batch) {
	builder := connector.NewBuilder(&connector.Table{ID: connector.TableID{Name: "t"}, Columns: []connector.Column{
		{Name: "id", Type: connector.Int64.Type()},
		{Name: "quantity", Type: connector.Int32.Type()},
		{Name: "price", Type: connector.DecimalOf(12, 2)},
		{Name: "discount", Type: connector.DecimalOf(4, 2)},
		{Name: "name", Type: connector.String.Type()},
	}})
	for id := range int64(rows) {
		r := id * id % 1000003 * 2654435761 % 4294967291
		builder.Column(0).AppendInt64(id)
		builder.Column(1).AppendInt32(int32(r % 50))
		builder.Column(2).AppendDecimal(decimal128.FromI64(r / 50 % 100000))
		builder.Column(3).AppendDecimal(decimal128.FromI64(r / 7 % 20))
		builder.Column(4).AppendString("Customer " + strconv.FormatInt(r%10000000, 10))
		if builder.EndRow(connector.Insert); builder.Full() || id == int64(rows)-1 {
			batches = append(batches, builder.Take())
		}
	}
	return batches
}

func queryInCulvert(input []connector.Batch, query string, runs int) (result queryRuns, err error) {
	parsed, err := sql.Def.New(transform.Env{Warn: func(_, message string) { fmt.Fprintln(os.Stderr, message) }}, &sql.Options{Query: query})
	if err != nil {
		return result, err
	}
	step, err := parsed.Bind(input[0].Table)
	if err != nil {
		return result, err
	}
	applyAll := func(emit func(connector.Batch) error) {
		for i := 0; i < len(input) && err == nil; i++ {
			err = step.Apply(input[i], emit)
		}
	}
	digest, count := sha256.New(), 0
	applyAll(func(out connector.Batch) error {
		var text []byte
		for row := range out.Len() {
			for i := range out.Table.Columns {
				text = append(out.Table.Columns[i].Type.AppendText(text, out.Rows.Column(i), row), '|')
			}
			text = append(text, '\n')
		}
		count += out.Len()
		_, err := digest.Write(text)
		return err
	})
	result.Digest = fmt.Sprintf("%d rows, %x", count, digest.Sum(nil))

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	runtime.GC()
	for range runs {
		start := time.Now()
		applyAll(func(connector.Batch) error { return nil })
		runtime.GC()
		result.Seconds = append(result.Seconds, time.Since(start).Seconds())
	}
	return result, err
}

func queryInDuckDB(b *bench, query string) (result queryRuns, err error) {
	python, err := pythonWithDuckDB(b)
	if err != nil {
		return result, err
	}
	printed, err := b.output(command{python, "-c", duckDBQuery, strconv.Itoa(b.rows), strconv.Itoa(b.runs), query})
	if err != nil {
		return result, err
	}
	err = json.Unmarshal([]byte(printed), &result)
	return result, err
}

// pythonWithDuckDB installs DuckDB's own package into the user's cache folder, once.
func pythonWithDuckDB(b *bench) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	venv := filepath.Join(cache, "culvert", "duckdb-"+duckDBQueryVersion)
	python := filepath.Join(venv, "bin", "python")
	if runtime.GOOS == "windows" {
		python = filepath.Join(venv, "Scripts", "python.exe")
	}
	if _, missing := b.output(command{python, "-c", "import duckdb"}); missing == nil {
		return python, nil
	}
	if _, err = b.output(command{"python3", "-m", "venv", venv}); err == nil {
		_, err = b.output(command{python, "-m", "pip", "install", "--quiet", "duckdb==" + duckDBQueryVersion})
	}
	return python, err
}
