package aside

import (
	"strconv"
	"testing"
)

// Each key that a set claims is looked up in the store, so one that claimed all would make
// setting rows aside slower the more there are.
func TestLargeKeySetStillTellsNewKeys(t *testing.T) {
	const members = 1_000_000
	s := newKeySet()
	for i := range members {
		s.add(strconv.Itoa(i))
	}
	claimed := 0
	for i := range members {
		if !s.has([]byte(strconv.Itoa(i))) {
			t.Fatalf("key %d is missing", i)
		}
		if s.has([]byte(strconv.Itoa(members + i))) {
			claimed++
		}
	}
	if claimed > members/100 {
		t.Errorf("%d new keys pass for members", claimed)
	}
}
