package convert

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func typeNamed(t *testing.T, name string) (typ sdk.Type) {
	t.Helper()
	if err := typ.UnmarshalText([]byte(name)); err != nil {
		t.Fatal(err)
	}
	return typ
}

// check runs cases written as "FROM>TO|input|result", where a result that starts
// with "!" is part of an error.
func check(t *testing.T, o Options, cases ...string) {
	t.Helper()
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range cases {
		parts := strings.Split(line, "|")
		from, to, typed := strings.Cut(parts[0], ">")
		if !typed {
			from, to = "text", from
		}
		got, err := c.To(sdk.Raw(typeNamed(t, from), []byte(parts[1])), typeNamed(t, to))
		if want, fails := strings.CutPrefix(parts[2], "!"); fails {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %q, %v", line, got, err)
			}
		} else if err != nil || got.String() != want || got.Check() != nil || (want != "" && got.Type().String() != to) {
			t.Errorf("%s: got %s %q, %v", line, got.Type(), got, err)
		}
	}
}

func TestNumbersAsWritten(t *testing.T) {
	check(t, Options{},
		"int| 42 |42", "int|+007|7", "int|-0|0", "int|１２３|123", "int|5.0|5", "int|1e3|1000", "int|1,234,567|1234567", "int|  |",
		"int|-9223372036854775808|-9223372036854775808", "int|9223372036854775808|!too large", "int|1.5|!fraction",
		"int|1.000|!decimal_mark", "int|1,234|!decimal_mark", "int|NaN|!is not an int", "int|-|!is not an int", "int|0x10|!is not an int",
		"decimal|7,1|7.1", "decimal|7.10|7.10", "decimal|1.234|1.234", "decimal|0,234|0.234", "decimal|1234,567|1234.567",
		"decimal|1.234,50|1234.50", "decimal|1,234.50|1234.50", "decimal|1 234,5|1234.5", "decimal|1\u00a0234|1234", "decimal|1’234.5|1234.5",
		"decimal|12,34,567|1234567", "decimal|(12.50)|-12.50", "decimal|12.5-|-12.5", "decimal|−.5|-0.5", "decimal|1.50E+3|1500",
		"decimal|1.234e-5|0.00001234", "decimal|0e5|0", "decimal|-inf|-Infinity", "decimal|1e99999|!exponent",
		`decimal|1,234|!"1,234" may have a decimal mark or a thousands mark: set decimal_mark`, `decimal|7,1x|!"7,1x" is not a decimal`,
		"decimal|1,23,4|!not a decimal", "decimal|1 2|!not a decimal", "decimal|1.2.3|!not a decimal", "decimal|12%|!not a decimal",
		"decimal|.|!not a decimal", "decimal|x,234|!not a decimal", "decimal|e5|!not a decimal",
		"float|7.50|7.5", "float|0.0000001|1e-07", "float|0.10000000000000001|0.1", "float|9007199254740993|!exactly",
		"float|1e999|!range", "float|1e-999|!range", "float|-0.0|-0",
		"bool|Yes|true", "bool|否|false", "bool|2|!is not a bool",
	)
	check(t, Options{Decimal: ","}, "decimal|1.234|1234", "decimal|1,234|1.234", "int|1.000|1000", "decimal|7.5|!decimal_mark", "float>decimal|1.234|1.234")
	check(t, Options{Decimal: "."}, "decimal|1.234|1.234", "decimal|1,234|1234", "int|1.000|1", "decimal|7,5|!decimal_mark")
}

func TestDatesAsWritten(t *testing.T) {
	for _, text := range []string{
		"2026-01-05", "2026/1/5", "2026.1.5", "2026年1月5日", "２０２６年０１月０５日", "2026 年 1 月 5 日", "5.1.2026", "5. 1. 2026", "20260105",
		"5 Jan 2026", "05-JAN-2026", "January 5th, 2026", "Jan. 5, 2026", "Mon, 5 Jan 2026", "2026-Jan-05", "2026-01-05 00:00:00.000",
	} {
		check(t, Options{}, "date|"+text+"|2026-01-05")
	}
	for _, text := range []string{
		"2026-01-05T20:30:00", "2026-01-05 20:30", "2026/1/5 8:30 PM", "2026年1月5日 下午8时30分", "2026年1月5日20:30:00", "20260105203000",
		"20260105T203000", "Jan 5, 2026, 8:30:00\u202fp.m.", "2026年1月5日20时30分00秒",
	} {
		check(t, Options{}, "timestamp|"+text+"|2026-01-05T20:30:00")
	}
	check(t, Options{},
		"date|25/12/2026|2026-12-25", "date|12/25/2026|2026-12-25", "date|3/3/2026|2026-03-03", "date|2024-02-29|2024-02-29",
		`date|01/02/2026|!"01/02/2026" may have the day or the month first: set date_order`, "date|1/2/26|!date_order", "date|5-Jan-26|!date_order",
		"date|2026-02-30|!calendar", "date|2026-13-01|!calendar", "date|2026/1/0|!calendar", "date|2026-1/5|!not a date", "date|45292|!not a date",
		"date|2026-01-05 08:00|!time of day", "date|5/1/20266|!not a date", "date|1 2 3|!not a date",
		"time|8:30|08:30:00", "time|12:05 am|00:05:00", "time|12 PM|12:00:00", "time|08:30:00,2500|08:30:00.25", "time|8|!not a time",
		"time|8:61|!not a time", "time|13:00 pm|!not a time", "time|8:30:|!not a time", "timestamp|2026-01-05 24:01|!not a timestamp",
		"timestamp|2026-01-05 24:00|2026-01-06T00:00:00", "timestamptz|2026-12-31T24:00:00.0+08:00|2027-01-01T00:00:00+08:00",
		"timestamp|2024年2月28日24时|2024-02-29T00:00:00", "timestamp|2026-02-30 24:00|!calendar", "timestamp|2026-02-00 24:00|!calendar",
		"timestamp|2026-01-05 24:00:00.5|!not a timestamp", "date|2026-01-05 24:00|!time of day",
		"timestamptz|2026-01-05 08:30:00+08|2026-01-05T08:30:00+08:00", "timestamptz|2026-01-05 08:30 -0330|2026-01-05T08:30:00-03:30",
		"timestamptz|Mon, 05 Jan 2026 08:30:00 GMT|2026-01-05T08:30:00Z", "timestamptz|2026-01-05 08:30 CST|!not a timestamptz",
		"timestamptz|2026-01-05 08:30|!set zone", "timestamp|2026-01-05T08:30:00Z|!set zone",
	)
	check(t, Options{DateOrder: "mdy"}, "date|01/02/2026|2026-01-02", "date|1.2.69|1969-01-02", "date|25/12/2026|!date_order", "date|2026/1/2|2026-01-02")
	check(t, Options{DateOrder: "dmy"}, "date|01/02/2026|2026-02-01", "date|5-Jan-68|2068-01-05")
	check(t, Options{DateOrder: "ymd"}, "date|26/1/2|2026-01-02", "date|01/02/2026|!date_order")
}

func TestBetweenTypes(t *testing.T) {
	check(t, Options{},
		"float>decimal|0.1|0.1", "float>decimal|1e+21|1000000000000000000000", "decimal>float|0.10|0.1", "int>float|9007199254740993|!exactly",
		"float>int|4611686018427388000|4611686018427387904", "float>int|9223372036854775808|!too large", "float>int|0.5|!fraction",
		"decimal>int|1.000|1", "decimal>int|1.234|!fraction", "bool>decimal|true|1", "decimal>bool|0.0|false", "int>bool|2|!not a bool",
		"date>timestamp|2026-01-05|2026-01-05T00:00:00", "timestamp>date|2026-01-05T00:00:00.1|!time of day", "int>date|20260105|!does not convert",
		"bytes>text|hi|aGk=", "bytes|aGk=|hi", "bytes|hi!|!base64", "json|{|!not JSON", `json>int|"12"|12`, "json>decimal|1e2|100", "json>int|[1]|!not an int",
		`date>json|2026-01-05|"2026-01-05"`, `float>json|NaN|"NaN"`, "int>json|5|5",
	)
	check(t, Options{Zone: "Europe/Berlin"},
		"timestamp>timestamptz|2026-07-01T12:00:00.1234567891|2026-07-01T12:00:00.1234567891+02:00",
		"timestamptz>timestamp|2026-01-05T08:00:00+08:00|2026-01-05T01:00:00", "timestamp>timestamptz|1880-01-01T00:53:28|1880-01-01T00:00:00Z",
		"timestamptz|2026-03-29 02:30|!does not exist", "timestamptz|2026-10-25 02:30|!comes twice", "timestamptz|2026-10-25 03:30|2026-10-25T03:30:00+01:00",
		"timestamp>timestamptz|0000-00-00T00:00:00|!calendar",
	)
	check(t, Options{Zone: "+08:00"}, "date>timestamptz|2026-01-05|2026-01-05T00:00:00+08:00")
}

func TestBadOptions(t *testing.T) {
	for setting, o := range map[string]Options{"decimal_mark: ": {Decimal: ";"}, "date_order: ": {DateOrder: "ydm"}, "zone: ": {Zone: "Mars/Base"}} {
		if _, err := New(o); err == nil || !strings.HasPrefix(err.Error(), setting) {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}

func TestEveryValueSurvivesText(t *testing.T) {
	c, _ := New(Options{})
	for typ := sdk.TypeBool; typ <= sdk.TypeJSON; typ++ {
		rapid.Check(t, func(t *rapid.T) {
			want := sdktest.Values(typ).Draw(t, "value")
			text, _ := c.To(want, sdk.TypeText)
			if got, err := c.To(text, typ); err != nil || !got.Equal(want) {
				t.Fatalf("%s %q came back as %q, %v", typ, want, got, err)
			}
		})
	}
}

func TestResultsAreWellFormed(t *testing.T) {
	c, _ := New(Options{Zone: "Asia/Shanghai"})
	pieces := rapid.SliceOfN(rapid.SampledFrom(strings.Split("0|1|12|2026|234|-|+|.|,|:|/| |e|T|Z|(|)|年|Jan|pm|\xff", "|")), 0, 9)
	rapid.Check(t, func(t *rapid.T) {
		values := []sdk.Value{sdktest.Values(sdk.Type(rapid.IntRange(0, int(sdk.TypeJSON)).Draw(t, "type"))).Draw(t, "value")}
		for range 30 {
			values = append(values, sdk.Text(strings.Join(pieces.Draw(t, "text"), "")))
		}
		for _, v := range values {
			for typ := sdk.TypeBool; typ <= sdk.TypeJSON; typ++ {
				if got, err := c.To(v, typ); err == nil && (got.Check() != nil || (!got.IsNull() && got.Type() != typ)) {
					t.Fatalf("%s %q became %s %q as a %s", v.Type(), v, got.Type(), got, typ)
				}
			}
		}
	})
}

func TestCleanTextDoesNotAllocate(t *testing.T) {
	c, _ := New(Options{})
	for typ, text := range map[sdk.Type]string{
		sdk.TypeBool: "false", sdk.TypeInt: "-12", sdk.TypeDecimal: "12.50", sdk.TypeFloat: "1.50", sdk.TypeDate: "2026-01-31",
		sdk.TypeTime: "08:30:00", sdk.TypeTimestamp: "2026-01-05 08:30:00", sdk.TypeTimestampTZ: "2026-01-05T08:30:00.5+08:00",
	} {
		if n := testing.AllocsPerRun(10, func() {
			c.Reset()
			_, _ = c.To(sdk.Text(text), typ)
		}); n > 0 {
			t.Errorf("%s %q: %v allocations", typ, text, n)
		}
	}
}
