package orc

import (
	"bytes"
	"slices"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

const (
	imports   = "import pyarrow.orc as orc\n"
	readTable = imports + "dump(orc.ORCFile(path).read())\n"
)

func newEncoder(t testing.TB, codec string) *encoder {
	e, err := NewEncoder(Settings(codec), WriteOptions{})
	Must(t, err)
	return e.(*encoder)
}

func decoder() format.Decoder {
	d, _ := NewDecoder(Settings(""), ReadOptions{})
	return d
}

func TestEveryTypeWithEveryCodec(t *testing.T) {
	for seed, codec := range codecs {
		t.Run(codec.name, func(t *testing.T) {
			table, e := EveryType(), newEncoder(t, codec.name)
			e.stripeBytes = 100 << 10
			batches := Random(table, uint64(seed), 1500)
			file, err := Encode(e, table, batches...)
			Must(t, err)
			Dumped(t, file, readTable).Expect(t, ValuesOf(batches...))
			_, back, err := Decode(decoder(), file, table)
			Must(t, err)
			ValuesOf(back...).Expect(t, ValuesOf(batches...))
		})
	}
}

// pyarrow reads our file and writes it again, with every kind of run that ORC has.
func TestLargeFilesThroughPyarrow(t *testing.T) {
	for seed, options := range []string{
		"compression='zlib', stripe_size=200000, dictionary_key_size_threshold=0.8",
		"compression='snappy', file_version='0.11', dictionary_key_size_threshold=1.0",
		"compression='zstd', compression_strategy='compression'",
		"compression='lz4', bloom_filter_columns=[1]",
		"compression='uncompressed', compression_strategy='compression'",
	} {
		table := EveryType()
		batches := Random(table, uint64(20+seed), 30_000)
		ours, err := Encode(newEncoder(t, codecs[seed+1].name), table, batches...)
		Must(t, err)
		_, theirs := Python(t, ours, imports+"orc.write_table(orc.ORCFile(path).read(), path, "+options+")")
		_, back, err := Decode(decoder(), theirs, table)
		Must(t, err)
		ValuesOf(back...).Expect(t, ValuesOf(batches...))
	}
}

// The examples in the specification.
func TestIntegerRuns(t *testing.T) {
	for encoded, want := range map[string][]int64{
		"\x0a\x27\x10": {10000, 10000, 10000, 10000, 10000},
		"\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef": {23713, 43806, 57005, 48879},
		"\xc6\x09\x02\x02\x22\x42\x42\x46":         {2, 3, 5, 7, 11, 13, 17, 19, 23, 29},
		"\x8e\x13\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\x64\x6e\x78\x82\x8c\x96\xa0\xaa\xb4\xbe\xfc\xe8": {
			2030, 2000, 2020, 1000000, 2040, 2050, 2060, 2070, 2080, 2090, 2100, 2110, 2120, 2130, 2140, 2150, 2160, 2170, 2180, 2190},
	} {
		s := source{at: bytes.NewReader([]byte(encoded)), size: uint64(len(encoded))}
		runs := integerRuns{in: s.stream(0, s.size, 16), v2: true}
		if runs.next(); !slices.Equal(runs.run, want) || s.err != nil {
			t.Errorf("got %v, %v; want %v", runs.run, s.err, want)
		}
	}
}

func TestFarTimestamps(t *testing.T) {
	table := Table(connector.Timestamp.Type())
	file, err := Encode(newEncoder(t, ""), table, Rows(t, table, "2400-02-29 12:00:00", "1600-01-01 00:00:00.250", "1969-12-31 23:59:59.000999", "9999-12-31 23:59:59.999999"))
	Must(t, err)
	ExpectLines(t, decoder(), file, nil, `"2400-02-29 12:00:00"`, `"1600-01-01 00:00:00.250"`, `"1969-12-31 23:59:59.000999"`, `"9999-12-31 23:59:59.999999"`)
}

func TestWallTimeFromAnotherZone(t *testing.T) {
	table := Table(connector.Timestamp.Type(), connector.TimestampTZ.Type())
	file, err := Encode(newEncoder(t, ""), table, Rows(t, table, "2024-01-15 12:00:00", "2024-01-15 12:00:00", "2024-07-15 12:00:00", "2024-07-15 12:00:00"))
	Must(t, err)
	file = bytes.Replace(file, []byte("GMT"), []byte("CET"), 1)
	ExpectLines(t, decoder(), file, nil, `"2024-01-15 12:00:00","2024-01-15 12:00:00Z"`, `"2024-07-15 13:00:00","2024-07-15 12:00:00Z"`)
	_, batches, err := Decode(decoder(), file, nil)
	Must(t, err)
	ValuesOf(batches...).Expect(t, Dumped(t, file, readTable))

	// In 1800 this zone was 17 minutes ahead of UTC, but Java's writer takes it to have been an hour.
	file, err = Encode(newEncoder(t, ""), table, Rows(t, table, "1800-01-01 00:00:00", "NULL"))
	Must(t, err)
	ExpectLines(t, decoder(), bytes.Replace(file, []byte("GMT"), []byte("CET"), 1), nil, `"1800-01-01 00:00:00",null`)
}

func TestNanosecondsNeedAString(t *testing.T) {
	file := Made(t, imports+"orc.write_table(pa.table({'a': pa.array([-1500000001], pa.timestamp('ns'))}), path)")
	_, _, err := Decode(decoder(), file, nil)
	ExpectError(t, err, "in, line 1, column a", "declare the column as string")
	ExpectLines(t, decoder(), file, Table(connector.String.Type()), `"1969-12-31 23:59:58.499999999"`)
}

func TestValuesThatORCCannotHold(t *testing.T) {
	for _, c := range []struct {
		typ         connector.Type
		text, cause string
	}{
		{connector.Date.Type(), "infinity", "the date infinity"},
		{connector.Timestamp.Type(), "0000-00-00 00:00:00", "0000-00-00"},
		{connector.TimestampTZ.Type(), "1969-12-31 23:59:59.5", "last second of 1969"},
		{connector.Time.Type(), "24:00:00", "24:00:00"},
		{connector.ArrayOf(connector.DecimalOf(10, 2)), `[1,"NaN"]`, "NaN"},
	} {
		table := Table(connector.Int32.Type(), c.typ)
		_, err := Encode(newEncoder(t, ""), table, Rows(t, table, "7", "NULL", "8", c.text))
		ExpectError(t, err, "table t, column b, key a=8", c.cause)
	}
	_, err := NewEncoder(Settings("gzip"), WriteOptions{})
	ExpectError(t, err, "compress_codec", "zlib")
}

func TestFileWithoutRows(t *testing.T) {
	file, err := Encode(newEncoder(t, "zlib"), Table(connector.Uint64.Type(), connector.Time.Type()))
	Must(t, err)
	if printed, _ := Python(t, file, imports+"t = orc.read_table(path); print(len(t), *t.schema.types)"); string(printed) != "0 decimal128(20, 0) timestamp[ns]\n" {
		t.Errorf("got %s", printed)
	}
	ExpectLines(t, decoder(), file, nil)
}

func TestCutsAndResumes(t *testing.T) {
	table, e := Table(connector.Int64.Type(), connector.ArrayOf(connector.String.Type())), newEncoder(t, "snappy")
	e.stripeBytes = 150 << 10
	file, err := Encode(e, table, Random(table, 5, 50_000)...)
	Must(t, err)
	if positions, parts := ExpectResumable(t, decoder(), file); parts < 2 || positions <= parts {
		t.Errorf("%d positions in %d parts", positions, parts)
	}
}

func TestReadsOnlyTheChosenColumns(t *testing.T) { ExpectProjection(t, newEncoder(t, ""), decoder()) }

func TestNotORC(t *testing.T) {
	for _, content := range []string{"", "ORC", "id,name\n1,one\n2,two\n"} {
		_, _, err := Decode(decoder(), []byte(content), nil)
		ExpectError(t, err, "in: not an ORC file")
	}
}

func FuzzRead(f *testing.F) {
	table := EveryType()
	for i, codec := range []string{"none", "none", "none", "zlib", "lzo"} {
		part := &connector.Table{Columns: table.Columns[i%3*9 : i%3*9+9]}
		file, err := Encode(newEncoder(f, codec), part, Random(part, 1, 20)...)
		Must(f, err)
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		// The decoder turns a panic into an error, and this parser must not need that.
		if err := Survive(decoder(), file); err != nil && bytes.Contains([]byte(err.Error()), []byte("runtime error")) {
			t.Fatal(err)
		}
	})
}

func BenchmarkWrite(b *testing.B) { MeasureWrite(b, newEncoder(b, "snappy"), 500_000) }

func BenchmarkRead(b *testing.B) { MeasureRead(b, newEncoder(b, "snappy"), decoder(), 500_000) }
