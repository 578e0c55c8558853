package mysql

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

func connTo(server []byte) *conn {
	return newConn(nil, struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(server), io.Discard}, "test", "8.4.0")
}

// Whatever the server sends gives an error or whole rows, and a cut-off answer is never a success.
func FuzzAnswers(f *testing.F) {
	const end = "\x05\x00\x00\x01\xfe\x00\x00\x02\x00"
	f.Add([]byte("\x0a\x00\x00\x00\x00\x00\x01a\x031.5\x00\x07"+end), []byte{253, 246, 12, 1})
	f.Add([]byte("\x07\x00\x00\x01\x00\x01\x00\x02\x00\x00\x00"), []byte{4, 11, 8, 5})
	list := []sqldb.Column{Column("a", "text", "", ""), Column("b", "decimal(5,2)", "", ""), Column("c", "timestamp", "", ""), Column("d", "int unsigned", "", "")}
	table := (&sqldb.Table{Columns: list}).Logical("")
	f.Fuzz(func(t *testing.T, server, codes []byte) {
		if _, err := connTo(server).readResult(nil); err == nil && len(server) < 9 {
			t.Error("a result without an end is accepted")
		}
		fields := make([]field, len(list))
		for i := range min(len(codes), len(fields)) {
			fields[i].code = codes[i]
		}
		rows := sqldb.NewCollector(sqldb.Select{BatchRows: 1}, table, func(connector.Batch) error { return nil })
		if connTo(server).readRows(newRowReader(rows, fields)) == nil && !bytes.Contains(server, []byte{0xfe}) {
			t.Error("rows without an end are accepted")
		}
	})
}

func FuzzJSONNumbers(f *testing.F) {
	f.Add(`1234567890.1234567890123\`)
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		if got, err := appendExactJSON(nil, quoted); err != nil || !bytes.Equal(got, quoted) {
			t.Errorf("the string %s became %s, %v", quoted, got, err)
		}
		if _, err := appendExactJSON(nil, []byte("["+string(quoted)+",0.12345678901234567890123]")); err == nil {
			t.Error("a long number is missed")
		}
	})
}

func TestEveryDoubleHasASpelling(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for i := range 200_000 {
		v := math.Float64frombits(r.Uint64N(0x7ff << 52))
		if i%2 == 0 {
			v = r.NormFloat64() * math.Pow10(r.IntN(12)-6)
		}
		spelled, err := appendExactJSON(nil, strconv.AppendFloat(nil, v, 'e', -1, 64))
		if got, _ := strconv.ParseFloat(string(spelled), 64); got != v || err != nil {
			t.Errorf("%v became %s, %v", v, spelled, err)
		}
	}
}
