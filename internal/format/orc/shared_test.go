//go:build shared

package orc

import (
	"os"
	"testing"

	. "github.com/culvert-data/culvert/internal/format/columnar/columnartest"
)

func TestFilesThatJavaWrote(t *testing.T) {
	for _, name := range []string{"e2e.orc", "orc_for_cast.orc"} {
		file, err := os.ReadFile("../../../../shared/seatunnel-suite/data/orc/" + name)
		Must(t, err)
		_, batches, err := Decode(decoder(), file, nil)
		Must(t, err)
		ValuesOf(batches...).Expect(t, Dumped(t, file, readTable))
	}
}
