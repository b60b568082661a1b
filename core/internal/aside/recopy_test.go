package aside

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

func TestRecopySupersedesRowsButNotTheEndsOfKeys(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	const all, ends = "insert [1 a] at 1, delete [2 a] at 2, update [4 a] at 3", "delete [2 a] at 2, delete [3 a] at 3"
	for way, want := range map[string]string{"later": ends, "same batch": ends, "plain copy": all, "keeps rows": all, "renamed": all} {
		var runs []*sdk.Rows
		var refused []*wire.Aside
		for i, text := range []string{"insert 1 a", "delete 2 a", "update 3>4 a"} {
			runs = append(runs, partial(text, i+1, true))
			refused = append(refused, &wire.Aside{Batch: bytesOf(runs[i])})
		}
		copied := partial("insert 9 a", 9, true)
		copied.File, copied.First = &sdk.File{ID: "copy", Name: "t"}, true
		if way != "plain copy" {
			copied.SetRecopy()
		}
		if way == "renamed" {
			copied.File.Name = "other"
		}
		stage, place := NewStage(sdk.KindLoad, "db", 0), store.Place{Task: "p/" + way}
		stage.KeepsRows = way == "keeps rows"
		commit := func(runs []*sdk.Rows, refused []*wire.Aside) {
			notes := must(NewLedger(s, place, Hint{})).Notes("origin")
			must(0, notes.Add(stage, bytesOf(runs...), refused))
			must(0, s.Applied(nil, notes.AsideChanges))
		}
		if way == "same batch" {
			commit(append(runs, copied), refused)
		} else {
			commit(runs, refused)
			commit([]*sdk.Rows{copied}, nil)
		}
		if got := kept(s, place); got != want {
			t.Errorf("%s: %q is kept, want %q", way, got, want)
		}
	}
}

// recopyOf returns the run that begins a fresh copy of a source's table, under the name t.
func recopyOf(source string) *sdk.Rows {
	run := partial("insert 9 a", 9, true).Like()
	run.File, run.First = &sdk.File{ID: "copy", Name: source}, true
	run.SetRecopy()
	return run
}

// tell has a stage refuse the first of some runs and take the others, and returns what stays set aside.
func tell(s *store.Store, place store.Place, stage Stage, way string, runs []*sdk.Rows) string {
	first, rest := runs[:1], runs[1:]
	if way == "one batch" {
		first, rest = runs, nil
	}
	notes := must(NewLedger(s, place, Hint{})).Notes("origin")
	must(0, notes.Add(stage, bytesOf(first...), []*wire.Aside{{Batch: bytesOf(runs[0])}}))
	batches := slices.Collect(slices.Chunk(rest, 1))
	switch way {
	case "later batch":
		batches = [][]*sdk.Rows{rest}
	case "repeats":
		batches = [][]*sdk.Rows{rest, rest}
	}
	for _, batch := range batches {
		if way != "one commit" {
			must(0, s.Applied(nil, notes.AsideChanges))
			notes = must(NewLedger(s, place, Hint{})).Notes("origin")
		}
		must(0, notes.Add(stage, bytesOf(batch...), nil))
	}
	must(0, s.Applied(nil, notes.AsideChanges))
	return kept(s, place)
}

var anyValue = regexp.MustCompile(` [^ ]*\]`)

var ways = []string{"one batch", "one commit", "commits", "later batch", "repeats"}

func TestChangeOfKeyOwesOnlyItsOldKeyUntilARecopyBringsItsRow(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	for story, want := range map[string]string{
		"recopy":                           "delete [3] at 1",
		"recopy, recopy":                   "delete [3] at 1",
		"recopy, insert 5 b":               "delete [3] at 1",
		"recopy, insert 4 b":               "update [4 b] at 1",
		"recopy, insert 3 b":               "",
		"recopy, insert 3 b, insert 4 c":   "",
		"recopy, insert 4 b, recopy":       "delete [3] at 1",
		"recopy, delete 4 b":               "delete [3] at 1",
		"recopy, update 4>5 b":             "update [5 b] at 1",
		"recopy, update 4>3 b":             "",
		"update 4>5 b, recopy":             "delete [3] at 1",
		"update 4>5 b, recopy, insert 5 c": "update [5 c] at 1",
		"insert 3 b, recopy, insert 3 b":   "",
		"recopy, update 4 ?, insert 4 b":   "update [4 b] at 1",
		"recopy, insert 4 b, delete 4 b":   "delete [3] at 1",
	} {
		for _, way := range ways {
			runs := []*sdk.Rows{partial("update 3>4 a", 1, true)}
			for i, text := range strings.Split(story, ", ") {
				if text == "recopy" {
					runs = append(runs, recopyOf("t"))
				} else {
					runs = append(runs, partial(text, i+2, true))
				}
			}
			place := store.Place{Task: "p/" + story + way}
			got := tell(s, place, NewStage(sdk.KindLoad, "db", 0), way, runs)
			// What a delete has beside its key does not matter.
			if strings.HasPrefix(got, "delete") {
				got = anyValue.ReplaceAllString(got, "]")
			}
			if got != want {
				t.Errorf("%s, in %s: %q is kept, want %q", story, way, got, want)
			}
			for a, err := range s.Asides(store.AsideFilter{}) {
				_, row, err := Record(must(a, err))
				if must(row, err).Op == sdk.OpUpdate && a.Task == place.Task && row.Old[0].String() != "3" {
					t.Errorf("%s, in %s: the old key is %v", story, way, row.Old[0])
				}
			}
		}
	}
}

// A transform is given a record of each of some tables, and its last run is refused under the name t.
func TestRecopySupersedesOnlyTheRowsOfItsOwnSource(t *testing.T) {
	s := must(store.Open(t.TempDir()))
	defer s.Close()
	runsOf := func(tables string) (runs []*sdk.Rows) {
		for _, name := range strings.Fields(tables) {
			run := partial("insert 1 a", 1, true)
			run.Table.Name = name
			runs = append(runs, run)
		}
		return runs
	}
	for _, c := range []struct{ given, made, supersededBy string }{
		{"t", "t", "t"},
		{"u t", "u t", "t"},
		{"t", "t t", "t"},
		{"u", "t", "u"},
		{"u", "u t", "u"},
		{"t u", "t t", "u"},
		{"u t", "t t", "t"},
		{"t u", "t", "neither"},
		{"t u", "t u t", "neither"},
	} {
		output := bytesOf(runsOf(c.made)...)
		if marked := must(MarkSources(bytesOf(runsOf(c.given)...), output)); marked != nil {
			output = marked
		}
		made := must(sdk.ReadBatch(output)).Rows
		for _, source := range []string{"t", "u"} {
			for _, way := range ways {
				place := store.Place{Task: fmt.Sprint("p/", c, source, way)}
				got := tell(s, place, NewStage(sdk.KindLoad, "db", 0), way, []*sdk.Rows{made[len(made)-1], recopyOf(source)})
				if (got == "") != (source == c.supersededBy) {
					t.Errorf("%v, in %s: %q is kept after a copy of %s", c, way, got, source)
				}
			}
		}
	}
}
