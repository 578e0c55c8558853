package javaregex

import (
	"fmt"
	"math"
	"strings"
)

const (
	maxPattern     = 64 << 10
	maxTranslation = 8 << 20
	maxNesting     = 200

	end = -1 // what peek returns after the last character
)

// translation is a pattern being rewritten for both engines.
type translation struct {
	linear, backtracking text
	needs                needs
	anchored             bool
	groups               int
	names                map[string]int

	in      []character
	at      int
	flags   Flags
	depth   int
	lastRef int
	err     error
}

type text []byte

func (t text) String() string { return string(t) }

// character is one of the pattern's, with \Q and \E resolved.
type character struct {
	r      rune
	quoted bool
	column int
}

// translate also reports whether the pattern can match no characters.
func translate(pattern string, flags Flags) (t *translation, empty bool, err error) {
	if len(pattern) > maxPattern {
		return nil, false, fmt.Errorf("the regular expression is longer than %d KiB", maxPattern>>10)
	}
	t = &translation{in: unquote([]rune(pattern)), flags: flags, names: map[string]int{}}
	empty = t.alternatives()
	if t.peek() == ')' {
		t.next()
		t.fail(`this ) closes no group; write \) for the character`)
	}
	if t.lastRef > t.groups {
		t.fail("there is no group %d to refer to", t.lastRef)
	}
	if t.err != nil {
		return nil, false, fmt.Errorf("regular expression %.80q, %w", pattern, t.err)
	}
	return t, empty, nil
}

func unquote(pattern []rune) (out []character) {
	quoted := false
	for i := 0; i < len(pattern); i++ {
		escape := pattern[i] == '\\' && i+1 < len(pattern)
		switch {
		case escape && (quoted && pattern[i+1] == 'E' || !quoted && pattern[i+1] == 'Q'):
			quoted = !quoted
			i++
		case escape && !quoted:
			out = append(out, character{'\\', false, i + 1}, character{pattern[i+1], false, i + 2})
			i++
		default:
			out = append(out, character{pattern[i], quoted, i + 1})
		}
	}
	return out
}

// fail keeps the first fault and ends the input, so that every loop stops.
func (t *translation) fail(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf("character %d: %s", t.in[max(t.at, 1)-1].column, fmt.Sprintf(format, args...))
	}
	t.at = len(t.in)
}

// peek returns the next character that counts, or 0 for one that is quoted and so means nothing special.
func (t *translation) peek() rune {
	for comment := false; t.at < len(t.in); t.at++ {
		c := t.in[t.at]
		switch {
		case comment:
			comment = !t.lineEnds().has(c.r)
		case c.quoted:
			return 0
		case t.flags&Comments != 0 && c.r == '#':
			comment = true
		case t.flags&Comments == 0 || !strings.ContainsRune(" \t\n\v\f\r", c.r):
			return c.r
		}
	}
	return end
}

// next consumes one character, even a space that the flag x would skip.
func (t *translation) next() rune {
	if t.at == len(t.in) {
		return end
	}
	t.at++
	return t.in[t.at-1].r
}

func (t *translation) accept(r rune) bool {
	if t.peek() != r {
		return false
	}
	t.at++
	return true
}

func (t *translation) write(s string) { t.writeEach(s, s) }

func (t *translation) writeEach(linear, backtracking string) {
	if len(t.backtracking) > maxTranslation {
		t.fail("it has too many large character classes")
		return
	}
	t.linear, t.backtracking = append(t.linear, linear...), append(t.backtracking, backtracking...)
}

func (t *translation) writeBacktracking(s string) {
	t.needs.backtracking = true
	t.writeEach("", s)
}

// alternatives, like the other steps, reports whether what it read can match no characters.
func (t *translation) alternatives() (empty bool) {
	for {
		all := true
		for c := t.peek(); c != end && c != '|' && c != ')'; c = t.peek() {
			all = t.repeated() && all
		}
		if empty = empty || all; !t.accept('|') {
			return empty
		}
		t.write("|")
	}
}

func (t *translation) repeated() (empty bool) {
	start := len(t.backtracking)
	empty = t.atom()
	least, most, ok := t.quantifier()
	if !ok {
		return empty
	}
	if len(t.backtracking) == start {
		t.fail("there is nothing to repeat")
	}
	if atom := string(t.backtracking[start:]); strings.Contains(atom, "(?>") || strings.Contains(atom, "}+") {
		// regexp2 would fold the two loops into one that gives nothing back. A test that always holds keeps them apart.
		t.backtracking = append(t.backtracking[:start], `(?:`+atom+`(?!\z\n))`...)
	}
	// The engines leave a loop over nothing at different moments.
	t.needs.backtracking = t.needs.backtracking || empty
	if most < 0 {
		t.write(fmt.Sprintf("{%d,}", least))
	} else {
		t.write(fmt.Sprintf("{%d,%d}", least, most))
	}
	if t.accept('?') {
		t.write("?")
	} else if t.accept('+') {
		t.writeBacktracking("+")
	}
	return empty || least == 0
}

func (t *translation) quantifier() (least, most int, ok bool) {
	switch {
	case t.accept('?'):
		return 0, 1, true
	case t.accept('*'):
		return 0, -1, true
	case t.accept('+'):
		return 1, -1, true
	case !t.accept('{'):
		return 0, 0, false
	}
	least = t.count()
	if most = least; t.accept(',') {
		most = t.count()
	}
	if least < 0 || !t.accept('}') || most >= 0 && most < least {
		t.fail(`a repeat looks like {2}, {2,} or {2,5}; write \{ for the character`)
	}
	return least, most, true
}

// count reads a number, or returns -1.
func (t *translation) count() int {
	n := -1
	for isDigit(t.peek()) {
		if n = max(n, 0)*10 + int(t.next()-'0'); n >= math.MaxInt32 {
			t.fail("the repeat is too large")
		}
	}
	return n
}

func (t *translation) atom() (empty bool) {
	special := t.peek()
	switch c := t.next(); special {
	case '(':
		return t.group()
	case '[':
		t.write(t.class().String())
	case '.':
		if t.flags&DotAll != 0 {
			t.write(set(nil).not().String())
		} else {
			t.write(t.lineEnds().not().String())
		}
	case '^', '$':
		t.anchor(c)
		return true
	case '\\':
		return t.escape()
	case '*', '+', '?', '{':
		t.fail(`%c has nothing to repeat; write \%c for the character`, c, c)
	default:
		t.write(t.fold(set{{c, c}}).String())
	}
	return false
}

func (t *translation) group() (empty bool) {
	outer, looks := t.flags, false
	switch {
	case !t.accept('?'):
		t.groups++
		t.write("(")
	case t.accept('>'):
		t.writeBacktracking("(?>")
	case t.peek() == '=' || t.peek() == '!':
		looks = true
		t.writeBacktracking("(?" + string(t.next()))
	case t.accept('<'):
		if looks = t.peek() == '=' || t.peek() == '!'; looks {
			t.writeBacktracking("(?<" + string(t.next()))
			break
		}
		name := t.groupName()
		if t.names[name] != 0 {
			t.fail("two groups are named %s", name)
		}
		t.groups++
		t.names[name] = t.groups
		t.write("(")
	default:
		if t.setFlags(); t.accept(')') {
			return true
		}
		if !t.accept(':') {
			t.fail("(? must be followed by flags of idmsuxU, or by one of : = ! > <")
		}
		t.write("(?:")
	}
	t.descend()
	empty = t.alternatives()
	t.depth--
	if !t.accept(')') {
		t.fail(`a group is not closed; write \( for the character`)
	}
	t.flags = outer
	t.write(")")
	return empty || looks
}

func (t *translation) descend() {
	if t.depth++; t.depth > maxNesting {
		t.fail("it is nested more than %d deep", maxNesting)
	}
}

func (t *translation) groupName() string {
	var name []rune
	for c := t.peek(); isLetter(c) || len(name) > 0 && isDigit(c); c = t.peek() {
		name = append(name, t.next())
	}
	if len(name) == 0 || !t.accept('>') {
		t.fail("a group's name is a letter, then letters and digits, then >")
	}
	return string(name)
}

func (t *translation) setFlags() {
	for on := true; ; t.next() {
		c := t.peek()
		if c == '-' && on {
			on = false
			continue
		}
		i := strings.IndexRune("idmsuxU", c)
		if i < 0 {
			return
		}
		flag := Flags(1) << i
		if flag == UnicodeCharacterClass {
			flag |= UnicodeCase
		}
		if t.flags &^= flag; on {
			t.flags |= flag
		}
	}
}

func isDigit(c rune) bool  { return c >= '0' && c <= '9' }
func isLetter(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
