package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// wantParents wants the tables that one's foreign keys refer to, at every target.
func (m *migration) wantParents(table, want string) {
	m.db.t.Helper()
	for _, f := range m.targets {
		f.db.want(f.db.by(`SELECT "table" FROM pragma_foreign_key_list('`+table+`')`,
			"SELECT confrelid::regclass::text FROM pg_constraint WHERE contype = 'f' AND conrelid = '"+table+"'::regclass",
			"SELECT referenced_table_name FROM information_schema.referential_constraints WHERE constraint_schema = database() AND table_name = '"+table+"'"), want)
	}
}

func TestAlterKeepsAFullSchemasForeignKeysThroughRenamesAndWidening(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, pg).feed(alters)}
	for _, kind := range kinds {
		m.targets = append(m.targets, open(t, kind).follower(settings{"schema": "full"}))
	}
	m.do("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p); INSERT INTO p VALUES (1); INSERT INTO c VALUES (1, 1)")
	m.do("ALTER TABLE p RENAME TO parent; ALTER TABLE parent RENAME id TO code")
	// MySQL has the key again only once both of its ends are wide.
	m.do("ALTER TABLE parent ALTER code TYPE bigint")
	m.do("ALTER TABLE c ALTER p TYPE bigint; INSERT INTO parent VALUES (5000000000); INSERT INTO c VALUES (2, 5000000000)")
	m.do("CREATE TABLE late (id int PRIMARY KEY, p bigint REFERENCES parent); INSERT INTO late VALUES (1, 5000000000)")
	for _, f := range m.targets {
		f.wantAside("")
		f.db.want("SELECT code FROM parent JOIN c ON c.p = code JOIN late ON late.p = code", "5000000000")
	}
	m.wantParents("c", "parent")
	m.wantParents("late", "parent")
}

func TestADroppedColumnsForeignKeyNoLongerCascades(t *testing.T) {
	t.Parallel()
	m := &migration{feed: open(t, pg).feed(alters)}
	for _, kind := range kinds {
		m.targets = append(m.targets, open(t, kind).follower(settings{"schema": "full"}))
	}
	m.do("CREATE TABLE p (id int PRIMARY KEY, code int UNIQUE); CREATE TABLE c (id int PRIMARY KEY, gone int NOT NULL REFERENCES p ON DELETE CASCADE, "+
		"code int REFERENCES p (code) ON DELETE CASCADE, kept int REFERENCES p)", "INSERT INTO p VALUES (1, 10), (2, 20); INSERT INTO c VALUES (1, 1, 10, 2)")
	m.do("ALTER TABLE c DROP gone; ALTER TABLE p DROP code CASCADE")
	m.do("DELETE FROM p WHERE id = 1")
	m.arrived("SELECT id, gone FROM c", "1,1")
	m.wantParents("c", "p")
}

func TestAlterKeepsMarkedRowsAndEarlierVersions(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, target *database) {
		marks, versions := target.follower(settings{"deletes": "mark"}), open(t, target.kind).follower(settings{"history": true})
		m := &migration{feed: open(t, pg).feed(alters, func(e *sdk.Env) { e.Timed = true }), targets: []*follower{marks, versions}}
		m.do("CREATE TABLE t (id int PRIMARY KEY, name varchar(3) NOT NULL); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		m.do("DELETE FROM t WHERE id = 2")
		m.do("ALTER TABLE t RENAME name TO title; ALTER TABLE t ALTER title TYPE varchar(9), ADD unit varchar(5) NOT NULL DEFAULT 'kg'; ALTER TABLE t RENAME TO items")
		m.do("UPDATE items SET title = 'longer'; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)")
		m.arrived("SELECT id FROM t", "7")
		marks.db.want("SELECT id, title, unit, count(deleted_at) FROM items GROUP BY id, title, unit ORDER BY id", "1,longer,kg,0 2,b,kg,1")
		versions.db.want("SELECT id, title, unit, count(*), count(valid_to) FROM items GROUP BY id, title, unit ORDER BY id, title", "1,a,kg,1,1 1,longer,kg,1,0 2,b,kg,1,1")
	})
}

func TestATableThatCannotBeAlteredHoldsNoOtherThatCan(t *testing.T) {
	t.Parallel()
	f := open(t, pg).follower(nil)
	m := &migration{feed: open(t, pg).feed(alters), targets: []*follower{f}}
	m.do("CREATE TABLE a (id int PRIMARY KEY, v int); CREATE TABLE b (id int PRIMARY KEY, v int); INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1)")
	f.db.sql("CREATE VIEW report AS SELECT v FROM a")
	m.db.sql("ALTER TABLE a ALTER v TYPE bigint; ALTER TABLE b ALTER v TYPE bigint")
	runs := m.read()
	wantError(t, f.try(runs...), `ALTER COLUMN "v" TYPE bigint`, "view")
	holds, err := f.sink.(sdk.Screener).Screen(t.Context(), &sdk.Batch{Rows: runs, Origin: "local"}, sdk.Screening{})
	must(t, err)
	if len(holds) != 1 || holds[0].Table != "a" || !strings.Contains(holds[0].Reason, "view") {
		t.Errorf("the holds are %v", holds)
	}
}
