package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

const maxFooterBytes = 100 << 20

var errEncrypted = errors.New("the Parquet file is encrypted, which Culvert cannot read")

func damaged(cause error) error { return fmt.Errorf("the Parquet file is damaged: %w", cause) }

func readFooter(at io.ReaderAt, size int64) (*metadata.FileMetaData, error) {
	var tail [8]byte
	if size >= int64(len(magic)+len(tail)) {
		if n, err := at.ReadAt(tail[:], size-8); n < len(tail) {
			return nil, err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch mark := string(tail[4:]); {
	case mark == "PARE":
		return nil, errEncrypted
	case mark != magic || length > size-12:
		return nil, errors.New("not a Parquet file, or one that is not complete; check file_format_type and file_filter_pattern")
	case length > maxFooterBytes:
		return nil, fmt.Errorf("the footer is larger than %d MiB", maxFooterBytes>>20)
	}
	data := make([]byte, length)
	if n, err := at.ReadAt(data, size-8-length); n < len(data) {
		return nil, err
	}
	if err := checkFooter(data); err != nil {
		return nil, damaged(err)
	}
	footer, err := metadata.NewFileMetaData(data, nil)
	if err != nil {
		return nil, damaged(err)
	}
	footer.SetSourceFileSize(size)
	return footer, nil
}

// checkFooter walks the footer once without keeping it. The library takes memory for any count
// that it finds there, and follows a schema to any depth, and neither fault can be recovered from.
func checkFooter(data []byte) error {
	const schemaField, childrenField = 2, 5
	const maxSchemaDepth = 200 // an array or map takes two levels
	ctx, buffer := context.Background(), thrift.NewTMemoryBuffer()
	_, _ = buffer.Write(data)
	p := thrift.NewTCompactProtocolConf(buffer, nil)
	// eachField reads a struct, skipping all fields but one.
	eachField := func(want int16, wantType thrift.TType, read func() error) error {
		_, err := p.ReadStructBegin(ctx)
		for err == nil {
			var typ thrift.TType
			var id int16
			switch _, typ, id, err = p.ReadFieldBegin(ctx); {
			case err != nil:
			case typ == thrift.STOP:
				return p.ReadStructEnd(ctx)
			case id == want && typ == wantType:
				err = read()
			default:
				err = thrift.SkipDefaultDepth(ctx, p, typ)
			}
		}
		return err
	}
	return eachField(schemaField, thrift.LIST, func() error {
		_, elements, err := p.ReadListBegin(ctx)
		var open []int32 // for each group on the way down, its children that are still to come
		for ; elements > 0 && err == nil; elements-- {
			for len(open) > 0 && open[len(open)-1] == 0 {
				open = open[:len(open)-1]
			}
			if len(open) > 0 {
				open[len(open)-1]--
			}
			err = eachField(childrenField, thrift.I32, func() error {
				children, err := p.ReadI32(ctx)
				if open = append(open, children); children < 0 || int(children) >= elements || len(open) > maxSchemaDepth {
					return errors.New("its schema is not complete, or is nested too deeply")
				}
				return err
			})
		}
		return err
	})
}
