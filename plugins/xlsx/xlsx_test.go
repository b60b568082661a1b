package xlsx

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) { rt.Main(m) }

func TestRoundTrip(t *testing.T) {
	rt.RoundTrip(t, Format(), Parse(), nil, sdktest.Settings{"keep_empty": true})
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// workbook has excelize write rows to Sheet1 from a corner, and then make other changes.
func workbook(t testing.TB, corner string, rows [][]any, change func(*excelize.File)) string {
	f := excelize.NewFile()
	defer f.Close()
	column, line, _ := excelize.CellNameToCoordinates(corner)
	for i, row := range rows {
		must(t, f.SetSheetRow("Sheet1", fmt.Sprint(columnLetters(column), line+i), &row))
	}
	if change != nil {
		change(f)
	}
	data, err := f.WriteToBuffer()
	must(t, err)
	return data.String()
}

func TestSerialNumbers(t *testing.T) {
	const noon = "a:timestamp\ntimestamp:2024-01-01T12:00:00"
	var cases []rt.Case
	for _, c := range []struct {
		serial float64
		format any
		is1904 bool
		want   string
	}{
		{45292.5, 22, false, noon}, {45292.5, `yyyy"年"m"月"d"日"`, false, noon}, {43830.5, 22, true, noon}, {45292.5, "h:mm", false, noon},
		{45292, 31, false, "a:date\ndate:2024-01-01"}, {1, 14, false, "a:date\ndate:1900-01-01"}, {1.5, "[h]:mm", false, "a:time\ntime:36:00:00"},
		{45292, `[Red]0.0" days"`, false, "a:decimal\ndecimal:45292"}, {0.25, "0%", false, "a:decimal\ndecimal:0.25"},
		{60, 14, false, "a:text\n" + `aside line 2 [a] text:"60": the cell is shown as a date, but 60 is no day of the calendar`},
	} {
		file := workbook(t, "A1", [][]any{{"a"}, {c.serial}}, func(f *excelize.File) {
			var style excelize.Style
			if code, custom := c.format.(string); custom {
				style.CustomNumFmt = &code
			} else {
				style.NumFmt, _ = c.format.(int)
			}
			id, err := f.NewStyle(&style)
			must(t, err, f.SetCellStyle("Sheet1", "A2", "A2", id), f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &c.is1904}))
		})
		cases = append(cases, rt.Case{Name: fmt.Sprint(c.serial, c.format), File: file, Want: c.want})
	}
	rt.Run(t, Parse(), cases)
}

func TestWorkbooks(t *testing.T) {
	const want = "id:int name:text\n" + `int:1 text:"999999999999999123"` + "\n" + `int:2 text:"00042"`
	rows := [][]any{{"id", "name"}, {1, "999999999999999123"}, {}, {2, "00042"}}
	beside := func(name string, hidden bool, row ...any) string {
		return workbook(t, "A1", rows, func(f *excelize.File) {
			_, err := f.NewSheet(name)
			must(t, err, f.SetSheetRow(name, "A1", &row), f.SetSheetVisible(name, !hidden))
		})
	}
	plain := workbook(t, "A1", rows, nil)
	rt.Run(t, Parse(), []rt.Case{
		{Name: "plain", File: plain, Want: want},
		{Name: "nothing", File: workbook(t, "A1", nil, nil)},
		{Name: "title and margin", File: workbook(t, "C2", slices.Concat([][]any{{"Readings"}}, rows), nil), Want: want},
		{Name: "empty sheet", File: beside("Other", false), Want: want},
		{Name: "hidden sheet", File: beside("Other", true, "x"), Want: want},
		{Name: "notes", Settings: rt.Types("id", "int"), File: beside("Notes", false, "x"), Want: want},
		{Name: "named", Settings: sdktest.Settings{"sheet": "sheet1"}, File: beside("Notes", false, "x"), Want: want},
		{Name: "named loosely", Settings: sdktest.Settings{"sheet": "Sheet_ 1"}, File: beside("Notes", false, "x"), Want: want},
		{Name: "doubtful", File: beside("Notes", false, "x"), Want: `refused: several sheets hold rows: set sheet to one of "Sheet1", "Notes", or to "*" for all`},
		{Name: "misnamed", Settings: sdktest.Settings{"sheet": "May"}, File: plain, Want: `refused: there is no sheet "May": set sheet to one of "Sheet1"`},
		{Name: "too large", Settings: sdktest.Settings{"max_unpacked": 1024}, File: plain, Want: "refused: the workbook unpacks to more than the limit of 1.0 KiB: raise max_unpacked if it is sound"},
		{Name: "cut short", File: plain[:900], Want: "refused: the workbook is cut short or damaged"},
		{Name: "xls", File: "\xd0\xcf\x11\xe0", Want: "refused: the file is an old .xls workbook, or has a password: save it as .xlsx with none"},
	})
}

// withSheet returns a workbook whose only sheet has the given rows, as XML.
func withSheet(t testing.TB, rows string) []byte {
	data, _ := rt.Format(t, Format(), nil, sdk.Table{Name: "t"})
	from, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	for _, f := range from.File[1:] {
		must(t, to.Copy(f))
	}
	w, err := to.CreateHeader(&zip.FileHeader{Name: sheetPart(1)})
	must(t, err)
	_, err = io.WriteString(w, `<worksheet><sheetData><row><c t="str"><v>a</v></c></row>`+rows+"</sheetData></worksheet>")
	must(t, err, to.Close())
	return out.Bytes()
}

func TestCells(t *testing.T) {
	var cases []rt.Case
	for cell, want := range map[string]string{
		`<c><v>7.0999999999999996</v></c>`: "a:decimal\ndecimal:7.1",
		`<c><v>1.5E-3</v></c>`:             "a:decimal\ndecimal:0.0015",
		`<c><v>9007199254740993</v></c>`:   "a:int\nint:9007199254740993",
		`<c><f>1+1</f><v>2</v></c>`:        "a:int\nint:2",
		`<c t="b"><v>1</v></c>`:            "a:bool\nbool:true",
		`<c t="e"><v>#N/A</v></c>`:         "a:text",
		`<c t="e"><v>#REF!</v></c>`:        "a:text\n" + `aside line 2 [a] text:"#REF!": the cell holds the error #REF!; list it in nulls to read it as null`,
		`<c><f>1+1</f></c>`:                "a:text\naside line 2 [a] null: the cell has a formula with no stored result: open the workbook in a spreadsheet and save it",
		`<c t="s"><v>7</v></c>`:            `refused: sheet "t": line 2: the workbook is damaged: it has no shared text "7"`,

		`<c t="inlineStr"><is><r><t>東</t></r><r><rPr><b/></rPr><t>京_x000D__xD83D__xDE80_</t></r><rPh><t>トウ</t></rPh></is></c>`: "a:text\n" + `text:"東京\r🚀"`,
	} {
		cases = append(cases, rt.Case{Name: cell, Settings: sdktest.Settings{"nulls": []string{"#N/A"}}, File: string(withSheet(t, "<row>"+cell+"</row>")), Want: want})
	}
	rt.Run(t, Parse(), cases)
	if r := rt.Once(t, Parse(), nil, withSheet(t, `<row><c r="XFE2"/></row>`)); !errors.Is(r.Err, records.ErrTooWide) {
		t.Errorf("past the last column: %v", r.Err)
	}
}

func TestSharedTextsSpillToDisk(t *testing.T) {
	rows := [][]any{{"a"}}
	for i := range 100 {
		rows = append(rows, []any{strings.Repeat("x", i%37) + fmt.Sprint(i%60)})
	}
	file := []byte(workbook(t, "A1", rows, nil))
	want := rt.Once(t, Parse(), nil, file)
	defer func(was int) { spillAt = was }(spillAt)
	spillAt = 100
	if got := rt.Once(t, Parse(), nil, file); got.String() != want.String() || len(got.Rows) != 100 {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAnotherLibraryReadsTheWorkbook(t *testing.T) {
	values := []sdk.Value{
		sdk.Text("=1+1"), sdk.Text("00042"), sdk.Text(" a\r\x1b<"), sdk.Int(999999999999999123), sdk.Int(42), sdk.Raw(sdk.TypeDecimal, []byte("12.50")),
		sdk.Raw(sdk.TypeDate, []byte("2026-01-05")), sdk.Raw(sdk.TypeTimestamp, []byte("2024-01-01T12:00:00")), sdk.Null(), sdk.Bool(true),
	}
	table := sdk.Table{Name: "a/b&c"}
	for i := range values {
		table.Columns = append(table.Columns, sdk.Column{Name: fmt.Sprint("c", i)})
	}
	long := slices.Clone(values)
	long[1] = sdk.Text(strings.Repeat("🚀", 16384))
	data, aside := rt.Format(t, Format(), nil, table, sdk.Row{Values: long}, sdk.Row{Values: values})
	if len(aside) != 1 || aside[0].Column != "c1" {
		t.Errorf("%d rows are set aside, want the one that is too long", len(aside))
	}
	f, err := excelize.OpenReader(bytes.NewReader(data))
	must(t, err)
	defer f.Close()
	rows, err := f.GetRows("a_b&c")
	must(t, err)
	if want := []string{"=1+1", "00042", " a\r\x1b<", "999999999999999123", "42", "12.50", "2026-01-05", "2024-01-01 12:00:00", "", "TRUE"}; len(rows) != 2 || !slices.Equal(rows[1], want) {
		t.Errorf("got %q, want %q", rows, want)
	}
	for cell, text := range map[string]bool{"A2": true, "B2": true, "D2": true, "E2": false, "G2": false} {
		kind, _ := f.GetCellType("a_b&c", cell)
		if formula, _ := f.GetCellFormula("a_b&c", cell); (kind == excelize.CellTypeInlineString) != text || formula != "" {
			t.Errorf("%s has type %d and formula %q", cell, kind, formula)
		}
	}
}

func TestAFullSheetGoesOnInAnother(t *testing.T) {
	defer func(was int) { maxRows = was }(maxRows)
	maxRows = 3
	var rows []sdk.Row
	for i := range int64(5) {
		rows = append(rows, sdk.Row{Values: []sdk.Value{sdk.Int(i)}})
	}
	data, _ := rt.Format(t, Format(), nil, sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "a"}}}, rows...)
	r := rt.Parse(t, Parse(), sdktest.Settings{"sheet": "*"}, data)
	if r.String() != "a:int\nint:0\nint:1\nint:2\nint:3\nint:4" || r.Table.Name != "t (3)" || r.Rows[4].Number != 5 || r.Rows[4].Line != 2 {
		t.Errorf("table %q: %s", r.Table.Name, r)
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(`<row r="4"><c r="A4" s="4"><v>45292.5</v></c><c s="3"><v>-0.5</v></c><c t="inlineStr"><is><t>_x0041_</t></is></c></row><row><c><v>-0</v></c></row>`)
	f.Add(`<row><c s="7"><v>1</v></c></row><row><c r="B3"><f/><v>0.30000000000000004</v></c></row></sheetData><mergeCell ref="A2:A4"/><sheetData>`)
	f.Fuzz(func(t *testing.T, rows string) {
		file := withSheet(t, rows)
		rt.Parse(t, Parse(), nil, file)
		rt.Parse(t, Parse(), sdktest.Settings{"merged": "fill", "header_rows": 2}, file)
		rt.Parse(t, Parse(), sdktest.Settings{"merged": "fill", "header": false, "types": map[string]string{"column_1": "text"}}, file)
	})
}
