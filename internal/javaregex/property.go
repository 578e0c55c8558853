package javaregex

import (
	"strings"
	"unicode"
)

// namedClass reads the rest of an escape such as \d or \p{Lu}, if c starts one.
func (t *translation) namedClass(c rune) (s set, ok bool) {
	switch c {
	case 'd', 'D':
		s = t.property("Digit")
	case 's', 'S':
		s = t.property("Space")
	case 'w', 'W':
		if s = spans("azAZ09__"); t.flags&UnicodeCharacterClass != 0 {
			s, _ = unicodeProperty("WORD")
		}
	case 'h', 'H':
		s = spans("  \t\t\u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000")
	case 'v', 'V':
		s = verticalSpace()
	case 'p', 'P':
		if t.accept('{') {
			s = t.property(t.until('}'))
		} else {
			s = t.property(t.take(1))
		}
	default:
		return nil, false
	}
	if c < 'a' {
		s = s.not()
	}
	return s, true
}

func verticalSpace() set { return spans("\n\r\u0085\u0085\u2028\u2029") }

func (t *translation) property(name string) set {
	if t.flags&CaseInsensitive != 0 {
		switch name {
		case "Lower", "Upper":
			name = "Alpha"
		case "Ll", "Lu", "Lt":
			name = "LC"
		}
	}
	key, value, keyed := strings.Cut(name, "=")
	var s set
	var ok bool
	switch key = strings.ToLower(key); {
	case keyed && (key == "sc" || key == "script"):
		s, ok = script(value)
	case keyed && (key == "gc" || key == "general_category"):
		s, ok = category(value)
	case keyed && (key == "blk" || key == "block"):
		s, ok = block(value)
	case strings.HasPrefix(name, "In"):
		s, ok = block(name[2:])
	case strings.HasPrefix(name, "Is"):
		for _, find := range []func(string) (set, bool){unicodeProperty, script, category} {
			if !ok {
				s, ok = find(name[2:])
			}
		}
	case strings.HasPrefix(name, "java"):
		s, ok = javaProperty(name[4:])
	default:
		if s, ok = posixClass(name); !ok {
			s, ok = category(name)
		} else if t.flags&UnicodeCharacterClass != 0 && name != "ASCII" {
			s, ok = unicodeProperty(name)
		}
	}
	if !ok {
		t.fail(`the character property %.40q is not known; write its range, as in [\u4e00-\u9fff]`, name)
	}
	return s
}

func posixClass(name string) (set, bool) {
	pairs, ok := map[string]string{
		"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "azAZ", "Digit": "09", "Alnum": "azAZ09",
		"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "  \t\t", "Cntrl": "\x00\x1f\x7f\x7f",
		"XDigit": "09afAF", "Space": "  \t\r",
	}[name]
	return spans(pairs), ok
}

func category(name string) (set, bool) {
	switch name {
	case "LD":
		return tables(unicode.L, unicode.Nd), true
	case "L1":
		return set{{0, 0xff}}, true
	case "all":
		return set(nil).not(), true
	}
	if table, ok := unicode.Categories[name]; ok {
		return tables(table), true
	}
	return nil, false
}

func script(name string) (set, bool) {
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, name) {
			return tables(table), true
		}
	}
	return nil, false
}

func squeeze(name string) string {
	return strings.ToUpper(strings.NewReplacer("_", "", " ", "", "-", "").Replace(name))
}

// block knows the blocks that jobs commonly name. Go has no table of them.
func block(name string) (set, bool) {
	r, ok := map[string]span{
		"BASICLATIN": {0, 0x7f}, "LATIN1SUPPLEMENT": {0x80, 0xff}, "LATINEXTENDEDA": {0x100, 0x17f},
		"LATINEXTENDEDB": {0x180, 0x24f}, "COMBININGDIACRITICALMARKS": {0x300, 0x36f}, "GREEK": {0x370, 0x3ff},
		"CYRILLIC": {0x400, 0x4ff}, "HEBREW": {0x590, 0x5ff}, "ARABIC": {0x600, 0x6ff}, "DEVANAGARI": {0x900, 0x97f},
		"THAI": {0xe00, 0xe7f}, "GENERALPUNCTUATION": {0x2000, 0x206f}, "CJKSYMBOLSANDPUNCTUATION": {0x3000, 0x303f},
		"HIRAGANA": {0x3040, 0x309f}, "KATAKANA": {0x30a0, 0x30ff}, "CJKUNIFIEDIDEOGRAPHS": {0x4e00, 0x9fff},
		"HANGULSYLLABLES": {0xac00, 0xd7af}, "HALFWIDTHANDFULLWIDTHFORMS": {0xff00, 0xffef}, "EMOTICONS": {0x1f600, 0x1f64f},
	}[squeeze(name)]
	return set{r}, ok
}

func unicodeProperty(name string) (set, bool) {
	alphabetic := func() set { return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic) }
	graphic := func() set { return tables(unicode.Z, unicode.Cc, unicode.Cs, unicode.Cn).not() }
	switch squeeze(name) {
	case "ALPHABETIC", "ALPHA":
		return alphabetic(), true
	case "ALNUM":
		return alphabetic().or(tables(unicode.Nd)), true
	case "WORD":
		return alphabetic().or(tables(unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control)), true
	case "LETTER":
		return tables(unicode.L), true
	case "IDEOGRAPHIC":
		return tables(unicode.Ideographic), true
	case "LOWERCASE", "LOWER":
		return tables(unicode.Ll, unicode.Other_Lowercase), true
	case "UPPERCASE", "UPPER":
		return tables(unicode.Lu, unicode.Other_Uppercase), true
	case "TITLECASE":
		return tables(unicode.Lt), true
	case "WHITESPACE", "SPACE":
		return tables(unicode.White_Space), true
	case "BLANK":
		return tables(unicode.Zs).or(spans("\t\t")), true
	case "CONTROL", "CNTRL":
		return tables(unicode.Cc), true
	case "PUNCTUATION", "PUNCT":
		return tables(unicode.P), true
	case "DIGIT":
		return tables(unicode.Nd), true
	case "HEXDIGIT", "XDIGIT":
		return tables(unicode.Nd, unicode.Hex_Digit), true
	case "JOINCONTROL":
		return tables(unicode.Join_Control), true
	case "NONCHARACTERCODEPOINT":
		return tables(unicode.Noncharacter_Code_Point), true
	case "ASSIGNED":
		return tables(unicode.Cn).not(), true
	case "GRAPH":
		return graphic(), true
	case "PRINT":
		return graphic().or(tables(unicode.Zs)), true
	}
	return nil, false
}

// javaProperty mirrors the tests of java.lang.Character.
func javaProperty(name string) (set, bool) {
	switch name {
	case "LowerCase", "UpperCase", "TitleCase", "Digit", "Letter", "Alphabetic", "Ideographic":
		return unicodeProperty(name)
	case "LetterOrDigit":
		return category("LD")
	case "SpaceChar":
		return category("Z")
	case "ISOControl":
		return category("Cc")
	case "Whitespace":
		return tables(unicode.Z).and(spans("\u00a0\u00a0\u2007\u2007\u202f\u202f").not()).or(spans("\t\r\x1c\x1f")), true
	}
	return nil, false
}
