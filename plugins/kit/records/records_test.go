package records_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestParserOnTheKitConforms(t *testing.T) {
	sdktest.Check(t, parsePairs, sdktest.Fixture{Settings: rt.Types("value", "int"), Files: map[string]string{"a.txt": "a=1\nb=2\nc=x\nd=4\ne=5\n"}})
}

// The longer file passes a batch, and the size that is decoded in memory.
var lineCounts = []int{5000, 60_000}

var gbkLine = strings.Repeat("\xb1\xb1\xbe\xa9", 10) + "=1\n"

func TestUndecodableByteKeepsBackTheWholeFile(t *testing.T) {
	for _, lines := range lineCounts {
		got := rt.Once(t, parsePairs, sdktest.Settings{"charset": "gbk"}, []byte(strings.Repeat(gbkLine, lines)+"\xff\n"))
		if want := fmt.Sprintf("refused: line %d: the bytes are not gbk: set charset to the file's own", lines+1); got.String() != want {
			t.Errorf("got %d rows, and %v", len(got.Rows), got.Err)
		}
	}
}

func TestDecodedTextIsReadToItsEnd(t *testing.T) {
	for _, lines := range lineCounts {
		got := rt.Once(t, parsePairs, sdktest.Settings{"charset": "gbk"}, []byte(strings.Repeat(gbkLine, lines)+"\xb1\xb1=2\n"))
		if len(got.Rows) != lines+1 || !strings.HasSuffix(got.String(), `text:"北" text:"2"`) {
			t.Errorf("got %d rows of %d, and %v", len(got.Rows), lines+1, got.Err)
		}
	}
}

func TestLackOfRoomForDecodedTextIsNotTheFilesFault(t *testing.T) {
	host := sdktest.NewHost(t)
	host.Env.DataDir = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(host.Env.DataDir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	parser, err := sdktest.Open[sdk.Parser](host, parsePairs, sdktest.Settings{"charset": "gbk"})
	if err != nil {
		t.Fatal(err)
	}
	file := strings.NewReader(strings.Repeat(gbkLine, slices.Max(lineCounts)))
	err = parser.Parse(t.Context(), sdk.File{Name: "a"}, io.NewSectionReader(file, 0, file.Size()), nil, func(*sdk.Rows, []byte) error { return nil })
	if err == nil || errors.Is(err, sdk.ErrBad) {
		t.Errorf("got %v", err)
	}
}

func TestRetryReadsARowAsItsFileWouldHave(t *testing.T) {
	aside := rt.Once(t, parsePairs, rt.Types("name", "int", "value", "decimal"), []byte("1=7,5\nx=1.234\nbroken\n")).Aside
	// These are the notes that the first release stored for the same two rows.
	released := slices.Clone(aside)
	for i, notes := range [][2]string{{"cell:0,0", "cell:0,2"}, {`fault:the line has no "="`, "cell:0,0"}} {
		if slices.ContainsFunc(aside[i].Rows.Table.Columns, func(c sdk.Column) bool { return c.Native != "" }) {
			t.Errorf("the notes are in Native: %+v", aside[i].Rows.Table)
		}
		columns := []sdk.Column{{Name: "name", Type: sdk.TypeText, Native: notes[0]}, {Name: "value", Type: sdk.TypeText, Native: notes[1]}}
		released[i].Rows = &sdk.Rows{Table: sdk.Table{Name: "sample", Columns: columns}}
	}
	const want = `name:text value:decimal
text:"x" decimal:1234
aside line 3 [] text:"broken" text:"": the line has no "="`
	for _, items := range [][]sdk.Aside{aside, released, frozenAside(t)} {
		if got := rt.Retry(t, parsePairs, rt.Types("value", "decimal"), items).String(); got != want {
			t.Errorf("got\n%s", got)
		}
	}
}

// frozenAside returns the same two rows as they are stored with their notes in attributes.
func frozenAside(t *testing.T) (items []sdk.Aside) {
	data, err := os.ReadFile("../../../testdata/v2/records/aside.batch")
	if err != nil {
		t.Fatal(err)
	}
	b, err := sdk.ReadBatch(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, rows := range b.Rows {
		for _, row := range rows.All() {
			row.Values = slices.Clone(row.Values)
			items = append(items, sdk.Aside{Rows: rows, Row: row})
		}
	}
	return items
}

func TestRetryNotesDoNotTravel(t *testing.T) {
	aside := rt.Once(t, parsePairs, rt.Types("value", "int"), []byte("a=x\n")).Aside
	for _, settings := range []sdktest.Settings{nil, rt.Types("value", "int"), rt.Types("absent", "int")} {
		columns := rt.Retry(t, parsePairs, settings, aside).Table.Columns
		if len(columns) != 2 || slices.ContainsFunc(columns, func(c sdk.Column) bool { return c.Attributes != sdk.Attributes{} }) {
			t.Errorf("with %v, the run has the columns %+v", settings, columns)
		}
	}
}

func TestInferenceFindsTheTypeThatHoldsAColumn(t *testing.T) {
	for _, c := range [][3]sdk.Type{
		{sdk.TypeInt, sdk.TypeNull, sdk.TypeInt}, {sdk.TypeInt, sdk.TypeDecimal, sdk.TypeDecimal}, {sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestamp},
		{sdk.TypeNull, sdk.TypeNull, sdk.TypeText}, {records.Bare, sdk.TypeText, sdk.TypeText}, {sdk.TypeInt, sdk.TypeText, sdk.TypeAbsent},
	} {
		var inferred records.Inference
		inferred.Add([]records.Cell{{Type: c[0]}})
		inferred.Add([]records.Cell{{Type: c[1]}})
		if got := inferred.Type(0); got != c[2] {
			t.Errorf("%s and %s give %s", c[0], c[1], got)
		}
	}
}

type formatSettings struct {
	records.Output
	records.TextOutput
}

func (s formatSettings) Validate() error {
	return errors.Join(s.Output.Validate(), s.TextOutput.Validate())
}

type pairEncoder struct{ w *records.TextWriter }

func (e pairEncoder) Row(values []sdk.Value) error {
	return e.w.Put(fmt.Appendf(nil, "%s=%s\n", values[0].Bytes(), values[1].Bytes()), values)
}

func (pairEncoder) End() error { return nil }

var formatPairs = sdk.NewFormatter(sdk.Info{Code: "pairs"}, func(_ context.Context, env *sdk.Env, s formatSettings) (sdk.Formatter, error) {
	return records.NewFormatter(env, s.Output, func(w io.Writer, _ sdk.Table) (records.Encoder, error) {
		text, err := s.NewWriter(w)
		return pairEncoder{text}, err
	}), nil
})

func TestFormatterSetsAsideWhatItCannotWrite(t *testing.T) {
	row := func(name, value string) sdk.Row {
		return sdk.Row{Values: []sdk.Value{sdk.Raw(sdk.TypeText, []byte(name)), sdk.Raw(sdk.TypeText, []byte(value))}}
	}
	table := sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "name", Type: sdk.TypeText}, {Name: "value", Type: sdk.TypeText}}}
	file, aside := rt.Format(t, formatPairs, rt.With(rt.Types("value", "int"), "charset", "latin1"), table, row("é", " 1 "), row("北", "2"), row("c", "x"))
	if string(file) != "\xe9=1\n" || len(aside) != 2 || aside[0].Column != "name" || aside[1].Column != "value" {
		t.Errorf("wrote %q, and set aside %+v", file, aside)
	}
}

func TestOnlyUnicodeHasAByteOrderMark(t *testing.T) {
	for charset, has := range map[string]bool{"utf-8": true, "utf-16": true, "utf-32be": true, "gb18030": true, "gbk": false, "big5": false, "latin1": false} {
		if err := (records.TextOutput{Charset: charset, BOM: true}).Validate(); (err == nil) != has {
			t.Errorf("%s: %v", charset, err)
		}
	}
}
