package send

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

func TestFrozenPlaceOfACopyOfSomeTables(t *testing.T) {
	frozen, err := os.ReadFile("../../../testdata/v2/cutover/some-tables.cursor")
	if err != nil {
		t.Fatal(err)
	}
	p, err := readCopyPlace(frozen)
	if err != nil || !slices.Equal(p.tables(), []string{"orders"}) || string(p.Cursor) != "page 2" || !bytes.Equal(p.storedAt(p.Cursor), frozen) {
		t.Errorf("got %+v: %v", p, err)
	}
	whole, err := readCopyPlace([]byte("page 2"))
	if err != nil || whole.tables() != nil || string(whole.storedAt([]byte("page 3"))) != "page 3" {
		t.Errorf("the cursor of a whole copy is not the source's own: %+v: %v", whole, err)
	}
}
