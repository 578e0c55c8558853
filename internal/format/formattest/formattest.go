// Package formattest helps to test a format without the file connector.
package formattest

import (
	"bytes"
	"io"
	"iter"

	"github.com/culvert-data/culvert/internal/format"
)

// Input returns a file that holds content.
func Input(name string, content []byte) *format.Input {
	return &format.Input{
		Name: name, At: bytes.NewReader(content), Size: int64(len(content)),
		Open: func(offset int64) (io.Reader, error) {
			return bytes.NewReader(content[min(offset, int64(len(content))):]), nil
		},
	}
}

// Files is the sample that [format.Decoder.Describe] takes.
func Files(inputs ...*format.Input) iter.Seq2[*format.Input, error] {
	return func(yield func(*format.Input, error) bool) {
		for _, in := range inputs {
			if !yield(in, nil) {
				return
			}
		}
	}
}
