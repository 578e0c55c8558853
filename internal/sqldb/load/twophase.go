package load

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// TwoPhaseSink makes rows visible only when their checkpoint is stored.
type TwoPhaseSink struct{ *Sink }

var _ connector.Committer = TwoPhaseSink{}

// NewTwoPhase is [New] for a database whose connections are [sqldb.TwoPhase].
func NewTwoPhase(db sqldb.Database, c Config) TwoPhaseSink {
	s := New(db, c)
	s.branches = &branches{held: map[string]sqldb.Conn{}}
	return TwoPhaseSink{s}
}

// branches remembers which connection prepared each transaction. On MariaDB and older MySQL
// no other can commit it while that one lives.
type branches struct {
	count atomic.Int64
	mu    sync.Mutex
	held  map[string]sqldb.Conn
}

func (b *branches) hold(name string, conn sqldb.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held[name] = conn
}

func (b *branches) release(conn sqldb.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.held, func(_ string, holder sqldb.Conn) bool { return holder == conn })
}

// commit reports false if no connection holds the branch.
func (b *branches) commit(ctx context.Context, branch sqldb.Branch) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	conn, held := b.held[branch.Name]
	if !held {
		return false, nil
	}
	delete(b.held, branch.Name)
	return true, conn.(sqldb.TwoPhase).CommitBranch(ctx, branch)
}

func (s *Sink) checkTwoPhase(ctx context.Context, conn sqldb.Conn) error {
	if s.branches == nil {
		return nil
	}
	err := conn.(sqldb.TwoPhase).CheckTwoPhase(ctx, s.Env.Parallelism*len(s.homes()))
	if err != nil && !connector.IsRetryable(err) {
		return &connector.OptionError{Option: "is_exactly_once", Err: err}
	}
	return err
}

// Commit implements [connector.Committer].
func (s TwoPhaseSink) Commit(ctx context.Context, tokens []connector.Token) error {
	for _, token := range tokens {
		var branch sqldb.Branch
		if err := json.Unmarshal(token, &branch); err != nil {
			return fmt.Errorf("the checkpoint holds a transaction that this sink cannot read: %w", err)
		}
		var err error
		for attempt := 0; attempt == 0 || (attempt < s.CommitAttempts && connector.IsRetryable(err)); attempt++ {
			var held bool
			if held, err = s.branches.commit(ctx, branch); !held {
				err = s.pool.Use(ctx, branch.Database, func(conn sqldb.Conn) error { return conn.(sqldb.TwoPhase).CommitBranch(ctx, branch) })
			}
		}
		if err != nil {
			return fmt.Errorf("cannot commit: %w", err)
		}
	}
	return nil
}

// Sweep implements [connector.Committer].
func (s TwoPhaseSink) Sweep(ctx context.Context) error {
	return s.eachHome(ctx, func(conn sqldb.Conn, _ []*target) error {
		if conn == nil {
			return nil
		}
		return conn.(sqldb.TwoPhase).Sweep(ctx, s.Env.Owner)
	})
}
