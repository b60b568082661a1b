package dbtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// wantSparedOnly takes the tables whose doubts keep healing from deleting rows, in order, with "*" for all.
func (f *feed) wantSparedOnly(want string) {
	f.db.t.Helper()
	var names []string
	for _, doubt := range f.Doubts() {
		if doubt.Behind && doubt.Table == "" {
			names = append(names, "*")
		} else if doubt.Behind {
			names = append(names, doubt.Table)
		}
	}
	slices.Sort(names)
	if got := strings.Join(slices.Compact(names), " "); got != want {
		f.db.t.Errorf("no rows are deleted from %q; want %q\n%v", got, want, f.Doubts())
	}
}

// A base backup that is started with no recovery is a server that has started again, and has no slots.
func (s ownServer) testSlotLostAroundARestart(t *testing.T) {
	d := s.open(t)
	d.sql("CREATE TABLE bulk (v text)")
	limited := settings{"tables": []string{"t"}, "log_limit": 8 << 20}
	feeds := map[string]*feed{}
	for _, name := range []string{"unseen", "seen", "limited"} {
		feeds[name] = d.walFeed(limited, func(e *sdk.Env) { e.Pipeline = name })
		feeds[name].read()
		feeds[name].restartWAL(limited)
	}
	s.Kill()
	must(t, s.Start())
	d.dial()
	feeds["seen"].read()
	feeds["seen"].restartWAL(limited)
	d.sql("INSERT INTO bulk SELECT repeat('x', 1000) FROM generate_series(1, 8000)")
	must(t, feeds["limited"].source.(sdk.Scanner).Scan(t.Context(), sdk.Table{}, func(*sdk.Rows) error { return nil }))
	d.await("SELECT count(*) = 2 AND NOT bool_or(active)" + walSlots)
	d.sql("SELECT pg_drop_replication_slot(slot_name)" + walSlots)
	for name, spared := range map[string]string{"unseen": "*", "seen": "", "limited": ""} {
		feeds[name].read()
		feeds[name].wantHealing("slot is gone")
		feeds[name].wantSparedOnly(spared)
		feeds[name].detachWAL()
	}
}

// awaitNextDate returns once a table that is made or altered gets another date than any has now. Those count whole seconds.
func (d *database) awaitNextDate() {
	const passed = "SELECT max(create_time) < now(6) - INTERVAL 1100000 MICROSECOND FROM information_schema.tables WHERE table_schema = database()"
	if !rig.Eventually(walPatience, func() bool { return d.sql(passed) == "1" }) {
		d.t.Fatal("the server's clock stands still")
	}
}

func TestBinlogDeletesNothingAfterARestoreThatItDoesNotShow(t *testing.T) {
	d := open(t, my)
	create := func(name string) string { return "CREATE TABLE " + name + " (id int PRIMARY KEY, v text)" }
	restore := func(name string) string { return "DROP TABLE " + name + "; " + create(name) }
	for _, name := range []string{"unlogged", "purged", "surveyed", "indexed", "optimised", "truncated", "searched"} {
		d.sql(create(name))
	}
	d.sql(create("plain") + " ENGINE = MyISAM")
	f := d.begun(nil)
	d.awaitNextDate()
	d.admin().sql("SET sql_log_bin = 0; " + restore("unlogged"))
	d.sql("CREATE INDEX i ON indexed (id); OPTIMIZE TABLE optimised; TRUNCATE truncated; TRUNCATE plain; CREATE FULLTEXT INDEX i ON searched (v)")
	f.wantCause("unlogged", "logging off")
	f.wantSparedOnly("unlogged")

	// A survey sees this table's new date, and its statement is never read.
	d.sql(restore("surveyed"))
	f.switchTo("log", nil)
	wantError(t, f.try(1), "crash")
	f.switchTo("log", nil)
	d.sql(restore("purged"))
	must(t, mariaDBServer.PurgeLog())
	f.wantCause("* purged surveyed unlogged", "a part of the log that is lost")
	f.wantSparedOnly("purged surveyed unlogged")
}
