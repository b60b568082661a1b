package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestFrozenMarkOfBeingBehindOutlastsLaterDoubts(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	// The fixture has a transaction of its own.
	plain := strings.NewReplacer("BEGIN TRANSACTION;", "", "COMMIT;", "")
	for _, name := range []string{"state.sql", "behind.sql"} {
		text := must(os.ReadFile("../../../testdata/v2/doubts/" + name))
		must(s.changed(plain.Replace(string(text))))
	}
	for n := range reasonsKept {
		must(s.AddDoubt(Doubt{Doubter: Doubter{"p", "extract/sqlite"}, Table: "seeded", Reason: fmt.Sprint(n)}))
	}
	if !must(s.IsBehind("p", "seeded")) || must(s.IsBehind("p", "own")) || must(s.IsBehind("q", "seeded")) {
		t.Error("only seeded of p is behind")
	}
	ok(s.DismissDoubt(2))
	if must(s.IsBehind("p", "seeded")) {
		t.Error("it is behind after its dismissal")
	}
}
