package dbtest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// numbered makes a row for each number from 1 to n.
func numbered(n int, row func(i int) string) []string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = row(i + 1)
	}
	return rows
}

// wholeFile makes a run all of one version of a file, with its records numbered by their lines.
func wholeFile(name string, run *sdk.Rows) *sdk.Rows {
	file := run.Like()
	file.File = &sdk.File{ID: name, Name: name, Size: 1, ModTime: time.Unix(1, 0)}
	file.First, file.Last = true, true
	for _, row := range run.All() {
		row.Number = row.Line
		file.Append(row)
	}
	return file
}

// takeAside returns how many rows have been set aside, and how many of those were found by set.
func (l *loader) takeAside() (all, bySet int) {
	for _, a := range l.Aside {
		if strings.HasPrefix(a.Reason.Error(), "a foreign key needs a row") && a.Again {
			bySet++
		}
	}
	all = len(l.Aside)
	l.Aside = nil
	return all, bySet
}

func (l *loader) wantOrphans(want int) {
	l.db.t.Helper()
	if all, bySet := l.takeAside(); all != want || bySet != want {
		l.db.t.Errorf("%d rows are set aside, %d of them by set; want %d", all, bySet, want)
	}
}

func TestOrphansAreFoundBySet(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE q (a int, b varchar(9), PRIMARY KEY (a, b));
			CREATE TABLE t (id int PRIMARY KEY, p int, a int, b varchar(9), FOREIGN KEY (p) REFERENCES p (id), FOREIGN KEY (a, b) REFERENCES q (a, b));
			INSERT INTO p VALUES (1); INSERT INTO q VALUES (1, 'x"y')`)
		l := d.loader(nil).write(records("t: id p a b", numbered(600, func(i int) string {
			return strconv.Itoa(i) + [...]string{`,01,1,x"y`, ",NULL,2,NULL", fmt.Sprintf(`,%d,1,x"y`, i), ",1,1,z"}[i%4]
		})...))
		if a := l.Aside[0]; a.Column != "p" || !strings.Contains(a.Reason.Error(), `"p" with id = "2"`) {
			t.Errorf("column %q: %v", a.Column, a.Reason)
		}
		l.wantOrphans(300)
		d.want("SELECT count(*), max(id % 4) FROM t", "300,1")

		// Of two rows with one key the later stands, whichever is the orphan.
		l.write(records("t: id p", numbered(80, func(i int) string {
			return fmt.Sprintf("%d,%d", 1000+(i+1)/2, [...]int{7, 7, 1, 1}[i%4])
		})...)).wantOrphans(20)
		d.want("SELECT count(*), min(id % 2) FROM t WHERE id > 1000 AND id % 2 = 1", "20,1")
	})
}

func TestParentsInTheBatchAreNotMissed(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE p (id int PRIMARY KEY);
			CREATE TABLE t (id int PRIMARY KEY, up int, p int, FOREIGN KEY (up) REFERENCES t (id), FOREIGN KEY (p) REFERENCES p (id))`)
		// Two chains that are given children first. The odd one has no root.
		rows := append(numbered(200, func(i int) string { return fmt.Sprintf("%d,%d,1", i, i+2) }), "202,NULL,1")
		l := d.loader(nil).write(records("t: id up p", rows...), records("p: id", "1"))
		if all, _ := l.takeAside(); all != 100 {
			t.Errorf("%d rows are set aside", all)
		}
		d.want("SELECT count(*), max(id % 2) FROM t", "101,0")
	})
}

func TestRowsThatOnlySeemOrphansAreWritten(t *testing.T) {
	rows := func(parent string) *sdk.Rows {
		return records("t: id p", append([]string{"100,none"}, numbered(40, func(i int) string { return fmt.Sprint(i, ",", parent) })...)...)
	}
	const child = `CREATE TABLE t (id int PRIMARY KEY, p varchar(9), FOREIGN KEY (p) REFERENCES p (id));`
	t.Run("trigger", func(t *testing.T) {
		each(t, func(_ *testing.T, d *database) {
			d.sql(`CREATE TABLE p (id varchar(9) PRIMARY KEY);` + child + d.by(
				`CREATE TRIGGER g BEFORE INSERT ON t WHEN NEW.p = 'new' BEGIN INSERT OR IGNORE INTO p VALUES (NEW.p); END`,
				`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.p = nullif(NEW.p, ''new''); RETURN NEW; END';
					CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`,
				`CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.p = nullif(NEW.p, 'new')`))
			d.loader(nil).write(rows("new")).takeAside()
			d.want("SELECT count(*) FROM t", "40")
		})
	})
	for _, kind := range []string{lite, my} {
		t.Run("collation "+kind, func(t *testing.T) {
			d := open(t, kind)
			d.sql(`CREATE TABLE p (id varchar(9)` + d.by(" COLLATE NOCASE", "", "") + ` PRIMARY KEY); INSERT INTO p VALUES ('abc');` + child)
			d.loader(nil).write(rows("ABC")).wantOrphans(1)
			d.want("SELECT count(*) FROM t", "40")
		})
	}
	t.Run("partition", func(t *testing.T) {
		d := open(t, pg)
		d.sql(`CREATE TABLE p (id text PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, p text) PARTITION BY RANGE (id);
			CREATE TABLE free PARTITION OF t FOR VALUES FROM (0) TO (31);
			CREATE TABLE bound PARTITION OF t (FOREIGN KEY (p) REFERENCES p) DEFAULT`)
		d.loader(nil).write(rows("none")).wantOrphans(11)
		d.want("SELECT count(*) FROM t", "30")
	})
}

func TestUniqueValuesMayBePermuted(t *testing.T) {
	const n = 30
	random := rand.New(rand.NewPCG(1, 2))
	before, shuffled := random.Perm(n+1), random.Perm(n)
	moves := map[string]func(i int) int{
		"shift":    func(i int) int { return before[i] + 1 },
		"swaps":    func(i int) int { return before[(i-1)^1+1] },
		"rotation": func(i int) int { return before[i%n+1] },
		"any":      func(i int) int { return before[shuffled[i-1]+1] },
	}
	each(t, func(t *testing.T, d *database) {
		l, tables := d.loader(nil), 0
		for _, layout := range []string{"v int NOT NULL UNIQUE", "v varchar(3) NOT NULL, UNIQUE (list, v)", "v int CHECK (v BETWEEN 0 AND 31), UNIQUE (v)"} {
			for name, after := range moves {
				tables++
				table := "t" + strconv.Itoa(tables)
				d.sql("CREATE TABLE " + table + " (id int PRIMARY KEY, list int, " + layout + ")")
				l.write(records(table+": id list v", numbered(n, func(i int) string { return fmt.Sprintf("%d,1,%d", i, before[i]) })...))
				rows := numbered(n, func(i int) string { return fmt.Sprintf("%d,%d", i, after(i)) })
				l.write(wholeFile(table, records(table+": id v", rows...)))
				if all, _ := l.takeAside(); all > 0 || d.sql("SELECT id, v FROM "+table+" ORDER BY id") != strings.Join(rows, " ") {
					t.Errorf("%s with %s: %d rows are set aside, or the table is wrong", name, layout, all)
				}
			}
		}
	})
}

// A sequence counts the updates that are tried, since a rollback does not undo it.
func TestAShiftTakesLinearWork(t *testing.T) {
	for _, index := range []string{"(v)", "(v) WHERE v >= 0", "(list, (v + 0))"} {
		d := open(t, pg)
		d.sql(`CREATE SEQUENCE tries; CREATE TABLE t (id int PRIMARY KEY, list int, v int CHECK (nextval('tries') > 0)); CREATE UNIQUE INDEX ON t ` + index)
		const n = 200
		before := rand.New(rand.NewPCG(3, 4)).Perm(n + 1)
		rows := func(by int) *sdk.Rows {
			return records("t: id list v", numbered(n, func(i int) string { return fmt.Sprintf("%d,1,%d", i, before[i]+by) })...)
		}
		d.loader(nil).write(rows(0)).write(rows(1)).wantAside("")
		d.want(fmt.Sprintf("SELECT last_value < %d FROM tries", 15*n), "t")
	}
}

func TestNoRowStaysParked(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL UNIQUE, w int UNIQUE);
			INSERT INTO t VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3), (4, 4, 4), (5, 5, 5)`)
		// The first swap can never be made, as row 5 keeps its w.
		d.loader(nil).write(records("t: id v w", "1,2,1", "2,1,5", "3,4,4", "4,3,3")).takeAside()
		d.want("SELECT * FROM t ORDER BY id", "1,1,1 2,2,2 3,4,4 4,3,3 5,5,5")
	})
}

func TestChildrenFollowASwap(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE); CREATE TABLE kid (id int PRIMARY KEY, v int, FOREIGN KEY (v) REFERENCES t (v) ON UPDATE CASCADE);
			INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO kid VALUES (1, 1), (2, 2)`)
		d.loader(nil).write(records("t: id v", "1,2", "2,1")).wantAside("")
		d.want("SELECT * FROM kid ORDER BY id", "1,2 2,1")
	})
}

// late returns a record of a file as a retry gives it, at whatever stage it was set aside.
func late(file, heading string, number int64, row string) *sdk.Rows {
	run := wholeFile(file, records(heading))
	run.File.ID, run.Retried = "retry", true
	run.Append(sdk.Row{Values: fields(row), Line: number, Number: number})
	return run
}

func TestARetryYieldsToLaterRecords(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (site int, day date, v varchar(9), PRIMARY KEY (site, day))`)
		l := d.loader(settings{"alias": settings{"other": settings{"table": "t", "columns": settings{"station": "site"}}}})
		const heading = "t: site day v"
		l.write(wholeFile("a", records(heading, "1,2026-01-01,a", "2,2026-01-01,a", "3,2026-01-01,a", "4,2026-01-01,a")))
		l.write(wholeFile("b", records(heading, "5,2026-01-01,b", "9,2026-01-01,b", "6,2026-01-01,b")))
		l.write(wholeFile("c", records("t: ")))
		l.write(wholeFile("d", records("other: day station v", "2026/01/01,02,d", "2026-01-02,1,d", "2026-01-01,7,d")))
		d.sql("DELETE FROM t WHERE site = 7")
		l.write(late("c", heading, 1, "3,2026-01-01,c"))
		for site := range 7 {
			l.write(late("b", heading, 2, strconv.Itoa(site+1)+",2026-01-01,late"))
		}
		l.wantAside("")
		d.want("SELECT site, v FROM t WHERE day = '2026-01-01' AND site < 9 ORDER BY site", "1,late 2,d 3,c 4,late 5,late 6,b")

		// Nothing is known of a file that came before the journal began.
		d.sql("INSERT INTO t VALUES (20, '2026-01-01', 'here'), (21, '2026-01-01', 'old')")
		for site := range 3 {
			l.write(late("older", heading, 1, strconv.Itoa(20+site)+",2026-01-01,old"))
		}
		l.wantAside("20:")
		d.want("SELECT site, v FROM t WHERE site >= 20 ORDER BY site", "20,here 21,old 22,old")
	})
}

func TestARetriedTruncationIsRefused(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`)
		run := records("t: id*", "truncate ?")
		run.Retried = true
		d.loader(nil).write(run).wantAside(":")
		d.want("SELECT * FROM t", "1")
	})
}

func TestRefusedChangesOfKey(t *testing.T) {
	captured := func(rows ...string) *sdk.Rows {
		run := records("t: id* p", rows...)
		run.Table.Columns[0].Native = "mysql:varchar(9)"
		return run
	}
	retry := func(l *loader) {
		run := captured()
		run.Retried = true
		for _, a := range l.Aside {
			run.Append(a.Row)
		}
		l.Aside = nil
		l.write(run).wantAside("")
	}
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (id varchar(9) PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id));
			CREATE TABLE kid (t varchar(9), FOREIGN KEY (t) REFERENCES t (id) ON UPDATE CASCADE);
			INSERT INTO p VALUES (1); INSERT INTO t VALUES ('a', 1), ('b', 1), ('c', 1), ('d', 1), ('e', 1)`)
		// One replaces a row that is here, and two lead to the same key.
		l := d.loader(nil).write(captured("update b,2 was a,?", "update x,2 was c,?", "update x,2 was d,?"))
		d.sql("INSERT INTO p VALUES (2)")
		retry(l)
		d.want("SELECT * FROM t ORDER BY id", "b,2 e,1 x,2")
		if doubts := l.Doubts(); len(doubts) > 0 {
			t.Errorf("doubts: %v", doubts)
		}

		l.write(captured("update y,3 was e,?", "e,2"))
		d.sql("INSERT INTO p VALUES (3)")
		retry(l)
		d.want("SELECT * FROM t ORDER BY id", "b,2 e,2 x,2 y,3")
		if doubts := l.Doubts(); len(doubts) > 0 {
			t.Errorf("doubts: %v", doubts)
		}
	})
}
