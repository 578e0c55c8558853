// Package drive holds the parts of running a plan that do not depend on who schedules them:
// the split queue, the path of a batch to its writers, and the order of a commit.
package drive

import (
	"encoding/json"
	"slices"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/checkpoint"
)

// Splits is one source's queue of work, and the position in each piece. It is not safe for concurrent use.
type Splits struct {
	location string
	state    []byte
	more     bool
	finite   []json.RawMessage
	endless  []json.RawMessage
	active   []*Split
	done     []json.RawMessage
	unacked  []json.RawMessage // final positions since the last snapshot
}

// Split is a piece of work that a reader has taken.
type Split struct {
	Position json.RawMessage
	endless  bool
	moved    bool
}

// NewSplits returns the queue that a checkpoint describes.
func NewSplits(s checkpoint.Source) *Splits {
	return &Splits{
		location: s.Location, state: s.State, more: s.More,
		finite: slices.Clone(s.Finite), endless: slices.Clone(s.Endless), done: slices.Clone(s.Done),
	}
}

// Add takes a plan, which was made after seeing the first seen of the ended splits.
func (q *Splits) Add(plan connector.Plan[json.RawMessage], seen int) {
	q.state, q.more, q.done = plan.State, plan.More, q.done[seen:]
	q.finite, q.endless = append(q.finite, plan.Finite...), append(q.endless, plan.Endless...)
}

// Take returns the next finite or endless split, or nil.
func (q *Splits) Take(endless bool) *Split {
	queue := &q.finite
	if endless {
		queue = &q.endless
	}
	if len(*queue) == 0 {
		return nil
	}
	// It counts as moved because a crash may have dropped the acknowledgement of this position.
	s := &Split{Position: (*queue)[0], endless: endless, moved: true}
	*queue, q.active = (*queue)[1:], append(q.active, s)
	return s
}

// Move records that all rows before position have been handed to the writers.
func (s *Split) Move(position json.RawMessage) { s.Position, s.moved = position, true }

// End records that a split has no more rows.
func (q *Splits) End(s *Split) {
	q.active = slices.DeleteFunc(q.active, func(other *Split) bool { return other == s })
	if q.unacked = append(q.unacked, s.Position); q.more {
		q.done = append(q.done, s.Position)
	}
}

// More reports whether the source has more to plan.
func (q *Splits) More() bool { return q.more }

// Exhausted reports whether the source has no work, now or later.
func (q *Splits) Exhausted() bool {
	return !q.more && len(q.finite)+len(q.endless)+len(q.active) == 0
}

// AwaitsPlan reports whether the finite work has run out, and a checkpoint would let the source plan more.
func (q *Splits) AwaitsPlan() bool {
	return q.more && len(q.done) > 0 && len(q.finite) == 0 && !slices.ContainsFunc(q.active, func(s *Split) bool { return !s.endless })
}

// Snapshot returns the work left, and the positions that have moved since the last snapshot.
func (q *Splits) Snapshot() (left checkpoint.Source, moved []json.RawMessage) {
	left = checkpoint.Source{Location: q.location, State: q.state, More: q.more, Done: slices.Clone(q.done)}
	moved, q.unacked = q.unacked, nil
	for _, s := range q.active {
		if s.endless {
			left.Endless = append(left.Endless, s.Position)
		} else {
			left.Finite = append(left.Finite, s.Position)
		}
		if s.moved {
			moved, s.moved = append(moved, s.Position), false
		}
	}
	left.Finite, left.Endless = append(left.Finite, q.finite...), append(left.Endless, q.endless...)
	return left, moved
}
