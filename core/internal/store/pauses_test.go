package store

import (
	"os"
	"testing"
)

func TestFrozenPauseLastsUntilItIsResumed(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	must(s.changed(string(must(os.ReadFile("../../../testdata/v2/cutover/paused.sql")))))
	pauses := s.Pauses()
	if must(pauses.Set("move", true)) || must(pauses.All())["move"].UnixMicro() != 1798227150000000 {
		t.Errorf("a second pause has changed the first: %v", must(pauses.All()))
	}
	if must(pauses.Set("other", false)) || !must(pauses.Set("move", false)) || len(must(pauses.All())) != 0 {
		t.Errorf("after a resume: %v", must(pauses.All()))
	}
}
