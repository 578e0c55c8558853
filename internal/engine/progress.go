package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/culvert-data/culvert/internal/checkpoint"
	"github.com/culvert-data/culvert/internal/job"
)

// Progress holds a run's figures, for any goroutine to read. The zero value is ready.
type Progress struct {
	mu     sync.Mutex
	tables []Table
	counts checkpoint.Counts
}

// Table is how far one source table has been read.
type Table struct {
	Name     string
	Rows     int64
	Estimate int64 // 0 when unknown
}

// Counts returns the totals since the job first started.
func (p *Progress) Counts() checkpoint.Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	counts.Read, counts.Other = maps.Clone(counts.Read), maps.Clone(counts.Other)
	return counts
}

// Tables returns the source tables in the job's order. There are none until the job has passed its checks.
func (p *Progress) Tables() []Table {
	p.mu.Lock()
	defer p.mu.Unlock()
	tables := slices.Clone(p.tables)
	for i := range tables {
		tables[i].Rows = p.counts.Read[tables[i].Name]
	}
	return tables
}

func (p *Progress) restart(plan *job.Plan, from checkpoint.Counts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tables, p.counts = nil, from
	p.counts.Read, p.counts.Other = map[string]int64{}, map[string]int64{}
	maps.Copy(p.counts.Read, from.Read)
	maps.Copy(p.counts.Other, from.Other)
	position := map[string]int{}
	for _, source := range plan.Sources {
		for _, flow := range source.Flows {
			name := flow.Table.ID.String()
			if _, listed := position[name]; !listed {
				position[name], p.tables = len(p.tables), append(p.tables, Table{Name: name})
			}
			p.tables[position[name]].Estimate += flow.Table.EstimatedRows
		}
	}
}

func (p *Progress) add(table string, read, bytes, written int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts.Read[table] += read
	p.counts.Bytes += bytes
	p.counts.Written += written
}

func (p *Progress) count(what string, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts.Other != nil && n != 0 {
		p.counts.Other[what] += n
	}
}
