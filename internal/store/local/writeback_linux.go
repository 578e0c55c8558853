package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack is a hint. Any fault shows in the Sync that follows.
func startWriteBack(f *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
