// Package javaregex gives regular expressions the syntax and meaning that they have in Java 11.
//
// A pattern is rewritten with every class and flag spelled out, so that two engines agree on it.
// Go's, which takes linear time, runs wherever it means the same. The rest needs backtracking,
// and is stopped with [ErrTooCostly] when it runs away.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// TimeLimit is how long a backtracking search of one value may take.
const TimeLimit = 2 * time.Second

const backtrackingSlots = 16 << 20

// ErrTooCostly reports a search that passed [TimeLimit] or its memory limit.
var ErrTooCostly = errors.New("the regular expression backtracks too much on this value; make its repeats possessive, as in a++, or less ambiguous")

// Flags are the letters of (?idmsuxU).
type Flags uint8

// The flags, named as Java names them.
const (
	CaseInsensitive Flags = 1 << iota
	UnixLines
	Multiline
	DotAll
	UnicodeCase
	Comments
	UnicodeCharacterClass
)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	pattern string
	groups  int
	names   map[string]int
	needs   needs
	empty   bool   // whether it can match no characters
	literal string // all that it matches, if it is plain text
	search  *engines
	whole   func() *engines
}

// needs says which texts Go's engine would misread a pattern on.
type needs struct{ backtracking, oneLine, ascii bool }

type engines struct {
	linear       *regexp.Regexp // nil where it cannot run the pattern
	backtracking func() (*regexp2.Regexp, error)
}

// Compile parses a pattern.
func Compile(pattern string) (*Regexp, error) { return CompileFlags(pattern, 0) }

// CompileFlags parses a pattern that starts with these flags set.
func CompileFlags(pattern string, flags Flags) (*Regexp, error) {
	t, empty, err := translate(pattern, flags)
	if err != nil {
		return nil, err
	}
	linear, backtracking := t.linear.String(), t.backtracking.String()
	re := &Regexp{pattern: pattern, groups: t.groups, names: t.names, needs: t.needs, empty: empty}
	re.search = newEngines(linear, backtracking, t.needs)
	re.whole = sync.OnceValue(func() *engines {
		return newEngines(`\A(?:`+linear+`)\z`, `\A(?:`+backtracking+`)\z`, re.needs)
	})
	if re.search.linear == nil {
		if _, err := re.search.backtracking(); err != nil {
			return nil, fmt.Errorf("the regular expression %.80q cannot be compiled", pattern)
		}
	} else if text, complete := re.search.linear.LiteralPrefix(); complete && !t.anchored && t.groups == 0 {
		re.literal = text
	}
	return re, nil
}

func newEngines(linear, backtracking string, n needs) *engines {
	e := &engines{backtracking: sync.OnceValues(func() (*regexp2.Regexp, error) {
		re, err := regexp2.Compile(backtracking, regexp2.OptionMaxBacktrackingStackSize(backtrackingSlots))
		if err == nil {
			re.MatchTimeout = TimeLimit
		}
		return re, err
	})}
	if !n.backtracking {
		e.linear, _ = regexp.Compile(linear) // It refuses large repeats, which the other engine takes.
	}
	return e
}

// Quote returns a pattern that matches exactly text.
func Quote(text string) string { return `\Q` + strings.ReplaceAll(text, `\E`, `\E\\E\Q`) + `\E` }

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.pattern }

// NumGroups returns the number of capturing groups.
func (re *Regexp) NumGroups() int { return re.groups }

// Literal returns the only text that the pattern matches, if it is that simple.
func (re *Regexp) Literal() (text string, ok bool) { return re.literal, re.literal != "" }

// Find reports whether the pattern occurs anywhere in s.
func (re *Regexp) Find(s string) (bool, error) {
	if re.literal != "" {
		return strings.Contains(s, re.literal), nil
	}
	return re.test(re.search, s)
}

// Matches reports whether the pattern matches all of s.
func (re *Regexp) Matches(s string) (bool, error) {
	if re.literal != "" {
		return s == re.literal, nil
	}
	return re.test(re.whole(), s)
}

func (re *Regexp) test(e *engines, s string) (bool, error) {
	if e.linear != nil && re.needs.metBy(s) {
		return e.linear.MatchString(s), nil
	}
	engine, err := e.backtracking()
	if err != nil {
		return false, ErrTooCostly
	}
	found, err := engine.MatchString(s)
	if err != nil {
		return false, ErrTooCostly // The engine's own message holds the whole value.
	}
	return found, nil
}

// Groups returns the first match in s, or nil. Group g is s[m[2*g]:m[2*g+1]], with the whole match
// as group 0; a group that took no part has -1 for both.
func (re *Regexp) Groups(s string) (m []int, err error) {
	if re.search.linear != nil && re.needs.metBy(s) {
		return re.search.linear.FindStringSubmatchIndex(s), nil
	}
	err = re.backtrack(s, func(first []int) bool {
		m = first
		return false
	})
	return m, err
}

// Each calls yield with every match in turn, in the form of [Regexp.Groups], until it returns false.
// m is valid during the call.
func (re *Regexp) Each(s string, yield func(m []int) bool) error {
	// Go skips an empty match that follows another match, and Java does not.
	if re.search.linear == nil || re.empty || !re.needs.metBy(s) {
		return re.backtrack(s, yield)
	}
	// Each search is linear, but may read to the end of the text, so many of them are quadratic.
	// A long text is therefore searched for more and more matches, with a look at the clock in between.
	const longText, timePerByte = 8 << 10, 10 * time.Microsecond
	most, deadline := longText, time.Time{}
	if len(s) >= longText {
		most, deadline = 16, time.Now().Add(TimeLimit+time.Duration(len(s))*timePerByte)
	}
	for done := 0; ; done, most = most, 4*most {
		found := re.search.linear.FindAllStringSubmatchIndex(s, most)
		if slices.ContainsFunc(found[done:], func(m []int) bool { return !yield(m) }) || len(found) < most {
			return nil
		}
		if time.Now().After(deadline) {
			return ErrTooCostly
		}
	}
}

func (re *Regexp) backtrack(s string, yield func([]int) bool) error {
	engine, err := re.search.backtracking()
	if err != nil {
		return ErrTooCostly
	}
	runes := []rune(s)
	var offsets []int // of each rune, where some take several bytes
	if len(runes) != len(s) {
		offsets = make([]int, 0, len(runes)+1)
		for at := range s {
			offsets = append(offsets, at)
		}
		offsets = append(offsets, len(s))
	}
	m, start, late := make([]int, 2*re.groups+2), time.Now(), false
	err = engine.FindRunesMatches(runes, 0, func(view regexp2.MatchView) bool {
		for g := range re.groups + 1 {
			switch at, length, ok := view.GroupRange(g); {
			case !ok:
				m[2*g], m[2*g+1] = -1, -1
			case offsets == nil:
				m[2*g], m[2*g+1] = at, at+length
			default:
				m[2*g], m[2*g+1] = offsets[at], offsets[at+length]
			}
		}
		late = time.Since(start) > TimeLimit
		return !late && yield(m)
	})
	if err != nil || late {
		return ErrTooCostly
	}
	return nil
}

func (n needs) metBy(s string) bool {
	if n.oneLine && (s == "" || strings.ContainsAny(s, "\n\r\u0085\u2028\u2029")) {
		return false
	}
	for i := 0; n.ascii && i < len(s); i++ {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
