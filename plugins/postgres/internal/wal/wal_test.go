package wal

import (
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"
)

func TestASnapshotSeesRoundTheEndOfAnEpoch(t *testing.T) {
	s, err := parseSnapshot("4294967290:4294967300:4294967290,4294967299")
	if err != nil {
		t.Fatal(err)
	}
	for xid, want := range map[uint32]bool{4294967289: true, 4294967290: false, 4294967295: true, 3: false, 4: false, 5: false} {
		if s.sees(xid) != want {
			t.Errorf("whether it sees %d is not %t", xid, want)
		}
	}
}

func TestAStoredIdentityNamesOneLog(t *testing.T) {
	now := identity{system: "7301", timeline: "00000001", database: "16384", publication: "16420"}
	for stored, want := range map[string]string{
		"7301/00000001/16384/16420": "",
		"7302/00000001/16384/16420": "another one",
		"7301/00000002/16384/16420": "timeline",
		"7301/00000001/16385/16420": "database",
		"7301/00000001/16384/16421": "publication",
		"":                          "another one",
	} {
		if got := now.differs(stored); !strings.Contains(got, want) || (got == "") != (want == "") || (now.String() == stored) != (want == "") {
			t.Errorf("%q gives %q", stored, got)
		}
	}
}

func TestASlotServesFromItsConfirmedPositionToTheEnd(t *testing.T) {
	s := slotState{exists: true, restart: 50, confirmed: 100, inserted: 200}
	for from, served := range map[pglogrepl.LSN]bool{99: false, 100: true, 200: true, 201: false} {
		if cause := s.lost(from); (cause == "") != served {
			t.Errorf("from %d it gives %q", from, cause)
		}
	}
}
