package cursor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// The frozen list ends in part of a digest, as after a crash.
func TestFrozenCopyListIsFoundByItsPosition(t *testing.T) {
	const dir = "../../../../testdata/v2/cursor-recopied"
	data, err := os.ReadFile(filepath.Join(dir, "position.json"))
	if err != nil {
		t.Fatal(err)
	}
	var at position
	if err := json.Unmarshal(data, &at); err != nil {
		t.Fatal(err)
	}
	var got []digest
	exists, err := copyListOf(dir, "09c0e1d823923226dc8847bed3861bd8", at.Lists+1).each(func(d digest) error {
		got = append(got, d)
		return nil
	})
	want := []digest{{id: 7, sum: 0x0102030405060708}, {id: 0xff00000000000009, sum: 256}}
	if err != nil || !exists || !slices.Equal(got, want) {
		t.Errorf("it is read as %x, %t, %v", got, exists, err)
	}
}
