package connector

import (
	"regexp"
	"strings"
)

var placeholder = regexp.MustCompile(`\$\{(database_name|schema_name|table_name|schema_full_name|table_full_name|primary_key|unique_key|field_names)(:[^}]*)?\}`)

// HasPlaceholder reports whether text holds one of the eight sink placeholders.
func HasPlaceholder(text string) bool { return placeholder.MatchString(text) }

// Expand fills the sink placeholders in text, such as ${table_name} or ${schema_name:public}.
// A missing name becomes its default, or nothing; a missing key without a default stays as written.
//
// Names come from the data and may hold anything. Unless escape is nil, each name passes
// through it, which is where a sink makes it safe for a path or a query.
func (t *Table) Expand(text string, escape func(name string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name, fallback, hasFallback := strings.Cut(match[2:len(match)-1], ":")
		names, separator := t.placeholderNames(name)
		var parts []string
		for _, part := range names {
			if part != "" && escape != nil {
				parts = append(parts, escape(part))
			} else if part != "" {
				parts = append(parts, part)
			}
		}
		switch {
		case len(parts) > 0:
			return strings.Join(parts, separator)
		case separator == "," && !hasFallback:
			return match
		}
		return strings.TrimSpace(fallback)
	})
}

// ExpandList is Expand for a list of column names. A list whose only item is ${primary_key},
// ${unique_key} or ${field_names} becomes those columns, or its default, or empty.
func (t *Table) ExpandList(items []string) []string {
	if len(items) == 1 {
		if match := placeholder.FindStringSubmatch(items[0]); match != nil && match[0] == items[0] {
			if names, separator := t.placeholderNames(match[1]); separator == "," {
				if len(names) > 0 {
					return names
				}
				return strings.FieldsFunc(strings.TrimPrefix(match[2], ":"), func(r rune) bool { return r == ',' || r == ' ' })
			}
		}
	}
	expanded := make([]string, len(items))
	for i, item := range items {
		expanded[i] = t.Expand(item, nil)
	}
	return expanded
}

func (t *Table) placeholderNames(name string) (names []string, separator string) {
	switch name {
	case "database_name":
		return []string{t.ID.Database}, "."
	case "schema_name":
		return []string{t.ID.Schema}, "."
	case "table_name":
		return []string{t.ID.Name}, "."
	case "schema_full_name":
		return []string{t.ID.Database, t.ID.Schema}, "."
	case "table_full_name":
		return []string{t.ID.Database, t.ID.Schema, t.ID.Name}, "."
	case "primary_key":
		return t.PrimaryKey, ","
	case "unique_key":
		return t.UniqueKey(), ","
	}
	return t.ColumnNames(), ","
}
