package sql

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/culvert-data/culvert/connector"
)

func BenchmarkQuery(b *testing.B) {
	in := table(b, "id bigint", "quantity int", "price decimal(12,2)", "discount decimal(4,2)", "name string", "at timestamp", "note string")
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]string, 8192)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d|%d|%d.%02d|0.%02d|Customer %d|2024-03-%02d 10:00:00|%s", i, random.IntN(50), random.IntN(1000), random.IntN(100), random.IntN(20),
			random.IntN(1e7), 1+random.IntN(28), []string{"NULL", "Café", "plain"}[random.IntN(3)])
	}
	input := batch(b, in, rows...)
	for _, c := range [][2]string{
		{"filter", "select id, price from t where quantity > 10 and price < 900"},
		{"decimal", "select price * quantity * (1 - discount) from t"},
		{"upper", "select upper(name) from t"},
		{"together", "select id, price * quantity * (1 - discount), upper(name) from t where quantity > 10 and price < 900"},
		{"accents", "select upper(note) from t"},
		{"concat", "select substring(name, 3, 8) || '-' || id from t"},
		{"case", "select case when quantity < 10 then 'few' when quantity < 30 then 'some' else coalesce(note, 'many') end from t"},
		{"round", "select round(price / 3, 1), cast(price as double) from t"},
		{"dates", "select formatdatetime(dateadd(at, quantity), 'yyyy-MM-dd') from t"},
		{"like", "select id from t where name like '%12%'"},
	} {
		b.Run(c[0], func(b *testing.B) {
			step, _, err := bind(in, c[1])
			for err == nil && b.Loop() {
				err = step.Apply(input, func(connector.Batch) error { return nil })
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(rows)), "ns/row")
		})
	}
}
