package sdktest

import (
	"encoding/json"
	"io/fs"
	"math"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/conform"
)

// awkward is text that formats and protocols tend to damage.
var awkward = []string{
	"", " ", "\x00", "\x1b", "\r", "\n", "\r\n", "\t", ",", ";", "|", `"`, "'", `\`, `\N`, "<", "]]>", "&amp;", "=1+1", "null",
	"\ufeff", "\ufffd", "\uffff", "\ue000", "\uf900", "\u0085", "\u2028", "e\u0301", "数量", "\U0001f680", "\U00020000", "_x0041_",
}

var special = map[sdk.Type][]string{
	sdk.TypeDecimal:     {"NaN", "Infinity", "0.00", "12345678901234567890.0123456789"},
	sdk.TypeDate:        {"0000-00-00", "2020-05-00", "0007-05-05", "-0043-03-15", "Infinity"},
	sdk.TypeTime:        {"24:00:00", "-838:59:59"},
	sdk.TypeTimestamp:   {"0000-00-00T00:00:00", "-Infinity"},
	sdk.TypeTimestampTZ: {"Infinity"},
	sdk.TypeJSON:        {"null", `"null"`, "{}", `{"b": 1.10, "a": [1e400]}`},
}

// Texts draws UTF-8 text that is rich in awkward characters.
func Texts() *rapid.Generator[string] {
	pieces := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(awkward), rapid.StringN(0, 4, -1)), 0, 4)
	return rapid.Map(pieces, func(p []string) string { return strings.Join(p, "") })
}

// Values draws values of one type, extremes included.
func Values(typ sdk.Type) *rapid.Generator[sdk.Value] {
	return rapid.Custom(func(t *rapid.T) sdk.Value {
		if rare := rapid.IntRange(0, 4).Draw(t, "rare") == 0; rare && special[typ] != nil {
			return sdk.Raw(typ, []byte(rapid.SampledFrom(special[typ]).Draw(t, "special")))
		}
		switch typ {
		case sdk.TypeBool:
			return sdk.Bool(rapid.Bool().Draw(t, "bool"))
		case sdk.TypeInt:
			return sdk.Int(rapid.Int64().Draw(t, "int"))
		case sdk.TypeDecimal:
			return sdk.Raw(typ, []byte(rapid.StringMatching(`(0|-?[1-9][0-9]{0,30})(\.[0-9]{1,20})?`).Draw(t, "decimal")))
		case sdk.TypeFloat:
			return sdk.Float(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)})).Draw(t, "float"))
		case sdk.TypeText:
			return sdk.Text(Texts().Draw(t, "text"))
		case sdk.TypeBytes:
			return sdk.Raw(typ, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		case sdk.TypeDate, sdk.TypeTime, sdk.TypeTimestamp, sdk.TypeTimestampTZ:
			zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone"))
			return sdk.Time(typ, time.UnixMicro(rapid.Int64Range(-6e16, 2e17).Draw(t, "time")).In(zone))
		case sdk.TypeJSON:
			text, _ := json.Marshal(rapid.MapOfN(Texts(), Texts(), 0, 2).Draw(t, "json"))
			return sdk.Raw(typ, text)
		}
		return sdk.Raw(typ, nil)
	})
}

// Batches draws batches that use all that a protocol must carry.
func Batches() *rapid.Generator[*sdk.Batch] {
	return rapid.Custom(func(t *rapid.T) *sdk.Batch {
		return &sdk.Batch{
			Parts: rapid.SliceOfN(rapid.Custom(drawPart), 0, 2).Draw(t, "parts"),
			Rows:  rapid.SliceOfN(rapid.Custom(drawRows), 0, 3).Draw(t, "runs"),
		}
	})
}

// names need not be UTF-8.
func names() *rapid.Generator[string] { return rapid.OneOf(Texts(), rapid.Just("\xb1\xa8\xb1\xed")) }

func drawFile(t *rapid.T) sdk.File {
	return sdk.File{
		ID: Texts().Draw(t, "id"), Name: names().Draw(t, "name"), Size: rapid.Int64Min(0).Draw(t, "size"),
		ModTime: time.Unix(rapid.Int64Range(-1e11, 1e12).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC(),
		Mode:    rapid.SampledFrom([]fs.FileMode{0, 0o644, 0o755 | fs.ModeDir}).Draw(t, "mode"),
	}
}

func drawPart(t *rapid.T) sdk.Part {
	return sdk.Part{
		File: drawFile(t), Offset: rapid.Int64Min(0).Draw(t, "offset"), Data: rapid.SliceOf(rapid.Byte()).Draw(t, "data"),
		Last: rapid.Bool().Draw(t, "last"), Abort: rapid.Bool().Draw(t, "abort"), Checksum: rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "sum"),
	}
}

func drawRows(t *rapid.T) *sdk.Rows {
	flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
	types := rapid.Map(rapid.IntRange(0, int(sdk.TypeJSON)), func(n int) sdk.Type { return sdk.Type(n) })
	r := &sdk.Rows{Sheet: names().Draw(t, "sheet"), First: flag("first"), Last: flag("last"), Abort: flag("abort"), Retried: flag("retried")}
	if r.Table.Name = names().Draw(t, "table"); flag("file") {
		r.File = new(drawFile(t))
	}
	for _, name := range rapid.SliceOfNDistinct(names(), 0, 5, rapid.ID).Draw(t, "columns") {
		r.Table.Columns = append(r.Table.Columns, sdk.Column{
			Name: name, Type: types.Draw(t, "type"), NotNull: flag("not null"), Native: Texts().Draw(t, "native"),
			Precision: rapid.IntRange(0, 70).Draw(t, "precision"), Scale: rapid.IntRange(-2, 30).Draw(t, "scale"),
		})
		if flag("key") {
			r.Table.Key = append([]string{name}, r.Table.Key...)
		}
	}
	values := func() []sdk.Value {
		list := []sdk.Value{}
		for _, c := range r.Table.Columns {
			list = append(list, rapid.OneOf(Values(c.Type), Values(types.Draw(t, "misfit")), rapid.Map(names(), sdk.Text)).Draw(t, "value"))
		}
		return list
	}
	for range rapid.IntRange(0, 4).Draw(t, "rows") {
		row := sdk.Row{
			Op: sdk.Op(rapid.IntRange(0, 3).Draw(t, "op")), Values: values(),
			Line: rapid.Int64Min(0).Draw(t, "line"), Number: rapid.Int64Min(0).Draw(t, "number"),
		}
		if flag("old") {
			row.Old = values()
		}
		if flag("version") {
			row.Version = sdk.Version{Clock: rapid.Int64Min(0).Draw(t, "clock"), Node: Texts().Draw(t, "node")}
		}
		r.Append(row)
	}
	return r
}

// Dump writes all of a batch as text, for comparing and for failure messages.
func Dump(b *sdk.Batch) string { return conform.Dump(b) }

// Show writes values with their types, as in: int:1 text:"a" null.
func Show(values []sdk.Value) string { return conform.Show(values) }
