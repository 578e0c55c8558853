package parquet

import (
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
	"github.com/culvert-data/culvert/internal/format/formattest"
)

var text, integer = connector.String.Type(), connector.Int32.Type()

func made(t *testing.T, columns string) []byte {
	t.Helper()
	return Made(t, imports+"pq.write_table(pa.table("+columns+"), path)")
}

func TestFilesThatPyarrowWrites(t *testing.T) {
	table := EveryType()
	batches := Random(table, 3, 3000)
	ours, err := Encode(newEncoder(t, "", WriteOptions{}), table, batches...)
	Must(t, err)
	for _, options := range []string{
		"compression='zstd', data_page_version='2.0', data_page_size=300, write_batch_size=7, row_group_size=1100",
		"compression='lz4', use_dictionary=False, use_compliant_nested_type=False, store_decimal_as_integer=True",
		"compression='brotli', use_dictionary=False, column_encoding={'string': 'DELTA_BYTE_ARRAY', 'bytes': 'DELTA_LENGTH_BYTE_ARRAY', 'bigint': 'DELTA_BINARY_PACKED', 'double': 'BYTE_STREAM_SPLIT'}",
	} {
		_, theirs := Python(t, ours, imports+"pq.write_table(pq.read_table(path), path, "+options+")")
		_, back, err := Decode(decoder(), theirs, table)
		Must(t, err)
		ValuesOf(back...).Expect(t, ValuesOf(batches...))
	}
}

func TestTypesThatOnlyOthersWrite(t *testing.T) {
	file := made(t, `{'a': pa.array([255], pa.uint8()), 'b': pa.array([65535], pa.uint16()), 'c': pa.array([2**32-1], pa.uint32()),
		'd': pa.array([b'0123456789abcdef'], pa.uuid()), 'e': pa.array([[-1.5, 2**-24, float('inf')]], pa.list_(pa.float16())),
		'f': pa.array([1500], pa.time32('ms')), 'g': pa.array([-1000], pa.timestamp('ns')), 'h': pa.array([1], pa.timestamp('ms', 'Asia/Tokyo'))}`)
	ExpectLines(t, decoder(), file, nil,
		`255,65535,4294967295,"30313233-3435-3637-3839-616263646566",[-1.5,5.9604645e-08,"Infinity"],"00:00:01.500","1969-12-31 23:59:59.999999","1970-01-01 00:00:00.001Z"`)
}

func TestValuesThatNeedADeclaredType(t *testing.T) {
	nanos := made(t, `{'a': pa.array([0, -1], pa.timestamp('ns', 'UTC'))}`)
	_, _, err := Decode(decoder(), nanos, nil)
	ExpectError(t, err, "in, line 2, column a", "1969-12-31 23:59:59.999999999Z", "declare the column as string")
	ExpectLines(t, decoder(), nanos, Table(text), `"1970-01-01 00:00:00Z"`, `"1969-12-31 23:59:59.999999999Z"`)

	latin := made(t, `{'a': pa.array([b'caf\xe9']).view(pa.string())}`)
	_, _, err = Decode(decoder(), latin, nil)
	ExpectError(t, err, "line 1, column a", "not UTF-8")
	ExpectLines(t, decoder(), latin, Table(connector.Bytes.Type()), `"Y2Fm6Q=="`)
}

func TestCastsToADeclaredSchema(t *testing.T) {
	file := made(t, `{'C': [{'X': 1, 'y': 'p', 'z': 2}, None], 'b': [[1, 2], [3, 300]], 'A': [1.5, 2.0], 'd': pa.array([86461, None], pa.timestamp('s'))}`)
	row := connector.RowOf(connector.Field{Name: "y", Type: text}, connector.Field{Name: "x", Type: text})
	ExpectLines(t, decoder(), file, Table(connector.DecimalOf(4, 2), connector.ArrayOf(integer), row, connector.Time.Type()),
		`1.50,[1,2],{"y":"p","x":"1"},"00:01:01"`, `2.00,[3,300],null,null`)
	for want, declared := range map[string]*connector.Table{
		"line 1, column a: 1.5 does not fit int":     Table(integer),
		"line 2, column b: 300 does not fit tinyint": Table(text, connector.ArrayOf(connector.Int8.Type())),
		"double, which cannot be read as date":       Table(connector.Date.Type()),
		"no file has the column e; in has C, b, A":   Table(text, text, text, text, text),
		"no field w": Table(text, text, connector.RowOf(connector.Field{Name: "w", Type: text})),
	} {
		_, _, err := Decode(decoder(), file, declared)
		ExpectError(t, err, want)
	}
}

func TestFilesWithDifferentColumns(t *testing.T) {
	narrow, wide := formattest.Input("old", made(t, "{'a': [1]}")), formattest.Input("new", made(t, "{'b': ['x'], 'a': [2]}"))
	read := func(declared *connector.Table, first, second *format.Input) (string, error) {
		d := decoder()
		table, err := d.Describe(t.Context(), declared, formattest.Files(first, second))
		Must(t, err)
		batches, _, err := ReadPart(d, second, format.Selection{Table: table, Out: table}, format.Part{})
		return Lines(batches...), err
	}
	_, err := read(nil, narrow, wide)
	ExpectError(t, err, "new, column b", "declare a schema")
	_, err = read(nil, wide, narrow)
	ExpectError(t, err, "old, column b", "declare a schema")
	if got, err := read(Table(integer, text), narrow, wide); err != nil || got != `2,"x"` {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := read(Table(integer, text), wide, narrow); err != nil || got != "1,null" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestCutsAndResumes(t *testing.T) {
	file := Made(t, imports+"pq.write_table(pa.table({'a': range(45000), 'b': [[i] * (i % 3) for i in range(45000)]}), path, row_group_size=20000)")
	if positions, parts := ExpectResumable(t, decoder(), file); positions != 7 || parts != 3 {
		t.Errorf("%d positions in %d parts", positions, parts)
	}
}

func TestThrottledJobsGetSmallBatches(t *testing.T) {
	table := Table(integer)
	table.Pace.Rows = 2
	_, batches, err := Decode(decoder(), made(t, "{'a': range(5)}"), table)
	if err != nil || len(batches) != 3 || Lines(batches[1]) != "2\n3" {
		t.Errorf("%d batches, error %v", len(batches), err)
	}
}

func TestReadsOnlyTheChosenColumns(t *testing.T) {
	ExpectProjection(t, newEncoder(t, "", WriteOptions{}), decoder())
}

func TestNotParquet(t *testing.T) {
	for _, content := range []string{"", "PAR1", "id,name\n1,one\n2,two\n", "PAR1....\xff\xff\xff\x7fPAR1"} {
		_, _, err := Decode(decoder(), []byte(content), nil)
		ExpectError(t, err, "in: not a Parquet file")
	}
	// A schema of one element that claims two thousand million children.
	_, _, err := Decode(decoder(), []byte("PAR1\x29\x1c\x48\x01a\x15\xfe\xff\xff\xff\x0f\x00\x00\x0d\x00\x00\x00PAR1"), nil)
	ExpectError(t, err, "schema is not complete")
}

func FuzzRead(f *testing.F) {
	table := EveryType()
	for i, codec := range []string{"none", "lz4", "lzo"} {
		part := &connector.Table{Columns: table.Columns[i*9 : i*9+9]}
		file, err := Encode(newEncoder(f, codec, WriteOptions{}), part, Random(part, 1, 12)...)
		Must(f, err)
		f.Add(file)
	}
	f.Fuzz(func(_ *testing.T, file []byte) { _ = Survive(decoder(), file) })
}
