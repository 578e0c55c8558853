package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/culvert-data/culvert/connector"
)

// Inspect asks every sink where its tables go and whether they can. It writes nothing.
// resumed says, for the sink at an index, whether its save modes have run.
func (p *Plan) Inspect(ctx context.Context, resumed func(sink int) bool) error {
	var problems Problems
	for i, s := range p.Sinks {
		preparer, ok := s.Connector.(connector.Preparer)
		if !ok {
			s.Targets = s.defaultTargets()
			continue
		}
		var err error
		if s.Targets, err = preparer.Inspect(ctx, s.Tables, resumed(i)); err == nil && len(s.Targets) != len(s.Tables) {
			err = fmt.Errorf("the connector named %d targets for %d tables", len(s.Targets), len(s.Tables))
		}
		if err == nil && !p.Job.AllowMerge {
			err = s.refuseMerges()
		}
		problems = append(problems, s.problems(err)...)
	}
	return problems.Err()
}

func (s *Sink) refuseMerges() (err error) {
	first := map[string]*connector.Table{}
	for i, target := range s.Targets {
		if other := first[target.Name]; other != nil {
			err = errors.Join(err, fmt.Errorf("%s and %s would both be written to %s; copy them one at a time, or to different places", other.ID, s.Tables[i].ID, target.Name))
		} else {
			first[target.Name] = s.Tables[i]
		}
	}
	return err
}

func (s *Sink) defaultTargets() []connector.Target {
	targets := make([]connector.Target, len(s.Tables))
	for i, t := range s.Tables {
		targets[i].Name = t.ID.String()
		if _, ok := s.Connector.(connector.Committer); ok {
			targets[i].Delivery = connector.Transactional
		}
	}
	return targets
}
