package alter

import (
	"os"
	"strings"
	"testing"
)

func TestFrozenNotesLoseNoField(t *testing.T) {
	frozen := &memory{dir: "../../../../testdata/v2/alter"}
	if err := frozen.load(); err != nil {
		t.Fatal(err)
	}
	if n := frozen.find("shop", "items"); n.History.Follow("name") != "title" || n.Applied != 10 || len(n.steps(n.Renamed, 30)) != 1 {
		t.Errorf("the note is %+v", n)
	}
	wantSameAgain(t, frozen)
}

func TestFrozenNoteKeepsWhyATableCouldNotBeAltered(t *testing.T) {
	frozen := &memory{dir: "../../../../testdata/v2/alter/refused"}
	if err := frozen.load(); err != nil {
		t.Fatal(err)
	}
	if n := frozen.find("shop", "items"); !strings.Contains(n.Refused, "used by a view") {
		t.Errorf("the note is %+v", n)
	}
	wantSameAgain(t, frozen)
}

func wantSameAgain(t *testing.T, frozen *memory) {
	t.Helper()
	again := &memory{dir: t.TempDir(), notes: frozen.notes}
	if err := again.store(); err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile(frozen.path())
	if got, _ := os.ReadFile(again.path()); string(got) != strings.TrimSpace(string(want)) {
		t.Errorf("they are written again as %s", got)
	}
}
