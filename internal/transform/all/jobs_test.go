package all

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connectors/assert"
	"github.com/culvert-data/culvert/connectors/fake"
	"github.com/culvert-data/culvert/internal/jobtest"
)

func runJob(t *testing.T, file, text string) (jobtest.Result, error) {
	return jobtest.Run(t, text, jobtest.With{File: file, Connectors: []connector.Definition{fake.Source, assert.Sink}, Transforms: Definitions()})
}

// examples returns the job text on a page of the manual, with Capture in place of Console.
func examples(page string) (blocks []string) {
	text := string(must(os.ReadFile("../../../docs/" + page)))
	for _, match := range regexp.MustCompile("(?s)```(?:hocon|sql)\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "Console", "Capture"))
	}
	return blocks
}

func TestDocumentedExamples(t *testing.T) {
	check := func(file, text string) {
		result, err := runJob(t, file, text)
		if err != nil || result.Warnings != nil || len(result.Rows) == 0 && !strings.Contains(text, "Assert") {
			t.Errorf("%s\ngave %d rows, %v, %v", text, len(result.Rows), result.Warnings, err)
		}
	}
	transforms := examples("transforms.md")
	source, _, _ := strings.Cut(transforms[0], "transform {")
	for _, block := range transforms[1:] {
		check("job.conf", source+"transform {\n"+block+"}\nsink { Capture {} }")
	}
	for _, text := range slices.Concat(transforms[:1], examples("connectors/fakesource.md"), examples("connectors/console.md"), examples("connectors/assert.md")) {
		check("job.conf", text)
	}
	check("job.sql", examples("sql-job-files.md")[0])
}

func TestShardsAreFilteredMergedAndValidated(t *testing.T) {
	shard := func(name, rows string) string {
		return "{ schema { table = shop." + name + ", fields { id = int, mail = string }, primaryKey { columnNames = [id] } }, rows = [" + rows + "] }\n"
	}
	result, err := runJob(t, "job.conf", `
source { FakeSource { plugin_output = a, tables_configs = [`+
		shard("user_1", `{ fields = [1, "a@x.org"] }, { kind = UPDATE_BEFORE, fields = [1, "a@x.org"] }, { kind = UPDATE_AFTER, fields = [1, null] }`)+
		shard("user_2", `{ fields = [2, "b@y.org"] }, { fields = [3, null] }`)+
		shard("tmp", `{ fields = [4, "c@z.org"] }`)+`] } }
transform {
  TableFilter { plugin_input = a, plugin_output = b, table_pattern = tmp, pattern_mode = EXCLUDE }
  Metadata { plugin_input = b, plugin_output = c, metadata_fields { Table = shard } }
  TableMerge { plugin_input = c, plugin_output = d, database = dw, table = users }
  DataValidator {
    plugin_input = d, plugin_output = e, row_error_handle_way = ROUTE_TO_TABLE, row_error_handle_way.error_table = bad
    field_rules = [{ field_name = mail, rule_type = NOT_NULL }]
  }
  Filter { plugin_input = e, plugin_output = f, include_fields = [id, shard], table_transform = [{ table_path = dw.bad, include_fields = [original_data] }] }
}
sink {
  Capture { plugin_input = f }
  Assert { plugin_input = f, rules { table-names = [dw.users, dw.bad], row_rules = [{ rule_type = MIN_ROW, rule_value = 2 }] } }
}`)
	want := map[string][]string{
		"dw.users": {"1|user_1", "-D 1|user_1", "2|user_2"},
		"dw.bad":   {`{"id":1,"mail":null,"shard":"user_1"}`, `{"id":3,"mail":null,"shard":"user_2"}`},
	}
	if err != nil || result.Warnings != nil || !reflect.DeepEqual(result.ByTable, want) {
		t.Errorf("got %q, %v, %v", result.ByTable, result.Warnings, err)
	}
}

func TestAssertCountsAllWritersThroughCheckpoints(t *testing.T) {
	for limit, holds := range map[string]bool{"MIN_ROW, rule_value = 3000": true, "MAX_ROW, rule_value = 3000": true, "MAX_ROW, rule_value = 2999": false} {
		_, err := runJob(t, "job.conf", `env { parallelism = 3, checkpoint.interval = 10 }
source { FakeSource { row.num = 1000, split.num = 20, split.read-interval = 3, schema { fields { a = int } } } }
sink { Assert { rules { row_rules = [{ rule_type = `+limit+` }] } } }`)
		if (err == nil) != holds || !holds && !strings.Contains(err.Error(), "has 3000 rows") {
			t.Errorf("%s gave %v", limit, err)
		}
	}
}
