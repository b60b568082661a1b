package format

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// The second file has only the fields that the first format had.
func TestFrozenLayoutLosesNoField(t *testing.T) {
	frozen, err := os.ReadFile("../../../testdata/v2/format/layout.json")
	if err != nil {
		t.Fatal(err)
	}
	var l layout
	if err := json.Unmarshal(frozen, &l); err != nil {
		t.Fatal(err)
	}
	if len(l.Files) != 2 || l.Files[0].Attributes.Get("owner") != "north" || len(l.batches()) != 3 {
		t.Errorf("it is read as %+v", l)
	}
	again, err := json.Marshal(l)
	if err != nil || !bytes.Equal(again, bytes.TrimSpace(frozen)) {
		t.Errorf("it is written again as %s, %v", again, err)
	}
}
