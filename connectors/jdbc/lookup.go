package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/sqldb"
)

// pattern is a table_path with use_regex.
type pattern struct {
	whole *javaregex.Regexp
	first *javaregex.Regexp // what precedes the first dot; nil if that is no pattern by itself
}

// compilePattern follows SeaTunnel, where a plain dot separates the parts and \. is a regex's dot.
func compilePattern(path string) (p pattern, err error) {
	const escapedDot = "\x00"
	path = strings.NewReplacer(`\\`, `\\`, `\.`, escapedDot).Replace(path)
	if first, _, found := strings.Cut(path, "."); found {
		p.first, _ = javaregex.Compile(strings.ReplaceAll(first, escapedDot, "."))
	}
	p.whole, err = javaregex.Compile(strings.ReplaceAll(path, escapedDot, "."))
	return p, err
}

// match lists the tables whose full name matches. Where none does, it tries the names
// within the URL's database: in full, from the schema on, then bare.
func (s *source) match(ctx context.Context, path string) ([]connector.TableID, error) {
	p, err := compilePattern(path)
	if err != nil {
		return nil, err
	}
	matches := func(re *javaregex.Regexp, name string) bool {
		if re == nil {
			return false
		}
		found, matchErr := re.Matches(name)
		err = errors.Join(err, matchErr)
		return found
	}
	var databases []string
	listErr := s.pool.Use(ctx, "", func(conn sqldb.Conn) (err error) { databases, err = conn.Databases(ctx); return err })
	if listErr != nil {
		return nil, listErr
	}
	var found []connector.TableID
	for _, database := range databases {
		if matches(p.first, database) {
			ids, listErr := s.listTables(ctx, database)
			if listErr != nil {
				return nil, listErr
			}
			found = append(found, slices.DeleteFunc(ids, func(id connector.TableID) bool { return !matches(p.whole, id.String()) })...)
		}
	}
	if len(found) > 0 || err != nil || s.traits.Database == "" || matches(p.first, s.traits.Database) {
		return found, err
	}
	local, listErr := s.listTables(ctx, s.traits.Database)
	for _, spell := range []func(connector.TableID) (name, qualifier string){
		func(id connector.TableID) (string, string) { return id.Schema + "." + id.Name, id.Schema },
		func(id connector.TableID) (string, string) { return id.Name, "" },
		func(id connector.TableID) (string, string) { return id.String(), id.Database + "." },
	} {
		found = slices.DeleteFunc(slices.Clone(local), func(id connector.TableID) bool {
			name, qualifier := spell(id)
			qualified := qualifier == "" || matches(p.first, qualifier) || strings.HasPrefix(strings.ReplaceAll(path, `\.`, "."), qualifier)
			return name[0] == '.' || !qualified || !matches(p.whole, name)
		})
		if len(found) > 0 {
			break
		}
	}
	return found, errors.Join(listErr, err)
}

func (s *source) listTables(ctx context.Context, database string) (ids []connector.TableID, err error) {
	err = s.pool.Use(ctx, s.traits.Home(connector.TableID{Database: database}), func(conn sqldb.Conn) (err error) {
		ids, err = conn.ListTables(ctx, database)
		return err
	})
	return ids, err
}

// lookUp finds the table of every entry, with one catalog query for each database.
func (s *source) lookUp(ctx context.Context) (inputs []*input, problems []error, err error) {
	for _, e := range s.entries {
		var ids []connector.TableID
		switch {
		case e.Path == "":
			inputs = append(inputs, &input{options: e})
			continue
		case e.isPattern():
			if ids, err = s.match(ctx, e.Path); err != nil {
				return nil, nil, err
			}
			if len(ids) == 0 {
				problems = append(problems, connector.BadOption("table_path", "no table matches %q", e.Path))
			}
		default:
			id, err := tableID(s.traits, nameParts(e.Path))
			if err != nil {
				problems = append(problems, &connector.OptionError{Option: "table_path", Err: err})
				continue
			}
			ids = append(ids, id)
		}
		for _, id := range ids {
			inputs = append(inputs, &input{options: e, id: id, home: s.traits.Home(id)})
		}
	}
	byHome := map[string][]*input{}
	for _, in := range inputs {
		if in.options.Path != "" {
			byHome[in.home] = append(byHome[in.home], in)
		}
	}
	for home, group := range byHome {
		if err := s.pool.Use(ctx, home, func(conn sqldb.Conn) error { return s.describe(ctx, conn, group) }); err != nil {
			return nil, nil, err
		}
	}
	return withoutOverlaps(inputs), problems, nil
}

// withoutOverlaps drops a table that a pattern matched if another entry reads it too.
func withoutOverlaps(inputs []*input) []*input {
	taken := map[connector.TableID]bool{}
	for _, in := range inputs {
		taken[in.id] = taken[in.id] || !in.options.isPattern()
	}
	return slices.DeleteFunc(inputs, func(in *input) bool {
		repeated := in.options.isPattern() && taken[in.id]
		taken[in.id] = true
		return repeated
	})
}

func (s *source) describe(ctx context.Context, conn sqldb.Conn, group []*input) error {
	var ids []connector.TableID
	for _, in := range group {
		ids = append(ids, in.id)
		if s.traits.Schemas && in.id.Schema == in.id.Database {
			// In PostgreSQL, a.b may also mean database.table.
			ids = append(ids, connector.TableID{Database: in.id.Database, Name: in.id.Name})
		}
	}
	tables, err := conn.Describe(ctx, ids)
	if err != nil {
		return err
	}
	for _, in := range group {
		if in.table, tables = tables[0], tables[1:]; s.traits.Schemas && in.id.Schema == in.id.Database {
			if in.table == nil {
				in.table = tables[0]
			}
			tables = tables[1:]
		}
		if in.table != nil {
			in.id = in.table.ID
		}
	}
	return nil
}

// missing explains a table that does not exist, with the nearest that does.
func (s *source) missing(ctx context.Context, id connector.TableID) error {
	advice := "check table_path, and that the user may see the table"
	ids, _ := s.listTables(ctx, id.Database) // only for the advice
	if i := slices.IndexFunc(ids, func(other connector.TableID) bool { return strings.EqualFold(other.Name, id.Name) }); i >= 0 {
		advice = fmt.Sprintf("did you mean %s?", ids[i])
	}
	return connector.BadOption("table_path", "there is no table %s; %s", id, advice)
}
