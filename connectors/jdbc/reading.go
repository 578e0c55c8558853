package jdbc

import (
	"slices"
	"sync"

	"github.com/culvert-data/culvert/internal/sqldb"
)

// openSources maps each open *source to the Identity of its tables. A sink cannot tell from the
// tables that reach it, since transforms rename them and the source may feed another sink.
var openSources sync.Map

func isRead(job int64, t *sqldb.Table) (read bool) {
	openSources.Range(func(s, identities any) bool {
		read = s.(*source).env.JobID == job && slices.Contains(identities.([]string), t.Identity)
		return !read
	})
	return read
}
