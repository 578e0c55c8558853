// Package format is the contract between the file connector and its formats, one subpackage each.
//
// A format's package exports these four, and the connector embeds the two structs in its options:
//
//	type ReadOptions struct{ ... }
//	type WriteOptions struct{ ... }
//	func NewDecoder(format.Settings, ReadOptions) (format.Decoder, error)
//	func NewEncoder(format.Settings, WriteOptions) (format.Encoder, error)
//
// The constructors check their options and do no I/O. Fields take the tags of package connector,
// and one more: in a package that serves several formats, formats:"csv" marks an option that only
// some of them use. The connector warns of an option that is set for a format that does not use it.
// No option is required by tag. Two packages may declare one name; see also [Spellings].
//
// For the text formats (csv, text, json and xml) the connector does compression and character
// sets, so the format reads and writes plain UTF-8.
package format

// Settings is what every format is told.
type Settings struct {
	// Format is file_format_type in lower case, for a package that serves several.
	Format string
	// Codec is compress_codec in lower case, or empty when it is unset. It is given only
	// to parquet and orc, which compress inside the file and refuse a codec that they lack.
	Codec string
	// Encoding names the character set that the connector converts from or to, for a format
	// that must declare it. It is empty for UTF-8, where bytes pass unchanged and unchecked.
	Encoding string
	Spellings
	// Warn reports that an option has no effect or a surprising one. It is never nil.
	Warn func(option, message string)
}

// Spellings are the options that several formats share. Each is empty when it is unset.
type Spellings struct {
	DateFormat     string `opt:"date_format" formats:"csv,text,json,xml,excel" help:"Java pattern of dates. Unset, they are written as yyyy-MM-dd and read in any spelling that is not ambiguous."`
	DatetimeFormat string `opt:"datetime_format" formats:"csv,text,json,xml,excel" help:"Java pattern of timestamps. Unset, they are written in full and read in any spelling that is not ambiguous."`
	TimeFormat     string `opt:"time_format" formats:"csv,text,json,xml,excel" help:"Java pattern of times of day. Unset, it is HH:mm:ss with any fraction of a second."`
}
