package golden

import (
	"math"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestEveryValueReadsBackInEveryColumn(t *testing.T) {
	raw := func(t sdk.Type, text string) sdk.Value { return sdk.Raw(t, []byte(text)) }
	values := []sdk.Value{
		{}, sdk.Null(), sdk.Bool(true), sdk.Int(math.MinInt64), sdk.Float(5), sdk.Float(1e30), sdk.Float(math.Copysign(0, -1)), sdk.Float(math.NaN()),
		raw(sdk.TypeDecimal, "5"), raw(sdk.TypeDecimal, "-0.50"), raw(sdk.TypeDecimal, "9223372036854775808"), raw(sdk.TypeDecimal, "Infinity"),
		sdk.Text(""), sdk.Text("5"), sdk.Text("null"), sdk.Text("00ff"), sdk.Text("\x00\n\"<\u2028\U00020000"), sdk.Text("\xb1\xa8"),
		raw(sdk.TypeBytes, ""), raw(sdk.TypeBytes, "\x00\xff"), raw(sdk.TypeDate, "0000-00-00"), raw(sdk.TypeTime, "-25:00:00.5"),
		raw(sdk.TypeTimestamp, "2026-01-05T08:30:00"), raw(sdk.TypeTimestampTZ, "2026-01-05T08:30:00+08:00"),
		raw(sdk.TypeJSON, "null"), raw(sdk.TypeJSON, `"null"`), raw(sdk.TypeJSON, "{\n\"int\": 1}"),
	}
	for column := sdk.TypeAbsent; column <= sdk.TypeJSON; column++ {
		run := &sdk.Rows{Table: sdk.Table{Columns: []sdk.Column{{Name: `a "b"`, Type: column}}}}
		for _, v := range values {
			run.Append(sdk.Row{Op: sdk.OpUpdate, Values: []sdk.Value{v}, Old: []sdk.Value{v}})
		}
		var f tableFile
		f.add(run.Table, run)
		runs, err := readTable("t", f.text)
		if err != nil || runs[0].Len() != len(values) {
			t.Fatalf("%v in:\n%s", err, f.text)
		}
		for i, row := range runs[0].All() {
			if v := values[i]; row.Op != sdk.OpUpdate || !row.Values[0].Equal(v) || !row.Old[0].Equal(v) {
				t.Errorf("in a column of %s, %s %q came back as %s %q", column, v.Type(), v, row.Values[0].Type(), row.Values[0])
			}
		}
	}
}

func TestTablesAsEditorsSaveThem(t *testing.T) {
	const plain = "{\"columns\": {\"a\": \"int\"}}\n{\"row\": {\"a\": 7}}\n"
	for _, text := range []string{
		"\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n\r\n"), strings.TrimSpace(plain), strings.Replace(plain, "7", ` "7" `, 1),
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
	} {
		runs, err := readTable("t", []byte(text))
		if err != nil || runs[0].Len() != 1 || !runs[0].Collect()[0].Values[0].Equal(sdk.Int(7)) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestBadTables(t *testing.T) {
	const columns = `{"columns": {"id": "int", "name": "text", "scan": "bytes"}, "key": ["id"]}` + "\n"
	for text, want := range map[string]string{
		``:                                     "line 1: the file must start with its columns",
		`{"id": 1}`:                            "line 1: the file must start with its columns",
		`{"row": {"id": 1}}`:                   "line 1: the file must start with its columns",
		`{"columns": {}}`:                      "line 1: columns: there are none",
		`{"columns": ["id"]}`:                  "line 1: columns: it must be an object",
		`{"columns": {"a": "integer"}}`:        `line 1: column "a": "integer" is not a type`,
		`{"columns": {"a": "int"}, "keys": 1}`: `line 1: "keys" has no meaning here`,
		`{"columns": {"a": "int"}, "key": ["b"]}`:                `line 1: key: there is no column "b"`,
		columns + `{"row": {"id": 1}`:                            "line 2: it is not one JSON object",
		columns + `[1]`:                                          "line 2: it must be an object",
		columns + `{"op": "insert"}`:                             "line 2: row: it must be an object",
		columns + `{"op": "upsert", "row": {"id": 1}}`:           `line 2: op is "insert"`,
		columns + `{"op": "truncate", "row": {"id": 1}}`:         "line 2: a truncate has no row",
		columns + `{"row": {"id": 1}, "old": {"id": 2}}`:         "line 2: only an update has old values",
		columns + `{"row": {"name": "a"}}`:                       `line 2: row: it lacks the key column "id"`,
		columns + `{"row": {"id": 1, "id": 2}}`:                  `line 2: row: "id" is given twice`,
		columns + `{"row": {"id": 1, "title": "a"}}`:             `line 2: row: there is no column "title"`,
		columns + `{"row": {"id": 9223372036854775808}}`:         `line 2: row: column "id": "9223372036854775808" is not`,
		columns + `{"row": {"id": 1, "name": 42}}`:               `line 2: row: column "name": 42 needs quotes`,
		columns + `{"row": {"id": 1, "scan": "xy"}}`:             `line 2: row: column "scan": bytes are written in hex`,
		columns + `{"row": {"id": 1, "name": {"first": "Ann"}}}`: `line 2: row: column "name": an object gives a value its own type`,
		columns + "\n{\"row\": {\"id\": 1, \"name\": \"\xb1\"}}": "line 3: it is not UTF-8",
	} {
		if _, err := readTable("t", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestTableNamesStayInTheirFolder(t *testing.T) {
	for _, table := range []string{"数量", "../up", `a\b`, "50%", "%2F", ".git", "unit price", "a\n"} {
		file := fileOf(table)
		if back, ok := tableOf(file); !ok || back != table || strings.ContainsAny(file, "/\\\n") || file[0] == '.' {
			t.Errorf("%q became %q, and then %q", table, file, back)
		}
	}
}
