package store

import (
	"os"
	"testing"
)

func TestFrozenNoteOfKeptRowsLastsUntilItIsCleared(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	must(s.changed(string(must(os.ReadFile("../../../testdata/v2/cutover/kept.sql")))))
	outbox := s.Outbox("move/mysql")
	if !must(outbox.Kept("new")) || must(outbox.Kept("other")) {
		t.Error("it is not read as that of one recipient")
	}
	if err := outbox.SetKept("new", false); err != nil || must(outbox.Kept("new")) {
		t.Errorf("it stands once cleared: %v", err)
	}
}
