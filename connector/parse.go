package connector

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/culvert-data/culvert/internal/scalar"
)

// AppendParsed appends the value that text spells, in the form of [Type.AppendText].
// A value that the column cannot hold exactly is an error, and nothing is appended;
// only a float is taken to its nearest. An instant without an offset is read as UTC.
func (c *ColumnBuilder) AppendParsed(text []byte) error {
	n := c.n
	if err := c.parse(text); err != nil {
		c.Truncate(n)
		return fmt.Errorf("cannot read %.60q as %s: %w", text, c.typ, err)
	}
	return nil
}

// parse may append a placeholder when it fails.
func (c *ColumnBuilder) parse(text []byte) error {
	switch c.typ.Kind {
	case Null:
		return errors.New("the type holds only NULL")
	case Bool:
		v, err := scalar.ParseBool(text)
		c.AppendBool(v)
		return err
	case Int8:
		v, err := scalar.ParseInt(text, 8)
		c.AppendInt8(int8(v))
		return err
	case Int16:
		v, err := scalar.ParseInt(text, 16)
		c.AppendInt16(int16(v))
		return err
	case Int32:
		v, err := scalar.ParseInt(text, 32)
		c.AppendInt32(int32(v))
		return err
	case Int64:
		v, err := scalar.ParseInt(text, 64)
		c.AppendInt64(v)
		return err
	case Uint64:
		v, err := scalar.ParseUint(text)
		c.AppendUint64(v)
		return err
	case Float32:
		v, err := scalar.ParseFloat(text, 32)
		c.AppendFloat32(float32(v))
		return err
	case Float64:
		v, err := scalar.ParseFloat(text, 64)
		c.AppendFloat64(v)
		return err
	case Decimal:
		v, err := scalar.ParseDecimal(text, c.typ.Precision, c.typ.Scale)
		c.AppendDecimal(v)
		return err
	case Numeric:
		v, err := scalar.PlainNumber(text, c.typ.Precision, c.typ.Scale)
		c.AppendBytes(v)
		return err
	case String, JSON:
		if !utf8.Valid(text) {
			return errors.New("not UTF-8")
		}
		if c.typ.Kind == JSON && !json.Valid(text) {
			return errors.New("not JSON")
		}
		c.AppendBytes(text)
		return nil
	case Bytes:
		v, err := base64.StdEncoding.AppendDecode(nil, text)
		c.AppendBytes(v)
		return err
	case Date:
		v, err := scalar.ParseDate(text, scalar.CalendarDates)
		c.AppendInt32(v)
		return err
	case Time, Duration:
		v, err := scalar.ParseClock(text)
		if c.typ.Kind == Time && (v < 0 || v > scalar.MicrosPerDay) {
			return errors.New("not within one day")
		}
		c.AppendInt64(v)
		return err
	case Timestamp, TimestampTZ:
		v, zoned, err := scalar.ParseTimestamp(text, scalar.CalendarDates)
		if zoned && c.typ.Kind == Timestamp {
			return errors.New("it has a time zone; use timestamp_tz")
		}
		c.AppendInt64(v)
		return err
	}
	if !json.Valid(text) {
		return errors.New("not JSON")
	}
	// Package json would turn either into U+FFFD.
	if !utf8.Valid(text) || hasLoneSurrogate(text) {
		return errors.New("not UTF-8")
	}
	return c.parseJSON(bytes.TrimSpace(text))
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]|(\\ud[89a-f])|\\.`)

func hasLoneSurrogate(text []byte) bool {
	return bytes.Contains(text, []byte(`\u`)) && slices.ContainsFunc(jsonEscape.FindAllSubmatch(text, -1), func(match [][]byte) bool { return match[1] != nil })
}

func (c *ColumnBuilder) parseJSON(value json.RawMessage) error {
	switch kind := c.typ.Kind; {
	case string(value) == "null":
		c.AppendNull()
		return nil
	case kind == Array && value[0] != '[':
		return errors.New("not a JSON array")
	case (kind == Map || kind == Row) && value[0] != '{':
		return errors.New("not a JSON object")
	case kind.IsNested():
		return c.parseMembers(value)
	case value[0] == '"' && kind != JSON:
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			return err
		}
		return c.parse([]byte(text))
	}
	return c.parse(value)
}

func (c *ColumnBuilder) parseMembers(value json.RawMessage) error {
	members := json.NewDecoder(bytes.NewReader(value))
	if _, err := members.Token(); err != nil {
		return err
	}
	for members.More() {
		child, err := c.childForMember(members)
		if err != nil {
			return err
		}
		var member json.RawMessage
		if err := members.Decode(&member); err != nil {
			return err
		}
		if err := child.parseJSON(member); err != nil {
			return err
		}
	}
	for i := range c.typ.Fields {
		if c.children[i].n == c.n {
			c.children[i].AppendNull()
		}
	}
	c.EndNested()
	return nil
}

// childForMember consumes the member's key, if it has one, and returns where its value goes.
func (c *ColumnBuilder) childForMember(members *json.Decoder) (*ColumnBuilder, error) {
	if c.typ.Kind == Array {
		return c.children[0], nil
	}
	token, err := members.Token()
	if err != nil {
		return nil, err
	}
	key, _ := token.(string)
	if c.typ.Kind == Map {
		return c.children[1], c.children[0].parse([]byte(key))
	}
	i := slices.IndexFunc(c.typ.Fields, func(f Field) bool { return f.Name == key })
	if i < 0 || c.children[i].n > c.n {
		return nil, fmt.Errorf("field %q is unknown or repeated", key)
	}
	return c.children[i], nil
}
