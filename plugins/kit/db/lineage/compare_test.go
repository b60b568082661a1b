package lineage

import "testing"

func TestATableOfDefaultsIsKnownOnlyByAColumnThatVaries(t *testing.T) {
	// The first column is the key, the second has a value for each row, and the rest have defaults.
	table := func(shift byte) *record {
		r := &record{Key: []int{0}, Sample: new(sample)}
		for _, name := range []string{"id", "name", "unit", "active", "note"} {
			r.Columns = append(r.Columns, column{Local: name})
		}
		for id := range byte(sampleRows) {
			r.Sample.Rows = append(r.Sample.Rows, []byte{0, 0, 0, id, 1, id, 2 + shift, id, 0, 7, 0, 8, 0, nullCell})
		}
		return r
	}
	if !(&look{record: table(0)}).holdsRowsOf(table(0)) {
		t.Error("the same rows are not recognised")
	}
	if (&look{record: table(1)}).holdsRowsOf(table(0)) {
		t.Error("other rows with the same keys and defaults are taken for them")
	}
}

func TestAnUnrelatedTableIsNotTakenForOneThatHasGone(t *testing.T) {
	for _, c := range []struct {
		gone, now string
		same      bool
	}{
		{"id=123 active=yyy name=abc", "id=123 active=yyy name=abc", true},
		{"id=123 active=yyy name=abc", "id=123 active=yyy name=abc more=---", true},
		{"id=123 active=yyy name=abc", "id=123 active=yyy title=abc", false},
		{"id=123 name=abc city=pqr visits=123", "id=123 name=abc city=pqr visits=789", true},
		{"id=1 name=a", "id=1 name=a", true},
		{"id=123 active=yyy name=abc", "id=123 active=yyy name=xyz", false},
		{"id=123 rank=123 name=abc", "id=123 rank=123 name=xyz", false},
		{"id=123 active=yyy colour=abc", "id=123 active=yyy size=xyz", false},
		{"id=123", "id=12 name=ab", false},
		{"id=123 name=abc", "id= name=", false},
	} {
		gone := lookAt(c.gone).record
		gone.Key = []int{0}
		if got := lookAt(c.now).holdsRowsOf(gone); got != c.same {
			t.Errorf("%s, then %s: got %t", c.gone, c.now, got)
		}
	}
}
