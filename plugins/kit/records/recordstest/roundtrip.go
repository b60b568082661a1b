package recordstest

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// Main runs a package's tests with a fixed seed, which -rapid.seed overrides.
func Main(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

var names = []string{"id", "ID", "unit price", "数量", "a,b", `q"`, "=x", "_x0041_", "a.b", "<&>", "1", "xml:lang", "xmlns"}

// RoundTrip checks that random tables come back with equal values, given their types.
func RoundTrip(t *testing.T, format, parse sdk.Service, writing, reading sdktest.Settings) {
	rapid.Check(t, func(r *rapid.T) {
		table, types := sdk.Table{Name: "t"}, map[string]sdk.Type{}
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, 6, rapid.ID).Draw(r, "names") {
			types[name] = sdk.Type(rapid.IntRange(int(sdk.TypeBool), int(sdk.TypeJSON)).Draw(r, "type"))
			if rapid.IntRange(0, 3).Draw(r, "text") == 0 {
				types[name] = sdk.TypeText
			}
			table.Columns = append(table.Columns, sdk.Column{Name: name, Type: types[name]})
		}
		rows := make([]sdk.Row, rapid.IntRange(1, 4).Draw(r, "rows"))
		for i := range rows {
			for _, c := range table.Columns {
				v := sdk.Null()
				if rapid.IntRange(0, 5).Draw(r, "null") < 5 {
					v = sdktest.Values(c.Type).Draw(r, "value")
				}
				rows[i].Values = append(rows[i].Values, v)
			}
		}
		data, aside := Format(t, format, writing, table, rows...)
		if len(aside) > 0 {
			r.Fatalf("set aside: %v", aside[0].Reason)
		}
		got := Parse(t, parse, With(reading, "types", types), data)
		if got.Err != nil || len(got.Aside) > 0 || len(got.Rows) != len(rows) {
			r.Fatalf("%q gives\n%s", data, got)
		}
		for i, row := range rows {
			for j, want := range row.Values {
				// A format of named fields need not keep a column that is all null.
				v := sdk.Null()
				if at := got.Table.Index(table.Columns[j].Name); at >= 0 {
					v = got.Rows[i].Values[at]
				}
				if !v.Equal(want) {
					r.Fatalf("%q gives\n%s\nbut row %d was %s", data, got, i+1, sdktest.Show(row.Values))
				}
			}
		}
	})
}
