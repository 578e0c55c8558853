package file

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/culvert-data/culvert/internal/store"
	"github.com/culvert-data/culvert/internal/store/local"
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

func (c *connection) isLocal() bool {
	_, is := c.Config.(local.Options)
	return is
}

// identity is the address of a file. On this machine, it is the same by whichever links the file is reached.
func (c *connection) identity(file store.File) string {
	if c.isLocal() {
		if resolved, err := filepath.EvalSymlinks(file.Path); err == nil {
			return resolved
		}
	}
	return c.Address(file.Path)
}

// inputRegister knows the sources of each running job, so that no save mode deletes a file that they read.
type inputRegister struct{ sources sync.Map }

func (r *inputRegister) add(s *source) { r.sources.Store(s, s.env.JobID) }

func (r *inputRegister) remove(s *source) { r.sources.Delete(s) }

// of returns the identities of the files that a job reads.
func (r *inputRegister) of(job int64) map[string]bool {
	files := map[string]bool{}
	for s, id := range r.sources.Range {
		if id != job {
			continue
		}
		for _, f := range s.(*source).feeds {
			for _, file := range f.files {
				files[f.identity(file)] = true
			}
		}
	}
	return files
}
