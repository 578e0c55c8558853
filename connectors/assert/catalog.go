package assert

import (
	"fmt"
	"slices"

	"github.com/culvert-data/culvert/connector"
)

// check returns every way in which a table differs from the rule. What the rule leaves out is not compared.
func (r *catalogRule) check(t *connector.Table) (broken []error) {
	expect := func(holds bool, what string, have, want any) {
		if !holds {
			broken = append(broken, fmt.Errorf("table %s: %s is %v, but catalog_table_rule wants %v", t.ID, what, have, want))
		}
	}
	expectName := func(what, have, want string) {
		expect(want == "" || have == want, what, fmt.Sprintf("%q", have), fmt.Sprintf("%q", want))
	}
	expectSet := func(what string, have, want []string) {
		expect(len(want) == 0 || slices.Equal(sortedSet(have), sortedSet(want)), what, have, want)
	}
	if r.Identifier != nil {
		expectName("the catalog", t.Catalog, r.Identifier.Catalog)
		expectName("the name", t.ID.String(), r.Identifier.Table)
	}
	if r.PrimaryKey != nil {
		expect(len(t.PrimaryKey) > 0, "the primary key", "missing", "one")
		expectName("the primary key's name", t.PrimaryKeyName, r.PrimaryKey.Name)
		expectSet("the primary key", t.PrimaryKey, r.PrimaryKey.Columns)
	}

	var haveKeys, wantKeys, wantColumns []string
	for _, index := range t.Indexes {
		haveKeys = append(haveKeys, describe(index))
	}
	for _, key := range r.Constraints {
		index := connector.Index{Name: key.Name, Kind: key.Kind}
		for _, c := range key.Columns {
			index.Columns = append(index.Columns, connector.IndexColumn{Name: c.Name, Descending: c.Order == "DESC"})
		}
		wantKeys = append(wantKeys, describe(index))
	}
	expectSet("the list of keys", haveKeys, wantKeys)

	for _, want := range r.Columns {
		wantColumns = append(wantColumns, want.Name)
		i := t.ColumnIndex(want.Name)
		if i < 0 {
			continue
		}
		have, of := t.Columns[i], " of column "+want.Name
		expect(have.Type.Equal(want.Type.t) && have.Type.Vector == want.Type.t.Vector, "the type"+of, have.Type, want.Type.t)
		if want.Length != nil {
			expect(have.Length == *want.Length, "the length"+of, have.Length, *want.Length)
		}
		if want.Nullable != nil {
			expect(have.NotNull != *want.Nullable, "nullable"+of, !have.NotNull, *want.Nullable)
		}
		if want.Comment != nil {
			expect(have.Comment == *want.Comment, "the comment"+of, quote(&have.Comment), quote(want.Comment))
		}
		if want.Default != nil {
			expect(quote(have.Default) == quote(want.Default), "the default"+of, quote(have.Default), quote(want.Default))
		}
	}
	expectSet("the list of columns", t.ColumnNames(), wantColumns)
	return broken
}

func describe(index connector.Index) string {
	columns := make([]string, len(index.Columns))
	for i, c := range index.Columns {
		if columns[i] = c.Name; c.Descending {
			columns[i] += " DESC"
		}
	}
	return fmt.Sprintf("%s %q on %q", index.Kind, index.Name, columns)
}

func quote(text *string) string {
	if text == nil {
		return "missing"
	}
	return fmt.Sprintf("%q", *text)
}
