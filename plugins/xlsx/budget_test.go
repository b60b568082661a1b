package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// A citing is a workbook with one shared text, whose sheets are all alike.
type citing struct {
	text, rows, columns, sheets int
	// onePart gives every sheet the same part, and mentions repeats the shared texts' relationship.
	onePart  bool
	mentions int
	// row takes the place of a row of citations.
	row string
}

func (c citing) bytes(t *testing.T) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	add := func(name, content string) {
		w, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(w, content)
		must(t, err)
	}
	header := ""
	for i := range c.columns {
		header += fmt.Sprintf(`<c t="str"><v>c%d</v></c>`, i)
	}
	if c.row == "" {
		c.row = strings.Repeat(`<c t="s"><v>0</v></c>`, c.columns)
	}
	sheets := ""
	related := strings.Repeat(`<Relationship Type="sharedStrings" Target="texts.xml"/>`, 1+c.mentions)
	for i := range max(c.sheets, 1) {
		part := i
		if c.onePart {
			part = 0
		}
		sheets += fmt.Sprintf(`<sheet name="s%d" id="%d"/>`, i, part)
		related += fmt.Sprintf(`<Relationship Id="%d" Type="worksheet" Target="%[1]d.xml"/>`, i)
		add(fmt.Sprint(i, ".xml"), "<worksheet><sheetData><row>"+header+"</row>"+strings.Repeat("<row>"+c.row+"</row>", c.rows)+"</sheetData></worksheet>")
	}
	add("_rels/.rels", `<Relationships><Relationship Type="officeDocument" Target="book.xml"/></Relationships>`)
	add("book.xml", "<workbook><sheets>"+sheets+"</sheets></workbook>")
	add("_rels/book.xml.rels", "<Relationships>"+related+"</Relationships>")
	add("texts.xml", "<sst><si><t>"+strings.Repeat("x", c.text)+"</t></si></sst>")
	must(t, archive.Close())
	return out.Bytes()
}

// parse calls emitted for each batch, and keeps none.
func (c citing) parse(t *testing.T, settings sdktest.Settings, emitted func(*sdk.Rows)) error {
	parser, err := sdktest.Open[sdk.Parser](sdktest.NewHost(t), Parse(), settings)
	must(t, err)
	data := c.bytes(t)
	return parser.Parse(t.Context(), sdk.File{Name: "a.xlsx"}, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil, func(rows *sdk.Rows, _ []byte) error {
		emitted(rows)
		return nil
	})
}

func TestRepeatedTextIsRefusedBeforeItIsCopied(t *testing.T) {
	const (
		inAll     = "with its shared texts written out, the workbook holds more than the limit of 64 MiB: raise max_unpacked"
		inLong    = "rows of over 1.0 MiB repeat more than the limit of 512 KiB of shared text: raise max_unpacked"
		mostBytes = 100 << 20
	)
	for name, c := range map[string]struct {
		book citing
		want string
	}{
		"down a column":         {citing{text: 2 << 20, rows: 1000, columns: 1}, inLong},
		"along a row":           {citing{text: 32_000, rows: 1, columns: 2000}, inLong},
		"once in each sheet":    {citing{text: 2 << 20, rows: 1, columns: 1, sheets: 100}, inLong},
		"in short rows":         {citing{text: 32_000, rows: 20_000, columns: 1}, inAll},
		"in many sheets' rows":  {citing{text: 32_000, rows: 1000, columns: 1, sheets: 10}, inAll},
		"by sheets of one part": {citing{text: 1, rows: 1, columns: 1, sheets: 2, onePart: true}, `the sheets "s0" and "s1" have the same part`},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := c.book.parse(t, sdktest.Settings{"sheet": "*", "max_unpacked": 64 << 20}, func(*sdk.Rows) { t.Error("rows were sent") })
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if used := after.TotalAlloc - before.TotalAlloc; used > mostBytes {
				t.Errorf("it allocated %d MiB", used>>20)
			}
		})
	}
}

func TestSharedTextWithinTheLimitsIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		book citing
		most int
	}{
		"a long text, once":             {citing{text: 2 << 20, rows: 1, columns: 1}, 3 << 20},
		"a long text, with more room":   {citing{text: 2 << 20, rows: 3, columns: 1}, 512 << 20},
		"passes over a sheet count one": {citing{text: 1000, rows: 900, columns: 1}, 1 << 20},
	} {
		r := rt.Once(t, Parse(), sdktest.Settings{"max_unpacked": c.most}, c.book.bytes(t))
		if r.Err != nil || len(r.Rows) != c.book.rows || len(r.Rows[0].Values[0].Bytes()) != c.book.text {
			t.Errorf("%s: %d rows: %v", name, len(r.Rows), r.Err)
		}
	}
}

func TestLongCellIsCopiedFewTimes(t *testing.T) {
	defer func(was int) { spillAt = was }(spillAt)
	spillAt = 1 << 20
	const size = 4<<20 - 100
	for name, book := range map[string]citing{
		"shared": {text: size, rows: 1, columns: 1},
		"inline": {rows: 1, columns: 1, row: `<c t="str"><v>` + strings.Repeat("x", size) + `</v></c>`},
	} {
		before := liveBytes()
		var grown int64
		must(t, book.parse(t, nil, func(*sdk.Rows) { grown = max(grown, liveBytes()-before) }))
		// The decoder, the row and the batch each have it.
		if grown < size || grown > 3*size+size/2 {
			t.Errorf("%s: it holds %d MiB", name, grown>>20)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryDoesNotGrowWithSheetsOrMentions(t *testing.T) {
	for name, book := range map[string]citing{
		"first rows that cite much": {text: 1 << 20, rows: 1, columns: 1, sheets: 30},
		"first rows that are wide":  {rows: 3, columns: 1, sheets: 30, row: `<c><v>1</v></c><c r="XFD1"/>`},
		"many sheets":               {text: 1, rows: 1, columns: 1, sheets: 400},
		"texts mentioned often":     {text: 1 << 20, rows: 1, columns: 1, mentions: 13},
	} {
		before := liveBytes()
		var grown int64
		must(t, book.parse(t, sdktest.Settings{"sheet": "*"}, func(*sdk.Rows) {
			if grown == 0 {
				grown = liveBytes() - before
			}
		}))
		if grown == 0 || grown > 12<<20 {
			t.Errorf("%s: it holds %d MiB", name, grown>>20)
		}
	}
}
