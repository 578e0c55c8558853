// Package schema reads the tables and types that a job file declares.
package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/hocon"
	"github.com/culvert-data/culvert/internal/options"
)

const maxPrecision = 1000

var plainKinds = map[string]connector.Kind{
	"null": connector.Null, "boolean": connector.Bool, "tinyint": connector.Int8, "byte": connector.Int8,
	"smallint": connector.Int16, "short": connector.Int16, "int": connector.Int32, "bigint": connector.Int64,
	"long": connector.Int64, "bigint_unsigned": connector.Uint64, "float": connector.Float32, "double": connector.Float64,
	"numeric": connector.Numeric, "string": connector.String, "json": connector.JSON, "bytes": connector.Bytes,
	"date": connector.Date, "time": connector.Time, "duration": connector.Duration,
	"timestamp": connector.Timestamp, "timestamp_tz": connector.TimestampTZ,
}

// Names that databases have and job files do not.
var foreignNames = map[string]string{"varchar": "string", "text": "string", "char": "string", "integer": "int", "datetime": "timestamp", "bool": "boolean"}

// ParseType reads a type: a name, or a block of fields for a row.
func ParseType(c *connector.Config) (connector.Type, error) { return parseType(c, 0) }

// ParseTypeName reads a type from text such as "map<string, decimal(10,2)>".
func ParseTypeName(name string) (connector.Type, error) { return parseName(name, 0) }

func parseType(c *connector.Config, depth int) (connector.Type, error) {
	if c.Kind != connector.ConfigObject {
		t, err := parseName(c.Text, depth)
		if err != nil {
			return t, c.Errorf("%w", err)
		}
		return t, nil
	}
	if len(c.Items) == 0 {
		return connector.Type{}, c.Errorf("a row needs at least one field")
	}
	fields, problems := make([]connector.Field, len(c.Items)), make([]error, len(c.Items))
	for i, item := range c.Items {
		fields[i].Name = item.Key
		fields[i].Type, problems[i] = parseType(item, depth+1)
	}
	return connector.RowOf(fields...), errors.Join(problems...)
}

func parseName(text string, depth int) (t connector.Type, err error) {
	if depth > hocon.MaxDepth {
		return t, fmt.Errorf("the type is nested deeper than the limit of %d levels", hocon.MaxDepth)
	}
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") {
		fields, err := hocon.ParseValue(text)
		if err != nil {
			return t, err
		}
		return parseType(fields, depth+1)
	}
	name, arguments := cutArguments(text)
	kind, plain := plainKinds[name]
	switch {
	case plain && arguments == nil:
		return kind.Type(), nil
	case name == "decimal":
		return parseDecimal(arguments)
	case name == "array" && len(arguments) == 1:
		elem, err := parseName(arguments[0], depth+1)
		return connector.ArrayOf(elem), err
	case name == "map" && len(arguments) == 2:
		key, keyErr := parseName(arguments[0], depth+1)
		value, valueErr := parseName(arguments[1], depth+1)
		if keyErr == nil && key.Kind == connector.Null {
			keyErr = errors.New("the keys of a map cannot be null")
		}
		return connector.MapOf(key, value), errors.Join(keyErr, valueErr)
	case name == "array" || name == "map":
		return t, errors.New(`write "array<T>" or "map<K,V>", in quotes`)
	case name == "float_vector":
		t = connector.ArrayOf(connector.Float32.Type())
	case name == "sparse_float_vector":
		t = connector.MapOf(connector.Int32.Type(), connector.Float32.Type())
	case name == "binary_vector" || name == "float16_vector" || name == "bfloat16_vector":
		t = connector.Bytes.Type()
	case foreignNames[name] != "":
		return t, fmt.Errorf("unknown type %.60q; use %s", text, foreignNames[name])
	default:
		return t, fmt.Errorf("unknown type %.60q%s", text, options.Suggest(name, slices.Sorted(maps.Keys(plainKinds))))
	}
	t.Vector = name
	return t, nil
}

// cutArguments splits name<a,b> or name(a,b), and puts the name in lower case.
func cutArguments(text string) (name string, arguments []string) {
	open := strings.IndexAny(text, "<(")
	if open < 0 || !strings.ContainsAny(text[len(text)-1:], ">)") {
		return strings.ToLower(text), nil
	}
	level, start := 0, open+1
	for i := start; i < len(text)-1; i++ {
		switch text[i] {
		case '<', '(', '{':
			level++
		case '>', ')', '}':
			level--
		case ',':
			if level == 0 {
				arguments, start = append(arguments, text[start:i]), i+1
			}
		}
	}
	return strings.ToLower(strings.TrimSpace(text[:open])), append(arguments, text[start:len(text)-1])
}

func parseDecimal(arguments []string) (connector.Type, error) {
	if len(arguments) == 2 {
		precision, precisionErr := strconv.Atoi(strings.TrimSpace(arguments[0]))
		scale, scaleErr := strconv.Atoi(strings.TrimSpace(arguments[1]))
		if precisionErr == nil && scaleErr == nil && scale >= 0 && precision >= max(scale, 1) && precision <= maxPrecision {
			return connector.DecimalOf(precision, scale), nil
		}
	}
	return connector.Type{}, fmt.Errorf(`write "decimal(precision, scale)", in quotes, with the scale at most the precision and that at most %d`, maxPrecision)
}
