package sftp

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
)

type server struct {
	client *sftp.Client
	line   *store.Line
}

func explain(err error) error {
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) || errors.Is(err, sftp.ErrSSHFxNoConnection) {
		return connector.Retryable(err)
	}
	return err
}

func describe(name string, info fs.FileInfo) store.File {
	return store.File{Path: name, Size: info.Size(), Modified: info.ModTime(), Folder: info.IsDir()}
}

func (s *server) has(extension string) bool {
	_, ok := s.client.HasExtension(extension + "@openssh.com")
	return ok
}

func (s *server) Stat(ctx context.Context, name string) (f store.File, err error) {
	err = s.line.Call(ctx, "find", name, func() error {
		info, err := s.client.Stat(name)
		if err == nil {
			f = describe(name, info)
		}
		return err
	})
	return f, err
}

func (s *server) List(ctx context.Context, folder string) ([]store.File, error) {
	var entries []fs.FileInfo
	if err := s.line.Call(ctx, "list", folder, func() (err error) { entries, err = s.client.ReadDir(folder); return err }); err != nil {
		return nil, err
	}
	files := make([]store.File, len(entries))
	for i, info := range entries {
		files[i] = describe(path.Join(folder, info.Name()), info)
		if info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		if target, err := s.Stat(ctx, files[i].Path); err == nil {
			files[i] = target
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		files[i].Link = true
	}
	return files, nil
}

func (s *server) Open(ctx context.Context, f store.File) (store.Reader, error) {
	var file *sftp.File
	if err := s.line.Call(ctx, "open", f.Path, func() (err error) { file, err = s.client.Open(f.Path); return err }); err != nil {
		return nil, err
	}
	return s.line.Reader(ctx, f, file), nil
}

func (s *server) MakeFolder(ctx context.Context, folder string) error {
	if f, err := s.Stat(ctx, folder); err == nil && f.Folder {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := path.Dir(folder)
	if parent != folder {
		if err := s.MakeFolder(ctx, parent); err != nil {
			return err
		}
	}
	if err := s.line.Call(ctx, "create", folder, func() error { return s.client.MkdirAll(folder) }); err != nil {
		return err
	}
	return s.SyncFolder(ctx, parent)
}

func (s *server) Create(ctx context.Context, name string) (store.Writer, error) {
	w := writer{canSync: s.has("fsync")}
	err := s.line.Call(ctx, "create", name, func() (err error) {
		w.File, err = s.client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.line.Writer(ctx, name, w), nil
}

type writer struct {
	*sftp.File
	canSync bool
}

func (w writer) Close() error {
	if w.canSync {
		if err := w.Sync(); err != nil {
			return err
		}
	}
	return w.File.Close()
}

func (w writer) Abandon() { w.File.Close() }

func (s *server) Move(ctx context.Context, from, to string) error {
	return s.line.Call(ctx, "move a file to", to, func() error {
		err := s.rename(from, to)
		// The protocol has one code for most faults, another filesystem among them.
		if status := new(sftp.StatusError); errors.As(err, &status) && status.FxCode() == sftp.ErrSSHFxFailure && path.Dir(from) != path.Dir(to) {
			return store.ErrOtherDevice
		}
		return err
	})
}

func (s *server) rename(from, to string) error {
	if s.has("posix-rename") {
		return s.client.PosixRename(from, to)
	}
	// The plain rename does not replace. Make sure of the new file before the old one goes.
	if _, err := s.client.Stat(from); err != nil {
		return err
	}
	if err := s.client.Remove(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.client.Rename(from, to)
}

// SyncFolder works on OpenSSH, which opens a folder like a file. Other servers offer no way.
func (s *server) SyncFolder(ctx context.Context, folder string) error {
	if !s.has("fsync") {
		return nil
	}
	err := s.line.Call(ctx, "sync", folder, func() error {
		f, err := s.client.Open(folder)
		if err != nil {
			return err
		}
		defer f.Close()
		return f.Sync()
	})
	if connector.IsRetryable(err) {
		return err
	}
	return ctx.Err()
}

func (s *server) Remove(ctx context.Context, f store.File) error {
	return s.line.Call(ctx, "delete", f.Path, func() error { return s.client.Remove(f.Path) })
}

func (s *server) Close() error {
	s.line.Cut()
	s.client.Close()
	return nil
}
