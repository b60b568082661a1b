package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// cascading gives t children in c, by a rule, and gives those children in g.
func cascading(rule string, peers ...peer) {
	for _, p := range peers {
		if p.kind == lite {
			p.sql("PRAGMA foreign_keys = ON")
		}
		p.sql("CREATE TABLE c (id int PRIMARY KEY, ref int, FOREIGN KEY (ref) REFERENCES t (id) " + rule + ");" +
			"CREATE TABLE g (id int PRIMARY KEY, ref int, FOREIGN KEY (ref) REFERENCES c (id) ON DELETE CASCADE)")
	}
}

func TestCascadeToChildrenThatItsNodeLacked(t *testing.T) {
	const again = "; INSERT INTO t VALUES (1, 'again')"
	for rule, c := range map[string]struct{ change, children, grandchildren string }{
		"ON DELETE SET NULL": {"DELETE FROM t WHERE id = 1" + again, "1,NULL 2,NULL 3,NULL", "1,1 2,2"},
		"ON DELETE CASCADE":  {"DELETE FROM t WHERE id = 1" + again, "", ""},
		"ON UPDATE CASCADE":  {"UPDATE t SET id = 2" + again, "1,2 2,2 3,2", "1,1 2,2"},
	} {
		t.Run(rule, func(t *testing.T) {
			pairs(t, func(_ *testing.T, a, b peer) {
				cascading(rule, a, b)
				a.sql("INSERT INTO t VALUES (1, 'a'); INSERT INTO c VALUES (1, 1), (2, NULL)")
				there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
				settle(there, back)
				a.then("UPDATE c SET ref = 1 WHERE id = 2; INSERT INTO c VALUES (3, 1); INSERT INTO g VALUES (1, 1), (2, 2)")
				b.then(c.change)
				back.sync()
				// A grandchild may be an orphan until its delete comes.
				must(a.t, there.send(there.read()))
				there.to.Aside = nil
				settle(there, back)
				for _, p := range []peer{a, b} {
					p.want("SELECT v FROM t WHERE id = 1", "again")
					p.want("SELECT * FROM c ORDER BY id", c.children)
					p.want("SELECT * FROM g ORDER BY id", c.grandchildren)
				}
				back.to.wantDoubts()
			})
		})
	}
}

func TestCascadeThatBothNodesMakeIsNotSentBack(t *testing.T) {
	pairs(t, func(t *testing.T, a, b peer) {
		cascading("ON DELETE CASCADE", a, b)
		a.sql("INSERT INTO t VALUES (1, 'a'); INSERT INTO c VALUES (1, 1); INSERT INTO g VALUES (1, 1)")
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		settle(there, back)
		a.then("DELETE FROM t")
		there.sync()
		b.want("SELECT count(*) FROM g", "0")
		if echoes := show(back.read()); echoes != "" {
			t.Errorf("sent back %s", echoes)
		}
	})
}

func TestCascadeToKeysOfChildrenIsInDoubt(t *testing.T) {
	pairs(t, func(_ *testing.T, a, b peer) {
		for _, p := range []peer{a, b} {
			p.sql("CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON UPDATE CASCADE)")
		}
		a.sql("INSERT INTO t VALUES (1, 'a')")
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		settle(there, back)
		a.then("INSERT INTO c VALUES (1)")
		b.then("UPDATE t SET id = 2")
		back.sync()
		back.to.wantDoubts(`c: a change to table "t" has cascaded`)
	})
}

// The row that is merged must not come back under the version of its delete.
func TestMergedRowThatIsThenDeletedStaysDeleted(t *testing.T) {
	pairs(t, func(t *testing.T, a, b peer) {
		a.sql("ALTER TABLE t ADD own int; INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 2), (3, 'a', 3)")
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		sendThere := func() {
			var runs []*sdk.Rows
			for _, run := range there.read() {
				runs = append(runs, firstColumns(run, 2))
			}
			must(t, there.send(runs))
		}
		sendThere()
		back.sync()
		b.then("UPDATE t SET v = 'b'; DELETE FROM t WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2")
		back.sync()
		sendThere()
		a.want(plainRows, "3,b,3 4,b,2")
		b.want(plainRows, "3,b 4,b")
	})
}

func TestDeleteAtTheMomentOfAMergedChangeWins(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		a, b := peer{d, "a"}, peer{open(d.t, lite), "b"}
		a.sql(plainTable + "; ALTER TABLE t ADD own int; INSERT INTO t VALUES (1, 'a', 1)")
		a.link("p", b, "newest").read()
		run := versioned(1<<60, "b", "update 1,b", "delete 1,?")
		run.Table = ofDatabase(plainHeading).Table
		a.loader(settings{"conflict": "newest"}).write(run)
		a.want(plainRows, "")
	})
}
