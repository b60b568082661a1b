package xlsx

import (
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func merged(t *testing.T, rows [][]any, ranges ...string) string {
	return workbook(t, "A1", rows, func(f *excelize.File) {
		for _, r := range ranges {
			from, to, _ := strings.Cut(r, ":")
			must(t, f.MergeCell("Sheet1", from, to))
		}
	})
}

func TestLayouts(t *testing.T) {
	const columns = "site:text results_ph:int results_tp:int\n"
	const filled = columns + `text:"S1" int:7 int:1` + "\n" + `text:"S1" int:8 int:2`
	rows := [][]any{{"site", "results"}, {nil, "ph", "tp"}, {"S1", 7, 1}, {nil, 8, 2}}
	tall := merged(t, rows, "A1:A2", "B1:C1", "A3:A4")
	titled := merged(t, slices.Concat([][]any{{"Readings"}}, rows), "A1:C1", "A2:A3", "B2:C2", "A4:A5")
	two, fill := sdktest.Settings{"header_rows": 2}, sdktest.Settings{"merged": "fill"}
	both := rt.With(two, "merged", "fill")
	rt.Run(t, Parse(), []rt.Case{
		{Name: "unset", File: tall, Want: `refused: sheet "Sheet1": line 1: the rows below are all wider than this header: ` +
			"set header_rows if it has several rows, header_line if it is not the header, or columns"},
		{Name: "two rows", Settings: two, File: tall, Want: columns + `text:"S1" int:7 int:1` + "\nnull int:8 int:2"},
		{Name: "filled", Settings: both, File: tall, Want: filled},
		{Name: "title", Settings: both, File: titled, Want: `refused: sheet "Sheet1": line 1: ` +
			"this may be a title or the header's first row: set header_line to the line where the header starts"},
		{Name: "title and line", Settings: rt.With(both, "header_line", 2), File: titled, Want: filled},
		{Name: "title and types", Settings: rt.With(both, "types", map[string]string{"results_tp": "int"}), File: titled, Want: filled},
		{Name: "only what is merged spans", Settings: rt.With(both, "header_line", 1), File: merged(t, [][]any{{"r"}, {"a", "b", "c"}, {1, 2, 3}}, "A1:B1"),
			Want: "r_a:int r_b:int c:int\nint:1 int:2 int:3"},
		{Name: "merged title", Settings: fill, File: merged(t, [][]any{{"Readings"}, {"a", "b"}, {1, 2}}, "A1:B1"), Want: "a:int b:int\nint:1 int:2"},
		{Name: "a tall row is one", Settings: fill, File: merged(t, [][]any{{"a", "b"}, {1, 2}, {nil, nil}, {3}}, "A2:A3", "B2:B4"), Want: "a:int b:int\nint:1 int:2\nint:3 int:2"},
		{Name: "blank units", Settings: sdktest.Settings{"skip_rows": 1}, File: merged(t, [][]any{{"a"}, {}, {1}}), Want: "a:int\nint:1"},
		{Name: "narrow first row", Settings: sdktest.Settings{"header": false}, File: merged(t, [][]any{{1}, {2, 3}}), Want: "column_1:int column_2:int\nint:1 null\nint:2 int:3"},
	})
}

func TestTextIsReadAsItIsShown(t *testing.T) {
	var cases []rt.Case
	for _, c := range []struct {
		value         any
		format        any
		shown, stored string
	}{
		{42, "00000", "00042", "42"}, {0.25, 9, "25%", "0.25"}, {1234.5, 4, "1,234.50", "1234.5"}, {123456789012, 0, "123456789012", "123456789012"},
		{45292, "dd/mm/yyyy", "01/01/2024", "2024-01-01"}, {45292, 14, "2024-01-01", "2024-01-01"}, {1.5, 46, "36:00:00", "36:00:00"},
		{1.5, 12, "1.5", "1.5"}, {true, 0, "TRUE", "true"}, {"7", "0.00", "7", "7"},
	} {
		file := workbook(t, "B1", [][]any{{"a"}, {c.value}}, func(f *excelize.File) {
			var style excelize.Style
			if code, custom := c.format.(string); custom {
				style.CustomNumFmt = &code
			} else {
				style.NumFmt, _ = c.format.(int)
			}
			id, err := f.NewStyle(&style)
			must(t, err, f.SetCellStyle("Sheet1", "B2", "B2", id))
		})
		text := rt.Types("A", "text")
		cases = append(cases, rt.Case{Name: c.shown, Settings: rt.With(text, "as_shown", true), File: file, Want: "A:text\ntext:\"" + c.shown + `"`},
			rt.Case{Name: c.shown + " stored", Settings: text, File: file, Want: "A:text\ntext:\"" + c.stored + `"`})
	}
	rt.Run(t, Parse(), cases)
}

func TestNumbersMeanWhatTheSheetShows(t *testing.T) {
	var cases []rt.Case
	for cell, want := range map[string]string{
		`<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>`:     "a:decimal\ndecimal:0.3",
		`<c><f t="shared"/><v>-4.3999999999999995</v></c>`:    "a:decimal\ndecimal:-4.4",
		`<c><f>x</f><v>1.1000000000000003E-7</v></c>`:         "a:decimal\ndecimal:0.00000011",
		`<c><f>1/3</f><v>0.33333333333333331</v></c>`:         "a:decimal\ndecimal:0.3333333333333333",
		`<c><f>x</f><v>123456789012345.67</v></c>`:            "a:decimal\ndecimal:123456789012345.67",
		`<c><f>x</f><v>100000000000000.25</v></c>`:            "a:decimal\ndecimal:100000000000000.25",
		`<c><v>7.1000000000000000</v></c>`:                    "a:decimal\ndecimal:7.1",
		`<c><f>2^53+1</f><v>9007199254740993</v></c>`:         "a:int\nint:9007199254740993",
		`<c><v>0.30000000000000004</v></c>`:                   "a:decimal\ndecimal:0.30000000000000004",
		`<c s="7"><v>10</v></c>` /* shown with two places */ : "a:decimal\ndecimal:10",
	} {
		cases = append(cases, rt.Case{Name: cell, File: string(withSheet(t, "<row>"+cell+"</row>")), Want: want})
	}
	rt.Run(t, Parse(), cases)
}

func TestZerosAtTheEndDoNotMakeText(t *testing.T) {
	for text, number := range map[string]bool{"7.2000000000000000": true, "100.00000000000000000000": true, "7.2000000000000001": false, "1000000000000000000": false} {
		v := sdk.Raw(sdk.TypeDecimal, []byte(text))
		if cell := string(appendCell(nil, v)); strings.Contains(cell, "<v>") != number {
			t.Errorf("%s is written as %s", text, cell)
		}
		file, _ := rt.Format(t, Format(), nil, sdk.Table{Columns: []sdk.Column{{Name: "a"}}}, sdk.Row{Values: []sdk.Value{v}})
		want := text
		if number {
			want = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		if got := rt.Once(t, Parse(), rt.Types("a", "decimal"), file).String(); got != "a:decimal\ndecimal:"+want {
			t.Errorf("%s comes back as %s", text, got)
		}
	}
}

func TestAShownKeyKeepsItsDigits(t *testing.T) {
	settings := sdktest.Settings{"types": map[string]string{"id": "text"}, "key": []string{"ID"}, "as_shown": true}
	for _, c := range []struct {
		value      any
		code, want string
	}{
		{123456789012, "0.00E+00", "123456789012"}, {1.25, "0", "1.25"}, {1234, "0,", "1234"},
		{45292, "mm/yyyy", "2024-01-01"}, {42, "00000", "00042"}, {5551234, "000-0000", "555-1234"},
	} {
		file := workbook(t, "A1", [][]any{{"id"}, {c.value}}, func(f *excelize.File) {
			id, err := f.NewStyle(&excelize.Style{CustomNumFmt: &c.code})
			must(t, err, f.SetCellStyle("Sheet1", "A2", "A2", id))
		})
		if got := rt.Once(t, Parse(), settings, []byte(file)).String(); !strings.HasSuffix(got, `text:"`+c.want+`"`) {
			t.Errorf("%v as %s gives %s", c.value, c.code, got)
		}
	}
}
