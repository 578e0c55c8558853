package packing

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Charset is a character set other than UTF-8.
type Charset struct {
	Name string
	encoding.Encoding
}

// FindCharset returns the set with this name, or nil for UTF-8 and for no name.
func FindCharset(name string) (*Charset, error) {
	if name == "" {
		return nil, nil
	}
	// IANA's names come first, as in Java: to a browser, ISO-8859-1 means windows-1252.
	found, _ := ianaindex.IANA.Encoding(name)
	if found == nil {
		found, _ = htmlindex.Get(name)
	}
	switch found {
	case nil, encoding.Replacement:
		return nil, fmt.Errorf("%q is not a known character set; try UTF-8, UTF-16, ISO-8859-1, windows-1252 or GBK", name)
	case unicode.UTF8:
		return nil, nil
	}
	return &Charset{name, found}, nil
}

// NewReader converts to UTF-8. Bytes that mean nothing in the set are an error.
func (c *Charset) NewReader(r io.Reader) io.Reader {
	if _, err := c.NewEncoder().String(string(utf8.RuneError)); err == nil {
		return c.NewDecoder().Reader(r)
	}
	return transform.NewReader(r, &strict{Transformer: c.NewDecoder(), name: c.Name})
}

// NewWriter converts from UTF-8. Closing the result leaves w open.
func (c *Charset) NewWriter(w io.Writer) io.WriteCloser {
	return transform.NewWriter(w, c.NewEncoder())
}

// strict fails where the library would put a replacement character.
type strict struct {
	transform.Transformer
	name  string
	lines int
}

func (s *strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	good, _, bad := bytes.Cut(dst[:written], []byte(string(utf8.RuneError)))
	if s.lines += bytes.Count(good, []byte("\n")); bad {
		return len(good), read, fmt.Errorf("line %d is not %s; set encoding to the file's character set", s.lines+1, s.name)
	}
	return written, read, err
}
