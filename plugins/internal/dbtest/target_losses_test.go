package dbtest

import (
	"strings"
	"testing"
)

func TestCascadeThatTheSourceDidNotMake(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		cascading("ON DELETE CASCADE", peer{database: d})
		const children = "C: id* ref"
		l, log := d.loggingLoader(nil, "local")
		l.write(ofDatabase(plainHeading, "1,a", "2,a", "3,a", "4,a"), ofDatabase(children, "1,1", "2,2", "3,3", "4,4"))
		l.write(ofDatabase(children, "delete 1,?"), ofDatabase(plainHeading, "delete 1,?", "delete 2,?"), ofDatabase(children, "delete 2,?"), ofDatabase(plainHeading, "1,b", "2,b"))
		if strings.Contains(log.String(), "cascaded") {
			t.Errorf("it warns of the source's own cascades:\n%s", log)
		}
		l.write(ofDatabase(plainHeading, "delete 3,?")).wantDoubts()
		if !strings.Contains(log.String(), "cascaded") {
			t.Errorf("the log has no warning:\n%s", log)
		}
		l.write(ofDatabase(plainHeading, "delete 4,?", "4,b")).wantDoubts(`C: a change to table "t" has cascaded`)
	})
}

func TestSourcesOwnCascadesRaiseNoDoubt(t *testing.T) {
	pairs(t, func(_ *testing.T, a, b peer) {
		cascading("ON DELETE CASCADE ON UPDATE CASCADE", a, b)
		a.sql("INSERT INTO t VALUES (1, 'a'), (2, 'a'); INSERT INTO c VALUES (1, 1), (2, 2); INSERT INTO g VALUES (1, 1), (2, 2)")
		m := a.mirror(b.database, nil)
		a.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 'b'); UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 3")
		m.same("SELECT count(*) FROM g", "0")
		m.to.wantDoubts()
	})
}

// The children's own changes take them to the new key.
func TestChildrenFollowAKeyThatWaitedAndWasReused(t *testing.T) {
	a, b := peer{database: open(t, my)}, peer{database: open(t, pg)}
	a.sql(plainTable)
	b.sql(plainTable + "; ALTER TABLE t ADD CONSTRAINT low CHECK (id < 9)")
	cascading("ON UPDATE CASCADE", a, b)
	a.sql("INSERT INTO t VALUES (7, 'a'), (8, 'b'); INSERT INTO c VALUES (1, 7), (2, 8)")
	m := a.mirror(b.database, nil)
	a.sql("UPDATE t SET id = 9 WHERE id = 8; UPDATE t SET id = 8 WHERE id = 7")
	m.sync()
	b.sql("ALTER TABLE t DROP CONSTRAINT low")
	refused := m.to.Aside
	m.to.Aside = nil
	for _, item := range refused {
		run := item.Rows.Like()
		run.Retried = true
		run.Append(item.Row)
		m.to.write(run)
	}
	m.same(plainRows, "8,a 9,b")
	m.same("SELECT * FROM c ORDER BY id", "1,8 2,9")
}

func TestTableThatIsMadeAgainIsInDoubt(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		first := ofDatabase(plainHeading, "1,a")
		first.First = true
		l := d.loader(settings{"create": true}).write(ofDatabase(plainHeading, "2,a"))
		d.sql("DROP TABLE t")
		l.write(first).wantDoubts()
		d.sql("DROP TABLE t")
		l.write(ofDatabase(plainHeading, "3,a")).wantDoubts(`t: table "t" was missing`)
	})
}

func TestUnindexedKeyBesideAColumnNamedAsTheStagesNumber(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int, n int)")
	d.loader(nil).write(records("t: id* n", "1,5", "2,5")).wantAside("")
	d.want(plainRows, "1,5 2,5")
}

func TestTruncationThatCascadesOnlyHere(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(plainTable)
		cascading("ON DELETE CASCADE", peer{database: d})
		parents, children := ofDatabase(plainHeading, "1,a"), ofDatabase("c: id* ref", "1,1")
		truncation := ofDatabase(plainHeading, "truncate ?,?")
		l := d.loader(nil).write(parents, children)
		l.write(truncation, ofDatabase("c: id* ref", "truncate ?,?")).wantDoubts()
		l.write(parents, children).write(truncation, parents).wantDoubts(`c: a change to table "t" has cascaded`)
	})
}
