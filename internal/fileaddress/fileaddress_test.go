package fileaddress

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func spell(b Block, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return b.Plugin + " " + strings.ReplaceAll(string(b.Options.AppendJSON(nil)), `"`, "")
}

func TestAddresses(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"lake/k=v/a.parquet", "lake/_SUCCESS", "lake/.old/a.csv", "mixed/a.csv", "mixed/b.json", "v1.2/a", "backed/a.csv", "backed/a.csv.bak"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, nil, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		convert               func(address, format string) (Block, error)
		address, format, want string
	}{
		{Source, "in/Orders.2024.CSV.gz", "", "LocalFile {path:in/Orders.2024.CSV.gz,file_format_type:csv,schema:{table:Orders_2024}}"},
		{Source, "lake/", "", "LocalFile {path:lake/,file_format_type:parquet,schema:{table:lake}}"},
		{Source, "a.dat", "JSONL", "file_format_type:json"},
		{Source, "s3://b/x%20y.xlsx?endpoint=http://h:9000&sheet_name=Q1", "", "S3File {bucket:s3a://b,fs.s3a.endpoint:http://h:9000,path:/x y.xlsx,file_format_type:excel,schema:{table:x y},sheet_name:Q1}"},
		{Source, "hdfs://me@nn:8020/t/", "orc", "HdfsFile {fs.defaultFS:hdfs://nn:8020,remote_user:me,path:/t/,file_format_type:orc,schema:{table:t}}"},
		{Source, "sftp://u:p%40w@h:2222/~/a.csv?host_key=SHA256:a+b", "", "SftpFile {host:h,port:2222,user:u,password:p@w,path:a.csv,file_format_type:csv,schema:{table:a},host_key:SHA256:a+b}"},
		{Source, "mixed", "", "error: mixed holds both csv and json"},
		{Source, "backed", "", "error: backed holds backed/a.csv.bak beside its csv files; choose one ending, as in 'file://backed?filename_extension=.csv'"},
		{Source, "file://mixed?filename_extension=.json", "", "{path:mixed,file_format_type:json,"},
		{Source, "s3://b/t/?file_format_type=orc", "", "file_format_type:orc"},
		{Source, "mixed/a.csv", "", "error: mixed/a.csv is empty"},
		{Sink, "a.xml", "", "bytes_format:base64"},
		{Source, "nowhere", "", "error: nowhere does not exist"},
		{Source, "s3://b/t/", "", "add --format"},
		{Source, "a.csv", "avro", `unknown format "avro"`},
		{Sink, "out/", "parquet", "LocalFile {path:out/${table_name},create_empty_file_when_no_data:true,file_format_type:parquet,compress_codec:snappy}"},
		{Sink, "v1.2", "", "{path:v1.2/${table_name},create_empty_file_when_no_data:true,file_format_type:csv,enable_header_write:true,"},
		{Sink, "a.tsv.zst", "", `{path:.,file_name:a.tsv.zst,file_format_type:csv,enable_header_write:true,field_delimiter:\t,nested_format:json,bytes_format:base64,compress_codec:zstd}`},
		{Sink, "s3://b/d/a.orc?compress_codec=zstd", "", "path:/d/,file_name:a.orc,file_format_type:orc,compress_codec:zstd}"},
		{Sink, "out/", "binary", "{path:out/,file_format_type:binary}"},
		{Sink, "a.xls", "", "end the name in .xlsx"},
		{Sink, "a.csv.zip", "", "archives can only be read"},
		{Sink, "a.parquet.gz", "", "compressed inside"},
		{Sink, "a.dat", "", "add --format"},
	} {
		if got := spell(c.convert(c.address, c.format)); !strings.Contains(got, c.want) {
			t.Errorf("%s:\ngot  %s\nwant %s", c.address, got, c.want)
		}
	}
}

func TestFormats(t *testing.T) {
	for given, want := range map[[3]string][2]string{
		{"a.csv", "out/", "parquet"}:      {"", "parquet"},
		{"a.csv", "b.parquet", "parquet"}: {"", "parquet"},
		{"a.parquet", "b.txt", "csv"}:     {"", "csv"},
		{"a.txt", "b.parquet", "csv"}:     {"csv", ""},
		{"s3://b/t/", "a.csv", "parquet"}: {"parquet", ""},
		{"s3://b/t/", "out/", "parquet"}:  {"parquet", "parquet"},
		{"a.csv", "out/", "binary"}:       {"binary", "binary"},
	} {
		if source, target := Formats(given[0], given[1], given[2]); [2]string{source, target} != want {
			t.Errorf("%q: got %q and %q, want %q", given, source, target, want)
		}
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	for _, address := range []string{"sftp://u:se#cret@h/a.csv", "sftp://u:se/cret@h/a.csv", "sftp://u:se%cret@h/a.csv", "sftp://u:se?cret@h/a.csv", "sftp://u:12/cret@h/a"} {
		if got := spell(Source(address, "")); !strings.HasPrefix(got, "error") || strings.Contains(got, "cret") {
			t.Errorf("%s: %s", address, got)
		}
	}
}

func TestIs(t *testing.T) {
	for address, want := range map[string]bool{"a.csv": true, `C:\a.csv`: true, "S3://b/a": true, "mysql://h/db": false} {
		if Is(address) != want {
			t.Errorf("Is(%q) is not %v", address, want)
		}
	}
}
