package bloom

import (
	"math/rand/v2"
	"testing"
)

func TestFilterHasItsMembersAndFewOthers(t *testing.T) {
	const members = 1_000_000
	var f Filter
	if f.Has(1) {
		t.Error("an empty filter has a member")
	}
	added := rand.NewPCG(1, 2)
	for range members {
		f.Add(added.Uint64())
	}
	same, other := rand.NewPCG(1, 2), rand.NewPCG(3, 4)
	claimed := 0
	for range members {
		if !f.Has(same.Uint64()) {
			t.Fatal("a member is missing")
		}
		if f.Has(other.Uint64()) {
			claimed++
		}
	}
	if claimed > members/200 {
		t.Errorf("%d others pass for members", claimed)
	}
}
