package aside

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// partial reads "insert 1 a b", "update 1>2 ? b" or "delete 1", where "?" is absent. With fewer
// values it is a record of fewer columns. Its version is its place in the story.
func partial(text string, clock int, captured bool) *sdk.Rows {
	words := strings.Fields(text)
	run := &sdk.Rows{Table: sdk.Table{Name: "t", Key: []string{"id"}}}
	run.Table.SetCaptured(captured)
	row := sdk.Row{Op: change(text).Op, Version: sdk.Version{Clock: int64(clock), Node: "n"}}
	for i, word := range words[1:] {
		run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: []string{"id", "v", "w"}[i]})
		row.Values = append(row.Values, sdk.Text(word))
		if word == "?" {
			row.Values[i] = sdk.Value{}
		}
	}
	if old, key, moved := strings.Cut(words[1], ">"); moved {
		row.Old = make([]sdk.Value, len(row.Values))
		row.Old[0], row.Values[0] = sdk.Text(old), sdk.Text(key)
	}
	run.Append(row)
	return run
}

func bytesOf(runs ...*sdk.Rows) []byte { return must((&sdk.Batch{Rows: runs}).Bytes()) }

func kept(s *store.Store, place store.Place) string {
	var list []string
	for a, err := range s.Asides(store.AsideFilter{}) {
		if must(a, err).Task != place.Task {
			continue
		}
		_, row, err := Record(a)
		list = append(list, fmt.Sprint(must(row, err).Op, " ", row.Values, " at ", row.Version.Clock))
	}
	return strings.Join(list, ", ")
}

// The first record of each story is set aside, and the others pass.
func TestPartialRecordLeavesWhatItLacks(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	for _, c := range []struct {
		story    string
		captured bool
		want     string
	}{
		{"insert 1 a b, update 1 c ?", true, "insert [1 c b] at 2"},
		{"insert 1 a b, update 1 c ?, update 1 ? d", true, "insert [1 c d] at 3"},
		{"insert 1 a b, update 1 c ?, update 1 e f", true, ""},
		{"insert 1 a b, update 1 c ?, delete 1", true, ""},
		{"update 1 a ?, update 1 c ?", true, ""},
		{"insert 1 a b, update 1>2 c ?", true, "insert [2 c b] at 2"},
		{"insert 1 a b, update 1>2 c ?, update 2 d ?", true, "insert [2 d b] at 3"},
		{"insert 1 a b, update 1>2 c ?, delete 2", true, ""},
		{"insert 1 a b, insert 1 c", false, "insert [1 c b] at 2"},
		{"insert 1 a, insert 1 c d", false, ""},
		{"insert 1 a b, update 1 c", true, ""},
		{"update 1>2 a b, update 2 c d", true, "update [2 c d] at 1"},
	} {
		for _, way := range []string{"one batch", "one commit", "commits", "repeats"} {
			place := store.Place{Task: fmt.Sprint("p/", c, way)}
			var runs []*sdk.Rows
			for i, text := range strings.Split(c.story, ", ") {
				runs = append(runs, partial(text, i+1, c.captured))
			}
			stage := NewStage(sdk.KindTransform, "validate", 0)
			ledger := must(NewLedger(s, place, Hint{}))
			notes := ledger.Notes("origin")
			first, rest := runs[:1], runs[1:]
			if way == "one batch" {
				first, rest = runs, nil
			}
			must(0, notes.Add(stage, bytesOf(first...), []*wire.Aside{{Batch: bytesOf(runs[0])}}))
			if way == "repeats" {
				rest = slices.Concat(rest, rest)
			}
			for _, run := range rest {
				if way != "one commit" {
					must(0, s.Applied(nil, notes.AsideChanges))
					notes = ledger.Notes("origin")
				}
				must(0, notes.Add(stage, bytesOf(run), nil))
			}
			must(0, s.Applied(nil, notes.AsideChanges))
			if got := kept(s, place); got != c.want {
				t.Errorf("%s, in %s: %q is kept, want %q", c.story, way, got, c.want)
			}
		}
	}
}

// A load sets aside a delete of the old key for a refused change of key whose row is then deleted.
func TestDeleteThatIsLeftOfAMoveIsNotTakenForAnEarlierOne(t *testing.T) {
	s, place := must(store.Open(t.TempDir())), store.Place{Task: "p/x"}
	defer s.Close()
	var runs []*sdk.Rows
	for i, text := range []string{"delete 1 a", "insert 1 a", "update 1>2 a", "delete 2 a"} {
		runs = append(runs, partial(text, i+1, true))
	}
	notes := must(NewLedger(s, place, Hint{})).Notes("origin")
	must(0, notes.Add(NewStage(sdk.KindLoad, "db", 0), bytesOf(runs...), []*wire.Aside{{Batch: bytesOf(partial("delete 1 a", 3, true))}}))
	must(0, s.Applied(nil, notes.AsideChanges))
	if got := kept(s, place); got != "delete [1 a] at 3" {
		t.Errorf("%q is kept", got)
	}
}

func TestParsersItemOutlastsARecordWithFewerColumns(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	for story, want := range map[string]string{
		"insert 1 c":               "insert [1 a b] at 1",
		"insert 1 ? d":             "insert [1 a b] at 1",
		"insert 1 c d":             "",
		"insert 1 c, insert 1 e f": "",
		"insert 1 c, delete 1":     "",
	} {
		for _, way := range ways {
			runs := []*sdk.Rows{partial("insert 1 a b", 1, false)}
			for i, text := range strings.Split(story, ", ") {
				runs = append(runs, partial(text, i+2, false))
			}
			if got := tell(s, store.Place{Task: "p/" + story + way}, NewStage(sdk.KindParse, "csv", 0), way, runs); got != want {
				t.Errorf("%s, in %s: %q is kept, want %q", story, way, got, want)
			}
		}
	}
	for a, err := range s.Asides(store.AsideFilter{}) {
		rows, _, err := Record(must(a, err))
		if !must(rows, err).Overtaken() || a.Retry.Valid {
			t.Errorf("%s: the item is not marked as overtaken, or is retried as it is", a.Task)
		}
	}
}
