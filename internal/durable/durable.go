// Package durable changes small files so that a crash or power cut leaves the old state or the new.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// WriteFile replaces a file. Only one writer may use a path at a time.
func WriteFile(path string, data []byte) error {
	publish, err := Stage(path, data)
	if err == nil {
		err = publish()
	}
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Stage does the slow part of WriteFile, and returns the instant step that makes the file visible.
func Stage(path string, data []byte) (publish func() error, err error) {
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	f, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = os.Remove(staged)
		return nil, err
	}
	return func() error { return os.Rename(staged, path) }, nil
}

// MkdirAll makes a private directory and any missing parents.
func MkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

// SyncDir makes the names in a directory durable. Windows has no such call, and needs none.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}
