package jdbc

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/culvert-data/culvert/connector"
)

// tableOptions select one table or query, or with use_regex several tables.
type tableOptions struct {
	Path  string `opt:"table_path" help:"A table, as database.table, or in PostgreSQL as database.schema.table. Leading parts may be left out."`
	Query string `opt:"query" help:"A SELECT to read instead. Beside table_path it takes that table's name and keys."`
	Regex *bool  `opt:"use_regex" help:"Read table_path as a regular expression. Its first dot ends the database's part, and \\. stands for any character."`

	Column string `opt:"partition_column" help:"The column to split by. The default is the primary key, else a unique key; a query is not split without it."`
	Lower  string `opt:"partition_lower_bound" help:"Read only rows whose partition_column is at least this."`
	Upper  string `opt:"partition_upper_bound" help:"Read only rows whose partition_column is at most this."`
	Count  int64  `opt:"partition_num" min:"0" max:"1000000" help:"The number of splits of a query, or of a table whose partition_column has no index. The default is 10."`

	SelectCount bool `opt:"use_select_count" help:"Count the rows instead of trusting the server's statistics."`
	SkipAnalyze bool `opt:"skip_analyze" noeffect:"tables are never analysed" help:"Leave the statistics as they are."`
}

type sourceOptions struct {
	connectionOptions
	tableOptions

	List      []tableOptions `opt:"table_list" help:"Several tables or queries, each with table_path, query, use_regex and the partition options."`
	Where     string         `opt:"where_condition" help:"A filter for every table and query, starting with the word where."`
	FetchSize int            `opt:"fetch_size" help:"The most rows in a batch. Results are always streamed."`

	NarrowInts    bool `opt:"int_type_narrowing" default:"true" help:"Treat MySQL's TINYINT(1) as a boolean."`
	ArrayAsString bool `opt:"array_as_string" help:"Read PostgreSQL arrays as their text, which keeps any shape. Between Jdbc connectors they always are."`

	Concurrent bool    `opt:"enable_concurrent_read" default:"true" help:"Split tables. When false, each is read in one piece."`
	SplitSize  int64   `opt:"split.size" min:"0" help:"Rows in a split. The default goes by bytes, and is about a second of work."`
	MinSpread  float64 `opt:"split.even-distribution.factor.lower-bound" default:"0.05" min:"0" help:"An integer key is split by arithmetic while its range divided by the row count is at least this."`
	MaxSpread  float64 `opt:"split.even-distribution.factor.upper-bound" default:"4" min:"0" help:"And at most this. Otherwise the database finds each boundary."`

	SampleThreshold int    `opt:"split.sample-sharding.threshold" noeffect:"boundaries are looked up in the index, not sampled" help:"When to sample."`
	SampleRate      int    `opt:"split.inverse-sampling.rate" noeffect:"boundaries are looked up in the index, not sampled" help:"How densely to sample."`
	AllowSampling   bool   `opt:"split.allow-sampling" noeffect:"boundaries are looked up in the index, not sampled" help:"Whether to sample."`
	StringMode      string `opt:"split.string_split_mode" noeffect:"the database orders strings by the column's own collation" help:"How to split strings."`
	StringCollation string `opt:"split.string_split_mode_collate" noeffect:"the database orders strings by the column's own collation" help:"The collation to split by."`
	NarrowDecimals  bool   `opt:"decimal_type_narrowing" noeffect:"it is for Oracle" help:"For Oracle."`
	BlobAsString    bool   `opt:"handle_blob_as_string" noeffect:"it is for Oracle" help:"For Oracle."`
}

// entries returns what to read, with the top-level options filled into each item of table_list.
func (o sourceOptions) entries() ([]tableOptions, error) {
	var problems []error
	refuse := func(option, message string) { problems = append(problems, connector.BadOption(option, "%s", message)) }
	entries := []tableOptions{o.tableOptions}
	if len(o.List) > 0 {
		if o.Path != "" || o.Query != "" {
			refuse("table_list", "cannot stand beside table_path or query; make that an item of the list")
		}
		entries = nil
		for _, e := range o.List {
			e.Regex, e.Count, e.SelectCount = cmp.Or(e.Regex, o.Regex), cmp.Or(e.Count, o.Count), e.SelectCount || o.SelectCount
			if e.Column == "" {
				e.Column, e.Lower, e.Upper = o.Column, cmp.Or(e.Lower, o.Lower), cmp.Or(e.Upper, o.Upper)
			}
			entries = append(entries, e)
		}
	}
	for _, e := range entries {
		switch {
		case e.Path == "" && strings.TrimSpace(e.Query) == "" && len(o.List) > 0:
			refuse("table_list", "each item needs table_path or query")
		case e.Path == "" && strings.TrimSpace(e.Query) == "":
			refuse("", "say what to read with table_path, query or table_list")
		case e.isPattern() && e.Query != "":
			refuse("use_regex", "cannot stand beside query, which reads one result")
		case e.isPattern():
			if _, err := compilePattern(e.Path); err != nil {
				refuse("table_path", err.Error())
			}
		}
		if e.Column == "" && e.Lower+e.Upper != "" {
			refuse("partition_column", "is needed for partition_lower_bound and partition_upper_bound")
		}
	}
	if _, ok := o.condition(); !ok {
		refuse("where_condition", `must start with the word where, as in "where id > 100"`)
	}
	return entries, errors.Join(problems...)
}

func (e tableOptions) isPattern() bool { return e.Regex != nil && *e.Regex && e.Path != "" }

// condition returns where_condition without its first word.
func (o sourceOptions) condition() (string, bool) {
	if strings.TrimSpace(o.Where) == "" {
		return "", true
	}
	word := regexp.MustCompile(`(?i)^\s*where\b`).FindString(o.Where)
	return o.Where[len(word):], word != ""
}
