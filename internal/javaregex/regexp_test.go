package javaregex

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func compile(t *testing.T, pattern string) *Regexp {
	t.Helper()
	re, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

func TestReplaceAll(t *testing.T) {
	for _, c := range []struct{ pattern, template, text, want string }{
		{`,`, `<$0>`, "a,b,", "a<,>b<,>"},
		{`a*`, `-`, "baac", "-b--c-"},
		{``, `-`, "aé", "-a-é-"},
		{`(?<year>\d{4})-(\d\d)`, `$2/${year}\$\\$10`, "2024-05", `05/2024$\20240`},
		{`(a)|b`, `[$1]`, "ab", "[a][]"},
		{`\d\w\s`, `x`, "1a\v ٣é ", "x ٣é "},
		{`(?U)\d\w`, `x`, "٣é", "x"},
		{`.`, `x`, "a\r\n\u0085\u2028😀", "x\r\n\u0085\u2028x"},
		{`(?s).`, `x`, "a\n", "xx"},
		{`(?d).`, `x`, "\r\n", "x\n"},
		{`$`, `x`, "a\nb\r\n", "a\nbx\r\nx"},
		{`b$`, `x`, "ab\n", "ax\n"},
		{`b\z`, `x`, "ab\n", "ab\n"},
		{`^a`, `x`, "aa", "xa"},
		{`(?m)^`, `>`, "a\r\nb\n", ">a\r\n>b\n"},
		{`(?m)$`, `<`, "a\r\nb", "a<\r\nb<"},
		{`\bé\b`, `x`, "é aé", "x aé"},
		{`\Qa.\b\E+`, `x`, `a.\bb`, "x"},
		{`[\Q^]\E-]`, `x`, "^]-a", "xxxa"},
		{`\p{Alpha}\p{Punct}`, `x`, "a!é!", "xé!"},
		{`[[:alpha:]]`, `x`, "a:z", "xxz"},
		{`[a-z&&[^aeiou]]`, `x`, "abe", "axe"},
		{`[^a[b]]`, `x`, "abc", "abx"},
		{`[]a]`, `x`, "]ab", "xxb"},
		{`\p{IsHan}\p{InCJKUnifiedIdeographs}\pL\P{Lu}`, `x`, "中文Éé", "x"},
		{`a*+a`, `x`, "aaa", "aaa"},
		{`(?>a+)b`, `x`, "aab", "x"},
		{`(?>[^a]+)*\s`, `x`, "ca b", "caxb"},
		{`(?:\w++)?1`, `x`, "1", "x"},
		{`(?<=a)b(?!c)`, `x`, "ab abc", "ax abc"},
		{`(?<c>.)\k<c>(.)\2`, `x`, "aabb abab", "x abab"},
		{`(?i)k[é]`, `x`, "Ké KÉ \u212aé", "x KÉ \u212aé"},
		{`(?iu)é`, `x`, "É", "x"},
		{`(a(?i)b)c`, `x`, "aBc aBC", "x aBC"},
		{`(?i)[^a]`, `x`, "Ab", "Ax"},
		{"(?x) a \\  b # note\n [c d]", `x`, "a bd", "x"},
		{`\x41\u0042\0103\x{1F600}\ud83d\ude00\cA\e`, `x`, "ABC😀😀\x01\x1b", "x"},
		{`\R\h`, `x`, "\r\n\u00a0", "x"},
		{`\Ga`, `x`, "aaba", "xxba"},
		{`a{1500}`, `x`, strings.Repeat("a", 1501), "xa"},
		{`}]`, `x`, "}]", "x"},
	} {
		r, err := compile(t, c.pattern).Replacement(c.template)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := r.AppendAll(nil, c.text); string(got) != c.want || err != nil {
			t.Errorf("%s on %q gave %q, %v; want %q", c.pattern, c.text, got, err, c.want)
		}
	}
}

func TestFindMatchesAndFirst(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		find, whole   bool
		first         string
	}{
		{`a|ab`, "ab", true, true, "xb"},
		{`b`, "abb", true, false, "axb"},
		{`a$`, "a\n", true, false, "x\n"},
		{`(?=a)a|ab`, "ab", true, true, "xb"},
		{`c`, "ab", false, false, "ab"},
		{Quote(`\E.`), `\E.`, true, true, "x"},
	} {
		re := compile(t, c.pattern)
		find, _ := re.Find(c.text)
		whole, _ := re.Matches(c.text)
		first, _ := re.LiteralReplacement("x").AppendFirst(nil, c.text)
		if find != c.find || whole != c.whole || string(first) != c.first {
			t.Errorf("%s on %q: find %v, whole %v, first %q", c.pattern, c.text, find, whole, first)
		}
	}
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		limit         int
		want          []string
	}{
		{`,`, ",a,,b,,", 0, []string{"", "a", "", "b"}},
		{`,`, "a,,", -1, []string{"a", "", ""}},
		{`,`, "a,b,c", 2, []string{"a", "b,c"}},
		{`,`, "a,b", 1, []string{"a,b"}},
		{`,`, "", 0, []string{""}},
		{`,`, ",", 0, nil},
		{`|`, "ab", 0, []string{"a", "b"}},
		{`\s+`, " a  b", 0, []string{"", "a", "b"}},
	} {
		if got, err := compile(t, c.pattern).Split(nil, c.text, c.limit); !slices.Equal(got, c.want) || err != nil {
			t.Errorf("%s on %q with %d gave %q, %v", c.pattern, c.text, c.limit, got, err)
		}
	}
}

func TestBadPatternsSayWhere(t *testing.T) {
	for pattern, want := range map[string]string{
		`a(b`: "character 3: a group is not closed", `a)`: "character 2: this )", `*a`: "character 1: * has nothing",
		`[a`: "not closed", `a{2,1}`: "a repeat looks like", `${x}`: "a repeat looks like", `\y`: `\y is not`, `a\`: "ends in a backslash",
		`[z-a]`: "backwards", `\p{Nope}`: "not known", `(?<a>.)(?<a>.)`: "two groups", `(?P<a>.)`: "(? must", `(a)\2`: "no group 2",
		strings.Repeat("(", 300): "nested more", strings.Repeat("a", maxPattern+1): "longer than",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", pattern, err, want)
		}
	}
	for _, template := range []string{`$`, `$x`, `$2`, `${b}`, `a\`} {
		if _, err := compile(t, `(?<a>.)`).Replacement(template); err == nil {
			t.Errorf("the replacement %s was accepted", template)
		}
	}
}

func TestReplacementsHaveALimit(t *testing.T) {
	text := strings.Repeat("a", 1<<16)
	for _, pattern := range []string{"a+", text[:1<<14]} {
		r, _ := compile(t, pattern).Replacement(strings.Repeat("$0", 1<<15))
		_, all := r.AppendAll(nil, text)
		if _, first := r.AppendFirst(nil, text); !errors.Is(all, errTooLong) || !errors.Is(first, errTooLong) {
			t.Errorf("%.5s gave %v and %v", pattern, all, first)
		}
	}
}

func TestLongTexts(t *testing.T) {
	for _, n := range []int{15, 16, 17, 64, 5000} {
		text := strings.Repeat("ab ", n) + strings.Repeat("-", 9000)
		got, err := compile(t, `\b[a-z]+`).LiteralReplacement("x").AppendAll(nil, text)
		if string(got) != strings.ReplaceAll(text, "ab", "x") || err != nil {
			t.Errorf("%d words: %v", n, err)
		}
	}
	// Every search reads to the end before it settles for one letter.
	if _, err := compile(t, `a*!|a`).Split(nil, strings.Repeat("a", 100_000), 0); !errors.Is(err, ErrTooCostly) {
		t.Errorf("a quadratic search gave %v", err)
	}
}

func TestRunawayBacktrackingStops(t *testing.T) {
	text := strings.Repeat("a", 80) + "!b"
	if found, err := compile(t, `^(a|aa)+b`).Find(text); found || err != nil {
		t.Errorf("without look-around: %v, %v", found, err)
	}
	if _, err := compile(t, `^(a|aa)+(?=b)\1`).Find(text); !errors.Is(err, ErrTooCostly) {
		t.Errorf("with look-around: %v", err)
	}
}

// FuzzEnginesAgree checks that the choice of engine never shows in the matches.
func FuzzEnginesAgree(f *testing.F) {
	for _, pattern := range []string{`(a|b)+c$`, `(?im)^[a-z&&[^b]]{1,3}?\b`, `\Qa\E(?<n>\p{L}*)\R`, `(?x)a #b`, `(?<!a)\1(b)++`} {
		f.Add(pattern, "abc Ab\n")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := Compile(pattern)
		if err != nil || !utf8.ValidString(text) || len(text) > 16 || len(pattern) > 60 {
			return
		}
		var chosen, backtracked []int
		err = errors.Join(
			re.Each(text, func(m []int) bool { chosen = append(chosen, m...); return true }),
			re.backtrack(text, func(m []int) bool { backtracked = append(backtracked, m...); return true }))
		if err != nil {
			return
		}
		if found, _ := re.Find(text); !slices.Equal(chosen, backtracked) || found != (chosen != nil) {
			t.Fatalf("%q on %q: %v, but %v by backtracking; found %v", pattern, text, chosen, backtracked, found)
		}
		if r, err := re.Replacement(text); err == nil {
			_, _ = r.AppendAll(nil, text)
		}
	})
}
