package file

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/store"
)

const tokenVersion = 1

// token lists the files of one flush.
type token struct {
	Version int    `json:"version"`
	Moves   []move `json:"moves"`
}

type move struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Target string `json:"target"` // the table's folder or file
}

// receiptName is a file in the staging folder that identifies the last complete commit. A file may be
// taken away as soon as it appears, and without this a repeated commit could not tell that from a loss.
const receiptName = ".committed"

func (s *sink) Commit(ctx context.Context, tokens []connector.Token) error {
	var moves []move
	folders, digest := map[string]bool{}, sha256.New()
	for _, text := range tokens {
		var t token
		if err := json.Unmarshal(text, &t); err != nil || t.Version != tokenVersion {
			return errors.New("the checkpoint lists staged files in a way that this release cannot read")
		}
		moves = append(moves, t.Moves...)
		digest.Write(text)
	}
	for _, m := range moves {
		folders[path.Dir(m.To)], s.filled[m.Target] = true, true
	}
	files, err := s.open(ctx)
	if err != nil || len(moves) == 0 {
		return err
	}
	receiptPath, receipt := path.Join(path.Dir(moves[0].From), receiptName), fmt.Sprintf("%x\n", digest.Sum(nil))
	var stored strings.Builder
	if err := unlessMissing(copyFrom(ctx, files, receiptPath, &stored)); err != nil || stored.String() == receipt {
		return err
	}

	sorted := slices.Sorted(maps.Keys(folders))
	if err := store.Each(ctx, sorted, files.MakeFolder); err != nil {
		return err
	}
	if err := store.Each(ctx, moves, func(ctx context.Context, m move) error { return s.publish(ctx, files, m) }); err != nil {
		return err
	}
	if err := store.Each(ctx, sorted, files.SyncFolder); err != nil {
		return err
	}
	// Once the job has finished there is no staging folder, and no need for a receipt.
	return unlessMissing(writeFile(ctx, files, receiptPath, func(w io.Writer) error {
		_, err := io.WriteString(w, receipt)
		return err
	}))
}

func (s *sink) publish(ctx context.Context, files store.Store, m move) error {
	err := files.Move(ctx, m.From, m.To)
	if errors.Is(err, store.ErrOtherDevice) {
		beside := path.Join(path.Dir(m.To), path.Base(m.From))
		if err = writeFile(ctx, files, beside, func(w io.Writer) error { return copyFrom(ctx, files, m.From, w) }); err != nil {
			_ = files.Remove(ctx, store.File{Path: beside})
		} else if err = files.Move(ctx, beside, m.To); err == nil {
			if err = files.SyncFolder(ctx, path.Dir(m.To)); err == nil {
				return files.Remove(ctx, store.File{Path: m.From})
			}
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, stagedErr := files.Stat(ctx, m.From); !errors.Is(stagedErr, fs.ErrNotExist) {
		return err // it is the folder that is missing
	}
	if _, err = files.Stat(ctx, m.To); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the rows for %s were staged in %s, and neither file exists; if it was deleted, start over with --fresh", s.Address(m.To), s.Address(m.From))
	}
	return err
}

func copyFrom(ctx context.Context, files store.Store, name string, w io.Writer) error {
	f, err := files.Stat(ctx, name)
	if err != nil {
		return err
	}
	r, err := files.Open(ctx, f)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyBuffer(w, &store.ReadAhead{At: r, Size: f.Size}, make([]byte, min(f.Size+1, 1<<20)))
	return err
}

func writeFile(ctx context.Context, files store.Store, name string, fill func(io.Writer) error) error {
	w, err := files.Create(ctx, name)
	if err != nil {
		return err
	}
	if err = fill(w); err == nil {
		err = w.Close()
	}
	if err != nil {
		w.Abandon()
	}
	return err
}

func (s *sink) Sweep(ctx context.Context) error { return s.clearStaging(ctx, true) }

func (s *sink) clearStaging(ctx context.Context, keepReceipt bool) error {
	files, err := s.open(ctx)
	if err != nil {
		return err
	}
	if cleaner, ok := files.(store.UploadCleaner); ok && keepReceipt {
		if err := cleaner.AbortUploads(ctx, s.staging); err != nil {
			return err
		}
	}
	staged, err := files.List(ctx, s.staging)
	if err != nil {
		return unlessMissing(err)
	}
	doomed := slices.DeleteFunc(slices.Clone(staged), func(f store.File) bool { return keepReceipt && path.Base(f.Path) == receiptName })
	err = store.Each(ctx, doomed, func(ctx context.Context, f store.File) error { return unlessMissing(files.Remove(ctx, f)) })
	if err != nil || len(doomed) < len(staged) {
		return err
	}
	return unlessMissing(files.Remove(ctx, store.File{Path: s.staging, Folder: true}))
}
