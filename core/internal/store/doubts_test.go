package store

import (
	"fmt"
	"testing"
	"time"
)

func standing(s *Store) (text string) {
	for _, d := range must(s.Doubts()) {
		text += fmt.Sprintf("%s:%s ", d.Table, d.Reason)
	}
	return text
}

func expectDoubts(t *testing.T, s *Store, want string) {
	t.Helper()
	if got := standing(s); got != want {
		t.Fatalf("the doubts are %q, want %q", got, want)
	}
}

func TestDoubtEndsOnceEveryPeerIsProvedEqualAfterIt(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	by, peers := Doubter{"p", "extract/x"}, []string{"north", "south"}
	gap := Doubt{Doubter: by, Table: "t", Reason: "gap"}
	prove := func(table, peer string, began time.Time) {
		must(s.DisproveDoubts(by, Proof{Table: table, Peer: peer, Began: began}, peers))
	}
	earlier, later := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if !must(s.AddDoubt(gap)) || must(s.AddDoubt(gap)) {
		t.Fatal("only the first raising is new")
	}
	prove("t", "north", later)
	prove("t", "south", earlier)
	prove("other", "south", later)
	expectDoubts(t, s, "t:gap ")

	// To raise it again voids the proofs so far.
	must(s.AddDoubt(gap))
	prove("t", "south", later)
	expectDoubts(t, s, "t:gap ")
	prove("t", "north", later)
	expectDoubts(t, s, "")
}

func TestReviewKeepsADismissalWhileItsCauseLasts(t *testing.T) {
	dir, by := t.TempDir(), Doubter{"p", "extract/x"}
	s := must(Open(dir))
	review := func(topic string, list ...Doubt) string {
		begun, ended, err := s.ReviewDoubts(by, topic, list)
		ok(err)
		return fmt.Sprint(len(begun), len(ended))
	}
	review("keys", Doubt{Table: "a", Reason: "no key"}, Doubt{Table: "b", Reason: "no key"})
	review("engines", Doubt{Table: "a", Reason: "engine"})
	ok(s.DismissDoubt(must(s.Doubts())[0].ID))
	must(s.DisproveDoubts(by, Proof{Table: "b", Peer: "north", Began: time.Now().Add(time.Hour)}, []string{"north"}))
	ok(s.Close())

	s = must(Open(dir))
	defer s.Close()
	if got := review("keys", Doubt{Table: "a", Reason: "still none"}, Doubt{Table: "b", Reason: "still none"}); got != "0 0" {
		t.Errorf("begun and ended: %s", got)
	}
	expectDoubts(t, s, "b:still none a:engine ")
	review("keys")
	review("keys", Doubt{Table: "a", Reason: "none again"})
	expectDoubts(t, s, "a:engine a:none again ")
}

func TestDoubtsOfOneTableAreBounded(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	for n := range reasonsKept + 2 {
		must(s.AddDoubt(Doubt{Table: "t", Reason: fmt.Sprint(n)}))
	}
	expectDoubts(t, s, "t:2 t:3 t:4 t:5 t:6 ")
}
