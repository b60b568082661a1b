package csv

import (
	"bytes"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/plugins/kit/records"
	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) { rt.Main(m) }

func encode(t *testing.T, charset, text string) string {
	t.Helper()
	c, err := charsets.Lookup(charset)
	if err == nil {
		text, err = c.NewEncoder().String(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestWaysOfSaving(t *testing.T) {
	const (
		header = "id,站名,ph,day\n"
		body   = "1,沈阳,1234.5,2026-01-05\n2,大连港,7.25,2026-01-25\n"
		clean  = header + body
		quoted = "\ufeff\"id\"" + ",站名,ph,day\n" + body
		want   = "id:int 站名:text ph:decimal day:date\n" +
			`int:1 text:"沈阳" decimal:1234.5 date:2026-01-05` + "\n" + `int:2 text:"大连港" decimal:7.25 date:2026-01-25`
	)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	types := rt.Types("id", "int", "ph", "decimal", "day", "date")
	layouts := map[string]string{
		"clean": clean, "utf-8 mark": quoted, "gb18030 mark": encode(t, "gb18030", quoted), "gbk": encode(t, "gbk", clean),
		"utf-16le mark": encode(t, "utf-16le", quoted), "utf-16be mark": encode(t, "utf-16be", quoted), "utf-32 mark": encode(t, "utf-32le", quoted),
		"utf-16le": encode(t, "utf-16le", clean), "utf-16be": encode(t, "utf-16be", clean),
		"semicolons": swap(",", ";"), "tabs": swap(",", "\t"), "bars": swap(",", "|"), "spaced": swap(",", ", "), "hint": "sep=:\r\n" + swap(",", ":"),
		"crlf": swap("\n", "\r\n"), "cr": swap("\n", "\r"), "no last line end": strings.TrimSpace(clean),
		"title": "Readings\n" + clean, "title and gap": "Readings, May\n\n" + clean, "padded title": "Readings,,,\n,,,\n" + clean,
		"details": "Exported,2026-02-01\nBy,someone\n" + clean, "groups": "Place,,Value,\n" + clean,
		"empty rows": swap("\n", "\n\n  \n,,,\n"), "last column empty": swap("\n", ",\n"), "header spaces": " id ,站名\u3000,ph , day\n" + body,
	}
	plain := rt.Parse(t, Parse(), nil, []byte(clean)).String()
	var cases []rt.Case
	for name, file := range layouts {
		cases = append(cases, rt.Case{Name: name, Settings: types, File: file, Want: want}, rt.Case{Name: name + " untyped", File: file, Want: plain})
	}
	for name, file := range map[string]string{
		"header case":    "I D,站名,pH,DAY\n" + body,
		"decimal commas": swap(",", ";", "1234.5", "1.234,5", ".", ","), "thousands": swap("1234.5", `"1,234.5"`),
		"slashes": swap("-01-05", "/1/5", "-01-25", "/1/25"), "chinese dates": swap("-01-05", "年1月5日", "-01-25", "年1月25日"),
		"day first": swap("2026-01-05", "05/01/2026", "2026-01-25", "25/01/2026"), "month first": swap("2026-01-05", "1/5/2026", "2026-01-25", "1/25/2026"),
	} {
		cases = append(cases, rt.Case{Name: name, Settings: types, File: file, Want: want})
	}
	rt.Run(t, Parse(), cases)
}

func TestCharsetsAreToldOrRefused(t *testing.T) {
	for _, c := range []struct {
		charset, text string
		told          bool
	}{
		{"gbk", "北京", true}, {"gbk", "张三", true}, {"gbk", "pH浓度", true}, {"gbk", "pH值", false}, {"gbk", "王喆和李鑫在沈阳工作", true}, {"gb18030", "数量𠀀", true},
		{"windows-1252", "Müller", true}, {"windows-1252", "Größe 5 € – “café”", true}, {"windows-1252", "São João 20 °C", true},
		{"utf-8", "Иван", true}, {"utf-8", "é", true}, {"utf-8", "ʰ", true},
		{"gbk", "状态", false}, {"big5", "台北市中正區", false}, {"shift_jis", "東京のデータ", false}, {"euc-jp", "東京のデータ", false},
		{"euc-kr", "서울 김민수", false}, {"windows-1251", "Иван Петров", false}, {"windows-1251", "ИВАН", false},
		{"windows-1250", "Wrocław", false}, {"windows-1254", "Işık", false},
	} {
		file := []byte(encode(t, c.charset, "a\n"+c.text+"\n"))
		right := fmt.Sprintf("a:text\ntext:%q", c.text)
		got := rt.Parse(t, Parse(), nil, file).String()
		if (c.told && got != right) || (!c.told && !strings.HasPrefix(got, "refused: line 2: the charset is uncertain: set charset")) {
			t.Errorf("%s in %s gives %s", c.text, c.charset, got)
		}
		if got := rt.Parse(t, Parse(), sdktest.Settings{"charset": c.charset}, file).String(); got != right {
			t.Errorf("%s with charset = %s gives %s", c.text, c.charset, got)
		}
	}
}

func TestCases(t *testing.T) {
	number, day := rt.Types("n", "decimal"), rt.Types("d", "date")
	const mark = `may have a decimal mark or a thousands mark: set decimal_mark to "." or ","`
	rt.Run(t, Parse(), []rt.Case{
		{Name: "empty"},
		{Name: "header only", File: "a,b\n", Want: "a:text b:text"},
		{Name: "long digits", File: "a,b\n999999999999999123,00042\n", Want: "a:text b:text\n" + `text:"999999999999999123" text:"00042"`},
		{Name: "open quote", File: "a,b,c\n1,\"open,5\n2,ok,6\n3,\"shut\",7\n", Want: `a:text b:text c:text
text:"2" text:"ok" text:"6"
text:"3" text:"shut" text:"7"
aside line 2 [b] text:"1" text:"\"open,5" null: a quote is left open: the next one, on line 4, does not end a field`},
		{Name: "quotes", File: "a,b\n\"x\r\n\"\"y\"\"\",5\" disk\n\"z", Want: `a:text b:text
text:"x\r\n\"y\"" text:"5\" disk"
aside line 4 [a] text:"\"z" null: a quote opens and is never closed`},
		{Name: "ragged", File: "a,b\n1,2,3\n4\n5,6\n", Want: `a:text b:text
text:"5" text:"6"
aside line 2 [] text:"1" text:"2,3": the row has 3 fields, but the header has 2
aside line 3 [] text:"4" null: the row has only 1 of the header's 2 fields; pad = true fills such rows with nulls`},
		{Name: "pad and trim", Settings: sdktest.Settings{"pad": true, "trim": true}, File: "a,b\n 4 \n", Want: "a:text b:text\ntext:\"4\" null"},
		{Name: "bad value", Settings: number, File: "a;n\n;7,1x\n", Want: "a:text n:decimal\n" + `aside line 2 [n] null text:"7,1x": "7,1x" is not a decimal`},
		{Name: "doubtful mark", Settings: number, File: "n\n\"1,234\"\n", Want: "n:decimal\n" + `aside line 2 [n] text:"1,234": "1,234" ` + mark},
		{Name: "mark set", Settings: rt.With(number, "decimal_mark", ","), File: "n\n\"1,234\"\n", Want: "n:decimal\ndecimal:1.234"},
		{Name: "mark shown later", Settings: number, File: "n;a\n1.234;\n7,5;\n", Want: "n:decimal a:text\ndecimal:1234 null\ndecimal:7.5 null"},
		{Name: "customary point", Settings: number, File: "n\n1.234\n", Want: "n:decimal\ndecimal:1.234"},
		{Name: "point among semicolons", Settings: number, File: "n;a\n1.234;\n", Want: "n:decimal a:text\n" + `aside line 2 [n] text:"1.234" null: "1.234" ` + mark},
		{Name: "mixed marks", Settings: number, File: "n\n1.234\n7.5\n\"7,5\"\n", Want: "n:decimal\ndecimal:7.5\ndecimal:7.5\n" + `aside line 2 [n] text:"1.234": "1.234" ` + mark},
		{Name: "doubtful date", Settings: day, File: "d\n01/02/2026\n", Want: "d:date\n" +
			`aside line 2 [d] text:"01/02/2026": "01/02/2026" may have the day or the month first: set date_order to "dmy" or "mdy"`},
		{Name: "nulls", Settings: rt.With(number, "nulls", []string{"NA"}), File: "a,b,c,n\nNA,\"NA\",,\"NA\"\n", Want: "a:text b:text c:text n:decimal\n" + `null text:"NA" text:"" null`},
		{Name: "quoted nulls", Settings: sdktest.Settings{"quoted_nulls": true}, File: "a,b\n\"\",\"x\"\n", Want: "a:text b:text\n" + `null text:"x"`},
		{Name: "a name among the data", Settings: rt.Types("total", "int"), File: "a,b\nx,1\nTotal,1\n", Want: `refused: types names "total", but the columns are "a", "b"`},
		{Name: "doubtful delimiter", File: "a,b;c\n1,2;3\n", Want: `refused: line 1: fields may be separated by "," or by ";": set delimiter`},
		{Name: "long delimiter", Settings: sdktest.Settings{"delimiter": "||"}, File: "a||b\nx|y||z", Want: "a:text b:text\n" + `text:"x|y" text:"z"`},
		{Name: "lone column", File: "tags\na|b|c\nd|e|f\n", Want: "tags:text\n" + `text:"a|b|c"` + "\n" + `text:"d|e|f"`},
		{Name: "unnamed index", File: ",a,b\nx,y,z\n", Want: "column_1:text a:text b:text\n" + `text:"x" text:"y" text:"z"`},
		{Name: "no header", Settings: sdktest.Settings{"header": false, "columns": []string{"a", "b"}}, File: "1,2\n", Want: "a:text b:text\n" + `text:"1" text:"2"`},
		{Name: "header line", Settings: sdktest.Settings{"header_line": 2}, File: "x,y\na,b\n", Want: "a:text b:text"},
		{Name: "twice", File: "a,a\n", Want: `refused: line 1: the header names "a" twice: set columns to name them, header_rows if it has several rows, or header_line if it is not the header`},
		{Name: "other columns", Settings: number, File: "a,b\n", Want: `refused: types names "n", but the columns are "a", "b"`},
		{Name: "no key", Settings: sdktest.Settings{"key": []string{"id"}}, File: "a\n", Want: `refused: key names "id", but the columns are "a"`},
		{Name: "workbook", File: "PK\x03\x04", Want: `refused: the file is not text: it is a zip archive or a workbook, which parse "xlsx" reads`},
		{Name: "wrong charset", Settings: sdktest.Settings{"charset": "gbk"}, File: "a\nb\n\xff\n", Want: "refused: line 3: the bytes are not gbk: set charset to the file's own"},
		{Name: "utf-8 among gbk files", Settings: sdktest.Settings{"charset": "gbk"}, File: "数量\n", Want: "数量:text"},
		{Name: "stray byte", File: "\ufeffa\n\xff\n", Want: "a:text\n" + `aside line 2 [a] text:"\xff": ` + records.ErrNotUTF8.Error()},
	})
}

func TestNullAndEmptyWhateverTheBatch(t *testing.T) {
	r := rt.Parse(t, Parse(), sdktest.Settings{"key": []string{"ID"}}, []byte("id,v\n"+strings.Repeat("1,\n", 5000)+"2,x\n3,\"\"\n"))
	if got := sdktest.Show([]sdk.Value{r.Rows[4999].Values[1], r.Rows[5000].Values[1], r.Rows[5001].Values[1]}); got != `null text:"x" text:""` {
		t.Error(got)
	}
	if last := r.Rows[5001]; last.Line != 5003 || last.Number != 5002 || r.Table.Name != "sample" || r.Table.Key[0] != "id" {
		t.Errorf("%+v in %+v", last, r.Table)
	}
}

func TestRetry(t *testing.T) {
	types := rt.Types("n", "decimal", "d", "date")
	first := rt.Once(t, Parse(), types, []byte("n;d;t\n1.234;01/02/2026;\"\"\n7,5;;\n1;2;3;4\n"))
	if again := rt.Retry(t, Parse(), types, first.Aside); len(again.Aside) != 2 || len(again.Rows) != 0 {
		t.Errorf("under the same settings: %s", again)
	}
	// The file showed that 1.234 is a thousand and more; the row alone does not.
	const want = `n:decimal d:date t:text
decimal:1234 date:2026-02-01 text:""
aside line 4 [] text:"1" text:"2" text:"3;4": the row has 4 fields, but the header has 3`
	if got := rt.Retry(t, Parse(), rt.With(types, "date_order", "dmy"), first.Aside).String(); got != want {
		t.Error(got)
	}
}

func TestLimits(t *testing.T) {
	long := bytes.Repeat([]byte("x"), sdk.MaxRecord)
	only := sdktest.Settings{"delimiter": ","}
	if r := rt.Once(t, Parse(), only, append([]byte("a\n"), long...)); r.Err != nil || len(r.Rows[0].Values[0].Bytes()) != len(long) {
		t.Errorf("at the limit: %v", r.Err)
	}
	if r := rt.Once(t, Parse(), only, append([]byte("a\nb\n\"open\n"), long...)); !errors.Is(r.Err, records.ErrTooLong) || len(r.Rows) != 1 || !strings.HasPrefix(r.Err.Error(), "line 3:") {
		t.Errorf("past the limit: %d rows, %v", len(r.Rows), r.Err)
	}
	if r := rt.Once(t, Parse(), only, bytes.Repeat([]byte(","), 1<<20)); !errors.Is(r.Err, records.ErrTooWide) {
		t.Errorf("too wide: %v", r.Err)
	}
}

type failing struct{}

func (failing) ReadAt([]byte, int64) (int, error) { return 0, io.ErrClosedPipe }

func TestAFailingDiskIsNotTheFilesFault(t *testing.T) {
	p, _ := sdktest.Open[sdk.Parser](sdktest.NewHost(t), Parse(), nil)
	if err := p.Parse(t.Context(), sdk.File{}, io.NewSectionReader(failing{}, 0, 9), nil, nil); !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, sdk.ErrBad) {
		t.Error(err)
	}
}

// readings returns a parser's run over a file of ten typed columns, and the file's size.
func readings(t testing.TB, rows int) (run func(), size int) {
	data := []byte("id,station,ph,flow,depth,day,at,ok,code,note\n")
	for i := range rows {
		data = fmt.Appendf(data, "%d,station %d,%d.%03d,%d.5,%d,2026-01-%02d,2026-03-01 08:%02d:00,true,K%d,\"calm, \"\"clear\"\"\"\n", i, i%50, i%14, i%1000, i, i%900, 1+i%28, i%60, i)
	}
	h := sdktest.NewHost(t)
	h.Env.Batch.Rows = 5000
	p, err := sdktest.Open[sdk.Parser](h, Parse(), rt.Types("id", "int", "ph", "decimal", "flow", "float", "depth", "int", "day", "date", "at", "timestamp", "ok", "bool"))
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		count := 0
		err := p.Parse(t.Context(), sdk.File{}, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil, func(r *sdk.Rows, _ []byte) error {
			count += r.Len()
			return nil
		})
		if err != nil || count != rows {
			t.Fatalf("%d rows, %v", count, err)
		}
	}, len(data)
}

func TestRowsDoNotAllocate(t *testing.T) {
	few, _ := readings(t, 10_000)
	many, _ := readings(t, 40_000)
	if more := testing.AllocsPerRun(1, many) - testing.AllocsPerRun(1, few); more > 300 {
		t.Errorf("30,000 more rows take %v more allocations", more)
	}
}

func BenchmarkParse(b *testing.B) {
	run, size := readings(b, 200_000)
	b.SetBytes(int64(size))
	for b.Loop() {
		run()
	}
}

// FuzzScan compares the scanner with encoding/csv, with the window's edge at any place.
func FuzzScan(f *testing.F) {
	f.Add("a,\"b\"\"\nc\",d\n\"\",,x\"\n", uint8(5))
	f.Fuzz(func(t *testing.T, text string, edge uint8) {
		reference := stdcsv.NewReader(strings.NewReader(text))
		reference.FieldsPerRecord = -1
		want, err := reference.ReadAll()
		if err != nil || strings.Contains(text, "\r") || len(text) > records.MaxColumns {
			return
		}
		cut := min(int(edge), len(text))
		s := newScanner(strings.NewReader(text[cut:]), records.Position{}, dialect{delimiter: ",", quote: '"'})
		s.Data = []byte(text[:cut])
		var got [][]string
		for r, err := s.Next(); err == nil; r, err = s.Next() {
			var fields []string
			for _, c := range r.Cells {
				fields = append(fields, string(c.Text))
			}
			if len(fields) > 1 || fields[0] != "" || r.Cells[0].Type != records.Bare {
				got = append(got, fields)
			}
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"T\n\na;b\r\n1,5;01/02/2026\n\"x", "\xff\xfea\x00,\x00", "sep=|\n,a,b\n\xb1\xb1,1.234,\"\"\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rt.Parse(t, Parse(), nil, data)
		rt.Parse(t, Parse(), rt.Types("a", "decimal", "b", "timestamp"), data)
		rt.Parse(t, Parse(), sdktest.Settings{"header_rows": 2, "skip_rows": 1, "comment": "#", "quote": "'", "escape": `\`}, data)
		rt.Parse(t, Parse(), sdktest.Settings{"header": false, "skip_rows": 2, "quote": "", "pad": true}, data)
	})
}
