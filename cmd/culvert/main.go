// Culvert copies and syncs tables between databases and files.
package main

import (
	"os"
	_ "time/tzdata" // jobs name time zones, and a container may have none

	"github.com/culvert-data/culvert"
)

func main() { os.Exit(culvert.Main(os.Args[1:])) }
