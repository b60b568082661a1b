package peek

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestSuggestedTypeKeepsWhatEveryValueMeans(t *testing.T) {
	for values, want := range map[string]string{
		"1|-20|0": "int", "1|2.50": "decimal", "7,5|0,25": "decimal", "1,234.50|3": "decimal", "true|FALSE": "bool",
		"2026-01-05|25.01.2026": "date", "2026-01-05 08:30": "timestamp", "2026-01-05T08:30:00+08:00": "timestamptz", "08:30|9:15:20": "time",

		"1|2|007": "", "00": "", "1.5|01.5": "", "-01": "", "-0": "", "0,123.5": "", "+4930123": "", "1|": "", " 1": "", "1e5": "",
		"192.168.100.200": "", "12345678901234567890123": "", "1|true": "", "2026-01-05|2026-01-05 08:30": "", "1.2.3": "", "45:10": "",
	} {
		run := &sdk.Rows{Table: sdk.Table{Columns: []sdk.Column{{Name: "c", Type: sdk.TypeText}}}}
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Null()}})
		for text := range strings.SplitSeq(values, "|") {
			run.Append(sdk.Row{Values: []sdk.Value{sdk.Text(text)}})
		}
		columns := profiles{}
		columns.add(run)
		if got := columns.types("csv")["c"]; got != want {
			t.Errorf("%s: suggested %q, want %q", values, got, want)
		}
	}
}
