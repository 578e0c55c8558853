package all

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
)

// TestCases runs the files in testdata. They hold paragraphs: "input" and the rows that the cases
// below it get, or a transform on one line and then its outcome.
func TestCases(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.txt")) {
		var input connector.Batch
		for paragraph := range strings.SplitSeq(strings.TrimSpace(string(must(os.ReadFile(file)))), "\n\n") {
			block, want, _ := strings.Cut(paragraph, "\n")
			if block == "input" {
				input = readBatch(want)
			} else if got := outcome(t, block, input); got != want {
				t.Errorf("%s\n%s\n%s\n-- want\n%s", file, block, got, want)
			}
		}
	}
}

func TestEveryOptionHasHelp(t *testing.T) {
	var check func(name string, fields []options.Field)
	check = func(name string, fields []options.Field) {
		for _, f := range fields {
			if check(name, f.Members()); f.Help == "" && f.NoEffect == "" {
				t.Errorf("%s: %s has no help", name, f.Names[0])
			}
		}
	}
	for _, d := range Definitions() {
		check(d.Name, options.Fields(d.NewOptions()))
	}
}

func TestEncryptionRoundTrips(t *testing.T) {
	in := readBatch("fields { s = string }\n+I [\"\"]\n+I [null]\n+I [\"sixteen bytes...\"]\n+I [\"é😀\"]\n+I [\"é😀\"]")
	for _, algorithm := range []string{"AES_GCM", "AES_CBC"} {
		run := func(mode string, b connector.Batch) connector.Batch {
			block := fmt.Sprintf(`FieldEncrypt { fields = [s], key = "AAECAwQFBgcICQoLDA0ODw==", algorithm = %s, mode = %s }`, algorithm, mode)
			return must(apply(must(bind(block, b.Table, nil)), b))[0]
		}
		sealed := run("encrypt", in)
		if spellRow(sealed, 3) == spellRow(sealed, 4) {
			t.Errorf("%s shows that two values are equal", algorithm)
		}
		for row, opened := 0, run("decrypt", sealed); row < in.Len(); row++ {
			if got, want := spellRow(opened, row), spellRow(in, row); got != want {
				t.Errorf("%s gave %s for %s", algorithm, got, want)
			}
		}
	}
}

// TestSkippingKeepsATargetRight replays random changes. The target must end with just the source's rows that pass.
func TestSkippingKeepsATargetRight(t *testing.T) {
	for seed := range uint64(200) {
		random, source := rand.New(rand.NewPCG(seed, 0)), map[int]string{}
		text := "fields { id = int, v = string }, primaryKey { columnNames = [id] }\n-D [9, null]"
		for range 25 {
			id, to, v := random.IntN(4), random.IntN(4), []string{`"[1]"`, `"[2]"`, `"[]"`}[random.IntN(3)]
			old, exists := source[id]
			if random.IntN(3) == 0 {
				old = "null" // as a log that gives only the key
			}
			switch _, taken := source[to]; {
			case !exists:
				text, source[id] = text+fmt.Sprintf("\n+I [%d, %s]", id, v), v
			case to == id && random.IntN(2) == 0:
				text, source[id] = text+fmt.Sprintf("\n+U [%d, %s]", id, v), v
			case to == id || !taken:
				delete(source, id)
				text, source[to] = text+fmt.Sprintf("\n-U [%d, %s]\n+U [%d, %s]", id, old, to, v), v
			default:
				delete(source, id)
				text += fmt.Sprintf("\n-D [%d, %s]", id, old)
			}
		}
		want := map[string]string{}
		for id, v := range source {
			if v != `"[]"` {
				want[fmt.Sprint(id)] = strings.Trim(v, `"`)
			}
		}
		in := readBatch(text)
		for _, block := range []string{
			`DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = v, rules = [{ rule_type = NOT_NULL }, { rule_type = LENGTH, min_length = 3 }] }] }`,
			`JsonPath { row_error_handle_way = SKIP, columns = [{ src_field = v, path = "$[0]", dest_field = n }] }`,
		} {
			target := map[string]string{}
			for _, b := range must(apply(must(bind(block, in.Table, func(string) {})), in)) {
				for row := range b.Len() {
					id, op := b.Rows.Column(0).ValueStr(row), b.Op(row)
					if op == connector.UpdateBefore && (row+1 == b.Len() || b.Op(row+1) != connector.UpdateAfter) {
						t.Fatalf("seed %d: row %d is half an update", seed, row)
					}
					if delete(target, id); op == connector.Insert || op == connector.UpdateAfter {
						target[id] = b.Rows.Column(1).ValueStr(row)
					}
				}
			}
			if !maps.Equal(target, want) {
				t.Fatalf("seed %d, %s: the target holds %v, want %v", seed, block, target, want)
			}
		}
	}
}

func BenchmarkTransforms(b *testing.B) {
	text := "fields { id = bigint, email = string, doc = string }"
	for i := range 8192 {
		text += fmt.Sprintf("\n+I [%d, \"user%[1]d@example.com\", %q]", i, fmt.Sprintf(`{"user":{"id":%d,"name":"user%[1]d","tags":["a","b"]},"total":12.50,"paid":true}`, i))
	}
	in := readBatch(text)
	for _, c := range [][2]string{
		{"replace-text", `Replace { replace_field = email, pattern = example, replacement = test }`},
		{"replace-regex", `Replace { replace_field = email, pattern = "\\d+", replacement = "#", is_regex = true }`},
		{"split", `Split { split_field = email, separator = "@", output_fields = [a, b] }`},
		{"extract", `RegexExtract { source_field = email, regex_pattern = "([^@]+)@([^.]+)\\.(.+)", output_fields = [a, b, c] }`},
		{"jsonpath", `JsonPath { columns = [{ src_field = doc, path = ["$.user.name", "$.total"], dest_field = [a, b], dest_type = [string, "decimal(9,2)"] }] }`},
		{"validate-range", `DataValidator { field_rules = [{ field_name = id, rule_type = RANGE, min_value = 0 }] }`},
		{"validate-regex", `DataValidator { field_rules = [{ field_name = email, rule_type = REGEX, pattern = "^[\\w-\\.]+@([\\w-]+\\.)+[\\w-]{2,4}$" }] }`},
	} {
		step := must(bind(c[1], in.Table, nil))
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(apply(step, in))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*in.Len()), "ns/row")
		})
	}
}
