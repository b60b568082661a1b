package aside

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// change reads "insert 1 a", "update 2>1 b", "delete 1 a" or "truncate". A value that starts with "bad" is set aside.
func change(text string) sdk.Row {
	words := append(strings.Fields(text), "", "")
	row := sdk.Row{Values: make([]sdk.Value, 2)}
	for row.Op.String() != words[0] {
		row.Op++
	}
	if row.Op == sdk.OpTruncate {
		return row
	}
	row.Values = []sdk.Value{sdk.Text(words[1]), sdk.Text(words[2])}
	if old, key, moved := strings.Cut(words[1], ">"); moved {
		row.Old, row.Values[0] = []sdk.Value{sdk.Text(old), {}}, sdk.Text(key)
	}
	return row
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestLaterChangesSupersede(t *testing.T) {
	table := sdk.Table{Name: "t", Key: []string{"id"}, Columns: []sdk.Column{{Name: "id"}, {Name: "v"}}}
	encode := func(rows ...sdk.Row) []byte {
		run := &sdk.Rows{Table: table}
		for _, row := range rows {
			run.Append(row)
		}
		return must((&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes())
	}
	for changes, want := range map[string]string{
		"insert 1 bad, insert 2 a":                  "[bad]",
		"insert 1 a, update 1 bad":                  "[bad]",
		"insert 1 bad, update 1 a":                  "[]",
		"insert 1 bad, update 1>1 a":                "[]",
		"insert 1 bad, delete 1 a":                  "[]",
		"insert 1 bad1, update 1 bad2":              "[bad2]",
		"insert 1 bad, update 1>2 a":                "[]",
		"update 1>2 bad, update 2 a":                "[bad]",
		"insert 1 bad1, truncate, insert 2 bad2":    "[bad2]",
		"insert 1 bad1, insert 2 bad2, delete 2 a":  "[bad1]",
		"insert 1 a, insert 2 bad, update 1>3 bad3": "[bad bad3]",
	} {
		list := strings.Split(changes, ", ")
		// The result is the same in one batch and in many, with a restart between them.
		for _, size := range []int{1, len(list)} {
			s, place := must(store.Open(t.TempDir())), store.Place{Task: "p/x"}
			for ; len(list) > 0; list = list[size:] {
				var rows []sdk.Row
				var refused []*wire.Aside
				for _, text := range list[:size] {
					if rows = append(rows, change(text)); strings.Contains(text, "bad") {
						refused = append(refused, &wire.Aside{Batch: encode(change(text)), Reason: strings.Fields(text)[2]})
					}
				}
				notes := must(NewLedger(s, place, Hint{})).Notes("origin")
				if err := notes.Add(NewStage(sdk.KindLoad, "db", 0), encode(rows...), refused); err != nil {
					t.Fatal(err)
				}
				if err := s.Applied(nil, notes.AsideChanges); err != nil {
					t.Fatal(err)
				}
			}
			var kept []string
			for item, err := range s.Asides(store.AsideFilter{}) {
				kept = append(kept, must(item, err).Reason)
			}
			if _, list = s.Close(), strings.Split(changes, ", "); fmt.Sprint(kept) != want {
				t.Errorf("%s, in batches of %d: kept %v, want %s", changes, size, kept, want)
			}
		}
	}
}
