// Package syntax parses the SELECT statement of the Sql transform.
package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits of a query.
const (
	MaxLength = 1 << 20
	MaxDepth  = 200
)

// Query is one SELECT.
type Query struct {
	Items []Item
	From  []string // the parts of the table's name
	Alias string   // of the table
	Views []View
	Where *Node // may be nil
}

// Item is one entry of the select list.
type Item struct {
	Value *Node  // a Star, or an expression
	Name  string // its alias, else the column's name, else the expression as written
	Named bool   // it has an alias
}

// View is one LATERAL VIEW EXPLODE.
type View struct {
	Outer  bool
	Array  *Node
	Table  string // may be empty
	Column string
}

// Kind says what a node is, and so what its Text and Args hold.
type Kind uint8

// The kinds of node.
const (
	Null     Kind = iota
	Bool          // Text is TRUE or FALSE
	Number        // Text is the number, with any minus sign
	String        // Text is the value
	Name          // Text is a column or table
	Star          // Text is the table before .*, if any
	Field         // Args[0].Text
	Index         // Args[0][Args[1]]
	Operator      // Text, in upper case, on Args
	Call          // the function Text, in upper case, on Args
	Case          // Args are condition and result in turn, then the ELSE result
	Switch        // a Case that compares Args[0] with each condition
	Cast          // Args[0] to the type Text; further Args are the type's numbers
	TryCast       // likewise
)

// Node is an expression.
type Node struct {
	Kind  Kind
	At    int // bytes from the start of the query
	Text  string
	Args  []*Node
	depth int
}

// Mentions reports whether the expression holds a node that match accepts.
func (n *Node) Mentions(match func(*Node) bool) bool {
	if n == nil {
		return false
	}
	for _, arg := range n.Args {
		if arg.Mentions(match) {
			return true
		}
	}
	return match(n)
}

// Error is a problem at one place in a query.
type Error struct {
	Line, Column int
	Err          error
}

// ErrorAt places err at a byte offset of the query.
func ErrorAt(query string, offset int, err error) *Error {
	before := query[:offset]
	lineStart := strings.LastIndexByte(before, '\n') + 1
	return &Error{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(before[lineStart:]) + 1, Err: err}
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d of the query: %v", e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }
