package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/packing"
	"github.com/culvert-data/culvert/internal/store"
)

// largestInMemory is the size up to which an unpacked file that is needed twice stays off the disk.
const largestInMemory = 4 << 20

// payload is the bytes of a file or of an archive's member.
type payload struct {
	name, relative string
	size           int64
	at             io.ReaderAt // nil when they can only be read from the top
	fromTop        func() (io.Reader, error)
	repeatable     bool
	codec          packing.Codec
}

// eachInput visits a file, or the members of an archive from the given one on.
func (f *feed) eachInput(ctx context.Context, file store.File, firstMember int, visit func(member int, in *format.Input) error) error {
	files, err := f.open(ctx)
	if err != nil {
		return err
	}
	raw, err := files.Open(ctx, file)
	if err != nil {
		return err
	}
	defer raw.Close()
	p := payload{name: f.Address(file.Path), relative: f.relative(file), size: file.Size, at: raw, repeatable: true}
	if p.relative == "" {
		p.relative = path.Base(file.Path)
	}
	if f.isLocal() {
		p.name = f.written(f.relative(file))
	}
	p.fromTop = func() (io.Reader, error) { return &store.ReadAhead{At: raw, Size: file.Size}, nil }
	limit := packing.Limit{Packed: file.Size, Ratio: f.options.UnpackRatio}
	archive, codec := f.wrapping(file.Path)
	if p.codec = codec; archive == "" {
		return f.offer(ctx, p, limit, func(in *format.Input) error { return visit(0, in) })
	}

	blame := func(err error) error {
		return &format.Error{File: p.name, Err: fmt.Errorf("cannot read it as %s: %w", archive, err)}
	}
	var stranger string
	matched := false
	ahead := &store.ReadAhead{At: raw, Size: file.Size}
	err = archive.Each(ahead, ahead, limit, blame, func(m packing.Member) error {
		name := strings.TrimPrefix(path.Clean("/"+m.Name), "/")
		if m.Size == 0 || slices.ContainsFunc(strings.Split(name, "/"), format.IsHidden) {
			return nil
		}
		codec, stem := f.codecOf(name)
		if !f.isBinary() && !f.kind.Fits(stem) {
			stranger = name
			return nil
		}
		if matched = true; m.Index < firstMember {
			return nil
		}
		member := payload{name: p.name + "!" + name, relative: path.Join(path.Dir(p.relative), name), size: m.Size, fromTop: m.Open, repeatable: m.Repeatable, codec: codec}
		return f.offer(ctx, member, limit, func(in *format.Input) error { return visit(m.Index, in) })
	})
	if err != nil || stranger == "" {
		return err
	}
	message := fmt.Sprintf("only members that end in %s are read, and %s does not", strings.Join(f.kind.Extensions, " or "), stranger)
	if !matched {
		return &format.Error{File: p.name, Err: errors.New(message)}
	}
	f.strangerWarning.Do(func() { f.env.Warn("path", p.name+": "+message) })
	return nil
}

// offer presents a payload in the shape that the format needs.
func (f *feed) offer(ctx context.Context, p payload, limit packing.Limit, visit func(*format.Input) error) error {
	watch := &faultWatch{ctx: ctx, name: p.name}
	if p.codec != "" {
		packed, codec := p.fromTop, p.codec
		p.at, p.size, p.fromTop = nil, -1, func() (io.Reader, error) {
			r, err := packed()
			if err == nil {
				r, err = codec.NewReader(r)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot read it as %s: %w", codec, err)
			}
			return limit.Reader(r), nil
		}
	}
	if p.at == nil && (!f.kind.Text || !p.repeatable) {
		release, err := p.spool(watch)
		if err != nil {
			return err
		}
		defer release()
	}
	in := &format.Input{Name: p.name, Relative: p.relative, Size: p.size}
	if f.charset != nil {
		plain := p.fromTop
		in.Size, p.at, p.fromTop = -1, nil, func() (io.Reader, error) {
			r, err := plain()
			return f.charset.NewReader(r), err
		}
	}
	if p.at != nil {
		in.At = watchedAt{watch, p.at, p.size}
	}
	in.Open = func(offset int64) (io.Reader, error) {
		if in.At != nil && f.isLocal() {
			return io.NewSectionReader(in.At, offset, max(in.Size-offset, 0)), nil
		} else if in.At != nil {
			return &store.ReadAhead{At: in.At, Size: in.Size, Offset: offset}, nil
		}
		r, err := p.fromTop()
		if err != nil {
			return nil, watch.note(err)
		}
		r = watched{watch, r}
		if _, err := io.CopyN(io.Discard, r, offset); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		return r, nil
	}
	err := visit(in)
	if fault := watch.first.Load(); fault != nil && !errors.Is(err, packing.ErrStop) {
		return *fault
	}
	return err
}

// spool copies the payload to where it can be read at any offset.
func (p *payload) spool(watch *faultWatch) (release func(), err error) {
	r, err := p.fromTop()
	if err != nil {
		return nil, watch.note(err)
	}
	r = watched{watch, r}
	start, err := io.ReadAll(io.LimitReader(r, largestInMemory))
	if err != nil {
		return nil, err
	}
	p.at, p.size, release = bytes.NewReader(start), int64(len(start)), func() {}
	if len(start) == largestInMemory {
		scratch, err := store.NewScratch()
		if err != nil {
			return nil, err
		}
		if p.size, err = io.Copy(scratch, io.MultiReader(bytes.NewReader(start), r)); err != nil {
			scratch.Close()
			return nil, err
		}
		p.at, release = scratch, func() { scratch.Close() }
	}
	whole := io.NewSectionReader(p.at, 0, p.size)
	p.fromTop = func() (io.Reader, error) { return io.NewSectionReader(whole, 0, whole.Size()), nil }
	return release, nil
}

// faultWatch keeps the first fault in getting a file's bytes. A format, or a library under it,
// could take a broken stream for the end of the file, or drop the mark that allows a retry.
type faultWatch struct {
	ctx   context.Context
	name  string
	first atomic.Pointer[error]
}

func (w *faultWatch) note(err error) error {
	switch {
	case w.ctx.Err() != nil:
		err = w.ctx.Err()
	case connector.IsRetryable(err):
		err = connector.Retryable(errors.New(err.Error()))
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		err = &format.Error{File: w.name, Err: errors.New("the file ends too early; it was cut short, or is still being written")}
	default:
		err = &format.Error{File: w.name, Err: err}
	}
	w.first.CompareAndSwap(nil, &err)
	return *w.first.Load()
}

type watched struct {
	*faultWatch
	r io.Reader
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && err != io.EOF || w.ctx.Err() != nil { //nolint:errorlint // a wrapped EOF is a lost connection
		err = w.note(err)
	}
	return n, err
}

type watchedAt struct {
	*faultWatch
	at   io.ReaderAt
	size int64
}

func (w watchedAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.at.ReadAt(p, offset)
	if err != nil && (!errors.Is(err, io.EOF) || offset+int64(n) < w.size) || w.ctx.Err() != nil {
		err = w.note(err)
	}
	return n, err
}
