package sqldb

import (
	"context"
	"sync"
	"time"
)

// A connection that has waited longer may have been dropped by the server or a firewall.
const maxIdle = 30 * time.Second

// Pool reuses connections. It never holds more to one database than were in use at once.
type Pool struct {
	db      Database
	session Session
	mu      sync.Mutex
	idle    map[string][]idleConn
}

type idleConn struct {
	Conn
	since time.Time
}

// NewPool returns a pool of connections for one kind of session.
func NewPool(db Database, s Session) *Pool {
	return &Pool{db: db, session: s, idle: map[string][]idleConn{}}
}

// Use lends a connection to a database, named as in [Session]. It is closed if use fails.
func (p *Pool) Use(ctx context.Context, database string, use func(Conn) error) error {
	conn, err := p.take(ctx, database)
	if err != nil {
		return err
	}
	if err := use(conn); err != nil || ctx.Err() != nil {
		conn.Close()
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[database] = append(p.idle[database], idleConn{conn, time.Now()})
	return nil
}

func (p *Pool) take(ctx context.Context, database string) (Conn, error) {
	var last idleConn
	p.mu.Lock()
	if idle := p.idle[database]; len(idle) > 0 {
		last, p.idle[database] = idle[len(idle)-1], idle[:len(idle)-1]
	}
	p.mu.Unlock()
	if last.Conn != nil {
		if time.Since(last.since) < maxIdle {
			return last.Conn, nil
		}
		defer last.Close()
	}
	s := p.session
	s.Database = database
	return p.db.Connect(ctx, s)
}

// Close closes the connections that are not in use.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		for _, conn := range idle {
			conn.Close()
		}
	}
	clear(p.idle)
}
