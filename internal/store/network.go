package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/culvert-data/culvert/connector"
)

const (
	// DialTimeout limits the wait for a connection.
	DialTimeout = 30 * time.Second
	// CallTimeout limits the wait for one answer.
	CallTimeout = 3 * time.Minute
	// A call that ends this soon after its context does spares the connections, which others share.
	cancelGrace = time.Second
)

// MarkPassing marks err as retryable if the network is its cause. A name that does not resolve is not.
func MarkPassing(err error) error {
	if dns := new(net.DNSError); errors.As(err, &dns) && dns.IsNotFound {
		return err
	}
	if errors.As(err, new(*net.OpError)) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) {
		return connector.Retryable(err)
	}
	return err
}

// Line is the connections of a client library that knows neither contexts nor time limits.
// It ends a call that must end by cutting them all, for good.
type Line struct {
	// Explain rewords the library's errors, and marks those that may pass.
	Explain func(error) error

	mu    sync.Mutex
	open  map[*lineConn]bool
	ended bool
}

type lineConn struct {
	net.Conn
	line *Line
}

func (c *lineConn) Close() error {
	c.line.mu.Lock()
	delete(c.line.open, c)
	c.line.mu.Unlock()
	return c.Conn.Close()
}

// Dial opens a connection that belongs to the line.
func (l *Line) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	raw, err := (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		raw.Close()
		return nil, net.ErrClosed
	}
	if l.open == nil {
		l.open = map[*lineConn]bool{}
	}
	conn := &lineConn{raw, l}
	l.open[conn] = true
	return conn, nil
}

// Cut closes every connection.
func (l *Line) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	for conn := range l.open {
		conn.Conn.Close()
	}
}

// Call runs one call of the library, for no longer than ctx and [CallTimeout] allow.
func (l *Line) Call(ctx context.Context, verb, path string, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	limit := time.AfterFunc(CallTimeout, l.Cut)
	ended := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-ended:
		case <-time.After(cancelGrace):
			l.Cut()
		}
	})
	err := call()
	stop()
	close(ended)
	switch inTime := limit.Stop(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case !inTime:
		return connector.Retryable(fmt.Errorf("%s %s: no answer in %s", verb, path, CallTimeout))
	}
	return fmt.Errorf("%s %s: %w", verb, path, MarkPassing(l.Explain(err)))
}

// Reader puts a library's open file on the line.
func (l *Line) Reader(ctx context.Context, f File, r Reader) Reader { return lineReader{ctx, l, f, r} }

type lineReader struct {
	ctx  context.Context
	line *Line
	file File
	raw  Reader
}

// ReadAt never takes the library's word for the end of the file, as a lost connection may look like it.
func (r lineReader) ReadAt(p []byte, offset int64) (n int, err error) {
	want := int(min(int64(len(p)), max(r.file.Size-offset, 0)))
	if want > 0 {
		err = r.line.Call(r.ctx, "read", r.file.Path, func() (err error) {
			if n, err = r.raw.ReadAt(p[:want], offset); n == want {
				return nil
			} else if err == nil || errors.Is(err, io.EOF) {
				return io.ErrUnexpectedEOF
			}
			return err
		})
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (r lineReader) Close() error { return r.line.Release(r.raw.Close) }

// Release runs a call that frees something, and does not wait long for it.
func (l *Line) Release(call func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return l.Call(ctx, "close", "file", call)
}

// Writer puts a library's new file on the line.
func (l *Line) Writer(ctx context.Context, path string, w Writer) Writer {
	return lineWriter{ctx, l, path, w}
}

type lineWriter struct {
	ctx  context.Context
	line *Line
	path string
	raw  Writer
}

func (w lineWriter) Write(p []byte) (written int, err error) {
	const piece = 4 << 20 // small enough for CallTimeout on a slow link
	for written < len(p) && err == nil {
		err = w.line.Call(w.ctx, "write", w.path, func() error {
			n, err := w.raw.Write(p[written:min(written+piece, len(p))])
			written += n
			return err
		})
	}
	return written, err
}

func (w lineWriter) Close() error { return w.line.Call(w.ctx, "write", w.path, w.raw.Close) }

func (w lineWriter) Abandon() {
	_ = w.line.Release(func() error { w.raw.Abandon(); return nil })
}
