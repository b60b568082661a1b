package dbtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

const countSlots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"

// wantSpared wants healing to be asked for a table, or for all as "", with a doubt that keeps it from deleting rows.
func (f *feed) wantSpared(table string) {
	f.db.t.Helper()
	if !slices.ContainsFunc(f.Doubts(), func(d sdk.Doubt) bool { return d.Table == table && d.Heal && d.Behind }) {
		f.db.t.Errorf("table %q is not healed without deletes: %v", table, f.Doubts())
	}
}

func TestLogDeletesNothingForTablesRestoredFromADump(t *testing.T) {
	eachLogged(t, func(_ *testing.T, d *database) {
		create := func(name, key string) {
			d.sql(fmt.Sprintf("CREATE TABLE %s (id int, %[1]s int NOT NULL, PRIMARY KEY (%s))", name, key))
		}
		for _, name := range []string{"prompt", "slow", "rekeyed", "swapped", "altered"} {
			create(name, "id")
		}
		f := d.logged()
		f.read()
		d.sql("DROP TABLE prompt, slow, rekeyed; ALTER TABLE altered DROP " + d.by("", "CONSTRAINT altered_pkey", "PRIMARY KEY") + ", ADD PRIMARY KEY (altered)")
		create("prompt", "id")
		create("rekeyed", "rekeyed")
		d.sql("CREATE TABLE spare (id int PRIMARY KEY, swapped int NOT NULL); ALTER TABLE swapped RENAME TO gone; ALTER TABLE spare RENAME TO swapped")
		f.switchTo("log", nil)
		f.read()
		create("slow", "id")
		f.read()
		for _, name := range []string{"prompt", "slow", "rekeyed", "swapped"} {
			f.wantSpared(name)
		}
		for _, doubt := range f.Doubts() {
			if doubt.Table == "" || (doubt.Table == "altered" && doubt.Behind) || strings.Contains(doubt.Reason, "cascades") {
				d.t.Errorf("there is a false doubt: %v", doubt)
			}
		}
	})
}

func TestLogDeletesNothingForATimeWithAnotherMode(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
	f := d.feedWith(settings{"mode": "cursor", "cursor": "id"})
	f.read()
	f.switchTo("log", nil)
	f.wantCopied("t")
	f.wantSpared("")
	d.sql("DELETE FROM t")
	f.switchTo("copy", nil)
	f.read()
	if doubts := f.Doubts(); len(doubts) != 2 || !doubts[0].Behind || !doubts[1].Behind {
		t.Errorf("the doubts are %v", doubts)
	}
}

func TestLogRereadsABatchWhoseDoubtCouldNotBeRaised(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; CREATE TABLE u (k int PRIMARY KEY)")
	failing := false
	f := d.logged(func(e *sdk.Env) {
		raise := e.Doubt
		e.Doubt = func(ctx context.Context, doubt sdk.Doubt) error {
			if failing {
				return errCrash
			}
			return raise(ctx, doubt)
		}
	})
	f.read()
	d.sql("INSERT INTO t VALUES (1, 'a'); ALTER TABLE u MODIFY k int")
	failing = true
	wantError(t, f.try(-1), "crash")
	failing = false
	f.want("insert t 1,a")
	f.wantHeals("u")
}

func TestLogGoesOnAfterAnUnfinishedMoveToTriggers(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		f := d.logged()
		f.read()
		d.sql("INSERT INTO t VALUES (2, 'b')")
		f.switchTo("changes", nil)
		wantError(t, f.try(0), "crash")
		d.sql("INSERT INTO t VALUES (3, 'c')")
		f.switchTo("log", nil)
		f.want("insert t 2,b; insert t 3,c")
		if left := d.leftovers(); left != "" || len(f.Doubts()) > 0 {
			t.Errorf("the triggers have left %q, and the doubts are %v", left, f.Doubts())
		}
	})
}

func TestLogKeepsItsLimitUntilAnotherModeHasTakenOver(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE bulk (v text)")
	f := d.feed()
	f.switchTo("log", settings{"tables": []string{"t"}, "log_limit": 16 << 20})
	f.read()
	f.switchTo("changes", settings{"tables": []string{"missing"}})
	wantError(t, f.try(-1), "missing")
	for deadline := time.Now().Add(time.Minute); d.sql(countSlots) != "0"; {
		if time.Now().After(deadline) || d.sql("SELECT count(*) > 200000 FROM bulk") == "t" {
			t.Fatal("the slot is kept")
		}
		d.sql("INSERT INTO bulk SELECT repeat('x', 1000) FROM generate_series(1, 500)")
	}
}

// slotsLeft counts the doubts about a slot at a former address.
func (f *feed) slotsLeft() (n int) {
	for _, doubt := range f.Doubts() {
		if strings.Contains(doubt.Reason, "drop that slot") {
			n++
		}
	}
	return n
}

func TestLogDoubtsASlotAtItsFormerAddress(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"log", "changes", "copy"} {
		d, other := open(t, pg), open(t, pg)
		d.sql(plainTable)
		other.sql(plainTable)
		f := d.logged()
		f.read()
		slot := d.sql("SELECT slot_name" + walSlots)
		want := func(count int) {
			t.Helper()
			f.read()
			if f.slotsLeft() != count || (count > 0 && !strings.Contains(f.doubtAbout(""), slot[:strings.LastIndex(slot, "_")])) {
				t.Errorf("with mode %q the doubts are %v; want %d about %s", mode, f.Doubts(), count, slot)
			}
		}
		if mode == "log" {
			d.address = strings.Replace(d.address, "127.0.0.1", "localhost", 1)
			f.switchTo(mode, nil)
			want(0)
		}
		f.db = other
		f.switchTo(mode, nil)
		want(1)
		if mode == "log" {
			// Only the other database's slot is now left behind.
			f.db = d
			f.switchTo(mode, nil)
			want(1)
		}
	}
}
