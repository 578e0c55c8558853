package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
)

type cluster struct {
	client      *hdfs.Client
	line        *store.Line
	replication int
	blockSize   int64
}

// passing lists signs of a cluster that is restarting or short of nodes. The library gives most only as text.
var passing = []string{
	"no available namenodes", "no available datanodes", "SafeModeException", "StandbyException", "RetriableException",
	"NotReplicatedYetException", "could only be written to", hdfs.ErrReplicating.Error(),
}

func explain(err error) error {
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if remote := hdfs.Error(nil); errors.As(err, &remote) {
		reason, _, _ := strings.Cut(remote.Message(), "\n")
		err = fmt.Errorf("%s: %s", remote.Exception(), reason)
	}
	if slices.ContainsFunc(passing, func(sign string) bool { return strings.Contains(err.Error(), sign) }) {
		return connector.Retryable(err)
	}
	return err
}

func describe(name string, info fs.FileInfo) store.File {
	return store.File{Path: name, Size: info.Size(), Modified: info.ModTime(), Folder: info.IsDir()}
}

func (c *cluster) Stat(ctx context.Context, name string) (f store.File, err error) {
	err = c.line.Call(ctx, "find", name, func() error {
		info, err := c.client.Stat(name)
		if err == nil {
			f = describe(name, info)
		}
		return err
	})
	return f, err
}

func (c *cluster) List(ctx context.Context, folder string) (files []store.File, err error) {
	err = c.line.Call(ctx, "list", folder, func() error {
		entries, err := c.client.ReadDir(folder)
		for _, info := range entries {
			files = append(files, describe(path.Join(folder, info.Name()), info))
		}
		return err
	})
	return files, err
}

func (c *cluster) Open(ctx context.Context, f store.File) (store.Reader, error) {
	r := &reader{}
	if err := c.line.Call(ctx, "open", f.Path, func() (err error) { r.FileReader, err = c.client.Open(f.Path); return err }); err != nil {
		return nil, err
	}
	return c.line.Reader(ctx, f, r), nil
}

// reader takes turns, as the library's ReadAt moves the file's one position.
type reader struct {
	*hdfs.FileReader
	mu sync.Mutex
}

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.FileReader.ReadAt(p, offset)
}

func (c *cluster) MakeFolder(ctx context.Context, folder string) error {
	return c.line.Call(ctx, "create", folder, func() error { return c.client.MkdirAll(folder, 0o755) })
}

func (c *cluster) Create(ctx context.Context, name string) (store.Writer, error) {
	w := writer{ctx: ctx}
	create := func() (err error) {
		w.file, err = c.client.CreateFile(name, c.replication, c.blockSize, 0o644)
		return err
	}
	err := c.line.Call(ctx, "create", name, create)
	if errors.Is(err, fs.ErrExist) {
		if err = c.Remove(ctx, store.File{Path: name}); err == nil {
			err = c.line.Call(ctx, "create", name, create)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.line.Writer(ctx, name, w), nil
}

type writer struct {
	ctx  context.Context
	file *hdfs.FileWriter
}

func (w writer) Write(p []byte) (int, error) { return w.file.Write(p) }

// Close waits until the data nodes have told the name node of the last block.
func (w writer) Close() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	for pause := time.Millisecond; ; pause *= 2 {
		if err := w.file.Close(); !errors.Is(err, hdfs.ErrReplicating) || pause > time.Minute {
			return err
		}
		select {
		case <-w.ctx.Done():
			return w.ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (w writer) Abandon() { _ = w.file.Abandon() }

func (c *cluster) Move(ctx context.Context, from, to string) error {
	return c.line.Call(ctx, "move a file to", to, func() error {
		err := c.client.Rename(from, to)
		if remote := hdfs.Error(nil); errors.As(err, &remote) && strings.Contains(remote.Message(), "encryption zone") {
			return store.ErrOtherDevice
		}
		return err
	})
}

// SyncFolder has nothing to do: the name node logs each change before it answers.
func (*cluster) SyncFolder(context.Context, string) error { return nil }

func (c *cluster) Remove(ctx context.Context, f store.File) error {
	return c.line.Call(ctx, "delete", f.Path, func() error { return c.client.Remove(f.Path) })
}

func (c *cluster) Close() error {
	c.client.Close()
	c.line.Cut()
	return nil
}
