package folder

import (
	"encoding/json"
	"os"
	"testing"
)

const frozen = "../../testdata/v2/folder/"

func TestFrozenRecordsOpen(t *testing.T) {
	s := newStation(t, "keep")
	s.check(os.CopyFS(s.host.Env.DataDir, os.DirFS(frozen+"extract")))
	data, err := os.ReadFile(frozen + "state.json")
	s.check(err)
	var state map[string]json.RawMessage
	s.check(json.Unmarshal(data, &state))
	for key, value := range state {
		s.host.State[key] = value
	}
	for _, name := range []string{"kept", "missed", "taken", "left", "postponed", "awaited", "away", "away-for-copy"} {
		s.write("in/"+name, "same")
	}
	s.sends("away-for-copy missed taken")
}

func TestFrozenRefusalsOpen(t *testing.T) {
	s := newStation(t, "keep")
	s.check(os.CopyFS(s.host.Env.DataDir, os.DirFS(frozen+"load")))
	s.deliver("s", 1, whole("x/b", "old"), whole("zz", "3"))
	s.deliver("s/retry", 1, whole("x/a", "old"))
	if len(s.host.Aside) != 1 || s.host.Aside[0].Reason.Error() != "in the way" || s.exists("out/x") {
		t.Errorf("set aside: %v; x was written: %t", s.host.Aside, s.exists("out/x"))
	}
}
