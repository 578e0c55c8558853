package format

import (
	"io"

	"github.com/culvert-data/culvert/connector"
)

// Encoder writes files. Its methods may be called concurrently.
type Encoder interface {
	// Check reports, before anything is written, every column of t that the format cannot hold.
	Check(t *connector.Table) error

	// NewWriter starts a file of t's rows. w is not buffered, so write in large pieces.
	NewWriter(w io.Writer, t *connector.Table) (Writer, error)
}

// Writer writes one file, for one goroutine at a time. A sink with partitions keeps many open,
// so a writer's memory should grow with its rows and not be taken in advance.
type Writer interface {
	// Write takes inserts, in a batch that is not empty. The batch may be kept.
	Write(b connector.Batch) error

	// Buffered returns about how many bytes are held in memory, so that the sink can
	// close its largest files when together they hold too much.
	Buffered() int64

	// Close completes the file, which is valid even without rows. It does not close the io.Writer.
	Close() error

	// Discard is called instead of Close, or after a failed one. It stops any goroutine and
	// removes any temporary file, and nothing is written once it returns.
	Discard()
}
