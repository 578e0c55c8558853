package parquet

import (
	"strings"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

const (
	imports   = "import pyarrow.parquet as pq, pyarrow.compute as pc\n"
	readTable = imports + "dump(pq.read_table(path, coerce_int96_timestamp_unit='us', arrow_extensions_enabled=False))\n"
)

func newEncoder(t testing.TB, codec string, o WriteOptions) *encoder {
	e, err := NewEncoder(Settings(codec), o)
	Must(t, err)
	return e.(*encoder)
}

func decoder() format.Decoder {
	d, _ := NewDecoder(Settings(""), ReadOptions{})
	return d
}

func TestEveryTypeWithEveryCodec(t *testing.T) {
	for seed, codec := range []string{"none", "snappy", "gzip", "zstd", "brotli", "lz4", "lz4_raw", "lzo"} {
		t.Run(codec, func(t *testing.T) {
			table, e := EveryType(), newEncoder(t, codec, WriteOptions{TimestampAsInt96: seed%2 == 1})
			e.groupBytes = 100 << 10
			batches := Random(table, uint64(seed), 1500)
			file, err := Encode(e, table, batches...)
			Must(t, err)
			if codec != "lzo" { // which pyarrow lacks
				Dumped(t, file, readTable).Expect(t, ValuesOf(batches...))
			}
			_, back, err := Decode(decoder(), file, table)
			Must(t, err)
			ValuesOf(back...).Expect(t, ValuesOf(batches...))
		})
	}
}

func TestTypesAsOthersSeeThem(t *testing.T) {
	file, err := Encode(newEncoder(t, "", WriteOptions{}), EveryType())
	Must(t, err)
	printed, _ := Python(t, file, imports+"print(*pq.read_table(path).schema.types[9:], sep='; ')")
	const want = "null; bool; int8; int16; int32; int64; uint64; float; double; string; string; extension<arrow.json>; binary; date32[day]; time64[us]; string; timestamp[us]; timestamp[us, tz=UTC]\n"
	if string(printed) != want {
		t.Errorf("got %s", printed)
	}
}

// Wrong statistics make other readers skip rows, so pyarrow works them out again.
func TestStatisticsAndDictionariesOfLargeChunks(t *testing.T) {
	table := EveryType()
	table.Columns = append(table.Columns[:5], table.Columns[9:]...)
	e := newEncoder(t, "snappy", WriteOptions{})
	e.groupBytes = 3 << 20
	batches := Random(table, 11, 70_000)
	file, err := Encode(e, table, batches...)
	Must(t, err)
	printed, copied := Python(t, file, imports+`
f = pq.ParquetFile(path, arrow_extensions_enabled=False)
checked = mixed = 0
for g in range(f.num_row_groups):
    for i, column in enumerate(f.read_row_group(g).columns):
        meta = f.metadata.row_group(g).column(i)
        mixed += meta.has_dictionary_page
        s = meta.statistics
        if column.type == pa.null():
            continue
        assert s.null_count == column.null_count, meta
        if s.has_min_max:
            bounds = pc.min_max(column.cast(pa.binary()) if meta.path_in_schema == 'json' else column)
            assert (s.min, s.max) == (bounds['min'].as_py(), bounds['max'].as_py()), (meta, bounds)
            checked += 1
        else:
            assert column.null_count == len(column) or pc.any(pc.is_nan(column)).as_py(), meta
print(f.num_row_groups > 1, checked > 30, mixed > 10)
pq.write_table(f.read(), path + '2')
import os; os.replace(path + '2', path)`)
	if string(printed) != "True True True\n" {
		t.Errorf("several row groups, statistics, dictionaries: %s", printed)
	}
	_, back, err := Decode(decoder(), copied, table)
	Must(t, err)
	ValuesOf(back...).Expect(t, ValuesOf(batches...))
}

func TestFarTimestampsAndScaledDecimals(t *testing.T) {
	table := Table(connector.Timestamp.Type(), connector.DecimalOf(5, 0), connector.DecimalOf(30, 4))
	rows := Rows(t, table, "2400-02-29 12:00:00", "731", "-0.0125", "1600-01-01 00:00:00", "NULL", "NULL")
	theirs := Made(t, imports+`
from datetime import datetime
D = decimal.Decimal
pq.write_table(pa.table({'a': pa.array([datetime(2400, 2, 29, 12), datetime(1600, 1, 1)], pa.timestamp('us')),
    'b': pa.array([D(731), None], pa.decimal128(5, 0)), 'c': pa.array([D('-0.0125'), None], pa.decimal128(30, 4))}),
    path, use_deprecated_int96_timestamps=True)`)
	ExpectLines(t, decoder(), theirs, nil, `"2400-02-29 12:00:00",731,-0.0125`, `"1600-01-01 00:00:00",null,null`)
	for _, int96 := range []bool{false, true} {
		ours, err := Encode(newEncoder(t, "", WriteOptions{TimestampAsInt96: int96}), table, rows)
		Must(t, err)
		Dumped(t, ours, readTable).Expect(t, ValuesOf(rows))
		if printed, _ := Python(t, ours, imports+"print(pq.ParquetFile(path).schema)"); strings.Contains(string(printed), "int96") != int96 {
			t.Errorf("INT96 is %v, and the schema is %s", int96, printed)
		}
	}
}

func TestBytesAsInt96(t *testing.T) {
	table, e := Table(connector.Bytes.Type()), newEncoder(t, "", WriteOptions{FixedAsInt96: []string{"a"}})
	file, err := Encode(e, table, Rows(t, table, "6AMAAAAAAACMPSUA"))
	Must(t, err)
	ExpectLines(t, decoder(), file, nil, `"1970-01-01 00:00:00.000001"`)
	_, err = Encode(e, table, Rows(t, table, "AAAA"))
	ExpectError(t, err, "column a", "this value has 3")
	ExpectError(t, e.Check(Table(connector.Int32.Type())), `no bytes or timestamp column "a"`)
}

func TestValuesThatParquetCannotHold(t *testing.T) {
	for _, c := range []struct {
		typ         connector.Type
		text, cause string
	}{
		{connector.Date.Type(), "infinity", "the date infinity"},
		{connector.Timestamp.Type(), "0000-00-00 00:00:00", "0000-00-00"},
		{connector.DecimalOf(10, 2), "NaN", "NaN"},
		{connector.DecimalOf(50, 2), "Infinity", "Infinity"},
		{connector.Time.Type(), "24:00:00", "before 24:00:00"},
		{connector.MapOf(connector.String.Type(), connector.ArrayOf(connector.DecimalOf(10, 2))), `{"k":[1,"NaN"]}`, "NaN"},
	} {
		table := Table(connector.Int32.Type(), c.typ)
		_, err := Encode(newEncoder(t, "", WriteOptions{}), table, Rows(t, table, "6", c.text, "7", "NULL", "8", c.text).Slice(1, 3))
		ExpectError(t, err, "table t, column b, key a=8", c.cause)
	}
	_, err := NewEncoder(Settings("zlib"), WriteOptions{})
	ExpectError(t, err, "compress_codec", "gzip")
}

func BenchmarkWrite(b *testing.B) {
	for _, codec := range []string{"none", "snappy", "zstd"} {
		b.Run(codec, func(b *testing.B) { MeasureWrite(b, newEncoder(b, codec, WriteOptions{}), 500_000) })
	}
}

func BenchmarkRead(b *testing.B) {
	MeasureRead(b, newEncoder(b, "snappy", WriteOptions{}), decoder(), 500_000)
}
