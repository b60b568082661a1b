package json

import (
	stdjson "encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) { rt.Main(m) }

func TestRoundTrip(t *testing.T) {
	utf8 := sdktest.Settings{"charset": "utf-8"}
	rt.RoundTrip(t, Format(), Parse(), nil, utf8)
	rt.RoundTrip(t, FormatLines(), ParseLines(), nil, utf8)
}

func TestLines(t *testing.T) {
	rt.Run(t, ParseLines(), []rt.Case{
		{Name: "empty", Settings: rt.Types("a", "int")},
		{Name: "own types", File: "\ufeff" + `{"i":1,"d":1.10,"m":1,"j":[1, 2]}` + "\r\n\n" + `{"d":12345678901234567890,"m":"x","t":"\u4e2d","b":true}` + "\r" + `{"d":1e3,"t":""}`,
			Want: `i:int d:decimal m:absent j:json t:text b:bool
int:1 decimal:1.10 int:1 json:[1, 2] null null
null decimal:12345678901234567890 text:"x" null text:"中" bool:true
null decimal:1000 null null text:"" null`},
		{Name: "numbers are never in doubt", Settings: rt.With(rt.Types("N", "decimal"), "decimal_mark", ","), File: `{"n":1.234}` + "\n" + `{"n":"1.234"}`, Want: "N:decimal\ndecimal:1.234\ndecimal:1234"},
		{Name: "four nulls", Settings: rt.Types("j", "json"), File: "{}\n{\"j\":null}\n{\"j\":\"null\"}\n{\"j\":{}}", Want: "j:json\nnull\njson:null\njson:\"null\"\njson:{}"},
		{Name: "gbk", File: "{\"a\":\"\xb1\xb1\xbe\xa9\"}", Want: "a:text\ntext:\"北京\""},
		{Name: "bad lines", Settings: rt.Types("a", "int"), File: `{"z":1,"a"` + "\n" + `{"a":1}` + "\n" + `{"a":1,"a":2}` + "\n" + `{"a":1.5}` + "\n[1]\n{}{}", Want: `a:int
int:1
aside line 1 [] text:"{\"z\":1,\"a\"": the JSON is cut short
aside line 3 [] text:"{\"a\":1,\"a\":2}": member "a" comes twice
aside line 4 [a] text:"1.5": "1.5" has a fraction, which an int cannot hold
aside line 5 [] text:"[1]": the record is not a JSON object
aside line 6 [] text:"{}{}": more follows the object on its line`},
		{Name: "not lines", File: "a,b\n1,2\n", Want: `refused: line 1: the record is not a JSON object, and no record is sound; parse "jsonl" reads an object a line, and parse "json" an array of them`},
		{Name: "JSON that is all null", Settings: rt.Types("j", "json"), File: "{}\n", Want: "j:json\nnull"},
	})
}

func TestDocuments(t *testing.T) {
	const array, want = `[{"a":1},{"a":2}]`, "a:int\nint:1\nint:2"
	at := func(path string) sdktest.Settings { return sdktest.Settings{"records": path} }
	rt.Run(t, Parse(), []rt.Case{
		{Name: "empty"}, {Name: "no records", File: "[]"}, {Name: "none in a wrapper", File: `{"data":[]}`},
		{Name: "array", File: array, Want: want},
		{Name: "objects in a row", File: "{\n\"a\":1}\n{\"a\":2}", Want: want},
		{Name: "wrapper", File: `{"data":{"items":` + array + `}}`, Want: want},
		{Name: "path", Settings: at("data.items"), File: `{"items":[{}],"data":{"n":2,"items":` + array + `},"z":0}`, Want: want},
		{Name: "one record", File: `{"a":1,"b":[2]}`, Want: "a:int b:json\nint:1 json:[2]"},
		{Name: "doubtful", File: `{"n":2,"data":` + array + `}`, Want: `refused: the records may be in "data", or the document may be one: set records to "data" or "."`},
		{Name: "itself", Settings: at("."), File: `{"data":` + array + `}`, Want: "data:json\njson:" + array},
		{Name: "no such path", Settings: at("x"), File: array, Want: `refused: records names "x", which the document lacks`},
		{Name: "lines", Settings: rt.Types("a", "int"), File: "[\n{\"a\":1},\n\n{\n\"a\":\"x\"\n}]", Want: "a:int\nint:1\n" + `aside line 4 [a] text:"x": "x" is not an int`},
		{Name: "cut short", File: "[\n{\"a\":1},\n{\"a\"", Want: "refused: line 3: the JSON is cut short"},
		{Name: "syntax", File: "[{\"a\":1},\n{\n\"a\":NaN}\n]\n", Want: "refused: line 3: this is not JSON: invalid character 'N' at start of value"},
	})
}

func TestRetryKeepsNumbersExact(t *testing.T) {
	first := rt.Once(t, ParseLines(), rt.Types("a", "int"), []byte(`{"a":1.234,"b":2,"c":"x"}`))
	got := rt.Retry(t, ParseLines(), rt.With(rt.Types("a", "decimal"), "decimal_mark", ","), first.Aside).String()
	if got != "a:decimal b:int c:text\n"+`decimal:1.234 int:2 text:"x"` {
		t.Error(got)
	}
}

func TestLimits(t *testing.T) {
	long := []byte(`{"a":"` + strings.Repeat("x", sdk.MaxRecord+1<<20) + `"}`)
	for _, s := range []sdk.Service{Parse(), ParseLines()} {
		if r := rt.Once(t, s, nil, long); !errors.Is(r.Err, records.ErrTooLong) {
			t.Errorf("%s: too long: %v", s.Info().Code, r.Err)
		}
		for _, depth := range []int{300, 100_000} {
			deep := `[{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}]"
			if r := rt.Once(t, s, nil, []byte(deep)); !errors.Is(r.Err, records.ErrTooDeep) {
				t.Errorf("%s: %d deep: %.200v", s.Info().Code, depth, r.Err)
			}
		}
	}
}

func TestFormat(t *testing.T) {
	table := sdk.Table{Columns: []sdk.Column{{Name: "a"}, {Name: "b"}}}
	rows := []sdk.Row{
		{Values: []sdk.Value{sdk.Text("\xff"), {}}},
		{Values: []sdk.Value{sdk.Raw(sdk.TypeDecimal, []byte("1.10")), sdk.Null()}},
		{Values: []sdk.Value{{}, sdk.Raw(sdk.TypeJSON, []byte("[\n1]"))}},
	}
	got, aside := rt.Format(t, Format(), nil, table, rows...)
	if string(got) != "[\n{\"a\":1.10,\"b\":null},\n{\"b\":[ 1]}\n]\n" || !stdjson.Valid(got) || len(aside) != 1 {
		t.Errorf("%s with %d set aside", got, len(aside))
	}
	if got, _ := rt.Format(t, Format(), nil, table); string(got) != "[]\n" {
		t.Errorf("%s", got)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`[{"a":-0,"b":[{}]},2]`, `{"x":{"y":[{"a":"\ud800"}]}}`, "{\"a\":1e2}\r\n{\"b\":\"1,234\"\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rt.Parse(t, Parse(), nil, data)
		rt.Parse(t, ParseLines(), nil, data)
	})
}
