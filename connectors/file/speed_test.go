package file

import (
	"fmt"
	"testing"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/store/local"
)

func BenchmarkPartitions(b *testing.B) {
	for _, partitions := range []int{1, 16, 1000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			rows := make([]string, 8192)
			for i := range rows {
				rows[i] = fmt.Sprintf("%d|some text of a usual length|x|2024-%03d", i, i%partitions)
			}
			batch := textRows("t", "id|a|b|k", rows...)
			var o writeOptions
			must(b, options.Decode(&connector.Config{Kind: connector.ConfigObject, Items: []*connector.Config{
				{Kind: connector.ConfigString, Key: "path", Text: b.TempDir()},
				{Kind: connector.ConfigString, Key: "partition_by", Text: "k"},
			}}, &o, nil))
			s, err := newSink(connector.Env{}, &connection{Config: local.Options{}}, o, nil)
			must(b, err)
			w, err := s.Open(b.Context(), connector.WriterID{}, []*connector.Table{batch.Table})
			must(b, err)
			defer w.Close()
			b.ReportAllocs()
			for b.Loop() {
				must(b, w.Write(b.Context(), batch))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(rows)), "ns/row")
		})
	}
}
