package aside

import (
	"fmt"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// BenchmarkSettingAside notes and stores a batch of which every row is refused.
func BenchmarkSettingAside(b *testing.B) {
	run := &sdk.Rows{
		Table: sdk.Table{Name: "t", Key: []string{"id"}, Columns: []sdk.Column{{Name: "id"}, {Name: "v"}}},
		File:  &sdk.File{ID: "0123456789abcdef0123456789abcdef", Name: "t.csv"},
	}
	var refused []*wire.Aside
	for i := range int64(50_000) {
		row := sdk.Row{Values: []sdk.Value{sdk.Int(i), sdk.Text("value")}, Line: i + 1, Number: i + 1}
		run.Append(row)
		refused = append(refused, &wire.Aside{Batch: must(encode(run, row)), Reason: fmt.Sprint("there is no parent ", i), Again: true})
	}
	batch := must((&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes())
	for b.Loop() {
		s := must(store.Open(b.TempDir()))
		notes := must(NewLedger(s, store.Place{Task: "p/x", Sender: "local"}, Hint{})).Notes("origin")
		if err := notes.Add(NewStage(sdk.KindLoad, "db", 0), batch, refused); err != nil {
			b.Fatal(err)
		}
		if err := s.Applied(nil, notes.AsideChanges); err != nil {
			b.Fatal(err)
		}
		_ = s.Close()
	}
}
