package expr

import (
	"strings"
	"testing"
	"time"
)

// check takes lines of the form "expression => result type", or "expression !! part of the error".
func check(t *testing.T, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		line = strings.TrimSpace(line)
		if expression, want, ok := strings.Cut(line, " !! "); ok {
			if got, _, err := evaluate(expression); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %s, %v; want an error with %q", expression, got, err, want)
			}
			continue
		}
		expression, want, _ := strings.Cut(line, " => ")
		if got, typ, err := evaluate(expression); err != nil || got+" "+typ.String() != want {
			t.Errorf("%s gave %s %s, %v; want %s", expression, got, typ, err, want)
		}
	}
}

func TestArithmetic(t *testing.T) {
	check(t, `
		-7 / 2 => -3 int
		cast(127 as tinyint) + 3 => 130 int
		2147483647 + 1 !! does not fit int
		2147483648 + 1 => 2147483649 bigint
		-9223372036854775808 / -1 !! does not fit bigint
		-9223372036854775808 % -1 => 0 bigint
		-(-9223372036854775808) !! does not fit bigint
		4294967296 * 4294967296 !! does not fit bigint
		9223372036854775808 + 1 => 9223372036854775809 decimal(20,0)
		1 % 0 !! division by zero
		1.0 / 0 => Infinity double
		0.1 + 0.2 => 0.30000000000000004 double
		cast(0.1 as decimal(5,2)) + 0.2 => 0.30 decimal(6,2)
		cast(19.99 as decimal(10,2)) * 1.075 => 21.48925 decimal(14,5)
		cast(100 as decimal(5,2)) * (1 - 0.07) => 93.0000 decimal(7,4)
		cast(100 as decimal(5,2)) * (7 / 100.0) => 7.0000 decimal(7,4)
		cast(100 as decimal(5,2)) * (1 / 0.0) !! NaN or infinite
		cast(19.99 as decimal(5,2)) * case when true then 0.9 else 1 end => 17.991 numeric
		cast(1 as decimal(5,2)) / sqrt(9) => 0.33 decimal(38,2)
		cast(2 as decimal(10,2)) / 3 => 0.67 decimal(10,2)
		cast(-2 as decimal(10,2)) / 0.003 => -666.67 decimal(13,2)
		1.005 / cast(1 as decimal(3,2)) => 1.01 decimal(6,2)
		cast(1 as decimal(38,18)) / cast(3 as decimal(38,18)) => 0.333333333333333333 decimal(38,18)
		cast(1.5 as decimal(38,18)) * cast(1000 as decimal(38,18)) => 1500.000000000000000000000000000000000000 decimal(76,36)
		99999999999999999999999999999999999999 + 1 !! does not fit decimal(38,0)
		cast(99999999999999999999999999999999999999 as decimal) + 1 => 100000000000000000000000000000000000000 numeric
		cast(1 as decimal) / 8 => 0.125000000000000000 numeric
		-cast(1.5 as decimal(4,2)) => -1.50 decimal(4,2)
		cast('NaN' as decimal(5,2)) * 0 !! NaN or infinite
		cast('NaN' as decimal(38,0)) - 99999999999999999999999999999999999999 !! NaN or infinite
		cast('Infinity' as decimal) + 1 !! NaN or infinite
		ceil(3000000000.5) !! write CEIL(x, 0)
		floor(3000000000) => 3000000000 bigint
		round(cast(127 as tinyint), -1) !! does not fit tinyint
		round(-0.4) => 0 double
		round(1e-30, 2) => 0 double
		round(cast(1.10 as decimal), 1) => 1.1 numeric
		trunc(cast(1.10 as decimal), 1) => 1.1 numeric
		round(5, -2000000000) => 0 int
		abs(-2147483648) !! does not fit int
		mod(5.5, 2) => 1.5 double
		mod(3000000001, 10) => 1 int
		ln(0) !! no logarithm
		'1' + 1 !! needs numbers`)
}

func TestComparison(t *testing.T) {
	check(t, `
		9007199254740993 = 9007199254740992.0 => false boolean
		1 = '1.0' => true boolean
		1 = 'one' !! cannot read "one" as int
		lower(uuid()) = 1 !! cannot compare string with int
		true = 1 => true boolean
		1 <> null => NULL boolean
		2 not in (1, null) => NULL boolean
		2 in (1, 3, 4, 5, 2.0) => true boolean
		2 in (1, 3, 4, 5, null) => NULL boolean
		2 in (null, 1, 2, 4, 5) => true boolean
		36 in (1, 2, 3, 4, length(uuid())) => true boolean
		true in (0, 0, false, 1) => true boolean
		null in (1, 2, 3, 4) => NULL boolean
		cast(-1.50 as decimal) in (1.5, -15, -0.15, 0) => false boolean
		cast(-1.50 as decimal) in (1.5, -15, -1.500, 0) => true boolean
		1 in (1, 2, 3, 4, lower(uuid())) !! cannot compare
		null or true => true boolean
		null and false => false boolean
		(1 = null) is not true => true boolean
		sqrt(-1) = sqrt(-1) => false boolean
		sqrt(-1) <> sqrt(-1) => true boolean
		cast('NaN' as decimal(5,2)) > cast(1 as decimal(9,4)) => true boolean
		cast('-Infinity' as decimal) < -99999999999999999999999999999999999999999 => true boolean
		cast(1.10 as decimal) = cast(1.1 as decimal) => true boolean
		date '2024-01-01' < '2024-01-01 00:00:01' => true boolean
		date '2024-01-01' < '2024-02-30' !! cannot read "2024-02-30"
		date '0000-00-00' < timestamp '0001-01-01 00:00:00' => true boolean
		date 'infinity' > timestamp '9999-01-01 00:00:00' => true boolean
		'a.c' like 'a.%' and not 'abc' like 'a.%' => true boolean
		'50%' like '%\%' and '5_' like '5!_' escape '!' => true boolean
		'é' like '_' and not 'ab' like '%a%ab' => true boolean
		'a' like 'a\' !! ends with its escape
		array(1) = array(1) !! cannot compare`)
}

func TestCast(t *testing.T) {
	check(t, `
		cast(cast(1.1 as float) as decimal(20,10)) => 1.1000000000 decimal(20,10)
		cast(cast(2.675 as float) as decimal(3,2)) => 2.68 decimal(3,2)
		cast(cast(1.1e10 as float) as decimal) => 11000000000 numeric
		cast(-1.9 as int) => -1 int
		cast(cast(-1.9 as decimal(2,1)) as bigint) => -1 bigint
		cast(' 12 ' as int) => 12 int
		cast('1.5' as int) !! cannot read "1.5" as int
		try_cast('x' as int) => NULL int
		try_cast(1/0 as int) !! division by zero
		cast(300 as tinyint) !! 300 does not fit tinyint
		cast(1e300 as float) !! out of range
		cast(sqrt(-1) as int) !! NaN does not fit int
		cast('-1.255' as decimal(4,2)) => -1.26 decimal(4,2)
		cast('99.995' as decimal(4,2)) !! out of range
		cast('1e999999999' as decimal) !! out of range
		cast(1.15 + 0 as decimal(4,1)) => 1.2 decimal(4,1)
		cast(1 as decimal(2,3)) !! takes a precision
		cast(cast(1.1 as float) as double) => 1.1 double
		cast(1e10 as string) => '1.0E10' string
		cast(2 as boolean) !! neither 0 nor 1
		cast(true as decimal(2,1)) => 1.0 decimal(2,1)
		cast(timestamp '2024-01-02 03:04:00' as string) => '2024-01-02T03:04' string
		cast('2024-01-02T03:04:05.5Z' at time zone '-03:30' as string) => '2024-01-01T23:34:05.500-03:30' string
		cast(20230231 as date) !! not a date
		cast(-1 as timestamp_tz) => 1969-12-31 23:59:59.999Z timestamp_tz
		cast('2024-01-02 03:04:05+01:00' as timestamp) !! CAST it to TIMESTAMP_TZ
		cast(date '2024-01-01' as int) !! cannot CAST date to int
		cast(1 as money) !! cannot CAST to MONEY
		coalesce(cast(1.1 as float), 0) => 1.1 float
		case when false then 0.5 else cast(1.1 as float) end => 1.1 float
		coalesce(cast(1 as tinyint), 0) => 1 tinyint
		coalesce(cast(1 as tinyint), 300) => 1 int
		coalesce(cast(0.1 as decimal(30,25)), sqrt(2)) => 0.1000000000000000000000000 numeric
		coalesce(null, 1, 2.5) => 1 double
		coalesce(cast(null as int), 'none') => 'none' string
		case 2 when 1 then 'a' when 2 then 'b' end => 'b' string
		case when false then 1/0 else 3000000000 end => 3000000000 bigint
		case when true then 1 else date '2024-01-01' end !! cannot give both
		case when 1 then 1 end !! needs a condition`)
}

func TestTextAndArrays(t *testing.T) {
	check(t, `
		length('😀') => 1 bigint
		substring('añb', -2, 1) => 'ñ' string
		substring('abc', -5, 3) => 'a' string
		substring('abc', 0, 9223372036854775807) => 'abc' string
		lower('ΟΔΟΣ') => 'οδος' string
		upper('az{@AZ[09 azazazaz') => 'AZ{@AZ[09 AZAZAZAZ' string
		locate('a', null) => 0 int
		repeat('x', 9223372036854775807) !! longer than 256 MiB
		lpad('x', 2000000000) !! longer than 256 MiB
		regexp_replace(space(100000), ' ', space(100000)) !! longer than 256 MiB
		regexp_replace(space(100000), '.+', repeat('$0', 100000)) !! longer than 256 MiB
		regexp_like('a' || char(10) || 'b', '^b', 'm') and regexp_like(char(10), '.', 'n') and not regexp_like('A', 'a', 'ic') => true boolean
		regexp_like('a', 'a', 'g') !! unknown flag
		regexp_like('a', '(') !! column 25
		regexp_replace('a', 'a', '$2') !! column 33
		char(55296) !! no character
		hextoraw('d83d') !! not UTF-16
		des_decrypt('password', 'AAAAAAAAAAA=') !! not encrypted with this password
		array(1, 2)[2] => NULL int
		array(array(1), array(3000000000))[1][0] => 3000000000 bigint
		concat_ws(null, array('a', null, 'b'), 'c') => 'abc' string`)
}

func TestZones(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	defer func(was *time.Location) { time.Local = was }(time.Local)
	time.Local = berlin
	check(t, `
		cast(1687747869032 as timestamp) => 2023-06-26 04:51:09.032 timestamp
		from_unixtime(0, 'HH:mm') => '01:00' string
		timestamp '2024-07-01 12:00:00' at time zone 'UTC' => 2024-07-01 10:00:00Z timestamp_tz
		cast(timestamp '2024-07-01 12:00:00' as timestamp_tz) => 2024-07-01 12:00:00Z timestamp_tz
		hour('2024-07-01T12:00:00Z') => 12 int
		hour('2024-07-01T12:00:00Z' at time zone 'UTC+8') => 20 int
		date_trunc('2024-07-01T20:00:00Z' at time zone 'UTC+8') => 2024-07-01 16:00:00Z timestamp_tz
		dateadd('2024-03-30T11:00:00Z' at time zone 'Europe/Berlin', 1) => 2024-03-31 10:00:00Z timestamp_tz
		datediff(now(), now() at time zone 'UTC', 'MINUTE') => 0 bigint
		now() at time zone 'Moon/Base' !! unknown time zone`)
}

func TestDateParts(t *testing.T) {
	check(t, `
		extract(century from date '2000-12-31') => 20 int
		extract(century from date '2001-01-01') => 21 int
		extract(millennium from date '2001-01-01') => 3 int
		extract(decade from date '2019-12-31') => 201 int
		extract(week from date '2024-12-30') => 53 int
		extract(millisecond from time '10:00:05.123456') => 123 int
		extract(microseconds from time '10:00:05.123456') => 123456 int
		extract(fortnight from now()) !! unknown field
		year(time '10:00:00') !! a time has no YEAR`)
}

func TestDatesOffTheCalendar(t *testing.T) {
	check(t, `
		year(date '0000-00-00') !! no day of the calendar
		dateadd(timestamp 'infinity', 1) !! no day of the calendar
		formatdatetime(date '-infinity', 'yyyy') !! no calendar
		cast(date '0000-00-00' as timestamp) => 0000-00-00 00:00:00 timestamp
		nullif(date '0000-00-00', '0000-00-00') => NULL date
		dateadd(date '2024-01-01', 9223372036854775807, 'YEAR') !! outside the range
		dateadd(now(), 9223372036854775807, 'SECOND') !! outside the range
		dateadd(date '2024-01-01', 1, 'HOUR') !! a date has no HOUR
		extract(epoch from date '2040-01-01') !! do not fit int
		formatdatetime(time '10:00:00', 'yyyy') !! needs a date
		to_date('2023-02-29', 'yyyy-MM-dd') !! no such date`)
}
