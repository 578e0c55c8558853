// Package fake is the FakeSource connector, which makes up rows for trying out a job.
package fake

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
)

// Source defines FakeSource.
var Source = connector.DefineSource("FakeSource", "Makes up rows: random ones of any type, or those written in the job.", build)

type source struct {
	tables    []*table
	readers   int
	streaming bool
}

var _ connector.Declarer = (*source)(nil)

// split is all that one reader makes, table after table. Its values follow from
// Seed, Started and their row numbers, so a resumed split repeats them.
type split struct {
	Seed    uint32    `json:"seed"`
	Started time.Time `json:"started"`
	Reader  int       `json:"reader"`
	Table   int       `json:"table"`
	Row     int64     `json:"row"`
	Listed  int       `json:"listed,omitempty"` // how many of the fixed rows follow Row and are done
}

func build(env connector.Env, o sourceOptions) (connector.Source[split], error) {
	s := &source{readers: max(env.Parallelism, 1), streaming: env.Streaming}
	if len(o.Tables) == 0 {
		o.Tables = []tableOptions{o.tableOptions}
	} else if unset := new(tableOptions); options.Decode(nil, unset, nil) == nil && !reflect.DeepEqual(unset, &o.tableOptions) {
		env.Warn("tables_configs", "options beside tables_configs have no effect; put them in each of its blocks")
	}
	var problems []error
	for i := range o.Tables {
		t, err := newTable(env, &o.Tables[i], s.readers)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		if slices.ContainsFunc(s.tables, func(other *table) bool { return other.ID == t.ID }) {
			problems = append(problems, connector.BadOption("tables_configs", "two tables are named %s; give each schema its own table", t.ID))
		}
		s.tables = append(s.tables, t)
	}
	return s, errors.Join(problems...)
}

func (s *source) DeclaredTables() []*connector.Table {
	tables := make([]*connector.Table, len(s.tables))
	for i, t := range s.tables {
		tables[i] = t.Table
	}
	return tables
}

func (s *source) Tables(context.Context) ([]*connector.Table, error) { return s.DeclaredTables(), nil }

func (s *source) Plan(context.Context, []byte, []split) (connector.Plan[split], error) {
	splits, seed, now := make([]split, s.readers), rand.Uint32(), time.Now().Truncate(time.Microsecond)
	for i := range splits {
		splits[i] = split{Seed: seed, Started: now, Reader: i}
	}
	if s.streaming {
		return connector.Plan[split]{Endless: splits}, nil
	}
	return connector.Plan[split]{Finite: splits}, nil
}

func (s *source) Read(ctx context.Context, at split, emit connector.Emit[split]) error {
	if at.Table < 0 || at.Table > len(s.tables) {
		return fmt.Errorf("the checkpoint is at table %d, but the job has %d; start it afresh", at.Table+1, len(s.tables))
	}
	var due time.Time
	for ; at.Table < len(s.tables); at.Table, at.Row = at.Table+1, 0 {
		t := s.tables[at.Table]
		rows := t.newMaker(&at)
		for at.Row < t.options.RowNum {
			if err := waitUntil(ctx, due); err != nil {
				return err
			}
			due = time.Now().Add(t.interval())
			if err := rows.emitSplit(ctx, emit); err != nil {
				return err
			}
		}
	}
	if s.streaming {
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

func waitUntil(ctx context.Context, due time.Time) error {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
