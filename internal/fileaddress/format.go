package fileaddress

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/packing"
)

// Formats decides what the one format given for a copy from files to files is meant for.
// It is for each end whose name does not say, and for the source if the target's says another.
func Formats(source, target, given string) (ofSource, ofTarget string) {
	wanted, err := checkFormat(given, "")
	if err != nil || wanted == "binary" {
		return given, given
	}
	from, to := formatAt(source, true), formatAt(target, false)
	switch {
	case to != "" && to != "text" && to != wanted: // any format may be in a .txt
		return given, ""
	case from == "":
		return given, given
	}
	return "", given
}

// formatAt returns nothing for a faulty address, which [Source] or [Sink] reports.
func formatAt(address string, lookInside bool) string {
	b, where, query, err := locate(address)
	if err != nil {
		return ""
	}
	name := formatByName(where, query)
	if name == "" && b.Plugin == "LocalFile" && lookInside {
		name, _ = formatInside(where, true)
	}
	return name
}

func formatByName(where string, query url.Values) string {
	return cmp.Or(query.Get("file_format_type"), format.OfFile(packing.Unwrapped(path.Base(filepath.ToSlash(where)))).Name,
		format.OfFile(packing.Unwrapped("."+query.Get("filename_extension"))).Name)
}

// formatInside returns the format of the files in a local folder. Unless a filter will
// choose among them, all must have it: a README or a backup would be read as rows.
func formatInside(folder string, filtered bool) (found string, err error) {
	var stranger string
	err = filepath.WalkDir(folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != folder && format.IsHidden(entry.Name())
		kind := format.OfFile(packing.Unwrapped(entry.Name())).Name
		archive, _ := packing.ArchiveOf(name)
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case kind != "" && cmp.Or(found, kind) != kind:
			return fmt.Errorf("%s holds both %s and %s files; %s", folder, found, kind, howToChoose(folder, found))
		case kind != "":
			found = kind
		case archive == "" && entry.Type().IsRegular():
			stranger = name
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist", folder)
	} else if err == nil && found != "" && stranger != "" && !filtered {
		err = fmt.Errorf("%s holds %s beside its %s files; %s", folder, stranger, found, howToChoose(folder, found))
	}
	return found, err
}

func howToChoose(folder, kind string) string {
	return fmt.Sprintf("choose one ending, as in 'file://%s?filename_extension=%s'", folder, format.Named(kind).Extensions[0])
}

func checkFormat(name, where string) (string, error) {
	const choices = "csv, text, json, xml, parquet, orc, excel or binary"
	if name == "" {
		return "", fmt.Errorf("the name %s does not say what format it is; add --format with %s", where, choices)
	}
	name = strings.ToLower(name)
	if known := cmp.Or(format.Named(name).Name, format.OfFile("."+name).Name); known != "" && name != "tsv" {
		return known, nil
	}
	return "", fmt.Errorf("unknown format %q; use %s", name, choices)
}
