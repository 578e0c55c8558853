package parquet

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/lzo"
)

type codec struct {
	id compress.Compression
	// pack may use the room in scratch.
	pack func(scratch, plain []byte) []byte
}

func findCodec(name string) (codec, error) {
	registerCodecs()
	ids := compress.Codecs
	library := func(id compress.Compression, level int) (codec, error) {
		c, err := compress.GetCodec(id)
		return codec{id, func(scratch, plain []byte) []byte { return c.EncodeLevel(scratch[:0], plain, level) }}, err
	}
	switch name {
	case "", "none":
		return codec{ids.Uncompressed, func(scratch, plain []byte) []byte { return append(scratch[:0], plain...) }}, nil
	case "snappy": // the library's choice of encoder takes twice as long, to save a few percent
		return codec{ids.Snappy, func(scratch, plain []byte) []byte { return s2.EncodeSnappy(scratch[:cap(scratch)], plain) }}, nil
	case "gzip":
		return library(ids.Gzip, compress.DefaultCompressionLevel)
	case "zstd":
		return library(ids.Zstd, 1)
	case "brotli":
		return library(ids.Brotli, 1)
	case "lz4":
		return library(ids.Lz4, 0)
	case "lz4_raw":
		return library(ids.Lz4Raw, 0)
	case "lzo":
		return library(ids.Lzo, 0)
	}
	return codec{}, connector.BadOption("compress_codec", "Parquet has no codec %q; use none, snappy, zstd, gzip, brotli, lz4, lz4_raw or lzo", name)
}

// registerCodecs adds the two that the library lacks.
var registerCodecs = sync.OnceFunc(func() {
	compress.RegisterCodec(compress.Codecs.Lzo, hadoopBlocks{lzo.Append, lzo.Decode})
	compress.RegisterCodec(compress.Codecs.Lz4, hadoopBlocks{
		func(dst, plain []byte) []byte {
			dst = slices.Grow(dst, lz4.CompressBlockBound(len(plain)))
			n, _ := lz4.CompressBlock(plain, dst[len(dst):cap(dst)], nil) // cannot fail with this much room
			return dst[:len(dst)+n]
		},
		func(dst, packed []byte) (int, error) { return lz4.UncompressBlock(packed, dst) },
	})
})

// hadoopBlocks is Hadoop's framing: the plain size of a block, then pieces that each start with their packed size.
type hadoopBlocks struct {
	appendPacked func(dst, plain []byte) []byte
	unpack       func(dst, packed []byte) (int, error)
}

func (h hadoopBlocks) Encode(dst, plain []byte) []byte {
	dst = dst[:0]
	for block := range slices.Chunk(plain, 128<<10) { // Hadoop's readers hold 256 KiB
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(block))), 0, 0, 0, 0)
		start := len(dst)
		dst = h.appendPacked(dst, block)
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func (h hadoopBlocks) EncodeLevel(dst, plain []byte, _ int) []byte { return h.Encode(dst, plain) }

func (h hadoopBlocks) CompressBound(size int64) int64 { return size + size/8 + 128 }

func (h hadoopBlocks) Decode(dst, packed []byte) []byte {
	plain, _ := h.DecodeWithError(dst, packed) // the library calls that one, and checks the size
	return plain
}

func (h hadoopBlocks) DecodeWithError(dst, packed []byte) ([]byte, error) {
	n, err := h.unframe(dst, packed)
	if err != nil { // older C++ writers stored one bare block under the same name
		n, err = h.unpack(dst, packed)
	}
	if err != nil {
		return nil, err
	}
	return dst[:n], nil
}

func (h hadoopBlocks) unframe(dst, packed []byte) (done int, err error) {
	for end := 0; len(packed) > 0; {
		if len(packed) < 4 {
			return 0, errFraming
		}
		size := int(binary.BigEndian.Uint32(packed))
		packed = packed[4:]
		switch {
		case done == end && size <= len(dst)-done:
			end += size
		case done == end || size > len(packed):
			return 0, errFraming
		default:
			n, err := h.unpack(dst[done:end], packed[:size])
			if err != nil {
				return 0, err
			}
			done, packed = done+n, packed[size:]
		}
	}
	return done, nil
}

var errFraming = errors.New("damaged Hadoop block")
