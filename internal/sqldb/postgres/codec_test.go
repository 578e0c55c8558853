package postgres

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/scalar"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// The short ways through a numeric must agree with the long ones.
func FuzzNumeric(f *testing.F) {
	f.Add(int64(-1234567), uint8(3))
	f.Add(int64(1<<63-1), uint8(1))
	f.Add(int64(0), uint8(37))
	f.Fuzz(func(t *testing.T, units int64, places uint8) {
		n, scale := decimal128.FromI64(units), int(places%39)
		want := scalar.AppendDecimal(nil, n, scale)
		encodings := [][]byte{appendNumeric(nil, want)}
		if short, ok := appendSmallDecimal(nil, n, scale); ok {
			encodings = append(encodings, short)
		}
		for _, encoded := range encodings {
			if got, err := appendNumericText(nil, encoded); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s came back as %s, %v", want, got, err)
			}
			if got, ok := smallDecimal(encoded, scale); ok && got != n {
				t.Errorf("%s came back as %v units", want, got)
			}
		}
	})
}

// Whatever the server sends gives an error or a whole row.
func FuzzRow(f *testing.F) {
	f.Add([]byte("\x00\x05\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x00" + "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff" + "\x00\x00\x00\x0c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x17"))
	list := []sqldb.Column{scalarColumn("numeric", 10<<16+2+4), scalarColumn("uuid", -1), scalarColumn("jsonb", -1), scalarColumn("date", -1), {Base: "integer[]"}}
	list[1].Base, list[2].Base, list[4].Type = "uuid", "jsonb", connector.ArrayOf(connector.Int32.Type())
	table := (&sqldb.Table{Columns: list}).Logical("")
	f.Fuzz(func(t *testing.T, row []byte) {
		rows := 0
		r := newRowReader(sqldb.Select{Columns: list, BatchRows: 1}, table, func(b connector.Batch) error { rows += b.Len(); return nil })
		if _, err := r.Write(append([]byte(copyHeader), row...)); err == nil && rows != 1 && len(row) > 2 {
			t.Errorf("%d rows and no error", rows)
		}
	})
}
