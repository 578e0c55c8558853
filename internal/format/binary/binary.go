// Package binary reads any file as rows of bytes, so that files can be copied as they are.
package binary

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
)

// The positions of the columns.
const (
	Data = iota
	RelativePath
	PartIndex
)

const (
	defaultChunk = 1024
	largestChunk = 1 << 30
)

// ReadOptions say how a file is cut into rows.
type ReadOptions struct {
	ChunkSize int  `opt:"binary_chunk_size" min:"1" max:"1073741824" help:"Bytes in each row of a binary file. Unset, it is 1024."`
	Whole     bool `opt:"binary_complete_file_mode" help:"Read each binary file, of up to 1 GiB, as one row."`
}

// Table returns the columns of every binary source.
func Table() *connector.Table {
	return &connector.Table{Columns: []connector.Column{
		Data:         {Name: "data", Type: connector.Bytes.Type()},
		RelativePath: {Name: "relativePath", Type: connector.String.Type()},
		PartIndex:    {Name: "partIndex", Type: connector.Int64.Type()},
	}}
}

// NewDecoder returns a decoder whose parts count bytes.
func NewDecoder(s format.Settings, o ReadOptions) (format.Decoder, error) {
	if o.Whole && o.ChunkSize != 0 {
		s.Warn("binary_chunk_size", "binary_chunk_size has no effect with binary_complete_file_mode")
	}
	return decoder(o), nil
}

type decoder ReadOptions

func (decoder) Describe(context.Context, *connector.Table, iter.Seq2[*format.Input, error]) (*connector.Table, error) {
	return Table(), nil
}

func (d decoder) Read(_ context.Context, in *format.Input, s format.Selection, part format.Part, emit format.Emit) error {
	chunk := int64(cmp.Or(d.ChunkSize, defaultChunk))
	if d.Whole {
		if chunk = in.Size; chunk > largestChunk {
			return &format.Error{File: in.Name, Err: fmt.Errorf("%d bytes are too many for one row; leave out binary_complete_file_mode", chunk)}
		}
	}
	raw, err := in.Open(part.From)
	if err != nil {
		return err
	}
	content, data := bufio.NewReaderSize(raw, int(min(in.Size, 256<<10))), make([]byte, min(chunk, in.Size))
	rows, targets := connector.NewBuilder(s.Out), s.Targets()
	for part.From < in.Size {
		n, err := io.ReadFull(content, data[:min(chunk, in.Size-part.From)])
		if err != nil {
			return fmt.Errorf("%s: %w", in.Name, err)
		}
		if i := targets[Data]; i >= 0 {
			rows.Column(i).AppendBytes(data[:n])
		}
		if i := targets[RelativePath]; i >= 0 {
			rows.Column(i).AppendString(in.Relative)
		}
		if i := targets[PartIndex]; i >= 0 {
			rows.Column(i).AppendInt64(part.Line)
		}
		rows.EndRow(connector.Insert)
		part.From, part.Line = part.From+int64(n), part.Line+1
		if rows.Full() || part.From == in.Size {
			if err := emit(rows.Take(), part); err != nil {
				return err
			}
		}
	}
	return nil
}
