package dbtest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestLogFollowsACopy(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		f := d.logged()
		f.want("insert t 1,a")
		f.want("")
		d.sql("INSERT INTO t VALUES (2, 'b'), (3, 'c'); UPDATE t SET v = 'A' WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2; DELETE FROM t WHERE id = 3")
		if !f.wakes(time.Minute) {
			t.Error("it did not wake")
		}
		if backlog, err := f.source.(sdk.Backlogger).Backlog(t.Context()); err != nil || backlog.UnreadBytes == 0 {
			t.Errorf("the backlog is %+v, %v", backlog, err)
		}
		// What has not reached the outbox is read again, by the same source or another.
		wantError(t, f.try(0), "crash")
		wantError(t, f.try(0), "crash")
		f.switchTo("log", nil)
		f.want("insert t 2,b; insert t 3,c; update t 1,A was 1,a; update t 4,b was 2,b; delete t 3,c")
		d.sql("TRUNCATE t")
		f.want("truncate t ?,?")
		f.switchTo("log", nil)
		f.want("")
		if doubts := f.Doubts(); len(doubts) > 0 {
			t.Errorf("there are doubts: %v", doubts)
		}
	})
}

func TestLogRereadsABatchThatWasEmittedAndNotStored(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		f := d.logged()
		f.read()
		d.sql("INSERT INTO t VALUES (1, 'a')")
		must(t, f.source.Read(t.Context(), func(*sdk.Batch, sdk.Checkpoint) error { return nil }))
		f.want("insert t 1,a")
		f.wantHeals("")
	})
}

func TestLogSplitsOnlyLargeTransactionsAndResumesExactly(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY)")
		f := d.logged(func(e *sdk.Env) { e.Batch.Rows = 7 })
		f.read()
		for i := range 4 {
			d.sql("INSERT INTO t VALUES " + series(3, ",", fmt.Sprintf("(%d#, 'a')", i+1)))
		}
		var sizes []int
		for _, run := range f.read() {
			sizes = append(sizes, run.Len())
		}
		if fmt.Sprint(sizes) != "[6 6]" {
			t.Errorf("four transactions of three rows are in batches of %v", sizes)
		}

		d.sql("BEGIN; " + series(20, "; ", "INSERT INTO t VALUES (-#, 'b'); INSERT INTO u VALUES (#)") + "; COMMIT")
		f.runs = nil
		crashes := 0
		for ; f.try(1) != nil && crashes < 20; crashes++ {
			f.switchTo("log", nil)
		}
		got := map[string][]string{}
		for _, run := range f.runs {
			for _, row := range run.All() {
				got[run.Table.Name] = append(got[run.Table.Name], row.Values[0].String())
			}
		}
		if crashes < 4 || strings.Join(got["t"], " ") != series(20, " ", "-#") || strings.Join(got["u"], " ") != series(20, " ", "#") {
			t.Errorf("after %d crashes it has sent %v", crashes, got)
		}
	})
}

func TestLogReplayedOverANewerCopyConverges(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO u VALUES (1)")
		m := &mirror{d.logged(func(e *sdk.Env) { e.Batch.Rows = 1 }), open(t, lite).loader(settings{"create": true})}
		wantError(t, m.try(2), "crash")
		d.sql("UPDATE t SET id = 9 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 3; UPDATE t SET id = 3, v = 'B' WHERE id = 2; TRUNCATE u; INSERT INTO u VALUES (2)")
		must(t, m.send(m.runs))
		m.switchTo("log", nil)
		m.sync().wantEqual("t u", "the copy")
	})
}

func TestLogRereadsRowsThatLackValues(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) " + d.by("", "STORED", "VIRTUAL") + ")")
		m := d.loggedMirror(open(t, lite), settings{"create": true})
		m.follows("t",
			"INSERT INTO t (id, n) VALUES "+series(600, ",", "(#, #)"),
			"UPDATE t SET n = n + 1 WHERE id < 20; UPDATE t SET id = -1 WHERE id = 1; UPDATE t SET id = -2 WHERE id = -1; UPDATE t SET id = 1 WHERE id = 2; DELETE FROM t WHERE id = 3")
	})
}

func TestLogNoticesSchemaChanges(t *testing.T) {
	eachLogged(t, func(_ *testing.T, d *database) {
		d.sql(plainTable + "; CREATE TABLE other (k int PRIMARY KEY); INSERT INTO t VALUES (1, 'a')")
		f := d.logged()
		f.read()
		d.sql("INSERT INTO t VALUES (2, 'b'); ALTER TABLE t ADD n int DEFAULT 7; INSERT INTO t VALUES (3, 'c', 8)")
		f.want("insert t 2,b,7; insert t 3,c,8; insert t 1,a,7; insert t 2,b,7; insert t 3,c,8")
		d.sql("CREATE TABLE late (x int PRIMARY KEY); INSERT INTO late VALUES (1); CREATE TABLE keyless (y int)")
		f.want("insert late 1")
		d.sql("INSERT INTO late VALUES (2); UPDATE keyless SET y = 1; DROP TABLE other")
		f.want("insert late 2")
		f.wantLog("no longer captured")
		if got := f.tablesInDoubt(); !strings.Contains(got, "keyless") || strings.Contains(got, "late") {
			d.t.Errorf("the doubts are %v", f.Doubts())
		}
		d.sql("CREATE TABLE other (k int PRIMARY KEY)")
		f.wantCopied("other")
		if !strings.Contains(f.heals(), "other") {
			d.t.Errorf("a table that has returned is not healed: %v", f.Doubts())
		}
	})
}

func TestLogCarriesFormerNames(t *testing.T) {
	eachLogged(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE users (id int PRIMARY KEY); CREATE TABLE guests (id int PRIMARY KEY); INSERT INTO users VALUES (1)")
		f := d.logged()
		f.wantFormer("guests< users<")
		d.sql("ALTER TABLE users RENAME TO tmp; ALTER TABLE guests RENAME TO users; ALTER TABLE tmp RENAME TO guests")
		d.sql("INSERT INTO guests VALUES (2); INSERT INTO users VALUES (3)")
		f.read()
		f.wantHeals("guests users")
		d.sql("INSERT INTO guests VALUES (4)")
		f.wantFormer("guests<users")
		d.sql("ALTER TABLE guests RENAME TO archive")
		f.switchTo("log", nil)
		f.wantFormer("archive<guests,users")
	})
}

func TestLogThatIsAheadOfARestoredStateIsHealed(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
	f := d.logged()
	f.read()
	backup := maps.Clone(f.State)
	d.sql("DELETE FROM t")
	f.want("delete t 1,a")
	f.switchTo("log", nil)
	f.State = backup
	f.wantCopied("")
	f.wantHeals("*")
	d.sql("INSERT INTO t VALUES (2, 'b')")
	f.want("insert t 2,b")
}

func TestLogIsHealedAfterALostStateButNotAnUnfinishedSetUp(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable)
	f := d.logged()
	wantError(t, f.try(0), "crash")
	f.switchTo("log", nil)
	f.wantCopied("t")
	f.wantHeals("")
	must(t, f.source.(io.Closer).Close())
	f = d.logged()
	f.wantCopied("t")
	f.wantHeals("*")
}

func TestLogOfAnotherDatabaseIsCopiedAndNeverHealed(t *testing.T) {
	d, other := open(t, pg), open(t, pg)
	d.sql(plainTable + "; CREATE TABLE u (k int PRIMARY KEY); INSERT INTO t VALUES (1, 'a')")
	f := d.logged()
	f.read()
	// Its tables appear one by one, as from a dump.
	other.sql("CREATE TABLE padding (n int); DROP TABLE padding; " + plainTable)
	f.db = other
	f.switchTo("log", nil)
	f.wantCopied("t")
	other.sql("CREATE TABLE u (k int PRIMARY KEY)")
	f.wantCopied("u")
	if doubts := f.Doubts(); len(doubts) != 2 || f.slotsLeft() != 1 || !doubts[0].Behind || doubts[0].Heal {
		t.Errorf("the doubts are %v", doubts)
	}
}

func TestLogIsGivenUpAtItsLimitWhileReadIsBlocked(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE bulk (v text)")
	f := d.feed()
	f.switchTo("log", settings{"tables": []string{"t"}, "log_limit": 16 << 20})
	f.read()
	d.sql("INSERT INTO t VALUES (1)")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := f.source.Read(ctx, func(*sdk.Batch, sdk.Checkpoint) error {
		for ctx.Err() == nil && d.sql(countSlots) != "0" {
			d.sql("INSERT INTO bulk SELECT repeat('x', 1000) FROM generate_series(1, 500)")
		}
		return errCrash
	})
	wantError(t, err, "crash")
	must(t, ctx.Err())
	if doubts := f.Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0].Reason, "log_limit") {
		t.Errorf("the doubts are %v", doubts)
	}
	f.wantCopied("")
	if doubts := f.Doubts(); len(doubts) != 1 || !doubts[0].Heal {
		t.Errorf("once it reads again, the doubts are %v", doubts)
	}
	d.sql("INSERT INTO t VALUES (2)")
	f.want("insert t 2")
}

func TestLogThatIsGivenUpDuringASurveyLeavesOnlyAHealing(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE bulk (v text)")
	var filling atomic.Bool
	f := d.feed(func(e *sdk.Env) {
		review := e.Review
		// A survey reviews the patterns before it looks at the slot.
		e.Review = func(ctx context.Context, topic string, doubts []sdk.Doubt) error {
			if topic == "patterns" && filling.Swap(false) {
				for ctx.Err() == nil && d.sql(countSlots) != "0" {
					d.sql("INSERT INTO bulk SELECT repeat('x', 1000) FROM generate_series(1, 500)")
				}
			}
			return review(ctx, topic, doubts)
		}
	})
	limited := settings{"tables": []string{"t"}, "log_limit": 16 << 20}
	f.switchTo("log", limited)
	f.read()
	filling.Store(true)
	f.switchTo("log", limited)
	f.read()
	if doubts := f.Doubts(); len(doubts) != 1 || !doubts[0].Heal {
		t.Errorf("the doubts are %v", doubts)
	}
}

func TestLogIsGivenUpWhileOnlyItsTablesAreListed(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (v text, id serial PRIMARY KEY)")
	f := d.logged()
	f.read()
	f.switchTo("log", settings{"log_limit": 16 << 20})
	d.sql("INSERT INTO t SELECT repeat('x', 1000) FROM generate_series(1, 16000)")
	must(t, f.source.(sdk.Scanner).Scan(t.Context(), sdk.Table{}, func(*sdk.Rows) error { return nil }))
	d.want(countSlots, "0")
}

func TestLogAdvancesWhileItsTablesAreIdle(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (v int)")
	f := d.feed()
	f.switchTo("log", settings{"tables": []string{"t"}})
	f.read()
	d.sql("INSERT INTO other VALUES (1)")
	end := d.sql("SELECT pg_current_wal_insert_lsn()")
	f.want("")
	f.switchTo("log", settings{"tables": []string{"t"}})
	d.want("SELECT confirmed_flush_lsn >= '"+end+"' FROM pg_replication_slots WHERE database = current_database()", "t")
	f.want("")
	f.wantHeals("")
}

func TestLogTakesOverFromTriggersAndHandsBack(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		m := d.mirror(open(t, lite), settings{"create": true})
		for i, mode := range []string{"log", "changes", "log"} {
			d.sql(fmt.Sprintf("INSERT INTO t VALUES (1%d, 'c'); DELETE FROM t WHERE id = %d", i, i+1))
			m.switchTo(mode, nil)
			m.runs = nil
			// It is cut short after each checkpoint in turn.
			for most := 0; m.try(most) != nil; most++ {
				if most > 10 {
					must(t, m.try(-1))
				}
			}
			for _, run := range m.runs {
				if run.File != nil {
					t.Errorf("on the way to %s, table %s is copied again", mode, run.Table.Name)
				}
			}
			must(t, m.send(m.runs))
			m.follows("t", fmt.Sprintf("INSERT INTO t VALUES (2%d, 'd')", i))
			if mode == "changes" && d.slots() != "" {
				t.Errorf("the log has left %s", d.slots())
			}
			if mode == "log" && d.leftovers() != "" {
				t.Errorf("the triggers have left %s", d.leftovers())
			}
		}
	})
}

func TestLogIsRemovedWhenTheBlockOnlyCopies(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		for _, c := range []struct{ unsent, heals string }{{"SELECT 1", ""}, {"DELETE FROM t", "*"}} {
			f := d.logged()
			f.read()
			d.sql(c.unsent)
			f.switchTo("copy", nil)
			f.wantCopied("t")
			f.wantHeals(c.heals)
			if left := d.slots(); left != "" {
				t.Errorf("the log has left %s", left)
			}
		}
	})
}

func TestLogDetaches(t *testing.T) {
	eachLogged(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		// A block that has left the files is detached with another's settings.
		for i, mode := range []string{"log", "changes", "copy"} {
			f := d.logged()
			f.read()
			d.sql(fmt.Sprintf("INSERT INTO t VALUES (%d, 'a')", i))
			f.switchTo(mode, nil)
			wantError(t, f.source.(sdk.Detacher).Detach(t.Context(), false), "have not been sent", "--force")
			force := mode == "copy"
			if !force {
				f.switchTo("log", nil)
				f.want(fmt.Sprintf("insert t %d,a", i))
				f.switchTo(mode, nil)
			}
			must(t, f.source.(sdk.Detacher).Detach(t.Context(), force))
			if left := d.slots() + d.leftovers(); left != "" {
				t.Errorf("detach in mode %s left %s", mode, left)
			}
		}
	})
}

// linkByLog starts a pipeline from p's log to another peer. Each node has a state folder under dir.
func (p peer) linkByLog(dir, pipeline string, to peer) *mirror {
	place := func(node, kind string) func(*sdk.Env) {
		return func(e *sdk.Env) {
			e.Node, e.Pipeline = node, pipeline
			e.DataDir = strings.Join([]string{dir, node, pipeline, kind, e.Block}, "/")
		}
	}
	l := &loader{Host: sdktest.NewHost(p.t), db: to.database, mark: sdk.Mark{Stream: p.node, Epoch: 1, Seq: 1}}
	place(to.node, "load")(&l.Env)
	var err error
	l.sink, err = sdktest.Open[sdk.Sink](l.Host, to.load, to.settings(nil))
	must(p.t, err)
	return &mirror{p.logged(place(p.node, "extract")), l}
}

func TestLogFeedsACircleWithoutLooping(t *testing.T) {
	a, b := peer{open(t, pg), "a"}, peer{open(t, my), "b"}
	a.sql(plainTable + "; INSERT INTO t VALUES (1, 'first')")
	b.sql(plainTable)
	dir := t.TempDir()
	there, back := a.linkByLog(dir, "there", b), b.linkByLog(dir, "back", a)
	settle(there, back)
	for i, way := range [][2]*mirror{{there, back}, {back, there}} {
		out, home := way[0], way[1]
		out.db.sql(fmt.Sprintf("INSERT INTO t VALUES (%d, 'old')", i+2))
		out.sync()
		out.db.sql(fmt.Sprintf("UPDATE t SET v = 'new' WHERE id = %d", i+2))
		echo := home.read()
		if len(echo) != 1 || echo[0].Collect()[0].Version.Trail == "" {
			t.Fatalf("the chain has passed on %q, or with no trail", show(echo))
		}
		must(t, home.send(echo))
		out.db.want(fmt.Sprintf("SELECT v FROM t WHERE id = %d", i+2), "new")
		settle(there, back)
	}
	a.want(plainRows, "1,first 2,new 3,new")
	b.want(plainRows, "1,first 2,new 3,new")
	there.wantHeals("")
	back.wantHeals("")
}

func TestLogSendsNothingThroughItsPipelineTwice(t *testing.T) {
	eachLogged(t, func(_ *testing.T, d *database) {
		d.sql(plainTable)
		f := d.logged()
		f.read()
		d.loader(nil).write(records("t: id* v", "1,loaded"))
		d.sql("INSERT INTO t VALUES (2, 'own')")
		f.want("insert t 2,own")
	})
}

func TestLogWithoutOldValuesDoubtsALoadByAnotherKey(t *testing.T) {
	d, target := open(t, pg), open(t, lite)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
	target.sql("CREATE TABLE t (id int, v text PRIMARY KEY)")
	m := d.loggedMirror(target, settings{"key": []string{"v"}})
	m.follows("t", "UPDATE t SET v = 'b'")
	if doubts := m.to.Doubts(); len(doubts) > 0 {
		t.Errorf("with whole rows, the load has doubts: %v", doubts)
	}
	m.switchTo("log", settings{"replica_identity": "keep"})
	d.sql("ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET v = 'c'")
	if doubts := m.sync().to.Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0].Reason, "another key") {
		t.Errorf("the load's doubts are %v", doubts)
	}
}
