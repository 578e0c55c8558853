package job

import (
	"errors"
	"fmt"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/transform"
)

// TableOptions choose the tables that a transform applies to.
type TableOptions struct {
	Match    string              `opt:"table_match_regex" default:".*" help:"The block's options apply to tables whose whole name matches. Others pass through."`
	PerTable []*connector.Config `opt:"table_transform" help:"Blocks with a table_path and the options for that table, used instead of the outer ones."`
}

// tableRules holds a transform's options for each table.
type tableRules struct {
	match   *javaregex.Regexp
	general *place // nil when the block has only table_transform
	byPath  map[string]*place
}

func (l *loader) readTableRules(n *Node, block *connector.Config) error {
	var o TableOptions
	matchIsWritten := block.Get("table_match_regex") != nil
	block, err := l.takeOptions(n, block, &o)
	problems := []error{err}
	decode := func(block *connector.Config) *place {
		rule := &place{part: n.part, block: block, options: n.transform.NewOptions()}
		problems = append(problems, options.Decode(block, rule.options, l.job.warner(n.part)))
		return rule
	}
	if n.rules.match, err = javaregex.Compile(o.Match); err != nil {
		problems = append(problems, connector.BadOption("table_match_regex", "%w", err))
	}
	if len(block.Items) > 0 || len(o.PerTable) == 0 || matchIsWritten || needsNoOptions(n.transform) {
		n.rules.general = decode(block)
	}
	n.rules.byPath = map[string]*place{}
	for _, entry := range o.PerTable {
		var key struct {
			Path string `opt:"table_path" required:"true"`
		}
		rest, err := l.takeOptions(n, entry, &key)
		if err == nil && n.rules.byPath[key.Path] != nil {
			err = entry.Get("table_path").Errorf("%s has two entries", key.Path)
		}
		problems = append(problems, err)
		n.rules.byPath[key.Path] = decode(rest)
	}
	return errors.Join(problems...)
}

// needsNoOptions reports whether a transform is complete with its defaults.
func needsNoOptions(d transform.Definition) bool {
	defaults, complete := d.NewOptions(), true
	if options.Decode(nil, defaults, nil) != nil {
		return false
	}
	_, err := d.New(transform.Env{Warn: func(string, string) { complete = false }, Count: func(string, int64) {}}, defaults)
	return complete && err == nil
}

// ruleFor returns the options that apply to a table, or nil if it passes through.
func (r tableRules) ruleFor(t *connector.Table) (*place, error) {
	if rule := r.byPath[t.ID.String()]; rule != nil {
		return rule, nil
	}
	matches, err := r.match.Matches(t.ID.String())
	if err != nil {
		return nil, fmt.Errorf("table_match_regex: %w", err)
	}
	if !matches {
		return nil, nil
	}
	return r.general, nil
}
