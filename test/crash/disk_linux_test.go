package crash_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFullStateDisk(t *testing.T) {
	eachDelivery(t, func(t *testing.T, j *job) {
		const size = 1 << 20
		must(t, os.Mkdir(j.stateDir, 0o700))
		mounted := unix.Mount("tmpfs", j.stateDir, "tmpfs", 0, "size=1m") == nil
		if mounted {
			t.Cleanup(func() { must(t, unix.Unmount(j.stateDir, 0)) })
		}
		p := j.resume()
		p.pass(sourceRows / 10)
		if mounted {
			filler, err := os.Create(filepath.Join(j.stateDir, "filler"))
			must(t, err)
			// Pruning frees room, so this takes it again until the job has failed.
			p.await("the disk was full", func() bool {
				if _, err := filler.Write(make([]byte, size)); !errors.Is(err, unix.ENOSPC) {
					t.Fatalf("filling the disk: %v", err)
				}
				return p.ended()
			})
			p.exits(1, "cannot store a checkpoint", "no space left")
			must(t, errors.Join(filler.Close(), os.Remove(filler.Name())))
		} else {
			t.Log("a tmpfs cannot be mounted here, so a limit on file size stands in for the full disk")
			must(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 64, Max: 64}, nil))
			p.exits(1, "cannot store a checkpoint", "file too large")
		}
		if left := j.prepared(); len(left) > 0 {
			t.Fatalf("the failed job left %q prepared", left)
		}
		j.finish()
		j.verify()
	})
}
