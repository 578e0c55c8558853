package excel

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// numberFormat is what a cell's style says about the meaning of its number.
type numberFormat struct {
	date, clock bool
	elapsed     bool // hours go past 24
	zeros       int  // the width to which a code such as 007 is padded
}

// builtInFormat covers the formats that a workbook does not spell out, with the East Asian and Thai ones.
func builtInFormat(id int) numberFormat {
	within := func(from, to int) bool { return id >= from && id <= to }
	return numberFormat{
		date:    within(14, 17) || id == 22 || within(27, 31) || id == 36 || within(50, 58) || within(71, 74) || id == 77 || id == 81,
		clock:   within(18, 22) || within(32, 35) || within(45, 47) || within(75, 80),
		elapsed: id == 46 || id == 79,
	}
}

// notCodes matches what in a format is no placeholder: literals, colours, conditions and locales.
var notCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|standard|am/pm|a/p`)
})

func parseFormat(code string) (f numberFormat) {
	if len(code) > 1 && len(code) < 40 && strings.Trim(code, "0") == "" {
		return numberFormat{zeros: len(code)}
	}
	code = notCodes().ReplaceAllStringFunc(strings.ToLower(code), func(part string) string {
		unit := strings.Trim(part, "[]")
		f.elapsed = f.elapsed || (part[0] == '[' && unit != "" && strings.Trim(unit, "hms") == "")
		return ""
	})
	code, _, _ = strings.Cut(code, ";")
	if strings.ContainsAny(code, "#?") {
		return numberFormat{}
	}
	f.clock = f.elapsed || strings.ContainsAny(code, "hs")
	f.date = strings.ContainsAny(code, "dy") || (!f.clock && strings.Contains(code, "m"))
	return f
}

// formatCode turns a Java date pattern into Excel's. It decides only how a cell is shown.
func formatCode(pattern string) (string, error) {
	var code strings.Builder
	quoted := false
	for rest := []rune(pattern); len(rest) > 0; {
		r, n := rest[0], 1
		for n < len(rest) && rest[n] == r {
			n++
		}
		switch {
		case r == '\'':
			code.WriteString(strings.Repeat(`\'`, n/2))
			quoted = quoted != (n%2 == 1)
		case strings.ContainsRune(" -:.", r):
			code.WriteString(string(rest[:n]))
		case quoted || r|0x20 < 'a' || r|0x20 > 'z':
			code.WriteString(strings.Repeat(`\`+string(r), n))
		case strings.ContainsRune("yMdHhms", r):
			code.WriteString(strings.ToLower(string(rest[:n])))
		case r == 'u':
			code.WriteString(strings.Repeat("y", n))
		case r == 'E':
			code.WriteString(strings.Repeat("d", max(n, 3)))
		case r == 'a':
			code.WriteString("AM/PM")
		case r == 'S':
			if !strings.HasSuffix(code.String(), ".") {
				code.WriteByte('.')
			}
			code.WriteString(strings.Repeat("0", min(n, 3)))
		default:
			return "", fmt.Errorf("Excel has no format for the letter %c; use y, M, d, E, H, h, a, m, s and S", r) //nolint:staticcheck // a name
		}
		rest = rest[n:]
	}
	return code.String(), nil
}
