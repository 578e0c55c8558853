//go:build !linux

package local

import "os"

func startWriteBack(*os.File, int64, int64) {}
