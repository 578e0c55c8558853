package dialects

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// Endpoint is a database as a command line names it, in the terms of the Jdbc connector's options.
type Endpoint struct {
	System   string
	URL      string // without the user and password
	User     string
	Password connector.Secret
	Database string
}

// IsAddress reports whether text is meant as a database, however well it is written.
func IsAddress(text string) bool { return asJDBC(text) != "" }

func asJDBC(text string) string {
	scheme, rest, _ := strings.Cut(text, ":")
	switch strings.ToLower(scheme) {
	case "jdbc":
		return "jdbc:" + rest
	case "mysql", "mariadb", "postgresql":
		return "jdbc:" + text
	case "postgres":
		return "jdbc:postgresql:" + rest
	case "sqlite", "sqlite3":
		return "jdbc:sqlite:" + strings.TrimPrefix(rest, "//")
	}
	if !strings.Contains(text, "://") && slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(text))) {
		if strings.Contains(text, "?") {
			return "jdbc:sqlite:file:" + url.PathEscape(text)
		}
		return "jdbc:sqlite:" + text
	}
	return ""
}

// ParseAddress reads mysql://, mariadb://, postgres://, postgresql://, sqlite: and jdbc: addresses,
// and the path of a .db, .sqlite or .sqlite3 file. Its errors never repeat the text.
func ParseAddress(text string) (Endpoint, error) {
	jdbc := asJDBC(text)
	a, err := sqldb.ParseURL(jdbc)
	if err != nil {
		return Endpoint{}, err
	}
	if a.Scheme == sqldb.SQLite {
		return Endpoint{System: sqldb.SQLite, URL: jdbc, Database: "main"}, nil
	}
	e := Endpoint{System: sqldb.MySQL, Database: a.Database, User: cmp.Or(a.Params.Take("user"), a.User)}
	e.Password = cmp.Or(connector.Secret(a.Params.Take("password")), a.Password)
	port := 3306
	if a.Scheme == sqldb.Postgres {
		e.System, e.Database, port = sqldb.Postgres, cmp.Or(a.Database, e.User), 5432
	}
	if e.Database == "" {
		return e, errors.New("the address names no database; end it with /name")
	}
	e.URL = "jdbc:" + a.Scheme + "://" + a.Servers(port) + "/" + url.PathEscape(e.Database)
	separator, escape := "?", strings.NewReplacer("%", "%25", "&", "%26")
	for _, name := range a.Params.Names() {
		e.URL += separator + name + "=" + escape.Replace(a.Params[name])
		separator = "&"
	}
	return e, nil
}

// TableRegex returns a table_path for use_regex. It selects the database's tables that match one of
// some comma-separated patterns with * and ?, or all of them. For PostgreSQL, a pattern may start with a schema.
func (e Endpoint) TableRegex(patterns string) string {
	// In table_path a dot separates the parts of a name, so a real one is spelled as \x2e.
	const dot, inName = `\x2e`, `[^\x2e]`
	literal := func(text string) string {
		var regex strings.Builder
		for _, r := range text {
			switch {
			case r == '.':
				regex.WriteString(dot)
			case strings.ContainsRune(`\^$|?*+()[]{}`, r):
				regex.WriteString(`\` + string(r))
			default:
				regex.WriteRune(r)
			}
		}
		return regex.String()
	}
	if strings.TrimSpace(patterns) == "" {
		return literal(e.Database) + ".*"
	}
	var choices []string
	for pattern := range strings.SplitSeq(patterns, ",") {
		regex := strings.NewReplacer(`\\`, `\\`, `\*`, `\.*`, `\?`, `\.`).Replace(literal(strings.TrimSpace(pattern)))
		if e.System == sqldb.Postgres && !strings.Contains(pattern, ".") {
			regex = inName + "+" + dot + regex
		}
		choices = append(choices, regex)
	}
	return literal(e.Database) + ".(" + strings.Join(choices, "|") + ")"
}
