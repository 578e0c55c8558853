//go:build !unix

package main

import (
	"math"
	"os"
)

// peakMiB is unknown here. NaN meets no target.
func peakMiB(*os.ProcessState) float64 { return math.NaN() }

func forgetOwnPeak() {}
