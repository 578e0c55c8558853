package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/culvert-data/culvert/connector"
)

// Decoder reads the files of one table. Describe is called once, first, also in a resumed job;
// the other calls may then be concurrent.
type Decoder interface {
	// Describe returns all columns of the files: those of declared if it is not nil, else the
	// files' own or inferred ones. The connector names the table and adds partition columns.
	//
	// files yields at least one file, in a fixed order, and opens each only when it is reached;
	// an Input is valid until the next one. Take as few as will do, and the same ones each time.
	// With a declared table the result must have the same columns, and no file need be opened.
	Describe(ctx context.Context, declared *connector.Table, files iter.Seq2[*Input, error]) (*connector.Table, error)

	// Read emits the rows of one part of a file, as batches of s.Out.
	Read(ctx context.Context, in *Input, s Selection, part Part, emit Emit) error
}

// Cutter is a Decoder whose files several readers can share.
type Cutter interface {
	// Cut divides a file, at proven record boundaries, into parts of about size bytes that hold
	// every row once. It is only given files that are not compressed, packed or converted.
	Cut(ctx context.Context, in *Input, size int64) ([]Part, error)
}

// Input is one file, or one member of an archive. The connector closes what it opens.
// Pass its errors on with %w, since they say whether a retry may help.
type Input struct {
	// Name is for messages, as in "in/orders.zip!2024.csv".
	Name string
	// Relative is the file's path below the source's.
	Relative string
	// Open returns the content from an offset to its end, unbuffered, and makes the reader of an
	// earlier call invalid. Offsets count bytes as they are returned. In a compressed file each
	// call starts again from the top, so make few.
	Open func(offset int64) (io.Reader, error)
	// At is set for parquet, orc and excel. It is safe for concurrent use, and each call may
	// be a request to a server, so read in large pieces.
	At io.ReaderAt
	// Size is the number of bytes, or -1 when it is not known. At and Cut always have it.
	Size int64
}

// Selection says which columns to read.
type Selection struct {
	// Table is what Describe returned.
	Table *connector.Table
	// Out has one or more of those columns, by name and with the same types, in any order.
	Out *connector.Table
}

// Targets returns, for each column of Table, its position in Out or -1.
func (s Selection) Targets() []int {
	positions := make(map[string]int, len(s.Out.Columns))
	for i, c := range s.Out.Columns {
		positions[c.Name] = i + 1
	}
	targets := make([]int, len(s.Table.Columns))
	for i, c := range s.Table.Columns {
		targets[i] = positions[c.Name] - 1
	}
	return targets
}

// Part is a stretch of a file. The zero Part is all of it. Parts are stored in checkpoints,
// so what a format means by the fields never changes.
type Part struct {
	// From and To count the format's own unit, such as bytes, row groups or stripes.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"` // exclusive; 0 means the end of the file
	// Skip is the number of rows after From that were already emitted.
	Skip int64 `json:"skip,omitempty"`
	// Line is the number of lines before From, for messages.
	Line int64 `json:"line,omitempty"`
	// State is anything else that the format needs in order to go on.
	State string `json:"state,omitempty"`
}

// Emit takes a batch and the part that is left after it: given rest, Read emits exactly the rows
// that follow. Read returns any error that Emit gives it.
type Emit func(b connector.Batch, rest Part) error

// Error is a fault at a place in a file.
type Error struct {
	File   string // Input.Name
	Line   int64  // or row, from 1; 0 when the whole file is at fault
	Column string // a name, or a number where there is none; may be empty
	Err    error  // the cause, and what to do about it
}

func (e *Error) Error() string {
	// A fault in getting the bytes names the file already.
	if inner := new(Error); errors.As(e.Err, &inner) && inner.File == e.File {
		return inner.Error()
	}
	where := e.File
	if e.Line > 0 {
		where += fmt.Sprintf(", line %d", e.Line)
	}
	if e.Column != "" {
		where += ", column " + e.Column
	}
	return where + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }
