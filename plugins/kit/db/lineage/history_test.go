package lineage

import (
	"strings"
	"testing"
)

func TestAColumnIsTracedThroughEveryRenameThatItMayHaveHad(t *testing.T) {
	shown := func(from, to string) Step { return Step{Renamed: map[string]string{from: to}} }
	unclear := func(to string, from ...string) Step {
		return Step{Dropped: from, Added: []string{to}, Suspects: map[string][]string{to: from}}
	}
	for i, c := range []struct {
		history History
		want    string
	}{
		{History{shown("a", "b"), shown("b", "z")}, "a b"},
		{History{unclear("b", "a"), shown("b", "z")}, "a b"},
		{History{shown("a", "b"), unclear("z", "b")}, "a b"},
		{History{unclear("b", "a"), {}, unclear("z", "b")}, "a b"},
		{History{shown("a", "b"), shown("c", "d"), shown("e", "f"), unclear("z", "b", "d")}, "a b c d"},
		{History{shown("a", "z"), {Dropped: []string{"z"}}, {Added: []string{"z"}}}, ""},
	} {
		if got := strings.Join(c.history.MayHaveBeen("z"), " "); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
