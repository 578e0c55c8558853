package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/culvert-data/culvert/connector"
)

func numbered(n int) (content string, rows []string) {
	var text strings.Builder
	text.WriteString("id,note\n")
	for i := range n {
		fmt.Fprintf(&text, "%d,\"line\n%d,é\"\n", i, i)
		rows = append(rows, fmt.Sprintf("%d|line\n%d,é", i, i))
	}
	return text.String(), rows
}

func TestReadsFoldersAndPartitions(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		p.put("in/day=1/city=a%2Fb/x.csv", "id,v\n1,one\n")
		p.put("in/day=2/city=__HIVE_DEFAULT_PARTITION__/x.csv", "v,id\ntwo,2\n")
		p.put("in/day=21/y y+.csv", "id,v\n3,three\n")
		for _, ignored := range []string{"_SUCCESS", ".x.csv.crc", ".staging/x.csv", "_temporary/0/x.csv"} {
			p.put("in/"+ignored, "id,v\n9,no\n")
		}
		p.put("in/empty.csv", "")
		j, in := newJob(t, p), `path = "@/in", file_format_type = csv, `
		j.mustRead(in, "id|v|day|city", "1|one|1|a/b", "2|two|2|NULL", "3|three|21|NULL")
		j.mustRead(in+`read_columns = [v], read_partitions = ["day=2"]`, "v|day|city", "two|2|NULL")
		j.mustRead(in+`read_columns = [day], file_filter_pattern = "y.*"`, "day", "21")
		j.mustRead(in+`parse_partition_from_path = false, file_filter_pattern = "@/in/day=1/.*"`, "id|v", "1|one")
		j.mustRead(`path = "@/in/day=21/y y+.csv"`, "id|v|day", "3|three|21")
		j.mustRead(in+`filename_extension = tsv`, "content")
		j.warned("nothing to read")

		_, err := j.read(`path = "@/i", file_format_type = csv`)
		fails(t, err, "/i does not exist")
		_, err = j.read(in + `read_columns = [cty]`)
		fails(t, err, "no column cty", "city")
	})
}

func TestFiltersByTime(t *testing.T) {
	j := newJob(t, onDisk(t))
	for day := 1; day <= 3; day++ {
		name, at := fmt.Sprint(day, ".csv"), time.Date(2024, 5, day, 0, 0, 0, 0, time.Local)
		j.put(name, fmt.Sprintf("id\n%d\n", day))
		must(t, os.Chtimes(filepath.Join(j.root, name), at, at))
	}
	j.mustRead(`path = "@", file_format_type = csv, file_filter_modified_start = "2024-05-02 00:00:00", file_filter_modified_end = "2024-05-03"`, "id", "2")
}

func TestLinks(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("elsewhere/a.csv", "id\n1\n")
	j.put("in/b.csv", "id\n2\n")
	must(t, os.Symlink("../elsewhere", j.root+"/in/a"))
	j.mustRead(`path = "@/in", file_format_type = csv`, "id", "1", "2")

	must(t, os.Symlink(".", j.root+"/in/loop"))
	_, err := j.read(`path = "@/in", file_format_type = csv`)
	fails(t, err, "link that leads back")
}

func TestTablesConfigs(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		p.put("a.csv", "id\n1\n")
		p.put("b.json", `{"name":"x"}`)
		j := newJob(t, p)
		s, tables, err := j.source(`encoding = gbk, tables_configs = [
			{path = "@/a.csv", schema {table = shop.a}}
			{path = "@/b.json", schema {table = b, fields {name = string}}, ` + p.connect + `}]`)
		must(t, err)
		j.warned("encoding has no effect beside tables_configs")
		equal(t, len(s.Unwrap().(*source).connections), 1)
		var got []string
		for i, split := range j.splits(s) {
			must(t, s.Read(t.Context(), split, func(b connector.Batch, _ *json.RawMessage) error {
				equal(t, b.Table == tables[i], true)
				got = append(got, b.Table.ID.String()+" "+spell(b)[0])
				return nil
			}))
		}
		equal(t, got, []string{"shop.a 1", "b x"})
	})
}

func TestSharesHoldEachRowOnce(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		content, rows := numbered(30_000)
		p.put("a.csv", content)
		j, in := newJob(t, p), `path = "@/a.csv", file_split_size = 100000`
		s, _, err := j.source(in)
		must(t, err)
		if n := len(j.splits(s)); n < 5 {
			t.Fatalf("%d splits", n)
		}
		j.mustRead(in, append([]string{"id|note"}, rows...)...)
	})
}

// resumeAtEachBatch stops after every batch, and goes on with a new source from the stored position.
func (j *handJob) resumeAtEachBatch(text string) (rows []string, stops int) {
	j.Helper()
	s, _, err := j.source(text)
	must(j, err)
	stop := errors.New("stop")
	for _, split := range j.splits(s) {
		for err = stop; err != nil; stops++ {
			s, _, err = j.source(text)
			must(j, err)
			err = s.Read(j.Context(), split, func(b connector.Batch, rest *json.RawMessage) error {
				rows, split = append(rows, spell(b)...), *rest
				return stop
			})
			if !errors.Is(err, stop) {
				must(j, err)
			}
		}
	}
	return rows, stops
}

func TestRefusesAFileThatChanged(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		content, _ := numbered(20_000)
		p.put("a.csv", content)
		j := newJob(t, p)
		s, _, err := j.source(`path = "@/a.csv"`)
		must(t, err)
		var middle json.RawMessage
		_ = s.Read(t.Context(), j.splits(s)[0], func(_ connector.Batch, rest *json.RawMessage) error {
			middle = *rest
			return errors.New("stop")
		})
		refuse := func(connector.Batch, *json.RawMessage) error { return errors.New("a row was read") }
		p.put("a.csv", "id,note\n-1,new\n"+content[8:])
		fails(t, s.Read(t.Context(), middle, refuse), "a.csv has changed", "--fresh")
		p.remove("a.csv")
		fails(t, s.Read(t.Context(), middle, refuse), "a.csv is gone")
	})
}

func TestNoticesAChangeWhileReading(t *testing.T) {
	j := newJob(t, onDisk(t))
	content, _ := numbered(20_000)
	j.put("a.csv", content)
	s, _, err := j.source(`path = "@/a.csv"`)
	must(t, err)
	fails(t, s.Read(t.Context(), j.splits(s)[0], func(connector.Batch, *json.RawMessage) error {
		j.put("a.csv", content+"1,more\n")
		return nil
	}), "a.csv has changed")
}

func TestReadsAStoredSplit(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("in/a.csv", "id\n1\n2\n")
	at := time.Unix(1700000000, 5)
	must(t, os.Chtimes(j.root+"/in/a.csv", at, at))
	s, _, err := j.source(`path = "@/in", file_format_type = csv`)
	must(t, err)
	var rows []string
	must(t, s.Read(t.Context(), []byte(`{"file":"a.csv","version":"7 1700000000000000005","part":{"from":5}}`), func(b connector.Batch, _ *json.RawMessage) error {
		rows = append(rows, spell(b)...)
		return nil
	}))
	equal(t, rows, []string{"2"})
}

func TestProjectsAndDeclares(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("k=v/a.csv", "1,x,not a number\n")
	s, tables, err := j.source(`path = "@/k=v/a.csv", schema {fields {id = int, name = string, n = int}}`)
	must(t, err)
	equal(t, s.Unwrap().(connector.Declarer).DeclaredTables(), tables)
	projected := s.Unwrap().(connector.Projector).Project(tables[0], []int{1, 3})
	var rows []string
	must(t, s.Read(t.Context(), j.splits(s)[0], func(b connector.Batch, _ *json.RawMessage) error {
		equal(t, b.Table == projected, true)
		rows = append(rows, spell(b)...)
		return nil
	}))
	equal(t, rows, []string{"x|v"})

	s, _, err = j.source(`path = "@", file_format_type = csv, schema {fields {id = int}}`)
	must(t, err)
	equal(t, s.Unwrap().(connector.Declarer).DeclaredTables(), nil)
}

func TestWarnsOfAnotherFormatsOptions(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("a.txt", "x\n")
	_, err := j.read(`path = "@/a.txt", xml_row_tag = r, csv_use_header_line = false, binary_chunk_size = 5, null_format = NIL, row_delimiter = "\n"`)
	must(t, err)
	equal(t, j.warnings, []string{
		"csv_use_header_line has no effect on text files", "xml_row_tag has no effect on text files", "binary_chunk_size has no effect on text files",
	})
}

func TestWarnsOfAFileWithAnotherEnding(t *testing.T) {
	j := newJob(t, onDisk(t))
	j.put("a.csv", "v\n1\n")
	j.put("a.csv.bak", "v\n1\n")
	j.mustRead(`path = "@", file_format_type = csv, filename_extension = csv`, "v", "1")
	equal(t, j.warnings, nil)
	j.mustRead(`path = "@", file_format_type = csv`, "v", "1", "1")
	j.warned("a.csv.bak is read as csv too")
}
