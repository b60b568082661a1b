package files_test

import (
	"encoding/json"
	"os"
	"testing"
)

const frozen = "../../../testdata/v2/folder/"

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
