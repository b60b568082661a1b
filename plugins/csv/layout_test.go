package csv

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// texts is the result of a file of text. Each line has its fields separated by bars, and "~" is null.
func texts(header string, rows ...string) string {
	lines := []string{strings.ReplaceAll(header, "|", ":text ") + ":text"}
	for _, row := range rows {
		var values []string
		for field := range strings.SplitSeq(row, "|") {
			values = append(values, strings.Replace(fmt.Sprintf("text:%q", field), `text:"~"`, "null", 1))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	return strings.Join(lines, "\n")
}

func TestHeadersOfSeveralRows(t *testing.T) {
	two, units := sdktest.Settings{"header_rows": 2}, sdktest.Settings{"skip_rows": 1}
	const tall = "site,results,,depth\n,ph,tp,\nS1,7,1,2\n"
	want := texts("site|results_ph|results_tp|depth", "S1|7|1|2")
	rt.Run(t, Parse(), []rt.Case{
		{Name: "two", Settings: two, File: tall, Want: want},
		{Name: "three", Settings: sdktest.Settings{"header_rows": 3}, File: "k,a,,,b\n,x,,y,\n,1st,2nd,1st,z\n1,2,3,4,5\n", Want: texts("k|a_x_1st|a_x_2nd|a_y_1st|b_z", "1|2|3|4|5")},
		{Name: "units in the names", Settings: two, File: "site,ph,tp\n,,mg/L\nS1,7,1\n", Want: texts("site|ph|tp_mg/L", "S1|7|1")},
		{Name: "group alone", Settings: two, File: ",results,\nsite,ph,tp\nS1,7,1\n", Want: texts("site|results_ph|results_tp", "S1|7|1")},
		{Name: "blank second row", Settings: two, File: "a,b\n,\n1,2\n", Want: texts("a|b", "1|2")},
		{Name: "title", Settings: two, File: "May\n" + tall, Want: "refused: line 1: this may be a title or the header's first row: set header_line to the line where the header starts"},
		{Name: "title and line", Settings: rt.With(two, "header_line", 2), File: "May\n" + tall, Want: want},
		{Name: "title and key", Settings: rt.With(two, "key", []string{"Results PH"}), File: "May\n" + tall, Want: want},
		{Name: "units", Settings: units, File: "May\na,b\n\"m\ns\",kg\n1,2\n3,4\n", Want: texts("a|b", "1|2", "3|4")},
		{Name: "blank units", Settings: units, File: "a,b\n,\n1,2\n", Want: texts("a|b", "1|2")},
		{Name: "no units, no rows", Settings: units, File: "a,b\n", Want: texts("a|b")},
		{Name: "no header", Settings: rt.With(units, "header", false), File: "logger 5\n1;2\n", Want: texts("column_1|column_2", "1|2")},
		{Name: "all", Settings: sdktest.Settings{"header_rows": 2, "skip_rows": 60, "columns": []string{"a", "b"}}, File: strings.Repeat("x,y\n", 62) + "1,2\n", Want: texts("a|b", "1|2")},
	})
}

func TestOrdinaryFilesNeedNoSetting(t *testing.T) {
	rt.Run(t, Parse(), []rt.Case{
		{Name: "a name twice", File: "sum;cur;rest;cur;cur_2;cur\n1;2;3;4;5;6\n", Want: texts("sum|cur|rest|cur_3|cur_2|cur_4", "1|2|3|4|5|6")},
		{Name: "the key twice", Settings: sdktest.Settings{"key": []string{"ID"}}, File: "id,a,id\n",
			Want: `refused: line 1: the header names "id" twice: set columns to name them, header_rows if it has several rows, or header_line if it is not the header`},
		{Name: "rows that start with a hash", File: "#,b\n#1,x\n#2,y\nall,2\n", Want: texts("#|b", "#1|x", "#2|y", "all|2")},
		{Name: "a short table", File: "Report\nStation 5\nid, ph\n1, 7\n", Want: texts("id|ph", "1|7")},
		{Name: "indented text", File: "a\tb\n1\t\"steps:\n\tdo this\"\n", Want: texts("a|b", "1|steps:\n\tdo this")},
		{Name: "two titles", File: "Readings\nMay\na, b\n1, 2\n3, 4\nend\n",
			Want: texts("a|b", "1|2", "3|4") + "\n" + `aside line 6 [] text:"end" null: the row has only 1 of the header's 2 fields; pad = true fills such rows with nulls`},
	})
}

func TestDoubtfulHeadersAreRefused(t *testing.T) {
	const list = "address\nMill Lane\nOld Farm, Northfield\nHigh Street, 12\n"
	const twice = " twice, and the row below has no number or date: set header_line if this is the whole header, header_rows if it has more rows, or header = false"
	const short = " null: the row has only 1 of the header's 2 fields; pad = true fills such rows with nulls"
	remarks, first := strings.Repeat("# note\n", 60)+"a;b\n1;2\n", sdktest.Settings{"header_line": 1}
	rt.Run(t, Parse(), []rt.Case{
		{Name: "remarks", File: remarks,
			Want: `refused: line 1: every row in which the header is looked for starts with "#": set comment = "#" to skip such lines, or header_line if they are rows`},
		{Name: "remarks and comment", Settings: sdktest.Settings{"comment": "#"}, File: remarks, Want: texts("a|b", "1|2")},
		{Name: "a table of hashes", File: "#,b\n" + strings.Repeat("#1,x\n", 60), Want: texts("#|b", slices.Repeat([]string{"#1|x"}, 60)...)},
		{Name: "a list", File: list, Want: "refused: line 3: this may be a header below a title, or a value in a file of one column: set header_line to 3 or to 1"},
		{Name: "no list", Settings: sdktest.Settings{"header_line": 3}, File: list, Want: texts("Old Farm|Northfield", "High Street|12")},
		{Name: "two footers", File: "Report\nMay\na, b\nx, 1\ny, 2\nend\nbye\n",
			Want: texts("a|b", "x|1", "y|2") + "\n" + `aside line 6 [] text:"end"` + short + "\n" + `aside line 7 [] text:"bye"` + short},
		{Name: "two rows of names", File: "site,up,down,up,down\n,ph,ph,nh3,nh3\nS1,1,2,3,4\n", Want: `refused: line 1: the header names "up"` + twice},
		{Name: "no header", File: "Ann,Paris,Ann\nBob,Rome,Cy\n", Want: `refused: line 1: the header names "Ann"` + twice},
		{Name: "placed", Settings: first, File: "a,b,a\nx,y,z\n", Want: texts("a|b|a_2", "x|y|z")},
		{Name: "blank", Settings: rt.With(first, "header_rows", 2), File: ",\nsite,ph\nS1,7\n", Want: "refused: line 1: header_line names a line with no names, " +
			"and the next row is on line 2: set header_line to where the header starts, and count header_rows and skip_rows from there"},
	})
}

func TestDialects(t *testing.T) {
	const stray = "a\tb\n1\t\"x\n2\t12\"\n"
	escaped := sdktest.Settings{"escape": `\`}
	rt.Run(t, Parse(), []rt.Case{
		{Name: "comments", Settings: sdktest.Settings{"comment": "//"}, File: "// it's \"open, a;b\r\na,b\n//x\n1,\"\n//kept\"\n/,2\n//", Want: texts("a|b", "1|\n//kept", "/|2")},
		{Name: "doubtful quotes", File: stray + "3\t\"y\nz\"\n", Want: texts("a|b", "3|y\nz") + "\n" +
			`aside line 2 [] text:"1" text:"x\n2\t12": lines 2 to 3 may be one row with a field in quotes, or a row each: set quote to "\"" or to ""`},
		{Name: "no quotes", Settings: sdktest.Settings{"quote": ""}, File: stray, Want: texts("a|b", `1|"x`, `2|12"`)},
		{Name: "quotes", Settings: sdktest.Settings{"quote": `"`}, File: stray, Want: texts("a|b", "1|x\n2\t12")},
		{Name: "apostrophes", Settings: sdktest.Settings{"quote": "'"}, File: "a,b\n'x,''y',\"\n", Want: texts("a|b", `x,'y|"`)},
		{Name: "escapes", Settings: escaped, File: "a,b\nx\\,y\\\nz,\"q\\\"\"\"\\\\\"\n\\N,\\\\N\\t\n", Want: texts("a|b", "x,y\nz|q\"\"\\", "~|\\N\t")},
		{Name: "no escape", Settings: escaped, File: "a,b\nC:\\data,1\n2,\\", Want: texts("a|b") + "\n" +
			`aside line 2 [a] text:"C:\\data" text:"1": "\\d" is no escape; the escape character itself is written twice` + "\n" +
			`aside line 3 [b] text:"2" text:"\\": the file ends with the escape character`},
	})
}

func TestNotations(t *testing.T) {
	money := rt.With(rt.Types("n", "decimal"), "currency", []string{"$", "US$", "€", "元"})
	dated := func(t, pattern string) sdktest.Settings {
		return rt.With(rt.Types("d", t), "date_formats", map[string]string{"D": pattern})
	}
	rt.Run(t, Parse(), []rt.Case{
		{Name: "signs", Settings: money, File: "n\tt\n$1,234\t$\n-US$ 5.25\t\n($7)\t\n8元\t\n1$2\t\n",
			Want: "n:decimal t:text\n" + `decimal:1234 text:"$"` + "\ndecimal:-5.25 null\ndecimal:-7 null\ndecimal:8 null\n" +
				`aside line 6 [n] text:"1$2" null: "1$2" is not a decimal; list its sign in currency to drop it`},
		{Name: "a point after letters", Settings: rt.With(rt.Types("n", "decimal"), "currency", []string{"Rs", "kr", "kr.", "$"}), File: "n\nRs.500\nkr.500\n$.5\n",
			Want: "n:decimal\ndecimal:500\ndecimal:0.5\n" +
				`aside line 2 [n] text:"Rs.500": the mark after Rs in "Rs.500" may end the sign or start a fraction: list "Rs." in currency if it ends the sign`},
		{Name: "marks behind signs", Settings: money, File: "n;t\n1.234 €;\n7,5\u00a0€;\n", Want: "n:decimal t:text\ndecimal:1234 null\ndecimal:7.5 null"},
		{Name: "date", Settings: dated("date", "%d%m%y"), File: "d,t\n050126,\n ,x\n2026-01-05,\n",
			Want: "d:date t:text\ndate:2026-01-05 null\n" + `null text:"x"` + "\n" + `aside line 4 [d] text:"2026-01-05" null: "2026-01-05" is not a date of the form "%d%m%y", which date_formats gives`},
		{Name: "zone", Settings: rt.With(dated("timestamptz", "%Y%j %H%M"), "zone", "+08:00"), File: "d\n2026032 0830\n", Want: "d:timestamptz\ntimestamptz:2026-02-01T08:30:00+08:00"},
		{Name: "offset", Settings: dated("timestamptz", "%d/%b/%Y:%H:%M:%S %z"), File: "d\n05/Jan/2026:08:30:00 -0700\n", Want: "d:timestamptz\ntimestamptz:2026-01-05T08:30:00-07:00"},
		{Name: "time", Settings: dated("time", "%Hh%M"), File: "d\n08h30\n", Want: "d:time\ntime:08:30:00"},
	})
	aside := rt.Once(t, Parse(), rt.Types("n", "decimal"), []byte("n\n$5\n")).Aside
	if got := rt.Retry(t, Parse(), money, aside).String(); got != "n:decimal\ndecimal:5" {
		t.Errorf("the retry gives %s", got)
	}
}

func TestBadLayoutsAreRefused(t *testing.T) {
	for name, values := range map[string][]any{
		"header_rows": {-1, 11}, "skip_rows": {-1, 101}, "quote": {"ab", "x", "\n"}, "escape": {"é", " "}, "comment": {"\n"},
		"currency":     {[]string{""}, []string{"."}, []string{"-$"}},
		"date_formats": {map[string]string{"x": "%F"}, map[string]string{"d": "dd/mm/yyyy"}, map[string]string{"d": "%F %I"}, map[string]string{"d": "%F %Z"}},
	} {
		for _, value := range values {
			_, err := sdktest.Open[sdk.Parser](sdktest.NewHost(t), Parse(), rt.With(rt.Types("d", "timestamp"), name, value))
			if err == nil || !strings.Contains(err.Error(), name+":") {
				t.Errorf("%s = %q: %v", name, value, err)
			}
		}
	}
}

func TestTheWindowsEdgeChangesNothing(t *testing.T) {
	pieces := rapid.SampledFrom([]string{",", "\n", "\r", "'", `\`, "N", "n", "a", "é", "/", "//", " "})
	d := dialect{delimiter: ",", quote: '\'', escape: '\\', comment: "//"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "pieces"), "")
		want := scanAll(newScanner(strings.NewReader(text), records.Position{}, d))
		for edge := range len(text) {
			s := newScanner(strings.NewReader(text[edge:]), records.Position{}, d)
			s.Data = []byte(text[:edge])
			if got := scanAll(s); !slices.Equal(got, want) {
				t.Fatalf("with the edge at %d: got %q, want %q", edge, got, want)
			}
		}
	})
}

func TestANarrowCharsetGetsOnlyItsOwnBytes(t *testing.T) {
	table := sdk.Table{Columns: []sdk.Column{{Name: "a"}}}
	rows := []sdk.Row{{Values: []sdk.Value{sdk.Text("€")}}, {Values: []sdk.Value{sdk.Text("é")}}, {Values: []sdk.Value{sdk.Text("e")}}}
	for charset, refused := range map[string]int{"ascii": 2, "US-ASCII": 2, "latin1": 1, "iso-8859-1": 1, "iso-8859-9": 1, "tis-620": 2, "cp1252": 0, "windows-1254": 0, "iso-8859-15": 0} {
		if data, aside := rt.Format(t, Format(), sdktest.Settings{"charset": charset}, table, rows...); len(aside) != refused {
			t.Errorf("%s gives %q, and sets aside %d rows", charset, data, len(aside))
		}
	}
}
