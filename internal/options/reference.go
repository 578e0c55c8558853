package options

import (
	"slices"
	"strings"
)

// Entry is one option as the reference shows it.
type Entry struct {
	Name   string // with the path of the blocks that it is in
	Values string // its type, limits and default
	Help   string
}

// Reference describes the options of the struct that options points to, nested ones included.
// Those with no effect come last, and a name that is declared twice stands once.
func Reference(options any) []Entry { return reference("", Fields(options), 0) }

func reference(prefix string, fields []Field, depth int) []Entry {
	const deepest = 3 // a block may hold blocks of its own kind
	var working, idle []Entry
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(earlier Field) bool { return earlier.Names[0] == f.Names[0] }) {
			continue
		}
		entry := Entry{Name: prefix + f.Names[0], Values: f.values(), Help: f.Help}
		if len(f.Names) > 1 {
			entry.Help += " Also spelled " + strings.Join(f.Names[1:], ", ") + "."
		}
		if f.NoEffect != "" {
			entry.Help = "No effect: " + f.NoEffect + "."
			idle = append(idle, entry)
			continue
		}
		working = append(working, entry)
		// A list of blocks often repeats the options around it.
		members := slices.DeleteFunc(f.Members(), func(m Field) bool {
			return slices.ContainsFunc(fields, func(outer Field) bool { return outer.Names[0] == m.Names[0] && outer.Help == m.Help })
		})
		if depth < deepest {
			working = append(working, reference(entry.Name+" > ", members, depth+1)...)
		}
	}
	return append(working, idle...)
}

func (f Field) values() string {
	parts := []string{f.TypeName()}
	if f.Enum != nil {
		parts[0] = strings.Join(f.Enum, ", ")
	}
	if f.Required {
		parts = append(parts, "required")
	}
	if f.Default != "" {
		parts = append(parts, "default "+f.Default)
	}
	return strings.Join(parts, "; ")
}
