// Package fileaddress turns an address on the command line, such as orders.csv or
// s3://bucket/out/, into the block of a job file that reads or writes there.
package fileaddress

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/format"
	"github.com/culvert-data/culvert/internal/packing"
)

// Block is a source or sink of a job file.
type Block struct {
	Plugin  string
	Options *connector.Config // an object; it may hold password
}

func (b Block) set(key, value string) {
	if value != "" {
		b.Options.Items = append(b.Options.Items, &connector.Config{Kind: connector.ConfigString, Key: key, Text: value})
	}
}

// Is reports whether an address is a path, or a URL of a kind that names files.
func Is(address string) bool {
	scheme, _, isURL := strings.Cut(address, "://")
	return !isURL || slices.Contains([]string{"file", "s3", "s3a", "hdfs", "sftp"}, strings.ToLower(scheme))
}

// Source reads a file, or a folder, as a table that is named after it. formatName may be empty.
func Source(address, formatName string) (Block, error) {
	b, where, extra, err := locate(address)
	if err != nil {
		return b, err
	}
	if b.Plugin == "LocalFile" && strings.Trim(path.Base(where), ".") == "" {
		if where, err = filepath.Abs(where); err != nil {
			return b, err
		}
	}
	if info, err := os.Stat(where); b.Plugin == "LocalFile" && err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return b, fmt.Errorf("%s is empty, so there is nothing to copy", where)
	}
	name := packing.Unwrapped(path.Base(filepath.ToSlash(where)))
	formatName = cmp.Or(extra.Get("file_format_type"), formatName, formatByName(where, extra))
	if formatName == "" && b.Plugin == "LocalFile" {
		if formatName, err = formatInside(where, extra.Has("file_filter_pattern")); err != nil {
			return b, err
		}
	}
	if formatName, err = checkFormat(formatName, where); err != nil {
		return b, err
	}
	b.set("path", where)
	b.set("file_format_type", formatName)
	// A dot would split the name into a database and a table.
	table := cmp.Or(strings.Trim(strings.ReplaceAll(strings.TrimSuffix(name, path.Ext(name)), ".", "_"), "/"), "files")
	b.Options.Items = append(b.Options.Items, &connector.Config{Kind: connector.ConfigObject, Key: "schema", Items: []*connector.Config{
		{Kind: connector.ConfigString, Key: "table", Text: table},
	}})
	b.add(extra)
	return b, nil
}

// Sink writes one file if the address has a file's ending, and else a folder for each table inside it.
// formatName may be empty; a folder then gets CSV.
func Sink(address, formatName string) (Block, error) {
	b, where, extra, err := locate(address)
	if err != nil {
		return b, err
	}
	folder, name := path.Split(filepath.ToSlash(where))
	codec, stem := packing.CodecOf(name)
	formatName = cmp.Or(extra.Get("file_format_type"), formatName)
	isFile := strings.Trim(path.Ext(name), ".") != ""
	if info, err := os.Stat(where); b.Plugin == "LocalFile" && err == nil && info.IsDir() {
		isFile = false
	}
	if archive, _ := packing.ArchiveOf(name); isFile && archive != "" {
		return b, fmt.Errorf("%s: archives can only be read; end the name in .gz or .zst to compress one file", where)
	}
	if isFile {
		formatName = cmp.Or(formatName, format.OfFile(stem).Name)
	} else {
		formatName, codec = cmp.Or(formatName, "csv"), ""
	}
	if formatName, err = checkFormat(formatName, where); err != nil {
		return b, err
	}
	ending := strings.ToLower(path.Ext(stem))
	switch {
	case formatName == "binary":
		b.set("path", where)
	case !isFile:
		b.set("path", strings.TrimSuffix(where, "/")+"/${table_name}")
		b.set("create_empty_file_when_no_data", "true")
	case ending == ".xls" || ending == ".xlsm":
		return b, fmt.Errorf("%s: such a workbook can only be read; end the name in .xlsx", where)
	case codec != "" && stem != name && !format.Named(formatName).Text:
		return b, fmt.Errorf("%s: %s files are compressed inside; leave out %s", where, formatName, path.Ext(name))
	default:
		b.set("path", cmp.Or(folder, "."))
		b.set("file_name", name)
	}
	b.set("file_format_type", formatName)
	switch formatName {
	case "parquet", "orc":
		codec = "snappy"
	case "csv":
		b.set("enable_header_write", "true")
		if ending == ".tsv" {
			b.set("field_delimiter", "\t")
		}
		fallthrough
	case "text":
		b.set("nested_format", "json")
		fallthrough
	case "xml":
		b.set("bytes_format", "base64")
	}
	b.set("compress_codec", string(codec))
	b.add(extra)
	return b, nil
}

// locate returns a block that says how to reach the store, the path in it, and the options in the URL's query.
// No error shows the address, which may hold a password.
func locate(address string) (b Block, where string, extra url.Values, err error) {
	b = Block{Plugin: "LocalFile", Options: &connector.Config{Kind: connector.ConfigObject}}
	if address == "" {
		return b, "", nil, errors.New("the path is empty")
	}
	if !strings.Contains(address, "://") {
		return b, address, nil, nil
	}
	u, err := url.Parse(address)
	if err == nil {
		extra, err = url.ParseQuery(u.RawQuery)
	}
	// With a bare / or ? in it, a password of digits would pass for a port.
	if err != nil || u.Fragment != "" || u.Host == "" && u.Scheme != "file" || u.User == nil && u.Port() != "" && strings.Contains(address, "@") {
		return b, "", nil, errors.New("the address is not a URL with a host; write %, #, ? and, in a password, / and @ as %25, %23, %3F, %2F and %40")
	}
	where = cmp.Or(u.Path, "/")
	password, _ := u.User.Password()
	switch u.Scheme {
	case "file":
		if where = u.Host + u.Path; where == "" {
			return b, "", nil, errors.New("the path is empty")
		}
	case "s3", "s3a":
		b.Plugin = "S3File"
		b.set("bucket", "s3a://"+u.Host)
		b.set("fs.s3a.endpoint", extra.Get("endpoint"))
		b.set("access_key", u.User.Username())
		b.set("secret_key", password)
		extra.Del("endpoint")
	case "hdfs":
		b.Plugin = "HdfsFile"
		b.set("fs.defaultFS", "hdfs://"+u.Host)
		b.set("remote_user", u.User.Username())
	case "sftp":
		b.Plugin = "SftpFile"
		b.set("host", u.Hostname())
		b.set("port", u.Port())
		b.set("user", u.User.Username())
		b.set("password", password)
		if rest, ok := strings.CutPrefix(u.Path, "/~/"); ok || u.Path == "" {
			where = cmp.Or(rest, "./")
		}
		// A fingerprint is pasted as it is printed, and its plus signs are not spaces.
		if key := extra.Get("host_key"); key != "" {
			extra.Set("host_key", strings.ReplaceAll(key, " ", "+"))
		}
	default:
		return b, "", nil, fmt.Errorf("%s:// does not name files", u.Scheme)
	}
	return b, where, extra, nil
}

// add lets the query of a URL set any option.
func (b Block) add(extra url.Values) {
	b.Options.Items = slices.DeleteFunc(b.Options.Items, func(c *connector.Config) bool { return extra.Has(c.Key) })
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		b.set(key, extra.Get(key))
	}
}
