package wal

import (
	"cmp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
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

func TestOnlyADescendantOfTheDatabaseIsHealed(t *testing.T) {
	const stored = "7301/0000000A/16384/16420"
	h := parseHistory("1\t0/10\tno recovery target specified\n\n# a comment\n9\t0/C9\tat restore point \"a b\"\n")
	for _, c := range []struct {
		identity string
		offset   uint64
		slot     bool
		cause    string
		behind   bool
	}{
		{stored, 100, true, "", false},
		{stored, 200, true, "", false},
		{stored, 99, true, "moved on", false},
		{stored, 100, false, "slot is gone", false},
		{"7301/00000009/16384/16420", 201, false, "failover", false},
		{"7301/00000009/16384/16420", 202, false, "point-in-time", true},
		{"7301/00000008/16384/16420", 100, false, "point-in-time", true},
		{"7301/00000009/16384/16421", 100, false, "publication", true},
		{"7301/0000000A/16384/16421", 100, true, "publication", true},
		{stored, 201, true, "gone back", true},
		{stored, 201, false, "gone back", true},
		{"7301/00000010/16384/16420", 100, true, "earlier timeline", true},
		{"7302/00000009/16384/16420", 100, true, "server is another", true},
		{"7301/00000009/16385/16420", 100, true, "database is another", true},
		{"", 100, true, "server is another", true},
	} {
		s := slotState{
			identity: identity{system: "7301", timeline: "0000000A", database: "16384", publication: "16420"},
			exists:   c.slot, restart: 50, confirmed: 100, inserted: 200,
		}
		loss := cmp.Or(s.lossSince(logfeed.Place{Identity: c.identity, Position: logfeed.Position{Offset: c.offset}}, h), new(logfeed.LostError))
		if !strings.Contains(loss.Cause, c.cause) || (loss.Cause == "") != (c.cause == "") || loss.Behind != c.behind || s.identity.String() != stored {
			t.Errorf("%+v gives %+v", c, *loss)
		}
	}
}
