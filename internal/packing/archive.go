package packing

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/zip"
)

// Archive is a way to put several files in one. The empty one is a plain file.
type Archive string

// The archives, as archive_compress_codec names them.
const (
	Zip   Archive = "zip"
	Tar   Archive = "tar"
	TarGz Archive = "tar_gz"
)

const mostMembers = 100_000

var errTooManyMembers = fmt.Errorf("it has more than %d members; unpack it first", mostMembers)

// ArchiveOf returns the archive that a file's name stands for, and the name without that ending.
func ArchiveOf(name string) (Archive, string) {
	for ending, archive := range map[string]Archive{".zip": Zip, ".tar": Tar, ".tar.gz": TarGz, ".tgz": TarGz} {
		if at := len(name) - len(ending); at >= 0 && strings.EqualFold(name[at:], ending) {
			return archive, name[:at]
		}
	}
	return "", name
}

// Unwrapped returns a file's name without the endings of an archive and a codec.
func Unwrapped(name string) string {
	_, name = ArchiveOf(name)
	_, name = CodecOf(name)
	return name
}

// Member is a file in an archive. It is valid until the next one.
type Member struct {
	Index int // among all entries, from 0
	Name  string
	Size  int64
	// Open starts at the top. Unless Repeatable is set it may be called only once.
	Open       func() (io.Reader, error)
	Repeatable bool
}

// ErrStop ends [Archive.Each] early, and is returned by it.
var ErrStop = errors.New("stop")

// Each visits the plain files of an archive in order. stream is the same content as at.
// An error of visit is returned as it is, and one of the archive passes through blame.
func (a Archive) Each(at io.ReaderAt, stream io.Reader, limit Limit, blame func(error) error, visit func(Member) error) error {
	if a == Zip {
		return eachInZip(at, limit, blame, visit)
	}
	if a == TarGz {
		var err error
		if stream, err = Gzip.NewReader(stream); err != nil {
			return blame(err)
		}
		stream = limit.Reader(stream)
	}
	entries, total := tar.NewReader(untilEndMark{stream}), uint64(0)
	for i := 0; i <= mostMembers; i++ {
		header, err := entries.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
			// The checksum of a compressed archive comes last.
			if _, err = io.Copy(io.Discard, stream); err == nil {
				return nil
			}
		}
		if err == nil {
			total += uint64(header.Size)
			err = limit.Check(total)
		}
		if err != nil {
			return blame(err)
		}
		if header.Typeflag == tar.TypeLink || header.Typeflag == tar.TypeSymlink {
			return blame(fmt.Errorf("its member %s is a link; pack the file itself", header.Name))
		}
		if header.FileInfo().Mode().IsRegular() && header.Typeflag != tar.TypeXGlobalHeader {
			open := func() (io.Reader, error) { return entries, nil }
			if err := visit(Member{Index: i, Name: header.Name, Size: header.Size, Open: open}); err != nil {
				return err
			}
		}
	}
	return blame(errTooManyMembers)
}

var errNoEndMark = fmt.Errorf("it was cut short, or is still being written: %w", io.ErrUnexpectedEOF)

// untilEndMark fails where a tar runs out of bytes. Between two members, the library takes that for its end.
type untilEndMark struct{ io.Reader }

func (r untilEndMark) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err == io.EOF && n < len(p) {
		err = errNoEndMark
	}
	return n, err
}

func eachInZip(at io.ReaderAt, limit Limit, blame func(error) error, visit func(Member) error) error {
	archive, err := zip.NewReader(at, limit.Packed)
	if err != nil {
		return blame(err)
	}
	if len(archive.File) > mostMembers {
		return blame(errTooManyMembers)
	}
	// The library holds each member to its stated size.
	total := uint64(0)
	for _, f := range archive.File {
		total += min(f.UncompressedSize64, math.MaxInt64)
		if err := limit.Check(total); err != nil {
			return blame(err)
		}
		if f.Flags&1 != 0 {
			return blame(errors.New("it has a password; unpack it first"))
		}
	}
	for i, f := range archive.File {
		if !f.Mode().IsRegular() {
			continue
		}
		open := func() (io.Reader, error) { return f.Open() }
		if err := visit(Member{Index: i, Name: f.Name, Size: int64(f.UncompressedSize64), Open: open, Repeatable: true}); err != nil {
			return err
		}
	}
	return nil
}
