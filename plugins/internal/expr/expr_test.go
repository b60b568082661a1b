package expr

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var testScope = map[string]json.RawMessage{
	"var.limit": []byte(`7.10`), "var.none": []byte(`null`), "local.key": []byte(`"hunter2-secret"`), "to.name": []byte(`"east"`),
	"local.codes": []byte(`{"a": "Alpha", "b": "Beta"}`), "local.shops": []byte(`{"east": [1, 2], "west": []}`),
}

// sample returns a run's table and the values of an update.
func sample() (*sdk.Rows, []sdk.Value) {
	run := &sdk.Rows{Table: sdk.Table{Name: "t"}, File: &sdk.File{Name: "in/a.csv"}}
	var values []sdk.Value
	add := func(name string, t sdk.Type, text string) {
		column := sdk.Column{Name: name}
		if known(t) {
			column.Type = t
		}
		run.Table.Columns, values = append(run.Table.Columns, column), append(values, typed(t, text))
	}
	add("n", sdk.TypeInt, "2")
	add("unit price", sdk.TypeDecimal, "7.10")
	add("f", sdk.TypeFloat, "0.1")
	add("tiny", sdk.TypeFloat, "1e-07")
	add("nan", sdk.TypeDecimal, "NaN")
	add("s", sdk.TypeText, "a")
	add("数量", sdk.TypeText, "\uf900e\u0301")
	add("gbk", sdk.TypeText, "\xb1\xa8")
	add("blob", sdk.TypeBytes, "\x00\xff")
	add("d", sdk.TypeDate, "2024-01-31")
	add("zero", sdk.TypeDate, "0000-00-00")
	add("ts", sdk.TypeTimestamp, "2026-01-05T08:30:15.25")
	add("tz", sdk.TypeTimestampTZ, "2026-01-05T08:30:00+08:00")
	add("doc", sdk.TypeJSON, ` {"a": [1.10, "x\n", null, {"b": true}], "big": 12345678901234567890}`)
	add("nothing", sdk.TypeNull, "")
	add("gone", sdk.TypeAbsent, "")
	return run, values
}

func evaluate(source string, run *sdk.Rows, values []sdk.Value) (sdk.Value, error) {
	p, err := Compile(sdk.Expr{Source: source, Scope: testScope}, convert.Options{})
	if err != nil {
		return sdk.Value{}, err
	}
	b, err := p.Bind(run.Table)
	if err != nil {
		return sdk.Value{}, err
	}
	e, _ := NewEvaluator(convert.Options{})
	e.Enter("station", run)
	e.Start(sdk.OpUpdate, 12)
	return b.Eval(e, values)
}

// results checks lines of the form "SOURCE => RESULT", or "SOURCE => ! PART OF AN ERROR".
func results(t *testing.T, lines string) {
	t.Helper()
	run, values := sample()
	for line := range strings.SplitSeq(strings.TrimSpace(lines), "\n") {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		v, err := evaluate(source, run, values)
		got := sdktest.Show([]sdk.Value{v})
		if part, fails := strings.CutPrefix(want, "! "); fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || got != want) {
			t.Errorf("%s = %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestNamesAndLiterals(t *testing.T) {
	results(t, `
		row["unit price"] => decimal:7.10
		row.Unit_Price => decimal:7.10
		row[to.name == "east" ? "n" : "s"] => int:2
		row.missing => ! there is no column "missing" among "n", "unit price"
		lookup(row, "missing", 5) + lookup(row, "n", 5) => int:7
		"${meta.origin} ${meta.table} ${meta.op} ${meta.file}:${meta.line}" => text:"station t update in/a.csv:12"
		var.limit => decimal:7.10
		007 + 1.50e2 => decimal:157
		12345678901234567890.0123456789 => decimal:12345678901234567890.0123456789
		"${row.n}" => text:"2"
		"%{ if row.n > 1 }many%{ else }one%{ endif } $${x}" => text:"many ${x}"
		"${row.blob}" => ! is not text
		row.数量 == "\uf900e\u0301" => bool:true
		"\\u0041\U0001F680\ue000000041" => text:"\\u0041🚀\ue000000041"
		local.codes[row.s] => text:"Alpha"
		local.codes["${row.s}x"] => ! there is no text "ax" among the keys ["a" "b"]
		lookup(local.codes, "${row.s}x", "other") => text:"other"
		lookup(local.codes, row.nothing, "other") => text:"other"
		contains(local.shops[to.name], row.n) => bool:true
		[row.d, 1][0] => date:2024-01-31
		row.doc.a[0] => decimal:1.10
		row.doc.a[1] => text:"x\n"
		row.doc.a[3].b => bool:true
		row.doc.big => decimal:12345678901234567890
		row.doc.a[9].c => null
		row.s.x => ! jsondecode()
		{ id = row.n, "p" = [row["unit price"], row.d, null] } => json:{"id":2,"p":[7.10,"2024-01-31",null]}`)
}

func TestLiteralsAreNotNormalised(t *testing.T) {
	run, values := sample()
	for _, source := range []string{"row.数量 == \"\uf900e\u0301\"", "trimspace(<<-E\n  \uf900e\u0301\n  E\n) == row.数量"} {
		if v, err := evaluate(source, run, values); err != nil || !v.Bool() {
			t.Errorf("%q = %v, %v", source, v, err)
		}
	}
}

func TestOperators(t *testing.T) {
	results(t, `
		1.1 * 3 == 3.3 => bool:true
		row["unit price"] - 7 => decimal:0.10
		7 / row.n => decimal:3.5
		1000 / 10 => decimal:100
		0 / 10.0 => decimal:0
		2 / 3 => decimal:0.6666666666666666666666666666666667
		-7 % row.n => int:-1
		9223372036854775807 + row.n => decimal:9223372036854775809
		-9223372036854775807 - 1 => int:-9223372036854775808
		-(-9223372036854775807 - 1) => decimal:9223372036854775808
		-0.0 => decimal:0.0
		row.f + 0.2 => float:0.30000000000000004
		row.f == 0.10 && row.tiny == 0.0000001 && row.tiny < row.f => bool:true
		row.f * 1e308 * 1e308 => ! out of the range
		1 / (row.n - 2) => ! division by zero
		row.nan + 1 => ! not a finite number
		row.nan > 0 => ! NaN
		row.nan == row.nan && row.nan != 1 => bool:true
		row.s > 1 => ! cannot compare text "a" with int 1
		row.s == 1 => ! cannot compare
		row.s + 1 => ! text "a" is not a number
		row.s && true => ! is not true or false
		row.d < "2024/2/1" && row.d == "2024-01-31" && row.d < "2024-01-31 00:00:01" && row.d < row.ts => bool:true
		row.zero < row.d && todate("-0043-03-15") < row.zero && todate("infinity") > row.d => bool:true
		totime("-1:00") < "00:30" && totime("100:00") > "99:00" && totime("08:00:00.5") > "08:00" => bool:true
		row.tz == "2026-01-05T00:30:00Z" => bool:true
		row.tz > row.ts => ! set zone
		row.d > row.s => ! "a" is not a timestamp`)
}

func TestNullAndAbsent(t *testing.T) {
	results(t, `
		row.nothing + 1 => null
		row.nothing == 1 => null
		row.nothing == row.nothing => null
		!(row.nothing > 1) => null
		row.nothing == null && null != row.n && row.nothing == var.none => bool:true
		row.nothing && false => bool:false
		row.nothing && true => null
		true && row.nothing => null
		row.nothing || true => bool:true
		false || row.nothing => null
		row.nothing > 1 ? "yes" : "no" => text:"no"
		"a${row.nothing}" => null
		upper(row.nothing) => null
		coalesce(row.nothing, row.s, 1 / 0) => text:"a"
		nullif(row.s, "", "a") => null
		nullif(row.n, 3) => int:2
		contains([1, 2.0], row.n) => bool:true
		contains(["a"], row.nothing) => null
		contains(["a", null], row.nothing) => bool:true
		contains(["b", null], row.s) => bool:false
		contains(["2"], row.n) => ! cannot compare
		try(toint(row.s), 0) => int:0
		can(toint(row.s)) => bool:false
		can(toint(row.nothing)) => null
		row.n == 2 || 1 / 0 > 1 => bool:true
		row.gone == null => ! does not carry
		try(row.gone, 1) => ! does not carry
		coalesce(row.gone, 1) => ! does not carry
		row.gone > 1 && true => ! does not carry
		row.gone > 1 && row.n == 3 => bool:false`)
}

func TestMistakesNeedNoTable(t *testing.T) {
	for source, want := range map[string]string{
		``:                                  "empty",
		`row.a >`:                           "line 1, column 8",
		`uper(row.a)`:                       "did you mean upper?",
		`now()`:                             "no clock",
		`upper(row.a, 1)`:                   "upper takes 1 argument, not 2",
		`try(substr(row.a), 1)`:             "2 to 3 arguments, not 1",
		`matches(row.a, "(")`:               "missing closing )",
		`matches("^a", row.a)`:              "argument 2, the pattern,",
		`regexreplace(row.a, "(a)", "$1x")`: `no group "1x"`,
		`upper(row.a) > 1`:                  "cannot compare text with int",
		`abs("1")`:                          "is not a number",
		`row.a > 1 / 0`:                     "division by zero",
		`meta.name`:                         `"file" "line" "op" "origin" "table"`,
		`ph`:                                "a column is row.ph",
		`[for x in row.a : x]`:              `no "for"`,
		`max(row.a, [1]...)`:                "spread",
		`contains("abc", row.a)`:            "strcontains()",
		`dateadd(row.a, 1, "fortnight")`:    "is not year",
		`strftime("YYYY", row.a)`:           "has no field",
		`strptime("%d.%m", row.a)`:          "has no year",
		`inzone(row.a, "Local")`:            "is not a name",
		`hmac_sha256("", row.a)`:            "key is empty",
		`hmac_sha256(row.a, local.key)`:     "argument 1, the key",
		`toint(local.key)`:                  `"${local.key}" is not an int`,
		`1e99999`:                           "exponent",
		`{a = 1, a = 2}`:                    "twice",
		strings.Repeat("(", maxSource+1):    "longer than 64 KiB",
	} {
		if _, err := Compile(sdk.Expr{Source: source, Scope: testScope}, convert.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %v; want %q", source, err, want)
		}
	}
}

func TestErrorsNameTheColumnButNoSecret(t *testing.T) {
	run, values := sample()
	_, err := evaluate(`row.f > 0 && row.n == local.key`, run, values)
	if fault, ok := errors.AsType[*Error](err); !ok || fault.Column != "n" || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %#v: %v", fault, err)
	}
}

func TestResultsAreBounded(t *testing.T) {
	results(t, `
		padleft(row.s, 9223372036854775807) => ! larger than a record
		padleft("", 60000000, "数") => ! larger than a record
		replace(padleft(row.s, 10000), " ", padleft("", 10000)) => ! larger than a record
		regexreplace(padleft(row.s, 100000), ".+", replace(padleft("", 1000), " ", "$0")) => ! larger than a record
		try(strlen(padleft("", 100000)), 0) => int:100000
		pow(row.n, 9223372036854775807) => ! up to 10000 digits
		round(1.5, 99999999999) => ! up to 10000 digits
		dateadd(row.d, 9223372036854775807, "days") => ! outside the years`)
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		`row["unit price"] * 1.1 / row.n % 3 >= var.limit || !(row.s != null)`, `"a${row.doc.a[1]}%{ if true }é%{ endif }"`, "<<-E\n é\n E\n",
		`{a = [row, meta]}.a.0.n`, `row.doc.*.a`, `contains(local.shops["east"], -row.f) ? row.tz : null`,
	} {
		f.Add(seed)
	}
	arguments := []string{"row.s", "row.n", "row.nan", "row.tz", "row.zero", "row.doc", "row.gbk", `"%Y"`, `"day"`, "null", "-1", "[]"}
	for name, fn := range functions {
		for shift := range arguments {
			var list []string
			for i := range fn.params {
				list = append(list, arguments[(shift+i*(shift+1))%len(arguments)])
			}
			f.Add(name + "(" + strings.Join(list, ", ") + ")")
		}
	}
	run, values := sample()
	f.Fuzz(func(t *testing.T, source string) {
		v, err := evaluate(source, run, values)
		if err != nil {
			return
		}
		if err := v.Check(); err != nil || v.Type() == sdk.TypeAbsent {
			t.Fatalf("%s gives a malformed %s: %v", source, v.Type(), err)
		}
		if again, err := evaluate(source, run, values); err != nil || !again.Equal(v) {
			t.Fatalf("%s gives %v, then %v, %v", source, v, again, err)
		}
	})
}
