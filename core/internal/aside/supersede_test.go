package aside

import (
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A load sets aside one insert for a refused insert and the updates that follow it.
func TestItemIsNotSupersededByTheRecordsThatItJoins(t *testing.T) {
	encode := func(rows ...sdk.Row) []byte {
		run := &sdk.Rows{Table: sdk.Table{Name: "t", Key: []string{"id"}, Columns: []sdk.Column{{Name: "id"}, {Name: "v"}}}}
		for _, row := range rows {
			run.Append(row)
		}
		return must((&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes())
	}
	insert, same, other := change("insert 1 bad"), change("update 1 bad"), change("update 1 other")
	keyOnly := sdk.Row{Op: sdk.OpUpdate, Values: []sdk.Value{sdk.Text("1"), {}}}
	for name, c := range map[string]struct {
		batch []sdk.Row
		kept  int
	}{
		"the same values":     {[]sdk.Row{insert, same}, 1},
		"there and back":      {[]sdk.Row{insert, other, same}, 1},
		"only the key":        {[]sdk.Row{insert, keyOnly}, 1},
		"others, and the key": {[]sdk.Row{insert, other, keyOnly}, 0},
	} {
		s := must(store.Open(t.TempDir()))
		notes := must(NewLedger(s, store.Place{Task: "p/x"}, Hint{})).Notes("origin")
		if err := notes.Add(NewStage(sdk.KindLoad, "db", 0), encode(c.batch...), []*wire.Aside{{Batch: encode(insert)}}); err != nil {
			t.Fatal(err)
		}
		if len(notes.Added) != c.kept {
			t.Errorf("%s: %d items are kept, want %d", name, len(notes.Added), c.kept)
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
