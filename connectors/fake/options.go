package fake

import (
	"errors"
	"strconv"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/options"
	"github.com/culvert-data/culvert/internal/schema"
)

type sourceOptions struct {
	tableOptions
	Tables []tableOptions `opt:"tables_configs" help:"Several tables, each a block of the other options."`
}

type tableOptions struct {
	Schema   *declaration `opt:"schema" help:"The table's name, columns and keys."`
	Rows     []fixedRow   `opt:"rows" help:"Rows to emit instead of random ones. Each split emits them all."`
	RowNum   int64        `opt:"row.num" default:"5" min:"0" max:"1000000000000000" help:"How many rows each parallel reader makes."`
	SplitNum int64        `opt:"split.num" default:"1" min:"1" help:"Into how many splits a reader's rows are cut."`
	Interval int64        `opt:"split.read-interval" default:"1" min:"0" max:"86400000" help:"Milliseconds from the start of one split to the start of the next."`

	AutoIncrement      bool  `opt:"auto.increment.enabled" help:"Number the rows in the integer columns of the primary key."`
	AutoIncrementStart int64 `opt:"auto.increment.start" default:"1" help:"The first of those numbers."`

	MapSize      int `opt:"map.size" default:"5" min:"0" help:"Entries in a map; fewer when a random key repeats."`
	ArraySize    int `opt:"array.size" default:"5" min:"0" help:"Elements in an array."`
	BytesLength  int `opt:"bytes.length" default:"5" min:"0" help:"Length of a bytes value."`
	StringLength int `opt:"string.length" default:"5" min:"0" help:"Length of a string whose column has no columnLength."`

	VectorDimension       int      `opt:"vector.dimension" default:"4" min:"0" help:"Numbers in a vector whose column has no columnScale."`
	BinaryVectorDimension int      `opt:"binary.vector.dimension" default:"8" min:"0" help:"Bits in a binary vector whose column has no columnScale; a multiple of 8."`
	VectorMin             float64  `opt:"vector.float.min" help:"Least number in a vector."`
	VectorMax             *float64 `opt:"vector.float.max" help:"Numbers in a vector stay below this. The default is the type's maximum."`

	StringTemplate []string `opt:"string.template" help:"Strings to pick from."`
	StringMode     string   `opt:"string.fake.mode" enum:"range,template" help:"With template, string.template must be set. A template applies in either mode."`

	TinyintMin      int8   `opt:"tinyint.min" help:"Least tinyint."`
	TinyintMax      int8   `opt:"tinyint.max" default:"127" help:"Tinyints stay below this, unless it equals the minimum."`
	TinyintTemplate []int8 `opt:"tinyint.template" help:"Tinyints to pick from, in place of the range."`
	TinyintMode     string `opt:"tinyint.fake.mode" enum:"range,template" help:"As string.fake.mode."`

	SmallintMin      int16   `opt:"smallint.min" help:"Least smallint."`
	SmallintMax      int16   `opt:"smallint.max" default:"32767" help:"Smallints stay below this, unless it equals the minimum."`
	SmallintTemplate []int16 `opt:"smallint.template" help:"Smallints to pick from, in place of the range."`
	SmallintMode     string  `opt:"smallint.fake.mode" enum:"range,template" help:"As string.fake.mode."`

	IntMin      int32   `opt:"int.min" help:"Least int."`
	IntMax      int32   `opt:"int.max" default:"2147483647" help:"Ints stay below this, unless it equals the minimum."`
	IntTemplate []int32 `opt:"int.template" help:"Ints to pick from, in place of the range."`
	IntMode     string  `opt:"int.fake.mode" enum:"range,template" help:"As string.fake.mode."`

	BigintMin      int64   `opt:"bigint.min" help:"Least bigint."`
	BigintMax      int64   `opt:"bigint.max" default:"9223372036854775807" help:"Bigints stay below this, unless it equals the minimum."`
	BigintTemplate []int64 `opt:"bigint.template" help:"Bigints to pick from, in place of the range."`
	BigintMode     string  `opt:"bigint.fake.mode" enum:"range,template" help:"As string.fake.mode."`

	FloatMin      float32   `opt:"float.min" help:"Least float."`
	FloatMax      float32   `opt:"float.max" default:"3.4028234e38" help:"Greatest float."`
	FloatTemplate []float32 `opt:"float.template" help:"Floats to pick from, in place of the range."`
	FloatMode     string    `opt:"float.fake.mode" enum:"range,template" help:"As string.fake.mode."`

	DoubleMin      float64   `opt:"double.min" help:"Least double."`
	DoubleMax      float64   `opt:"double.max" default:"1.7976931348623157e308" help:"Greatest double."`
	DoubleTemplate []float64 `opt:"double.template" help:"Doubles to pick from, in place of the range."`
	DoubleMode     string    `opt:"double.fake.mode" enum:"range,template" help:"As string.fake.mode."`

	Years   []int `opt:"date.year.template" min:"0" max:"9999" help:"Years to pick from. The default is the current year."`
	Months  []int `opt:"date.month.template" min:"1" max:"12" help:"Months to pick from."`
	Days    []int `opt:"date.day.template" min:"1" max:"31" help:"Days to pick from. One that the month lacks becomes its last."`
	Hours   []int `opt:"time.hour.template" min:"0" max:"23" help:"Hours to pick from."`
	Minutes []int `opt:"time.minute.template" min:"0" max:"59" help:"Minutes to pick from."`
	Seconds []int `opt:"time.second.template" min:"0" max:"59" help:"Seconds to pick from."`
}

type fixedRow struct {
	Kind   string           `opt:"kind" default:"INSERT" enum:"INSERT,UPDATE_BEFORE,UPDATE_AFTER,DELETE" help:"What the row does."`
	Fields connector.Config `opt:"fields" required:"true" help:"The values, as a list in column order or a block by name."`
}

// declaration is a schema with its columnScale values, which size vectors and round floats only here.
type declaration struct {
	schema.Block
	scales map[string]int
}

func (d *declaration) UnmarshalConfig(c *connector.Config) error {
	if err := d.Block.UnmarshalConfig(c); err != nil {
		return err
	}
	d.scales = map[string]int{}
	if columns := options.Find(options.AsObject(c), "columns"); columns != nil {
		for _, column := range options.AsList(columns) {
			if scale := options.Find(column, "columnScale"); scale != nil {
				d.scales[column.Get("name").Text], _ = strconv.Atoi(scale.Text)
			}
		}
	}
	return nil
}

func (o *tableOptions) check(env connector.Env) error {
	var problems []error
	for _, kind := range []struct {
		name, mode string
		choices    int
		reversed   bool
	}{
		{"string", o.StringMode, len(o.StringTemplate), false},
		{"tinyint", o.TinyintMode, len(o.TinyintTemplate), o.TinyintMin > o.TinyintMax},
		{"smallint", o.SmallintMode, len(o.SmallintTemplate), o.SmallintMin > o.SmallintMax},
		{"int", o.IntMode, len(o.IntTemplate), o.IntMin > o.IntMax},
		{"bigint", o.BigintMode, len(o.BigintTemplate), o.BigintMin > o.BigintMax},
		{"float", o.FloatMode, len(o.FloatTemplate), o.FloatMin > o.FloatMax},
		{"double", o.DoubleMode, len(o.DoubleTemplate), o.DoubleMin > o.DoubleMax},
		{"vector.float", "", 0, o.VectorMax != nil && o.VectorMin > *o.VectorMax},
	} {
		switch {
		case kind.reversed:
			problems = append(problems, connector.BadOption(kind.name+".min", "must not be above %s.max", kind.name))
		case kind.mode == "template" && kind.choices == 0:
			problems = append(problems, connector.BadOption(kind.name+".fake.mode", "the mode template needs a list in %s.template", kind.name))
		case kind.mode == "range" && kind.choices > 0:
			env.Warn(kind.name+".fake.mode", "the mode range has no effect, as "+kind.name+".template is set")
		}
	}
	if o.BinaryVectorDimension%8 != 0 {
		problems = append(problems, connector.BadOption("binary.vector.dimension", "must be a multiple of 8"))
	}
	if o.Schema == nil {
		problems = append(problems, connector.BadOption("schema", "this option is required, here or in each of tables_configs"))
	}
	return errors.Join(problems...)
}
