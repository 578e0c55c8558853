package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escape reads what follows a backslash outside a class.
func (t *translation) escape() (empty bool) {
	switch c := t.next(); c {
	case 'A', 'z', 'Z', 'G', 'b', 'B':
		t.anchor(c)
		return true
	case 'R':
		t.write(`(?:\r\n|` + verticalSpace().String() + ")")
	case 'X':
		t.writeBacktracking(`\X`)
	case 'k':
		if !t.accept('<') {
			t.fail(`\k must be followed by <name>`)
		}
		name := t.groupName()
		if t.names[name] == 0 {
			t.fail("no group before this is named %s", name)
		}
		t.backReference(t.names[name])
		return true
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		group := int(c - '0')
		for isDigit(t.peek()) && group*10+int(t.peek()-'0') <= t.groups {
			group = group*10 + int(t.next()-'0')
		}
		t.backReference(group)
		return true
	default:
		s, ok := t.namedClass(c)
		if !ok {
			r := t.escapedCharacter(c)
			s = t.fold(set{{r, r}})
		}
		t.write(s.String())
	}
	return false
}

func (t *translation) backReference(group int) {
	t.lastRef = max(t.lastRef, group)
	if t.flags&CaseInsensitive != 0 {
		t.writeBacktracking(fmt.Sprintf(`(?i:\k<%d>)`, group))
	} else {
		t.writeBacktracking(fmt.Sprintf(`\k<%d>`, group))
	}
}

func (t *translation) lineEnds() set {
	if t.flags&UnixLines != 0 {
		return set{{'\n', '\n'}}
	}
	return set{{'\n', '\n'}, {'\r', '\r'}, {0x85, 0x85}, {0x2028, 0x2029}}
}

// anchor writes a test of position. Go's engine gets the form that is right for one line of ASCII.
func (t *translation) anchor(c rune) {
	lineEnd, multiline := t.lineEnds().String(), t.flags&Multiline != 0
	outsideCRLF, lastLineEnd := `(?!(?<=\r)\n)`, `(?:\r\n|`+lineEnd+`)`
	if t.flags&UnixLines != 0 {
		outsideCRLF, lastLineEnd = "", lineEnd
	}
	linear, backtracking := `\z`, `\z`
	switch {
	case c == 'z':
	case c == 'A', c == '^' && !multiline:
		linear, backtracking = `\A`, `\A`
	case c == 'G':
		t.needs.backtracking, backtracking = true, `\G`
	case c == '^':
		t.needs.oneLine, linear, backtracking = true, `\A`, `(?:\A|(?<=`+lineEnd+`))`+outsideCRLF+`(?!\z)`
	case c == '$' && multiline:
		t.needs.oneLine, backtracking = true, `(?=`+lineEnd+`|\z)`+outsideCRLF
	case c == '$', c == 'Z':
		t.needs.oneLine, backtracking = true, `(?=`+lastLineEnd+`?\z)`+outsideCRLF
	default:
		// A combining mark belongs to the letter before it.
		before, after := `(?:_|[\p{L}\p{Nd}]\p{Mn}*)`, `(?:[_\p{L}\p{Nd}]|(?<=[\p{L}\p{Nd}]\p{Mn}*)\p{Mn})`
		backtracking = fmt.Sprintf(`(?:(?<=%s)(?!%s)|(?<!%[1]s)(?=%[2]s))`, before, after)
		if c == 'B' {
			backtracking = "(?!" + backtracking + ")"
		}
		t.needs.ascii, linear = true, `\`+string(c)
	}
	t.anchored = true
	t.writeEach("(?:"+linear+")", "(?:"+backtracking+")")
}

// escapedCharacter reads the rest of an escape that starts with c and stands for one character.
func (t *translation) escapedCharacter(c rune) rune {
	if i := strings.IndexRune("tnrfae", c); i >= 0 {
		return rune("\t\n\r\f\a\x1b"[i])
	}
	switch {
	case c == end:
		t.fail(`it ends in a backslash; write \\ for one`)
	case c == '0':
		r, digits := rune(0), 0
		for ; digits < 3 && t.peek() >= '0' && t.peek() <= '7' && r < 040; digits++ {
			r = r*8 + t.next() - '0'
		}
		if digits > 0 {
			return r
		}
		t.fail(`\0 must be followed by octal digits`)
	case c == 'x' && t.accept('{'):
		return t.hex(t.until('}'))
	case c == 'x':
		return t.hex(t.take(2))
	case c == 'u':
		return t.utf16()
	case c == 'c' && t.at < len(t.in):
		return t.next() ^ 64
	case isLetter(c) || isDigit(c):
		t.fail(`\%c is not a known escape; write \\ for a backslash`, c)
	default:
		return c
	}
	return 0
}

func (t *translation) utf16() rune {
	r := t.hex(t.take(4))
	if at := t.at; utf16.IsSurrogate(r) && t.accept('\\') {
		if t.accept('u') {
			if pair := utf16.DecodeRune(r, t.hex(t.take(4))); pair != unicode.ReplacementChar || t.err != nil {
				return pair
			}
		}
		t.at = at
	}
	return r
}

func (t *translation) hex(digits string) rune {
	n, err := strconv.ParseUint(digits, 16, 32)
	if err != nil || n > unicode.MaxRune {
		t.fail(`a character's code looks like \x41, \u0041 or \x{41}`)
		return 0
	}
	return rune(n)
}

func (t *translation) take(n int) string {
	taken := make([]rune, n)
	for i := range taken {
		taken[i] = t.next()
	}
	return string(taken)
}

func (t *translation) until(closer rune) string {
	var taken []rune
	for c := t.next(); c != closer; c = t.next() {
		if c == end {
			t.fail("%c is missing", closer)
			break
		}
		taken = append(taken, c)
	}
	return string(taken)
}

// class reads a bracketed class after its [.
func (t *translation) class() set {
	t.descend()
	defer func() { t.depth-- }()
	negated := t.accept('^')
	result, operand, members := set(nil).not(), set(nil), 0
	for first := true; first || !t.accept(']'); first = false {
		switch {
		case t.peek() == end:
			t.fail(`a character class is not closed; write \[ for the character`)
			return nil
		case t.peek() == '&' && t.at+1 < len(t.in) && t.in[t.at+1].r == '&' && !t.in[t.at+1].quoted:
			if t.at += 2; members > 0 {
				result = result.and(operand.sorted())
			}
			operand, members = nil, 0
		default:
			if operand = append(operand, t.classMember()...); len(operand) > 1<<14 {
				operand = operand.sorted()
			}
			members++
		}
	}
	if members > 0 {
		result = result.and(operand.sorted())
	}
	if negated {
		return result.not()
	}
	return result
}

func (t *translation) classMember() set {
	if t.accept('[') {
		return t.class()
	}
	escaped := t.accept('\\')
	low := t.next()
	if escaped {
		if s, ok := t.namedClass(low); ok {
			return s
		}
		low = t.escapedCharacter(low)
	}
	high := low
	if at := t.at; t.accept('-') {
		switch c := t.peek(); {
		case c == ']' || c == '[' || c == end:
			t.at = at
		case t.accept('\\'):
			high = t.escapedCharacter(t.next())
		default:
			high = t.next()
		}
	}
	if high < low {
		t.fail(`the range runs backwards; write \- for the character`)
		return nil
	}
	return t.fold(set{{low, high}})
}
