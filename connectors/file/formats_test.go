package file

import (
	"testing"
)

func TestEachFormatComesBackFromEachStore(t *testing.T) {
	eachPlace(t, func(t *testing.T, p place) {
		for _, name := range []string{"csv", "text", "json", "xml", "parquet", "orc", "excel"} {
			j, common := newJob(t, p), `path = "@/`+name+`", file_format_type = `+name
			must(t, j.write(common+", partition_by = [k]", textRows("t", "a|k|b", "x|1|007", "y|2|=1+1")))
			j.mustRead(common+", xml_row_tag = RECORD, schema {fields {a = string, b = string}}, read_columns = [b, a]", "b|a|k", "007|x|1", "=1+1|y|2")
		}
	})
}

func TestReadsColumnarFilesInsideArchives(t *testing.T) {
	j := newJob(t, onDisk(t))
	must(t, j.write(`path = "@", file_name = a.parquet, file_format_type = parquet`, textRows("t", "v", "x")))
	content := j.all()["a.parquet"]
	j.put("packed/a.parquet.gz", gzipped(t, content))
	j.put("packed/b.zip", zipped(t, "b.parquet", content))
	j.put("packed/c.lzo.parquet", content)
	j.mustRead(`path = "@/packed", file_format_type = parquet`, "v", "x", "x", "x")
}
