package dbtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// pairs gives test two peers with an empty table t, of each kind and the next.
func pairs(t *testing.T, test func(t *testing.T, a, b peer)) {
	each(t, func(t *testing.T, d *database) {
		a, b := peer{d, "a"}, peer{open(t, kinds[(slices.Index(kinds, d.kind)+1)%len(kinds)]), "b"}
		a.sql(plainTable)
		b.sql(plainTable)
		test(t, a, b)
	})
}

// then writes at a later moment than any write before, even by SQLite's clock.
func (p peer) then(statement string) {
	time.Sleep(3 * time.Millisecond)
	p.sql(statement)
}

func both(a, b peer, want string) {
	a.t.Helper()
	a.want(plainRows, want)
	b.want(plainRows, want)
}

func TestTwoWayConverges(t *testing.T) {
	pairs(t, func(_ *testing.T, a, b peer) {
		a.sql("INSERT INTO t VALUES (1, 'a'), (2, 'same'), (3, 'a')")
		b.sql("INSERT INTO t VALUES (1, 'b'), (2, 'same'), (4, 'b')")
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		settle(there, back)
		both(a, b, "1,b 2,same 3,a 4,b")
		const losses = "SELECT operation, row_values FROM xflow_conflicts_v1"
		b.want(losses, `insert,{"id":"1","v":"a"}`)

		a.sql("INSERT INTO t VALUES (5, '1'); UPDATE t SET v = '2' WHERE id = 5")
		b.then("UPDATE t SET v = 'old' WHERE id IN (1, 2); DELETE FROM t WHERE id = 3; UPDATE t SET id = 6 WHERE id = 4")
		a.then("UPDATE t SET v = 'new' WHERE id IN (1, 3, 4); DELETE FROM t WHERE id = 2")
		// The first changes to arrive find the other side's still in its buffer.
		back.sync()
		settle(there, back)
		both(a, b, "1,new 3,new 4,new 5,2 6,b")
		a.want(losses+` WHERE row_key = '{"id":"2"}'`, `update,{"id":"2","v":"old"}`)
	})
}

func versioned(clock int64, node string, rows ...string) *sdk.Rows {
	plain := records("t: id* v", rows...)
	run := plain.Like()
	for _, row := range plain.All() {
		row.Version = sdk.Version{Clock: clock, Node: node}
		run.Append(row)
	}
	return run
}

func TestVersionsAndTombstones(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) CHECK (v <> 'long'))")
		l := d.loader(settings{"conflict": "newest"})
		l.write(versioned(20, "m", "1,a", "2,a", "delete 3,?", "4,a", "5,long")).wantAside("5:")
		l.write(versioned(19, "z", "1,b", "3,b", "5,b"), versioned(20, "a", "delete 2,?"), versioned(20, "m", "update 4,c")).wantAside("")
		d.want(plainRows, "1,a 2,a 4,c 5,b")

		d.sql("DELETE FROM t WHERE id = 1")
		var scanned []string
		must(t, l.sink.(sdk.Scanner).Scan(t.Context(), records("t: id* v").Table, func(run *sdk.Rows) error {
			for _, row := range run.All() {
				scanned = append(scanned, fmt.Sprint(row.Values[0], " ", row.Op, " ", row.Version.Clock))
			}
			return nil
		}))
		if slices.Sort(scanned); strings.Join(scanned, ", ") != "1 delete 20, 2 insert 20, 3 delete 20, 4 insert 20, 5 insert 19" {
			t.Errorf("the scan gave %q", scanned)
		}
		// A repair has the version that the scan saw.
		l.write(versioned(20, "m", "1,r", "3,r"))
		d.want(plainRows, "1,r 2,a 3,r 4,c 5,b")
	})
}

func TestLocalChangeOutranksAFastClock(t *testing.T) {
	pairs(t, func(t *testing.T, a, b peer) {
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		settle(there, back)
		future := time.Now().Add(time.Hour).UnixMicro()
		for _, m := range []*mirror{there, back} {
			must(t, m.send([]*sdk.Rows{versioned(future, "z", "1,fast")}))
		}
		a.sql("UPDATE t SET v = 'after'")
		settle(there, back)
		both(a, b, "1,after")
	})
}

// The application commits while the load waits for its lock, after versions were compared.
func TestApplicationRacesALoad(t *testing.T) {
	for _, kind := range []string{pg, my} {
		a, b := peer{open(t, lite), "a"}, peer{open(t, kind), "b"}
		a.sql(plainTable + "; INSERT INTO t VALUES (1, 'first')")
		b.sql(plainTable)
		there, back, app := a.link("p", b, "newest"), b.link("p", a, "newest"), b.another()
		settle(there, back)
		a.sql("UPDATE t SET v = 'old'; INSERT INTO t VALUES (2, 'old')")
		runs, done := there.read(), make(chan error)
		peer{app, "b"}.then("BEGIN; UPDATE t SET v = 'new'; INSERT INTO t VALUES (2, 'new')")
		go func() { done <- there.send(runs) }()
		waiting := b.by("", "SELECT count(*) FROM pg_locks WHERE NOT granted", "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND info LIKE 'INSERT INTO `t`%'")
		if !rig.Eventually(time.Minute, func() bool { return b.sql(waiting) != "0" }) {
			t.Fatal("the load did not wait")
		}
		app.sql("COMMIT")
		must(t, <-done)
		settle(there, back)
		both(a, b, "1,new 2,new")
	}
}

func TestOppositePipelinesDoNotLoop(t *testing.T) {
	for _, conflict := range []string{"arrival", "newest"} {
		t.Run(conflict, func(t *testing.T) {
			centre, north, south := peer{open(t, pg), "centre"}, peer{open(t, lite), "north"}, peer{open(t, my), "south"}
			var all []*mirror
			centre.sql(plainTable)
			for _, shop := range []peer{north, south} {
				shop.sql(plainTable)
				all = append(all, shop.link("up", centre, conflict))
			}
			down, other := centre.link("down", north, conflict), centre.link("down", south, conflict)
			round := func() (runs int) {
				for _, m := range all {
					batch := m.read()
					runs += len(batch)
					must(t, m.send(batch))
				}
				batch := down.read()
				must(t, down.send(batch))
				must(t, other.send(batch))
				return runs + len(batch)
			}
			round()
			north.sql("INSERT INTO t VALUES (1, '1'); UPDATE t SET v = '2'")
			centre.sql("INSERT INTO t VALUES (2, 'c')")
			all[0].sync()
			// Its own changes, coming back, must not undo this one.
			north.sql("UPDATE t SET v = '3'")
			batch := down.read()
			must(t, down.send(batch))
			must(t, other.send(batch))
			north.want(plainRows, "1,3 2,c")
			if round(); round() != 0 {
				t.Error("the traffic does not stop")
			}
			both(centre, north, "1,3 2,c")
			south.want(plainRows, "1,3 2,c")
		})
	}
}

func TestCopiesCarryStoredVersions(t *testing.T) {
	pairs(t, func(t *testing.T, a, b peer) {
		a.sql("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')")
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		settle(there, back)
		a.sql("UPDATE t SET v = 'A' WHERE id = 1")
		settle(there, back)
		b.then("UPDATE t SET v = 'b' WHERE id = 1; DELETE FROM t WHERE id = 2")
		there.runs = nil
		must(t, there.source.(sdk.Copier).Copy(t.Context(), nil, func(batch *sdk.Batch, _ []byte) error {
			there.take(batch)
			return nil
		}))
		if got := show(there.runs); strings.Count(got, "\n") != 2 {
			t.Errorf("the copy has\n%s", got)
		}
		must(t, there.send(there.runs))
		b.want(plainRows, "1,b 3,a")
	})
}
