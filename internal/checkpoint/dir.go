package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/internal/durable"
)

const filePrefix = "checkpoint-"

// Dir stores the checkpoints of one run as files.
type Dir struct {
	Path string
	Keep int // how many to retain; at least one always is
}

// Latest returns the newest checkpoint, or nil if there is none. It never falls back to
// an older one, since rows committed after that would be written twice.
func (d Dir) Latest() (*Checkpoint, error) {
	numbers, err := d.Numbers()
	if len(numbers) == 0 {
		return nil, err
	}
	path := d.file(numbers[len(numbers)-1])
	stored, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := Decode(stored)
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s %w; restore the file, or start over with --fresh", path, err)
	}
	return c, nil
}

// Save stores a checkpoint durably, then removes the oldest.
func (d Dir) Save(c *Checkpoint) error {
	stored, err := c.Encode()
	if err == nil {
		err = durable.WriteFile(d.file(c.Number), stored)
	}
	if err != nil {
		_ = os.Remove(d.file(c.Number)) // it may be visible without being durable
		return fmt.Errorf("cannot store a checkpoint: %w; mend the state folder, then continue with --resume", err)
	}
	_ = d.Prune(max(d.Keep, 1)) // the next Save tries again
	return nil
}

// Prune removes all but the newest keep checkpoints, oldest first.
func (d Dir) Prune(keep int) error {
	numbers, err := d.Numbers()
	for _, n := range numbers[:max(len(numbers)-keep, 0)] {
		err = errors.Join(err, os.Remove(d.file(n)))
	}
	return err
}

// Numbers lists the stored checkpoints, oldest first.
func (d Dir) Numbers() (numbers []uint64, err error) {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filePrefix); ok {
			if n, err := strconv.ParseUint(suffix, 10, 64); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (d Dir) file(number uint64) string {
	return filepath.Join(d.Path, filePrefix+strconv.FormatUint(number, 10))
}
