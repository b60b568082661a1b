package csv

import (
	"fmt"
	"testing"

	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestRoundTrip(t *testing.T) {
	rt.RoundTrip(t, Format(), Parse(), nil, sdktest.Settings{"keep_empty": true, "charset": "utf-8"})
	european := sdktest.Settings{"delimiter": ";", "decimal_mark": ",", "nulls": []string{"null"}, "charset": "utf-16"}
	rt.RoundTrip(t, Format(), Parse(), rt.With(european, "crlf", true), european)
}

func TestFormat(t *testing.T) {
	table := sdk.Table{Columns: []sdk.Column{{Name: "a"}, {Name: "b"}}}
	row := func(a, b sdk.Value) sdk.Row { return sdk.Row{Values: []sdk.Value{a, b}} }
	formula, gone := row(sdk.Text("=1+1"), sdk.Text("@SUM(A1)")), sdk.Row{Op: sdk.OpDelete, Values: []sdk.Value{sdk.Int(1), {}}}
	for _, c := range []struct {
		settings sdktest.Settings
		row      sdk.Row
		want     string
	}{
		{nil, row(sdk.Null(), sdk.Text("")), "a,b\n,\"\"\n"},
		{nil, formula, "a,b\n\"'=1+1\",\"'@SUM(A1)\"\n"},
		{nil, row(sdk.Text("+55 (12) 3923-5555"), sdk.Float(-1e30)), "a,b\n+55 (12) 3923-5555,-1e+30\n"},
		{sdktest.Settings{"formula_guard": false, "header": false, "bom": true}, formula, "\ufeff=1+1,@SUM(A1)\n"},
		{rt.Types("A", "decimal"), row(sdk.Text("1,234.50"), sdk.Raw(sdk.TypeBytes, []byte{0})), "A,b\n1234.50,AA==\n"},
		{sdktest.Settings{"charset": "gbk"}, row(sdk.Text("北"), sdk.Null()), "a,b\n\xb1\xb1,\n"},
		{sdktest.Settings{"charset": "gbk"}, row(sdk.Null(), sdk.Text("🚀")), "a,b\n" + `[b] "🚀" has a character that gbk lacks: set charset to "utf-8"`},
		{nil, row(sdk.Text("\xff"), sdk.Null()), "a,b\n" + `[a] "\xff" is not UTF-8, so it cannot be written as text`},
		{nil, gone, "a,b\n[] a file cannot show a delete"},
	} {
		got, aside := rt.Format(t, Format(), c.settings, table, c.row)
		for _, a := range aside {
			got = fmt.Appendf(got, "[%s] %v", a.Column, a.Reason)
		}
		if string(got) != c.want {
			t.Errorf("%v: got %q, want %q", c.settings, got, c.want)
		}
	}
}
