// Package state keeps the records and checkpoints of local jobs:
//
//	jobs/KEY/lock             held by the one process that runs the job
//	jobs/KEY/owner            marks the job's staged work in other systems
//	jobs/KEY/ID/run.json      one run, from its start over any resumes to its end
//	jobs/KEY/ID/checkpoint-N
//	jobs/KEY/ID/request       another process asks the run to stop
package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Home is a state folder.
type Home struct{ Dir string }

// FindHome returns dir if it is given, else CULVERT_STATE_DIR, else the user's XDG state folder.
func FindHome(dir string) (Home, error) {
	if dir = cmp.Or(dir, os.Getenv("CULVERT_STATE_DIR")); dir != "" {
		return Home{dir}, nil
	}
	if base := os.Getenv("XDG_STATE_HOME"); base != "" {
		return Home{filepath.Join(base, "culvert")}, nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return Home{}, fmt.Errorf("no folder for the job's state: %w; set CULVERT_STATE_DIR", err)
	}
	return Home{filepath.Join(user, ".local", "state", "culvert")}, nil
}

// Runs lists the runs of all jobs, newest first. The error names the records that cannot be read.
func (h Home) Runs() ([]*Run, error) {
	jobs, err := subdirs(filepath.Join(h.Dir, "jobs"))
	var all []*Run
	for _, dir := range jobs {
		runs, unreadable := runsIn(dir)
		all, err = append(all, runs...), errors.Join(err, unreadable)
	}
	slices.SortFunc(all, newestFirst)
	return all, err
}

// Find returns the run with an id, or nil.
func (h Home) Find(id int64) (*Run, error) {
	jobs, err := subdirs(filepath.Join(h.Dir, "jobs"))
	for _, dir := range jobs {
		if run, err := readRun(runDir(dir, id)); !errors.Is(err, fs.ErrNotExist) {
			return run, err
		}
	}
	return nil, err
}

func runsIn(jobDir string) (runs []*Run, err error) {
	dirs, err := subdirs(jobDir)
	for _, dir := range dirs {
		if run, unreadable := readRun(dir); unreadable == nil {
			runs = append(runs, run)
		} else if !errors.Is(unreadable, fs.ErrNotExist) {
			err = errors.Join(err, unreadable)
		}
	}
	slices.SortFunc(runs, newestFirst)
	return runs, err
}

func newestFirst(a, b *Run) int { return b.Started.Compare(a.Started) }

func subdirs(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}
