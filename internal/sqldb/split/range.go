// Package split cuts a table or query into ranges that hold every row once. The database makes
// every comparison, the outer ranges are open, and NULLs get a range of their own.
package split

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/internal/sqldb"
)

// Relation is some rows to be read.
type Relation struct {
	Table   *sqldb.Table
	Traits  sqldb.Traits
	From    string   // the table or subquery, named sqldb.Alias
	Filters []string // conditions that all hold
}

// Where returns what follows FROM in a query for the rows that also meet more conditions.
func (r *Relation) Where(more ...string) string {
	conditions := slices.DeleteFunc(slices.Concat(r.Filters, more), func(c string) bool { return c == "" })
	if len(conditions) == 0 {
		return r.From
	}
	return r.From + " WHERE (" + strings.Join(conditions, "\n) AND (") + "\n)"
}

// Range is part of a relation; the zero Range is all of it. Checkpoints store it.
type Range struct {
	By []string `json:"by,omitempty"`
	// The bounds are values of the first columns of By. A missing one is open.
	After   []string `json:"after,omitempty"`
	Through []string `json:"through,omitempty"`
	// Null selects the rows whose first column of By is NULL.
	Null bool `json:"null,omitempty"`
	// InOrder says that By is a unique key and rows are read in its order, so any row can become After.
	InOrder bool `json:"in_order,omitempty"`

	// A range of pages is valid while the table has this Storage.
	Storage  string `json:"storage,omitempty"`
	FromPage int64  `json:"from_page,omitempty"`
	ToPage   int64  `json:"to_page,omitempty"`
}

// Select returns what follows FROM in the query for one range.
func (r *Relation) Select(conn sqldb.Conn, part Range) (string, error) {
	if pager, ok := conn.(sqldb.Pager); ok && part.Storage != "" {
		return r.Where(pager.PageCondition(part.FromPage, part.ToPage)), nil
	}
	key, err := r.columns(part.By)
	if err != nil {
		return "", err
	}
	if len(key) < max(len(part.After), len(part.Through)) || (len(key) == 0 && (part.Null || part.InOrder)) {
		return "", fmt.Errorf("the checkpoint holds a malformed range of %s", r.Table.ID)
	}
	if part.Null {
		return r.Where(conn.Quote(key[0].Name) + " IS NULL"), nil
	}
	after, err := r.compare(conn, key, part.After, ">", ">")
	if err != nil {
		return "", err
	}
	through, err := r.compare(conn, key, part.Through, "<", "<=")
	if part.InOrder {
		return r.Where(after, through) + orderBy(conn, key), err
	}
	return r.Where(after, through), err
}

func (r *Relation) columns(names []string) ([]sqldb.Column, error) {
	key := make([]sqldb.Column, len(names))
	for i, name := range names {
		switch column := r.Table.Column(name); {
		case column != nil:
			key[i] = *column
		case name == r.Table.RowID:
			key[i] = sqldb.Integer(name)
		default:
			return nil, fmt.Errorf("%s was split by the column %s, which it no longer has; start the job afresh", r.Table.ID, name)
		}
	}
	return key, nil
}

// Names are qualified, or ORDER BY would mean the select list, where a column may be cast to text.
func orderBy(s sqldb.Syntax, key []sqldb.Column) string {
	return " ORDER BY " + sqldb.List(key, func(c sqldb.Column) string { return sqldb.Alias + "." + s.Quote(c.Name) })
}

// compare orders the key against a bound: strictly on the leading columns, and by last on the final one.
func (r *Relation) compare(s sqldb.Syntax, key []sqldb.Column, bound []string, strict, last string) (string, error) {
	names, values := make([]string, len(bound)), make([]string, len(bound))
	for i, text := range bound {
		var err error
		names[i] = s.Quote(key[i].Name)
		if values[i], err = s.Literal(&key[i], text); err != nil {
			return "", fmt.Errorf("%q cannot bound the column %s: %w", text, key[i].Name, err)
		}
	}
	if r.Traits.RowComparison && len(bound) > 1 {
		return fmt.Sprintf("(%s) %s (%s)", strings.Join(names, ", "), last, strings.Join(values, ", ")), nil
	}
	condition := ""
	for i := range slices.Backward(bound) {
		if condition == "" {
			condition = names[i] + " " + last + " " + values[i]
		} else {
			condition = fmt.Sprintf("%[1]s %[2]s %[3]s OR (%[1]s = %[3]s AND (%[4]s))", names[i], strict, values[i], condition)
		}
	}
	return condition, nil
}
