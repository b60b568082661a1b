package files_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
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

// The frozen spool is that of a first batch whose Put of "b" failed.
func TestFrozenSpoolOpens(t *testing.T) {
	s, o := newObjectStation(t, "keep")
	s.check(os.CopyFS(s.host.Env.DataDir, os.DirFS("../../../testdata/v2/spool")))
	long := sdk.File{ID: "1", Name: "long", Size: 4}
	s.check(s.put(o, "replace", 1, whole("a", "1"), whole("b", "2"), sdk.Part{File: long, Data: []byte("ab")}))
	s.check(s.put(o, "replace", 2, sdk.Part{File: long, Offset: 2, Data: []byte("cd"), Last: true}))
	s.has(o, "b=2 long=abcd")
}
