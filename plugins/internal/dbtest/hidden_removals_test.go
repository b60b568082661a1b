package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestFreshCopyRevivesNoParent(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id));
			INSERT INTO c VALUES (1, NULL)`)
		target := open(t, lite)
		target.sql("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int, w int)")
		m := d.mirror(target, nil)
		m.sync()
		d.sql("INSERT INTO p VALUES (4); DELETE FROM p; ALTER TABLE c ADD w int DEFAULT 5")
		// The entries are still in the buffer when the copy follows them.
		m.runs = nil
		must(t, m.source.Read(t.Context(), func(b *sdk.Batch, _ sdk.Checkpoint) error {
			m.take(b)
			return nil
		}))
		must(t, m.send(m.runs))
		m.wantEqual("p c", "the copy")
	})
}

func TestMySQLDeleteUnderARenamedKeyIsInDoubt(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; INSERT INTO t VALUES " + series(9, ",", "(#, 'a')"))
	f := d.feed()
	f.read()
	d.sql("ALTER TABLE t RENAME COLUMN id TO n; DELETE FROM t WHERE n = 5")
	f.read()
	f.wantDoubts("t")
}

func TestMySQLCascadeThroughARenamedColumnIsInDoubt(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)")
	d.sql("INSERT INTO p VALUES " + series(9, ",", "(#)") + "; INSERT INTO t VALUES " + series(9, ",", "(#, #)"))
	f := d.feed()
	f.read()
	d.sql("ALTER TABLE t RENAME COLUMN p TO q; DELETE FROM p WHERE id = 5")
	f.read()
	f.wantDoubts("t")
}

func TestMySQLReloadBeforeARebuildIsInDoubt(t *testing.T) {
	const rows = "(1, 1), (2, 1), (8, 1), (9, 1)"
	m := alter(t, open(t, my), map[string]alteration{
		"reloaded": {"v int)", rows + ", (5, 1)", "TRUNCATE @; INSERT INTO @ VALUES " + rows + "; ALTER TABLE @ FORCE"},
		"sound":    {"v int)", rows, "DELETE FROM @; INSERT INTO @ VALUES " + rows + "; ALTER TABLE @ FORCE"},
	})
	m.wantDoubts("reloaded")
}

func TestSQLiteReplaceThroughANewIndex(t *testing.T) {
	const index, replace = "CREATE UNIQUE INDEX u ON t (v)", "REPLACE INTO t VALUES (3, 'a')"
	start := func(t *testing.T) *mirror {
		d := open(t, lite)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		return d.mirror(open(t, lite), settings{"create": true}).sync()
	}
	t.Run("after a look", func(t *testing.T) { start(t).follows("t", index, replace) })
	t.Run("before a look", func(t *testing.T) {
		m := start(t)
		m.db.sql(index + "; " + replace)
		m.sync().wantDoubts("t")
	})
	t.Run("while it is busy", func(t *testing.T) {
		m := start(t)
		m.db.sql(index + "; " + replace)
		must(t, m.source.(sdk.Waiter).Wait(t.Context()))
		m.sync().sync().wantDoubts("t")
	})
	t.Run("of another column", func(t *testing.T) {
		m := start(t)
		m.follows("t", "CREATE UNIQUE INDEX u ON t (id)")
		m.db.sql("DROP INDEX u; " + index + "; " + replace)
		m.sync().wantDoubts("t")
	})
}

func TestPartitionOfAnotherRoleStopsOnlyItsTable(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10)")
	f, admin := d.feed(), d.asSuperuser()
	f.read()
	admin.sql("CREATE TABLE high PARTITION OF p DEFAULT; INSERT INTO p VALUES (11); INSERT INTO t VALUES (1, 'a')")
	f.want("insert t 1,a")
	f.wantDoubts("p")
	admin.sql("ALTER TABLE high OWNER TO " + d.sql("SELECT current_user"))
	f.want("insert p 11")
}
