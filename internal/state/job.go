package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/culvert-data/culvert/internal/durable"
)

const (
	keptRuns = 10 // of one job, besides those that can be resumed
	// A process that only looks at a job holds its lock for a moment.
	lockPatience = 300 * time.Millisecond
)

// ErrBusy says that another process is running the job.
var ErrBusy = errors.New("the job is already running")

// Job is one job's folder, locked by this process.
type Job struct {
	// Owner is random, so that two machines with the same job never take each other's transactions for their own.
	Owner string
	// Runs are newest first.
	Runs []*Run
	// Unreadable names the records that are missing from Runs.
	Unreadable error

	dir  string
	lock *flock.Flock
}

// JobDir returns the folder of the job that identity stands for.
func (h Home) JobDir(identity string) string {
	return filepath.Join(h.Dir, "jobs", fmt.Sprintf("%.8x", sha256.Sum256([]byte(identity))))
}

// Lock takes a job's folder for this process, until Unlock or the end of the process.
func Lock(ctx context.Context, dir string) (*Job, error) {
	if err := durable.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("cannot keep the job's state: %w; name a writable folder with --state-dir", err)
	}
	j := &Job{dir: dir, lock: jobLock(dir)}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if locked, err := j.lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		if runs, _ := runsIn(dir); len(runs) > 0 && runs[0].Status == Running {
			return nil, fmt.Errorf("%w, as %d in process %d", ErrBusy, runs[0].ID, runs[0].PID)
		}
		return nil, ErrBusy
	} else if !locked {
		return nil, fmt.Errorf("cannot lock the job's state: %w; name a writable folder with --state-dir", err)
	}
	if err := j.load(); err != nil {
		j.Unlock()
		return nil, fmt.Errorf("cannot keep the job's state: %w", err)
	}
	return j, nil
}

func jobLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "lock")) }

func (j *Job) load() error {
	path := filepath.Join(j.dir, "owner")
	owner, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		owner = []byte(rand.Text())
		err = durable.WriteFile(path, owner)
	}
	j.Owner = string(owner)
	j.Runs, j.Unreadable = runsIn(j.dir)
	for i, run := range j.Runs {
		switch {
		case run.Status == Running:
			run.markKilled()
			err = errors.Join(err, run.Save())
		case i >= keptRuns && !run.Resumable():
			_ = os.RemoveAll(run.dir) // only history; the next run tries again
		}
	}
	return err
}

// Unlock lets another process run the job.
func (j *Job) Unlock() { _ = j.lock.Close() }

// Unfinished returns the newest run that can be resumed, or nil.
func (j *Job) Unfinished() *Run {
	for _, run := range j.Runs {
		if run.Resumable() {
			return run
		}
	}
	return nil
}

// NewRun returns a run that is not stored yet.
func (j *Job) NewRun(id int64) *Run {
	return &Run{Version: Version, ID: id, Started: time.Now(), dir: runDir(j.dir, id)}
}

// RemoveUnreadable deletes the runs whose records cannot be read, for a job that starts over.
func (j *Job) RemoveUnreadable() error {
	if j.Unreadable == nil {
		return nil
	}
	dirs, err := subdirs(j.dir)
	for _, dir := range dirs {
		if _, unreadable := readRun(dir); unreadable != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}
