package orc

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/culvert-data/culvert/internal/lzo"
)

// codec works on one chunk. pack may use the room in scratch; unpack fills some of dst.
type codec struct {
	name   string
	pack   func(scratch, plain []byte) []byte
	unpack func(dst, packed []byte) (int, error)
}

// codecs are in the order of their numbers in a file.
var codecs = [...]codec{
	{name: "none"},
	{"zlib", deflate, inflate},
	{"snappy", func(scratch, plain []byte) []byte { return s2.EncodeSnappy(scratch[:cap(scratch)], plain) }, unsnappy},
	{"lzo", func(scratch, plain []byte) []byte { return lzo.Append(scratch[:0], plain) }, lzo.Decode},
	{"lz4", packLZ4, func(dst, packed []byte) (int, error) { return lz4.UncompressBlock(packed, dst) }},
	{"zstd", func(scratch, plain []byte) []byte { return zstdEncoder().EncodeAll(plain, scratch[:0]) }, unzstd},
}

var errChunkSize = errors.New("a chunk is larger than the file's block size")

// None of these constructors fails with such options.
var (
	deflaters = sync.Pool{New: func() any { w, _ := flate.NewWriter(nil, flate.DefaultCompression); return w }}
	inflaters = sync.Pool{New: func() any { return flate.NewReader(bytes.NewReader(nil)) }}

	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(chunkBytes), zstd.WithAllLitEntropyCompression(true))
		return e
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
		return d
	})
)

func deflate(scratch, plain []byte) []byte {
	out, w := bytes.NewBuffer(scratch[:0]), deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(out)
	_, _ = w.Write(plain) // to memory
	_ = w.Close()
	return out.Bytes()
}

func inflate(dst, packed []byte) (n int, err error) {
	r := inflaters.Get().(io.Reader)
	defer inflaters.Put(r)
	for err = r.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err == nil; {
		room := dst[n:]
		if len(room) == 0 {
			room = make([]byte, 1)
		}
		var read int
		read, err = r.Read(room)
		if n += read; n > len(dst) {
			return 0, errChunkSize
		}
	}
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return 0, err
}

func unsnappy(dst, packed []byte) (int, error) {
	if n, err := s2.DecodedLen(packed); err == nil && n > len(dst) {
		return 0, errChunkSize
	}
	plain, err := s2.Decode(dst, packed)
	return len(plain), err
}

func packLZ4(scratch, plain []byte) []byte {
	scratch = slices.Grow(scratch[:0], lz4.CompressBlockBound(len(plain)))
	n, _ := lz4.CompressBlock(plain, scratch[:cap(scratch)], nil) // cannot fail with this much room
	return scratch[:n]
}

func unzstd(dst, packed []byte) (int, error) {
	plain, err := zstdDecoder().DecodeAll(packed, dst[:0:len(dst)])
	return copy(dst, plain), err
}
