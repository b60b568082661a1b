package files_test

import (
	"encoding/json"
	"testing"
)

func TestPostponedFileIsRemovedAfterACrashInFinish(t *testing.T) {
	s := newStation(t, "delete")
	s.settings["wait_for"] = []string{"other/folder"}
	s.write("in/a", "1")
	s.sends("a")

	// The first try ends before it has recorded what it left.
	var token struct{ Batch int64 }
	s.check(json.Unmarshal(s.tokens[0], &token))
	s.check(s.open().BeginFinish(token.Batch))
	s.check(s.open().Finish(t.Context(), s.tokens[0]))
	s.tokens = nil
	if !s.exists("in/a") {
		t.Fatal("the file did not wait for the other extract")
	}

	delete(s.settings, "wait_for")
	s.sends("")
	s.finish()
	if s.exists("in/a") {
		t.Error("the file was never removed")
	}
}
