package aside

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A table is values by key.
type table map[string]string

// apply does what a load does. A retried change of key leaves a row that it finds under its new key.
func (t table) apply(row sdk.Row, retried bool) {
	key := row.Values[0].String()
	_, taken := t[key]
	switch {
	case row.Op == sdk.OpTruncate:
		clear(t)
	case row.Op == sdk.OpDelete:
		delete(t, key)
	case moved(row, []int{0}):
		delete(t, row.Old[0].String())
		if !retried || !taken {
			t[key] = row.Values[1].String()
		}
	default:
		t[key] = row.Values[1].String()
	}
}

// next makes a change that the table allows, in the words of [change].
func (t table) next(random *rand.Rand, value string) string {
	key, other := fmt.Sprint(random.IntN(4)), fmt.Sprint(random.IntN(4))
	_, has := t[key]
	_, taken := t[other]
	switch {
	case random.IntN(40) == 0:
		return "truncate"
	case !has:
		return "insert " + key + " " + value
	case !taken:
		return "update " + key + ">" + other + " " + value
	case random.IntN(2) == 0:
		return "delete " + key + " " + value
	}
	return "update " + key + " " + value
}

// Whichever changes a transform refuses, and whenever they are retried, the target ends as the source does.
func TestRetriesNeverUndoLaterChanges(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	like := &sdk.Rows{Table: sdk.Table{Name: "t", Key: []string{"id"}, Columns: []sdk.Column{{Name: "id"}, {Name: "v"}}}}
	for seed := range uint64(100) {
		random, place := rand.New(rand.NewPCG(seed, 1)), store.Place{Task: fmt.Sprint("p/", seed)}
		ledger := must(NewLedger(s, place, Hint{}))
		source, target := table{}, table{}
		var story []string
		retry := func() {
			number, items, err := s.NextRetry(place)
			for _, a := range must(items, err) {
				_, row, err := Record(&a)
				target.apply(must(row, err), true)
			}
			must(0, s.Applied(nil, &store.AsideChanges{Place: place, Job: number}))
		}
		for range 4 {
			run := like.Like()
			var refused []*wire.Aside
			for range 1 + random.IntN(5) {
				text := source.next(random, fmt.Sprint([]string{"bad", "good"}[random.IntN(2)], len(story)))
				story = append(story, text)
				row := change(text)
				source.apply(row, false)
				run.Append(row)
				if strings.Contains(text, "bad") {
					refused = append(refused, &wire.Aside{Batch: must(encode(like, row)), Reason: text})
				} else {
					target.apply(row, false)
				}
			}
			notes := ledger.Notes("origin")
			must(0, notes.Add(NewStage(sdk.KindTransform, "validate", 0), must((&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes()), refused))
			must(0, s.Applied(nil, notes.AsideChanges))
			switch random.IntN(3) {
			case 0:
				story = append(story, "RESTART")
				ledger = must(NewLedger(s, place, Hint{}))
			case 1:
				story = append(story, "RETRY WHAT IS ASKED")
				retry()
			default:
				story = append(story, "COMMIT")
			}
		}
		must(s.AskRetry(store.AsideFilter{}))
		retry()
		if !maps.Equal(source, target) {
			t.Errorf("after %s\nthe source is %v and the target %v", strings.Join(story, ", "), source, target)
		}
	}
}
