package file

import (
	"context"
	"sync"

	"github.com/culvert-data/culvert/internal/store"
)

// connection is a store that is reached when it is first needed.
type connection struct {
	store.Config
	mu    sync.Mutex
	store store.Store
}

func (c *connection) open(ctx context.Context) (store.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store == nil {
		s, err := c.Connect(ctx)
		if err != nil {
			return nil, err
		}
		c.store = s
	}
	return c.store, nil
}

func (c *connection) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store == nil {
		return nil
	}
	defer func() { c.store = nil }()
	return c.store.Close()
}

// inputRegister knows which files each running job reads, so that no save mode deletes one of them.
type inputRegister struct{ sources sync.Map }

func (r *inputRegister) add(s *source) {
	addresses := map[string]bool{}
	for _, f := range s.feeds {
		for _, file := range f.files {
			addresses[f.Address(file.Path)] = true
		}
	}
	r.sources.Store(s, addresses)
}

func (r *inputRegister) remove(s *source) { r.sources.Delete(s) }

func (r *inputRegister) reads(job int64, address string) bool {
	for s, addresses := range r.sources.Range {
		if s.(*source).env.JobID == job && addresses.(map[string]bool)[address] {
			return true
		}
	}
	return false
}
