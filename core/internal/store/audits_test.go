package store

import (
	"os"
	"reflect"
	"slices"
	"testing"
)

func TestFrozenAsksAndAuditsAreRead(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	must(s.changed(string(must(os.ReadFile("../../../testdata/v2/audits/state.sql")))))

	healing := s.Healing(Doubter{"p", "extract/postgres"})
	ask := must(healing.Past())[0]
	if !ask.Heal || !ask.ProvedAt("south") || ask.Unhealed != "north: it was sent a fresh copy" || !slices.Equal(must(healing.GivenUp("north")), []int64{1}) {
		t.Errorf("got %+v", ask)
	}
	want := []AuditSummary{{
		Task: "p/postgres", Recipient: "north", Repairs: Repairs{Audited: 7, Healed: 100},
		AuditRun: AuditRun{Began: 1798227150000000, Underway: true, Ended: 1798205550000000, Failure: "north does not answer", Failed: 1798227210000000},
		Notable: []Finding{
			{Table: "orders", Compared: 1798227151000000, Audit: 1798227150000000, Missing: 1, Extra: 2, Different: 3},
			{Table: "scrap", Compared: 1798227153000000, Audit: 1798227150000000, Skipped: "it has no key"},
		},
	}}
	if got := must(s.AuditSummaries()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}

	ok(s.Audits("p/postgres", "north").KeepOnly([]string{"prices"}))
	ok(s.DismissDoubt(1))
	if notable := must(s.AuditSummaries())[0].Notable; len(notable) > 0 || len(must(collect(s.reader, only[int], `SELECT id FROM doubts_unhealed_v1`))) > 0 {
		t.Errorf("what has gone is still kept: %+v", notable)
	}
}
