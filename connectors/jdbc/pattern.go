package jdbc

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// pattern is a table_path with use_regex.
type pattern struct {
	text  string
	whole *javaregex.Regexp
	first *javaregex.Regexp // what precedes the first dot; nil if that is no pattern by itself
	err   error             // of the matches so far
}

// compilePattern follows SeaTunnel, where a plain dot separates the parts and \. is a regex's dot.
func compilePattern(path string) (p *pattern, err error) {
	const escapedDot = "\x00"
	path = strings.NewReplacer(`\\`, `\\`, `\.`, escapedDot).Replace(path)
	p = &pattern{text: strings.ReplaceAll(path, escapedDot, ".")}
	if dot := strings.IndexByte(path, '.'); dot >= 0 {
		p.first, _ = javaregex.Compile(p.text[:dot])
	}
	p.whole, err = javaregex.Compile(p.text)
	return p, err
}

func (p *pattern) matches(re *javaregex.Regexp, name string) bool {
	if re == nil || p.err != nil {
		return false
	}
	var found bool
	found, p.err = re.Matches(name)
	return found
}

// match lists the tables whose full name matches, in the databases that the first part matches.
func (s *source) match(ctx context.Context, path string) ([]connector.TableID, error) {
	p, err := compilePattern(path)
	if err != nil {
		return nil, err
	}
	var databases []string
	if err := s.pool.Use(ctx, "", func(conn sqldb.Conn) (err error) { databases, err = conn.Databases(ctx); return err }); err != nil {
		return nil, err
	}
	databases = slices.DeleteFunc(databases, func(name string) bool { return !p.matches(p.first, name) })
	var found []connector.TableID
	for _, database := range databases {
		ids, err := s.listTables(ctx, database)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(ids, func(id connector.TableID) bool { return !p.matches(p.whole, id.String()) })...)
	}
	if len(found) > 0 || s.traits.Database == "" || slices.Contains(databases, s.traits.Database) {
		return found, p.err
	}
	local, err := s.listTables(ctx, s.traits.Database)
	return p.matchLocal(local), errors.Join(err, p.err)
}

// matchLocal tries the other ways to name tables of the URL's database, and keeps the first that finds any.
func (p *pattern) matchLocal(ids []connector.TableID) (found []connector.TableID) {
	for _, selects := range []func(connector.TableID) bool{
		func(id connector.TableID) bool {
			return id.Schema != "" && p.matches(p.first, id.Schema) && p.matches(p.whole, id.Schema+"."+id.Name)
		},
		func(id connector.TableID) bool { return p.matches(p.whole, id.Name) },
		// The dot after the database may be escaped, as in any other regex.
		func(id connector.TableID) bool {
			return strings.HasPrefix(p.text, id.Database+".") && p.matches(p.whole, id.String())
		},
	} {
		if found = slices.DeleteFunc(slices.Clone(ids), func(id connector.TableID) bool { return !selects(id) }); len(found) > 0 {
			break
		}
	}
	return found
}
