package dbtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

var byTime = settings{"mode": "cursor", "cursor": "at"}

// stamped makes a table t whose cursor counts whole seconds.
func (d *database) stamped() {
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v int, at " + d.by("datetime", "timestamp(0)", "datetime") + ")")
}

// noon is a literal for some minutes after noon on a day that is long past.
func noon(minutes float64) string {
	return time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(minutes * float64(time.Minute))).Format("'2006-01-02 15:04:05'")
}

// rows returns the first two values of what is new, sorted.
func (f *feed) rows() string {
	f.db.t.Helper()
	var list []string
	for _, run := range f.read() {
		for _, row := range run.All() {
			list = append(list, row.Values[0].String()+","+row.Values[1].String())
		}
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

// after runs a statement, and wants just some rows to be sent, and only once.
func (f *feed) after(statement, want string) {
	f.db.t.Helper()
	f.db.sql(statement)
	if got, again := f.rows(), f.rows(); got != want || again != "" {
		f.db.t.Errorf("after %s\n%s sent %q and then %q, want %q", statement, f.db.kind, got, again, want)
	}
}

func (f *feed) stateSize() (size int) {
	for key, value := range f.State {
		size += len(key) + len(value)
	}
	return size
}

func TestCursorSendsEachChangeOnce(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.stamped()
		f := d.feedWith(byTime)
		f.after(fmt.Sprintf("INSERT INTO t VALUES (1, 0, %s), (2, 0, %s), (3, 0, NULL)", noon(-60), noon(0)), "1,0 2,0 3,0")
		f.wantLog("has no index")
		f.after(fmt.Sprintf("INSERT INTO t VALUES (4, 0, %s), (5, 0, %s)", noon(0), noon(-4)), "4,0 5,0")
		f.after("UPDATE t SET v = 1 WHERE id IN (2, 3)", "2,1 3,1")
		f.edit(byTime)
		f.after("UPDATE t SET v = 0 WHERE id IN (2, 3)", "2,0 3,0")
		f.after("INSERT INTO t VALUES (6, 0, '2999-01-01 00:00:00')", "6,0")
		f.after("UPDATE t SET v = 2, at = "+noon(1)+" WHERE id = 1", "1,2")
		f.after("INSERT INTO t VALUES (7, 0, "+d.by("'soon'", "'-infinity'", "'0000-00-00'")+")", "7,0")
		f.after("DELETE FROM t WHERE id IN (1, 2)", "")
		f.after("ALTER TABLE t ADD w int DEFAULT 7", "3,0 4,0 5,0 6,0 7,0")
		if left, doubts := d.leftovers(), f.Doubts(); left != "" || len(doubts) > 0 {
			t.Errorf("the database has %q, and the doubts are %v", left, doubts)
		}

		statement := strings.SplitN(f.log.String(), "owner run ", 2)[1]
		d.sql(statement[:strings.IndexByte(statement, ')')+1])
		f.log.Reset()
		f.edit(byTime)
		f.after("INSERT INTO t VALUES (8, 0, "+noon(2)+", 0)", "8,0")
		if strings.Contains(f.log.String(), "index") {
			t.Errorf("it still warns: %s", &f.log)
		}
		d.sql(fmt.Sprintf("UPDATE t SET at = %s WHERE id IN (4, 5)", noon(3)))
		for _, want := range []int64{2, 0} {
			backlog, err := f.source.(sdk.Backlogger).Backlog(t.Context())
			must(t, err)
			if backlog.Changes != want {
				t.Errorf("the backlog is %d, want %d", backlog.Changes, want)
			}
			f.read()
		}
	})
}

// The model commits rows late, with ties and nulls, and the source crashes at random, also in its first copy.
func TestCursorLosesAndDoublesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.stamped()
		for seed := range uint64(2) {
			random := rand.New(rand.NewPCG(seed, 14))
			d.sql("DELETE FROM t; INSERT INTO t VALUES " + series(12, ",", "(#, 0, "+noon(-9)+")"))
			f := d.feedWith(byTime)
			f.Env.Batch.Rows = 3
			now := 0.0
			target := map[string]string{}
			for step := range 30 {
				now += float64(random.IntN(4) / 2 * random.IntN(9))
				at := []string{noon(now), noon(now), noon(now - 5*random.Float64()), noon(now - 5), "NULL"}[random.IntN(5)]
				first, v := 1+random.IntN(20), random.IntN(2)
				statement := fmt.Sprintf("DELETE FROM t WHERE id BETWEEN %d AND %d; INSERT INTO t VALUES ", first+1, first+1+step%7)
				d.sql(statement + series(1+step%7, ",", fmt.Sprintf("(%d + #, %d, %s)", first, v, at)))
				most := random.IntN(4)
				if step == 29 {
					most = -1
				}
				f.runs = nil
				if err := f.try(most); errors.Is(err, errCrash) {
					f.edit(byTime)
				} else {
					must(t, err)
				}
				for line := range strings.Lines(show(f.runs)) {
					id, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
					if target[id] == rest {
						t.Fatalf("seed %d, step %d: %s is sent again", seed, step, line)
					}
					target[id] = rest
				}
			}
			for line := range strings.Lines(show(f.scan("t"))) {
				if id, rest, _ := strings.Cut(strings.TrimSpace(line), " "); target[id] != rest {
					t.Fatalf("seed %d: the source has %s, and the target %s", seed, line, target[id])
				}
			}
		}
	})
}

func TestCursorWaitsForAnOpenTransaction(t *testing.T) {
	for _, kind := range []string{pg, my} {
		for _, cursor := range []string{"at", "id"} {
			d := open(t, kind)
			d.sql("CREATE TABLE t (id " + d.by("", "serial", "int AUTO_INCREMENT") + " PRIMARY KEY, v int, at " + d.by("", "timestamptz", "timestamp") + " DEFAULT now())")
			f, slow := d.feedWith(settings{"mode": "cursor", "cursor": cursor}), d.another()
			f.read()
			slow.sql("BEGIN; INSERT INTO t (v) VALUES (0)")
			f.after("INSERT INTO t (v) VALUES "+series(8, ",", "(1)"), "2,1 3,1 4,1 5,1 6,1 7,1 8,1 9,1")
			slow.sql("COMMIT")
			f.after("SELECT 1", "1,0")
		}
	}
}

func TestCursorStateShrinksAsRowsLeaveTheOverlap(t *testing.T) {
	d := open(t, lite)
	d.stamped()
	d.sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) INSERT INTO t SELECT i, 0, " + noon(0) + " FROM n")
	f := d.feedWith(byTime)
	f.read()
	f.after("UPDATE t SET v = 1 WHERE id = 777", "777,1")
	d.sql("UPDATE t SET v = 2, at = " + noon(1))
	if runs := f.read(); len(runs) != 1 || runs[0].Len() != 5000 || f.stateSize() > 5000*33 {
		t.Errorf("it sent %d runs, and keeps %d bytes", len(runs), f.stateSize())
	}
	for i := range 50 {
		d.sql(fmt.Sprintf("INSERT INTO t VALUES (%d, 0, %s)", -i, noon(float64(10+i))))
		f.read()
		if i == 0 {
			d.sql("DELETE FROM t WHERE id > 0")
		}
		if f.stateSize() > 4000 {
			t.Fatalf("after %d polls it keeps %d bytes", i+1, f.stateSize())
		}
	}
}

func TestNumbersAsCursors(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, v int, n decimal(12, 1))")
		f := d.feedWith(settings{"mode": "cursor", "cursor": "n", "overlap": 0})
		d.sql("INSERT INTO t VALUES (99, 0, 999999999), " + series(40, ",", "(#, 0, #.5)"))
		f.read()
		f.after("INSERT INTO t VALUES (41, 0, 40.5), (42, 0, NULL)", "41,0 42,0")
		// The floor has risen, though not to the stray value.
		f.after("UPDATE t SET v = 1 WHERE id IN (1, 40)", "40,1")
		if doubts := f.Doubts(); len(doubts) > 0 {
			t.Errorf("the doubts are %v", doubts)
		}
		f.after("DELETE FROM t WHERE id > 2; INSERT INTO t VALUES (3, 7, 3.5)", "1,1 2,0 3,7")
		if got := f.tablesInDoubt(); got != "t" {
			t.Errorf("the doubts are about %q", got)
		}
	})
}

func TestCursorNoticesARestore(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.stamped()
		f := d.feedWith(byTime)
		f.after("INSERT INTO t VALUES "+series(3, ",", "(#, 0, "+noon(0)+")"), "1,0 2,0 3,0")
		f.after("UPDATE t SET v = 1, at = "+noon(60)+" WHERE id = 1", "1,1")
		f.after(fmt.Sprintf("UPDATE t SET v = 0, at = %s; INSERT INTO t VALUES (4, 0, %s)", noon(0), noon(90)), "1,0 2,0 3,0 4,0")
		if doubts := f.Doubts(); len(doubts) != 1 || !doubts[0].Behind {
			t.Errorf("the doubts are %v", doubts)
		}
	})
}

func TestCursorAcrossTheEndOfSummerTime(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.stamped()
		f := d.feedWith(byTime)
		f.after("INSERT INTO t VALUES (1, 0, '2020-10-25 02:59:00')", "1,0")
		f.after("INSERT INTO t VALUES (2, 0, '2020-10-25 02:00:10')", "2,0")
	})
}

func TestSQLiteCursorInMixedSpellings(t *testing.T) {
	for _, declared := range []string{"datetime", "text", ""} {
		d := open(t, lite)
		d.sql("CREATE TABLE t (id int PRIMARY KEY, v int, at " + declared + " COLLATE NOCASE); CREATE INDEX i ON t (at)")
		f := d.feedWith(byTime)
		f.after("INSERT INTO t VALUES (0, 0, '2020-06-01T12:00:00')", "0,0")
		for i, at := range []string{
			"'2020-06-01 12:01:00'", "'2020-06-01T12:01'", "'2020-06-01 12:01:00.5Z'", "'2020-06-01T04:02:00-08:00'", "'2020-06-02 01:02:00 +1300 NZDT'",
			"unixepoch('2020-06-01 12:03')", "unixepoch('2020-06-01 12:03') * 1000", "julianday('2020-06-01 12:03')", "'20/06/2020'", "'6/1/2020'", "''", "0", "x'00'",
		} {
			f.after(fmt.Sprintf("INSERT INTO t VALUES (%d, 0, %s)", i+1, at), fmt.Sprint(i+1, ",0"))
		}
	}
}

func TestCursorOnViewsAndQueries(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.stamped()
		d.sql("CREATE VIEW w AS SELECT id, v, at AS seen FROM t")
		view := settings{"tables": []string{"w"}, "cursors": settings{"w*": "seen"}}
		wantError(t, d.feedWith(merged(byTime, view)).try(-1), "set key")
		for name, given := range map[string]settings{"w": view, "q": {"query": "SELECT id, v, at FROM t WHERE id > 0; ", "name": "q"}} {
			f := d.feedWith(merged(byTime, given, settings{"key": []string{"id"}}))
			f.after("DELETE FROM t; INSERT INTO t VALUES (1, 0, "+noon(0)+"), (2, 0, NULL)", "1,0 2,0")
			f.after("UPDATE t SET v = 1, at = "+noon(30), "1,1 2,1")
			f.after("DELETE FROM t WHERE id = 1", "")
			if listed, runs := f.scan(""), f.scan(name); tablesOf(listed) != name || runs[0].Len() != 1 || fmt.Sprint(runs[0].Table.Key) != "[id]" {
				t.Errorf("a comparison lists %q, and reads %s", tablesOf(listed), show(runs))
			}
		}
		f := d.feedWith(merged(byTime, view, settings{"key": []string{"v"}}))
		f.read()
		f.after("INSERT INTO t VALUES (3, 1, "+noon(31)+")", "3,1")
		if got := f.tablesInDoubt(); got != "w" {
			t.Errorf("with a key that is not unique, the doubts are about %q", got)
		}
	})
}

func TestAViewThatIsRedefinedIsCopiedAgain(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.stamped()
		d.sql("INSERT INTO t VALUES (1, 5, " + noon(0) + "), (2, 6, " + noon(600) + ")")
		f := d.feedWith(merged(byTime, settings{"tables": []string{"w"}, "key": []string{"id"}}))
		const later = "CREATE VIEW w AS SELECT id, v, at FROM t WHERE id > 1"
		f.after(later, "2,6")
		f.after("DROP VIEW w; "+later, "")
		f.after("DROP VIEW w; CREATE VIEW w AS SELECT id, v, at FROM t", "1,5 2,6")
	})
}

func TestTablesWithCursorsOfTheirOwn(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.stamped()
		d.sql(`CREATE TABLE a (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id));
			CREATE TABLE small (id int PRIMARY KEY, v int); CREATE TABLE bare (id int PRIMARY KEY)`)
		f := d.feedWith(merged(byTime, settings{"cursors": settings{"a": "ID", "small": ""}}))
		f.after("INSERT INTO small VALUES (5, 0); INSERT INTO bare VALUES (1)", "5,0")
		d.sql("INSERT INTO t VALUES (1, 0, NULL); INSERT INTO a VALUES (2, 1); UPDATE small SET v = 1")
		f.want("update t 1,0,; insert a 2,1; update small 5,1")
		if got := f.tablesInDoubt(); got != "bare" {
			t.Errorf("the doubts are about %q", got)
		}
	})
}

func TestCursorKeepsToItsSchedule(t *testing.T) {
	for _, timing := range []settings{{"every": 24 * time.Hour}, {"schedule": "0 0 29 2 *", "zone": "UTC"}} {
		d := open(t, lite)
		d.stamped()
		f := d.feedWith(merged(byTime, timing))
		f.Env.Once = true
		f.read()
		d.sql("INSERT INTO t VALUES (1, 0, NULL)")
		f.edit(merged(byTime, timing))
		f.want("")
		f.wantLog("no poll is due")
		if f.wakes(20 * time.Millisecond) {
			t.Error("it woke early")
		}
		f.want("")
		// A comparison reads twice.
		f.want("update t 1,0,")
	}
}

func TestMovingToACursorEndsCapture(t *testing.T) {
	for _, from := range [][2]string{{lite, "changes"}, {pg, "changes"}, {my, "changes"}, {pg, "log"}, {my, "log"}} {
		d := open(t, from[0])
		d.stamped()
		d.sql("INSERT INTO t VALUES (1, 0, NULL), (2, 0, NULL)")
		m := (&mirror{d.feedWith(settings{"mode": from[1]}), open(t, lite).loader(settings{"create": true})}).sync()
		d.sql("DELETE FROM t WHERE id = 1")
		m.edit(byTime)
		m.same("SELECT id, v FROM t", "2,0")
		if left := d.leftovers(); left != "" || len(m.Doubts()) > 0 {
			t.Errorf("%s has %q left, with doubts %v", from, left, m.Doubts())
		}
		if from[0] == pg {
			d.want("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()", "")
		}
		m.after("UPDATE t SET v = 1", "2,1")
	}
}

func TestCursorSettings(t *testing.T) {
	d := open(t, lite)
	for want, given := range map[string]settings{
		"cursor: mode":            {"mode": "cursor"},
		"cursor: has no effect":   {"cursor": "at"},
		"overlap: has no effect":  {"overlap": time.Hour},
		"overlap: must not":       merged(byTime, settings{"overlap": -1}),
		"cursor_zone:":            merged(byTime, settings{"cursor_zone": "Mars"}),
		"key: a query needs":      merged(byTime, settings{"query": "SELECT 1"}),
		"never comes":             merged(byTime, settings{"schedule": "0 0 30 2 *"}),
		"schedule: has no effect": {"schedule": "@daily"},
	} {
		_, err := sdktest.Open[sdk.Source](sdktest.NewHost(t), d.extract, d.settings(given))
		wantError(t, err, want)
	}
}
