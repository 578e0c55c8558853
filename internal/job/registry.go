package job

import (
	"cmp"
	"slices"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/transform"
)

// Registry holds the plugins that a job may name.
type Registry struct {
	Connectors []connector.Definition
	Transforms []transform.Definition
}

// Plugin describes a source, transform or sink.
type Plugin struct {
	Role          Role
	Name, Summary string
	NewOptions    func() any
}

// Plugins lists the registry by role and name.
func (r Registry) Plugins() (plugins []Plugin) {
	for _, d := range r.Connectors {
		plugins = append(plugins, Plugin{connectorRole(d), d.Name, d.Summary, d.NewOptions})
	}
	for _, d := range r.Transforms {
		plugins = append(plugins, Plugin{RoleTransform, d.Name, d.Summary, d.NewOptions})
	}
	slices.SortFunc(plugins, func(a, b Plugin) int {
		return cmp.Or(cmp.Compare(slices.Index(roles, a.Role), slices.Index(roles, b.Role)), cmp.Compare(a.Name, b.Name))
	})
	return plugins
}

func connectorRole(d connector.Definition) Role {
	if d.NewSource != nil {
		return RoleSource
	}
	return RoleSink
}
