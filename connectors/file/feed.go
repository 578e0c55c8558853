package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/format/binary"
	"github.com/culvert-data/culvert/internal/javaregex"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/packing"
	"github.com/culvert-data/culvert/internal/store"
)

// feed is the files of one table of a source.
type feed struct {
	*connection
	content
	env                        connector.Env
	options                    readOptions
	root                       string
	pattern                    *javaregex.Regexp
	modifiedStart, modifiedEnd time.Time
	decoder                    format.Decoder
	declared                   *connector.Table // has the name, and columns if the job gives them
	strangerWarning            sync.Once

	// These are set by describe.
	files  []store.File
	stored *connector.Table // the columns in the files
	out    *connector.Table // those to emit, with the ones from folder names
}

// folderPrefix is what the paths in a folder start with.
func folderPrefix(folder string) string {
	if folder == "." {
		return ""
	}
	return strings.TrimSuffix(folder, "/") + "/"
}

func (f *feed) relative(file store.File) string {
	if file.Path == f.root {
		return ""
	}
	return strings.TrimPrefix(file.Path, folderPrefix(f.root))
}

// written returns a file's path starting as the job file has it, so that the
// working folder's name never matches a filter or becomes a column.
func (f *feed) written(relative string) string {
	if relative == "" {
		return f.options.Path
	}
	return strings.TrimSuffix(f.options.Path, "/") + "/" + relative
}

func (f *feed) list(ctx context.Context) error {
	files, err := f.open(ctx)
	if err != nil {
		return err
	}
	root, err := files.Stat(ctx, f.root)
	if errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(f.root, "*?") {
		return connector.BadOption("path", "%s does not exist; to match names, give the folder and set file_filter_pattern", f.Address(f.root))
	} else if errors.Is(err, fs.ErrNotExist) {
		return connector.BadOption("path", "%s does not exist", f.Address(f.root))
	} else if err != nil {
		return err
	}
	found := []store.File{root}
	if root.Folder {
		found, err = store.Walk(ctx, files, f.root, func(folder store.File, _ int) bool { return !format.IsHidden(path.Base(folder.Path)) })
		if err != nil {
			return err
		}
	}
	f.files = nil
	for _, file := range found {
		if file.Folder || file.Size == 0 || root.Folder && format.IsHidden(path.Base(file.Path)) {
			continue
		}
		if wanted, err := f.wants(file); err != nil {
			return err
		} else if wanted {
			f.files = append(f.files, file)
		}
	}
	if len(f.files) == 0 {
		f.env.Warn("path", "there is nothing to read in "+f.Address(f.root))
	}
	f.warnOfStranger()
	return nil
}

// warnOfStranger names a file such as README.md or orders.csv.bak, whose lines would pass for rows.
func (f *feed) warnOfStranger() {
	fits := func(file store.File) bool { return f.kind.Fits(packing.Unwrapped(file.Path)) }
	i := slices.IndexFunc(f.files, func(file store.File) bool {
		archive, _ := packing.ArchiveOf(file.Path)
		return archive == "" && !fits(file)
	})
	if i >= 0 && f.pattern == nil && f.options.Extension == "" && slices.ContainsFunc(f.files, fits) {
		f.env.Warn("path", fmt.Sprintf("%s is read as %s too, although its name does not say so; to leave it out, set filename_extension or file_filter_pattern",
			f.written(f.relative(f.files[i])), f.kind.Name))
	}
}

func (f *feed) wants(file store.File) (bool, error) {
	o, whole := f.options, f.written(f.relative(file))
	inPartition := func(folder string) bool { return strings.Contains("/"+whole, "/"+strings.Trim(folder, "/")+"/") }
	switch {
	case !strings.HasSuffix(whole, dotted(o.Extension)),
		len(o.Partitions) > 0 && !slices.ContainsFunc(o.Partitions, inPartition),
		!f.modifiedStart.IsZero() && file.Modified.Before(f.modifiedStart),
		!f.modifiedEnd.IsZero() && !file.Modified.Before(f.modifiedEnd):
		return false, nil
	case f.pattern == nil:
		return true, nil
	case strings.HasPrefix(o.Pattern, folderPrefix(o.Path)), path.IsAbs(o.Path) && strings.HasPrefix(o.Pattern, o.Path):
		return f.pattern.Matches(whole)
	}
	return f.pattern.Matches(path.Base(file.Path))
}

func (f *feed) describe(ctx context.Context) error {
	if err := f.list(ctx); err != nil {
		return err
	}
	if f.stored = f.knownColumns(); len(f.files) > 0 {
		stored, err := f.decoder.Describe(ctx, f.stored, f.sample(ctx))
		if err != nil {
			return err
		}
		f.stored = stored
	} else if f.stored == nil {
		f.stored = &connector.Table{Columns: []connector.Column{{Name: "content", Type: connector.String.Type()}}}
	}
	relatives := make([]string, len(f.files))
	for i, file := range f.files {
		relatives[i] = f.relative(file)
	}
	var err error
	f.out, err = f.output(f.stored, relatives)
	return err
}

func (f *feed) knownColumns() *connector.Table {
	if f.isBinary() {
		return binary.Table()
	} else if len(f.declared.Columns) > 0 {
		return f.declared
	}
	return nil
}

// sample opens the files one after another, for as long as the format asks for more.
func (f *feed) sample(ctx context.Context) func(yield func(*format.Input, error) bool) {
	return func(yield func(*format.Input, error) bool) {
		wanted, found := true, false
		for _, file := range f.files {
			err := f.eachInput(ctx, file, 0, func(_ int, in *format.Input) error {
				if found, wanted = true, yield(in, nil); !wanted {
					return packing.ErrStop
				}
				return nil
			})
			if !wanted {
				return
			} else if err != nil {
				yield(nil, err)
				return
			}
		}
		if !found {
			yield(nil, fmt.Errorf("the archives in %s are empty, so the columns are not known; give a schema", f.Address(f.root)))
		}
	}
}

// declaredTable returns nil unless the job file settles the columns, which folders below path could add to.
func (f *feed) declaredTable() *connector.Table {
	_, name := packing.CodecOf(f.root)
	stored := f.knownColumns()
	if stored == nil || f.options.ParseFolders && !f.isBinary() && !f.kind.Fits(name) {
		return nil
	}
	t, _ := f.output(stored, []string{""})
	return t
}

// output returns the table to emit for files with these columns and these paths.
func (f *feed) output(stored *connector.Table, relatives []string) (*connector.Table, error) {
	all := stored.Clone()
	all.ID, all.Comment = f.declared.ID, cmp.Or(f.declared.Comment, all.Comment)
	var keys []string
	for _, relative := range relatives {
		for _, p := range f.partitionsOf(relative) {
			if !slices.Contains(keys, p.key) {
				keys = append(keys, p.key)
			}
		}
	}
	var added []int
	for _, key := range keys {
		if all.ColumnIndex(key) < 0 {
			added = append(added, len(all.Columns))
			all.Columns = append(all.Columns, connector.Column{Name: key, Type: connector.String.Type()})
		} else if len(f.declared.Columns) > 0 {
			f.env.Warn("schema", fmt.Sprintf("the column %s is read from the files, not from the folders named %[1]s=...; leave it out of the schema to use those", key))
		}
	}
	if len(f.options.Columns) == 0 {
		return all, nil
	}
	var chosen []int
	var problems []error
	for _, name := range f.options.Columns {
		if i := all.ColumnIndex(name); i >= 0 && !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		} else if i >= 0 {
			problems = append(problems, connector.BadOption("read_columns", "%s is listed twice", name))
		} else if len(relatives) > 0 || len(f.declared.Columns) > 0 {
			problems = append(problems, connector.BadOption("read_columns", "there is no column %s%s", name, options.Suggest(name, all.ColumnNames())))
		} else {
			return all, nil // no file says what the columns are
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	added = slices.DeleteFunc(added, func(i int) bool { return slices.Contains(chosen, i) })
	return keepColumns(all, append(chosen, added...)), nil
}

func (f *feed) partitionsOf(relative string) []partitionValue {
	if !f.options.ParseFolders || f.isBinary() {
		return nil
	}
	return parsePartitions(f.written(relative))
}
