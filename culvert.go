// Package culvert runs Culvert's command line from another program, with connectors of its own added.
package culvert

import (
	"slices"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/connectors/all"
	"github.com/culvert-data/culvert/internal/cli"
	"github.com/culvert-data/culvert/internal/job"
	transforms "github.com/culvert-data/culvert/internal/transform/all"
)

// Main runs a command line, given without the program's name, and returns its exit code.
// While a job runs, it handles SIGINT and SIGTERM. An extra connector replaces a built-in one of the same name.
func Main(args []string, extra ...connector.Definition) int {
	return cli.Main(args, job.Registry{Connectors: slices.Concat(extra, all.Definitions()), Transforms: transforms.Definitions()})
}
