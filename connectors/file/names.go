package file

import (
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/culvert-data/culvert/internal/format"
)

// nullFolder is the value in a folder's name that stands for NULL, to Hive, Spark and DuckDB too.
const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// appendEscaped makes text from the data safe as part of one name in a path: it cannot leave
// the folder, hide the file, or pass for NULL or a placeholder. The %XX spelling is Hive's.
func appendEscaped(dst []byte, text string) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(text) {
		c := text[i]
		if isSpecial(c) || i == 0 && (text == nullFolder || format.IsHidden(text)) || c == '.' && text[i:] == "._COPYING_" {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func isSpecial(c byte) bool {
	switch c {
	case '"', '#', '%', '\'', '*', '/', ':', '<', '=', '>', '?', '[', '\\', ']', '^', '{', '|', 0x7f:
		return true
	}
	return c < ' '
}

func escapeName(text string) string { return string(appendEscaped(nil, text)) }

func unescapeName(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return text
}

type partitionValue struct {
	key   string
	value *string // nil is NULL
}

// parsePartitions reads the folders named key=value in the path of a file.
func parsePartitions(file string) (values []partitionValue) {
	folders := strings.Split(filepath.ToSlash(file), "/")
	for _, folder := range folders[:len(folders)-1] {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" {
			p := partitionValue{key: unescapeName(key)}
			if value != nullFolder {
				p.value = new(unescapeName(value))
			}
			values = append(values, p)
		}
	}
	return values
}
