package verify

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// An ask comes from another node. In a session that is under way, any gets an answer or an error.
func FuzzAsk(f *testing.F) {
	rows := &sdk.Rows{Table: sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}}, Key: []string{"id"}}}
	table, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).Bytes()
	if err != nil {
		f.Fatal(err)
	}
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1)}})
	for _, op := range []Op{Scan, Sums, Settle, List} {
		seed, _ := json.Marshal(Ask{Op: op, Session: "s", Bits: 2, Ranges: []int{0, 3}})
		f.Add(seed, table)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, otherTable []byte) {
		var a Ask
		if json.Unmarshal(text, &a) != nil {
			return
		}
		side := &Local{
			Dir: dir, Settle: func(context.Context) error { return nil },
			Scan: func(_ context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error { return emit(rows) },
		}
		defer side.Close()
		for round := range 2 {
			if _, err := side.Do(t.Context(), Ask{Op: Scan, Session: "s", Table: table, Round: round}); err != nil {
				t.Fatal(err)
			}
		}
		a.Table = otherTable
		if answer, err := side.Do(t.Context(), a); err == nil && a.Op == Sums && len(answer.Data) != 8<<a.Bits {
			t.Fatalf("%d bytes of checksums for %d bits", len(answer.Data), a.Bits)
		}
	})
}
