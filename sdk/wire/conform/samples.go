package conform

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// noise returns seeded bytes that do not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// prose returns text that compresses, and may end within a character.
func prose(size int) []byte {
	const line = "Station 站点 7, pH 7.10; \"<ok>\" | \U0001f680\r\n"
	return bytes.Repeat([]byte(line), size/len(line)+1)[:size]
}

// damages returns data spoiled in many ways, each named for what was done.
func damages(data []byte) []Sample {
	list := []Sample{
		{"empty input", nil}, {"random bytes", noise(300)}, {"100,000 letters", bytes.Repeat([]byte("a"), 100_000)},
		{"input with bytes added", slices.Concat(data, noise(5))},
	}
	places := []int{0, 1, 2, 4, 7, 12, 20, len(data) / 4, len(data) / 3, len(data) / 2, len(data) - 17, len(data) - 5, len(data) - 2, len(data) - 1}
	slices.Sort(places)
	for _, at := range slices.Compact(places) {
		if at < 0 || at >= len(data) {
			continue
		}
		list = append(list, Sample{fmt.Sprintf("input cut to %d of its %d bytes", at, len(data)), data[:at]})
		for _, mask := range []byte{0x01, 0xff} {
			changed := slices.Clone(data)
			changed[at] ^= mask
			list = append(list, Sample{fmt.Sprintf("input with byte %d changed", at), changed})
		}
	}
	return list
}

func fileOf(name string, size int) sdk.File {
	return sdk.File{ID: fmt.Sprintf("%x-%d", name, size), Name: name, Size: int64(size), ModTime: time.Unix(1_700_000_000, 0).UTC(), Mode: 0o644}
}

func wholeFile(f Sample) sdk.Part {
	return sdk.Part{File: fileOf(f.Name, len(f.Data)), Data: f.Data, Last: true}
}

// plainRows returns n made-up records that any format or database can hold. They
// have no key, so one that is written twice shows.
func plainRows(tag string, from, n int) *sdk.Rows {
	rows := &sdk.Rows{Table: sdk.Table{Name: "plugin_check", Columns: []sdk.Column{
		{Name: "id", Type: sdk.TypeInt}, {Name: "name", Type: sdk.TypeText}, {Name: "amount", Type: sdk.TypeDecimal, Precision: 12, Scale: 2},
	}}}
	for i := from; i < from+n; i++ {
		rows.Append(sdk.Row{Values: []sdk.Value{
			sdk.Int(int64(i)), sdk.Text(fmt.Sprint(tag, "-", i)), sdk.Raw(sdk.TypeDecimal, fmt.Appendf(nil, "%d.25", i)),
		}})
	}
	return rows
}

// rows returns the case's records, or made-up ones.
func (s *subject) rows() *sdk.Rows {
	if s.Rows != nil {
		return s.Rows
	}
	return plainRows(s.id, 1, 12)
}

// runOf returns a run like another, with the records given.
func runOf(like *sdk.Rows, records ...sdk.Row) *sdk.Rows {
	run := like.Like()
	for _, row := range records {
		run.Append(row)
	}
	return run
}

// extremes holds, by type, the values that are most often mishandled.
var extremes = map[sdk.Type][]string{
	sdk.TypeBool:        {"true", "false"},
	sdk.TypeInt:         {"0", fmt.Sprint(math.MinInt64), fmt.Sprint(math.MaxInt64)},
	sdk.TypeDecimal:     {"0.00", "-12345678901234567890.0123456789", "NaN"},
	sdk.TypeFloat:       {"0.1", "1.7976931348623157e+308", "NaN", "-Infinity"},
	sdk.TypeText:        {"", " a ", "\x00", "a\r\nb", `"'\,;|<&]]>`, "=1+1", "null", "\ufeff数量\U0001f680", "\xb1\xa8\xb1\xed", strings.Repeat("x", 70_000)},
	sdk.TypeBytes:       {"", string(noise(256))},
	sdk.TypeDate:        {"2026-01-05", "0000-00-00", "-0043-03-15", "Infinity"},
	sdk.TypeTime:        {"08:30:00.25", "-838:59:59"},
	sdk.TypeTimestamp:   {"2026-01-05T08:30:00.000001", "-Infinity"},
	sdk.TypeTimestampTZ: {"2026-01-05T08:30:00+08:00", "Infinity"},
	sdk.TypeJSON:        {"null", `{"b": 1.10, "a": [1e400]}`},
}

// awkwardRows returns records of a table with extreme and null values, and then changes of each kind.
func awkwardRows(t sdk.Table) *sdk.Rows {
	rows := &sdk.Rows{Table: t}
	each := func(value func(sdk.Column) sdk.Value) []sdk.Value {
		values := make([]sdk.Value, len(t.Columns))
		for i, c := range t.Columns {
			values[i] = value(c)
		}
		return values
	}
	nth := func(n int) []sdk.Value {
		return each(func(c sdk.Column) sdk.Value {
			if c.Type <= sdk.TypeNull {
				c.Type = sdk.TypeText
			}
			return sdk.Raw(c.Type, []byte(extremes[c.Type][n%len(extremes[c.Type])]))
		})
	}
	for n := range extremes[sdk.TypeText] {
		rows.Append(sdk.Row{Values: nth(n), Line: int64(n + 2), Number: int64(n + 1)})
	}
	rows.Append(sdk.Row{Values: each(func(sdk.Column) sdk.Value { return sdk.Null() })})
	rows.Append(sdk.Row{Op: sdk.OpUpdate, Values: nth(0), Old: nth(1), Version: sdk.Version{Clock: 1_700_000_000_000_000, Node: "站点"}})
	rows.Append(sdk.Row{Op: sdk.OpDelete, Values: nth(0)})
	rows.Append(sdk.Row{Op: sdk.OpTruncate, Values: make([]sdk.Value, len(t.Columns))})
	return rows
}

// everyType returns a table with a column of each type.
func everyType() sdk.Table {
	t := sdk.Table{Name: "every type", Key: []string{"int"}}
	for typ := sdk.TypeBool; typ <= sdk.TypeJSON; typ++ {
		t.Columns = append(t.Columns, sdk.Column{Name: typ.String(), Type: typ})
	}
	return t
}

// awkwardBatches use all that a protocol must carry.
func awkwardBatches() []*sdk.Batch {
	folder, partial := fileOf("empty folder", 0), fileOf("a/\xb1\xa8\n.bin", 1<<40)
	folder.Mode, folder.ModTime = 0o755|fs.ModeDir, time.Unix(-1, 999_999_999).UTC()
	typed := awkwardRows(everyType())
	typed.File, typed.Sheet, typed.First, typed.Retried = new(fileOf("a.xlsx", 9)), "表 1", true, true
	typed.Table.Columns[2] = sdk.Column{Name: "unit \"price\"", Type: sdk.TypeDecimal, NotNull: true, Precision: 30, Scale: 10, Native: "postgres:numeric"}
	return []*sdk.Batch{
		{},
		{Parts: []sdk.Part{
			wholeFile(Sample{"empty", nil}), {File: folder, Last: true},
			{File: partial, Offset: 1 << 33, Data: noise(1000), Last: true, Checksum: noise(4)}, {File: partial, Abort: true},
		}},
		{Rows: []*sdk.Rows{typed, {File: typed.File, Last: true}, {Table: everyType(), File: typed.File, Abort: true}}},
		{Parts: []sdk.Part{wholeFile(Sample{"a", prose(70)})}, Rows: []*sdk.Rows{awkwardRows(plainRows("", 0, 0).Table), plainRows("many", 1, 5000)}},
		{Parts: []sdk.Part{wholeFile(Sample{"large", noise(4<<20 + 1)})}},
	}
}
