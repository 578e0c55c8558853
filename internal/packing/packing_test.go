package packing

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"
)

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestLimitStopsAnEndlessStream(t *testing.T) {
	for _, c := range []struct{ packed, most int64 }{{1000, freeBytes}, {2 << 20, 400 << 20}} {
		n, err := io.Copy(io.Discard, Limit{Packed: c.packed, Ratio: 200}.Reader(zeros{}))
		if n != c.most || err == nil || !strings.Contains(err.Error(), "max_unpack_ratio") {
			t.Errorf("%d packed bytes gave %d: %v", c.packed, n, err)
		}
	}
}

func TestArchiveLimits(t *testing.T) {
	for want, c := range map[string]struct {
		header tar.Header
		times  int
	}{
		"more than 100000 members": {tar.Header{Name: "a"}, mostMembers + 1},
		"max_unpack_ratio":         {tar.Header{Name: "a", Size: 1 << 32}, 1},
		"is a link":                {tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: "b"}, 1},
	} {
		var header bytes.Buffer
		if err := tar.NewWriter(&header).WriteHeader(&c.header); err != nil {
			t.Fatal(err)
		}
		archive := bytes.NewReader(bytes.Repeat(header.Bytes(), c.times))
		err := Tar.Each(archive, archive, Limit{Packed: archive.Size(), Ratio: 200}, func(err error) error { return err }, func(Member) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCharsetsMeanWhatTheyDoInJava(t *testing.T) {
	for name, want := range map[string]string{"ISO-8859-1": "\u0080", "windows-1252": "€", "cp1252": "€"} {
		charset, err := FindCharset(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(charset.NewReader(strings.NewReader("\x80"))); string(got) != want || err != nil {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
	if charset, err := FindCharset("utf8"); charset != nil || err != nil {
		t.Errorf("utf8 gave %v, %v", charset, err)
	}
}
