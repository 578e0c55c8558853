package javaregex

import (
	"errors"
	"fmt"
	"strings"
)

const maxResult = 256 << 20

var errTooLong = errors.New("the result would be longer than 256 MiB")

// Replacement is what a pattern's matches turn into. It is safe for concurrent use.
type Replacement struct {
	re    *Regexp
	parts []part
	tail  string
}

// part is some text and the group that follows it.
type part struct {
	text  string
	group int
}

// LiteralReplacement puts text, as it is, in place of a match.
func (re *Regexp) LiteralReplacement(text string) *Replacement {
	return &Replacement{re: re, tail: text}
}

// Replacement parses a template in which $1 and ${name} stand for groups,
// and a backslash takes the next character as it is.
func (re *Regexp) Replacement(template string) (*Replacement, error) {
	r := &Replacement{re: re}
	var text []byte
	for i := 0; i < len(template); {
		c := template[i]
		switch i++; c {
		case '\\':
			if i == len(template) {
				return nil, errors.New(`the replacement ends in a backslash; write \\ for one`)
			}
			text = append(text, template[i])
			i++
		case '$':
			group, length, err := re.groupReference(template[i:])
			if err != nil {
				return nil, err
			}
			r.parts, text = append(r.parts, part{string(text), group}), text[:0]
			i += length
		default:
			text = append(text, c)
		}
	}
	r.tail = string(text)
	return r, nil
}

func (re *Regexp) groupReference(s string) (group, length int, err error) {
	if end := strings.IndexByte(s, '}'); strings.HasPrefix(s, "{") && end > 0 {
		group, ok := re.names[s[1:end]]
		if !ok {
			return 0, 0, fmt.Errorf("the replacement names the group %.40q, which the pattern does not have", s[1:end])
		}
		return group, end + 1, nil
	}
	for ; length < len(s) && isDigit(rune(s[length])); length++ {
		longer := group*10 + int(s[length]-'0')
		if length > 0 && longer > re.groups {
			break
		}
		group = longer
	}
	switch {
	case length == 0:
		return 0, 0, errors.New(`a $ in the replacement must start a group, as in $1 or ${name}; write \$ for the sign`)
	case group > re.groups:
		return 0, 0, fmt.Errorf("the replacement uses $%d, but the pattern has %d groups", group, re.groups)
	}
	return group, length, nil
}

// AppendAll appends s with every match replaced. A result past 256 MiB is an error, unless s is as long.
func (r *Replacement) AppendAll(dst []byte, s string) ([]byte, error) {
	end, fits := lastEnd(dst, s), true
	if literal := r.re.literal; literal != "" {
		for fits {
			before, after, found := strings.Cut(s, literal)
			if dst = append(dst, before...); !found {
				return dst, nil
			}
			dst, fits = r.expand(dst, literal, []int{0, len(literal)}, end)
			s = after
		}
		return dst, errTooLong
	}
	done := 0
	err := r.re.Each(s, func(m []int) bool {
		dst, fits = r.expand(append(dst, s[done:m[0]]...), s, m, end)
		done = m[1]
		return fits
	})
	if !fits {
		return dst, errTooLong
	}
	return append(dst, s[done:]...), err
}

// AppendFirst is AppendAll for the first match only.
func (r *Replacement) AppendFirst(dst []byte, s string) ([]byte, error) {
	m, err := r.re.Groups(s)
	if m == nil {
		return append(dst, s...), err
	}
	dst, fits := r.expand(append(dst, s[:m[0]]...), s, m, lastEnd(dst, s))
	if !fits {
		return dst, errTooLong
	}
	return append(dst, s[m[1]:]...), nil
}

// lastEnd is the length to which replacing in s may grow dst.
func lastEnd(dst []byte, s string) int { return len(dst) + max(len(s), maxResult) }

// expand appends the replacement of one match, unless that would make dst longer than end.
func (r *Replacement) expand(dst []byte, s string, m []int, end int) (_ []byte, fits bool) {
	size := len(r.tail)
	for _, p := range r.parts {
		size += len(p.text) + m[2*p.group+1] - m[2*p.group]
	}
	if len(dst)+size > end {
		return dst, false
	}
	for _, p := range r.parts {
		if dst = append(dst, p.text...); m[2*p.group] >= 0 {
			dst = append(dst, s[m[2*p.group]:m[2*p.group+1]]...)
		}
	}
	return append(dst, r.tail...), true
}

// Split appends the pieces of s between matches to dst. A limit above 0 is the most pieces,
// the last of which holds the rest. A limit of 0 drops empty pieces from the end.
func (re *Regexp) Split(dst []string, s string, limit int) ([]string, error) {
	first, done := len(dst), 0
	cut := func(from, to int) bool {
		if limit > 0 && len(dst)-first == limit-1 {
			return false
		}
		if to > 0 { // An empty match at the start makes no piece.
			dst, done = append(dst, s[done:from]), to
		}
		return true
	}
	if re.literal != "" {
		for {
			at := strings.Index(s[done:], re.literal)
			if at < 0 || !cut(done+at, done+at+len(re.literal)) {
				break
			}
		}
	} else if err := re.Each(s, func(m []int) bool { return cut(m[0], m[1]) }); err != nil {
		return dst[:first], err
	}
	dst = append(dst, s[done:])
	for limit == 0 && done > 0 && len(dst) > first && dst[len(dst)-1] == "" {
		dst = dst[:len(dst)-1]
	}
	return dst, nil
}
