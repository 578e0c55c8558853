//go:build unix

package crash_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/culvert-data/culvert/internal/dbtest"
)

// proxy stands between a job and one of its databases, and breaks connections.
type proxy struct {
	trap atomic.Pointer[trap]

	mu      sync.Mutex
	clients []net.Conn
	servers []net.Conn
}

// trap cuts the first connection that sends a statement.
type trap struct {
	statement string
	delivered bool   // the server runs it, and only the answer is lost
	lingers   bool   // the server is not told, and keeps the session
	then      func() // runs before the client notices; may be nil
	sprung    atomic.Bool
}

// through puts a proxy into a connector's options. It turns TLS off, so that traps see the statements.
func (j *job) through(db *dbtest.DB, options *string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(j.t, err)
	p := &proxy{}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				p.cutAll()
				return
			}
			server, err := net.Dial("tcp", db.Host)
			if err != nil {
				client.Close()
				continue
			}
			p.mu.Lock()
			p.clients, p.servers = append(p.clients, client), append(p.servers, server)
			p.mu.Unlock()
			running.Go(func() { p.relay(client, server) })
		}
	})
	j.t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	plain := "?sslMode=DISABLED"
	if db.Kind == dbtest.Postgres {
		plain = "?sslmode=disable"
	}
	*options = strings.Replace(*options, db.Host+"/"+db.Name, listener.Addr().String()+"/"+db.Name+plain, 1)
	return p
}

func (p *proxy) relay(client, server net.Conn) {
	defer client.Close()
	var deaf atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_, _ = io.Copy(writerFunc(func(answer []byte) (int, error) {
			if deaf.Load() {
				return 0, io.ErrClosedPipe
			}
			return client.Write(answer)
		}), server)
		if !deaf.Load() {
			client.Close()
		}
	}()
	lingers := false
	_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
		t := p.trap.Load()
		if t == nil || !bytes.Contains(request, []byte(t.statement)) || !p.trap.CompareAndSwap(t, nil) {
			return server.Write(request)
		}
		if deaf.Store(true); t.delivered {
			_, _ = server.Write(request)
			<-answered
		}
		if lingers = t.lingers; t.then != nil {
			t.then()
		}
		t.sprung.Store(true)
		return 0, io.ErrClosedPipe
	}), client)
	if !lingers {
		server.Close()
	}
}

func (p *proxy) cutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range append(p.clients, p.servers...) {
		conn.Close()
	}
	p.clients, p.servers = nil, nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
