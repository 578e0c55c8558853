// Package packing is what lies between a file's bytes and its format: compression, archives and character sets.
package packing

import (
	"compress/bzip2"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/culvert-data/culvert/internal/lzo"
)

// Codec compresses a whole file. The empty one does nothing.
type Codec string

// The codecs, as compress_codec names them.
const (
	Gzip  Codec = "gzip"
	Zstd  Codec = "zstd"
	Bzip2 Codec = "bzip2" // only read
	LZO   Codec = "lzo"
)

const largestZstdWindow = 128 << 20

// CodecOf returns the codec that a file's name stands for, and the name without that ending.
func CodecOf(name string) (Codec, string) {
	ending := path.Ext(name)
	stem := strings.TrimSuffix(name, ending)
	switch strings.ToLower(ending) {
	case ".gz":
		return Gzip, stem
	case ".zst":
		return Zstd, stem
	case ".bz2":
		return Bzip2, stem
	case ".lzo":
		return LZO, stem
	}
	if path.Ext(stem) == ".lzo" {
		return LZO, name
	}
	return "", name
}

// Ending adds the codec to a format's file ending. LZO goes before it, where SeaTunnel has it.
func (c Codec) Ending(ending string) string {
	switch c {
	case Gzip:
		return ending + ".gz"
	case Zstd:
		return ending + ".zst"
	case LZO:
		return ".lzo" + ending
	}
	return ending
}

// NewReader unpacks r. The result holds nothing that must be freed.
func (c Codec) NewReader(r io.Reader) (io.Reader, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(r)
	case Zstd:
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestZstdWindow))
	case Bzip2:
		return bzip2.NewReader(r), nil
	case LZO:
		return lzo.NewReader(r), nil
	}
	return r, nil
}

// NewWriter packs into w. Closing the result leaves w open, and it starts no goroutine.
func (c Codec) NewWriter(w io.Writer) (io.WriteCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewWriter(w), nil
	case Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	case LZO:
		return lzo.NewWriter(w), nil
	}
	return nil, fmt.Errorf("%s cannot be written", c)
}
