package service

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/culvert-data/culvert/internal/job"
)

const defaultTimeout = 600_000

// timing is how a job checkpoints. Times are in milliseconds.
type timing struct {
	Interval int64 `yaml:"interval"`
	Timeout  int64 `yaml:"timeout"`
	MinPause int64 `yaml:"min-pause"`
	Storage  struct {
		Keep  int            `yaml:"max-retained"`
		Other map[string]any `yaml:",inline"`
	} `yaml:"storage"`
	Other map[string]any `yaml:",inline"`
}

// readTiming takes each setting from the job, else from seatunnel.yaml, else from the defaults.
func readTiming(settings job.Settings, warn func(string)) (timing, error) {
	var file struct {
		Seatunnel struct{ Engine struct{ Checkpoint timing } }
	}
	t := &file.Seatunnel.Engine.Checkpoint
	t.Interval, t.Timeout, t.Storage.Keep = 10_000, defaultTimeout, 3

	path, home := os.Getenv("SEATUNNEL_CONFIG"), os.Getenv("SEATUNNEL_HOME")
	required := path != ""
	if !required && home != "" {
		path = filepath.Join(home, "config", "seatunnel.yaml")
	}
	if path != "" {
		text, err := os.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(text, &file)
		}
		if err == nil && (t.Interval < 1 || t.Timeout < 1 || t.Storage.Keep < 1) {
			err = errors.New("checkpoint.interval, timeout and storage.max-retained must be at least 1")
		}
		if err != nil && (required || !errors.Is(err, fs.ErrNotExist)) {
			return *t, job.InvalidError{Err: fmt.Errorf("%s: %w", path, err)}
		}
		for key := range t.Other {
			warn(fmt.Sprintf("%s: checkpoint.%s has no effect", path, key))
		}
		if len(t.Storage.Other) > 0 {
			warn(path + ": of checkpoint.storage only max-retained has an effect; checkpoints are kept in the state folder (--state-dir)")
		}
	}
	t.Interval, t.Timeout = *cmp.Or(settings.CheckpointInterval, &t.Interval), *cmp.Or(settings.CheckpointTimeout, &t.Timeout)
	t.MinPause = *cmp.Or(settings.MinPause, &t.MinPause)
	return *t, nil
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
