package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

func TestColumnsChangeUnderWaitingChanges(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		const script = "CREATE TABLE t (gone int, id int PRIMARY KEY, was int)"
		target := open(t, d.kind)
		target.sql(script)
		d.sql(script + "; INSERT INTO t VALUES (0, 1, 1), (0, 2, 2), (0, 3, 3), (0, 4, 4)")
		m := d.mirror(target, nil)
		for _, statement := range []string{
			"INSERT INTO t VALUES (0, 5, 5)", "ALTER TABLE t ADD COLUMN added int", "UPDATE t SET added = 7 WHERE id = 1",
			"ALTER TABLE t RENAME COLUMN was TO named", "INSERT INTO t VALUES (0, 6, 6, 6); DELETE FROM t WHERE id = 2",
		} {
			d.sql(statement)
		}
		target.sql("ALTER TABLE t ADD COLUMN added int; ALTER TABLE t RENAME COLUMN was TO named")
		if d.kind == lite {
			// SQLite drops no column that a trigger names.
			m.restart(settings{"keys_only": true})
			m.sync()
		}
		d.sql("ALTER TABLE t DROP COLUMN gone")
		d.sql("INSERT INTO t VALUES (7, 7, 7); UPDATE t SET id = 8 WHERE id = 3; DELETE FROM t WHERE id = 4")
		const rows = "SELECT id, named, added FROM t ORDER BY id"
		m.same(rows, "1,1,7 5,5,NULL 6,6,6 7,7,7 8,3,NULL")
		d.sql("UPDATE t SET named = 0 WHERE id = 7")
		m.want(d.by("update t 7,0,7 was 7,?,?", "update t 7,0,7 was 7,7,7", "update t 7,0,7 was 7,7,7"))
	})
}

func TestNewColumnHoldsUntilTheTargetHasIt(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		target := open(t, d.kind)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		m := d.mirror(target, settings{"create": true})
		d.sql("ALTER TABLE t ADD COLUMN size int DEFAULT 5; INSERT INTO t VALUES (2, 'b', 6)")
		runs := m.read()
		wantError(t, m.send(runs), `no column "size"`)
		target.sql("ALTER TABLE t ADD COLUMN size int")
		must(t, m.send(runs))
		m.same(plainRows, "1,a,5 2,b,6")
	})
}

func TestKeyColumnIsRenamed(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		target := open(t, d.kind)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		m := d.mirror(target, settings{"create": true})
		const rename = "ALTER TABLE t RENAME COLUMN id TO code"
		target.sql(rename)
		d.sql("DELETE FROM t WHERE id = 1; " + rename)
		d.sql("INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = 'B' WHERE code = 2")
		m.same("SELECT * FROM t ORDER BY code", "2,B 3,c")
	})
}

func TestColumnOfAnotherType(t *testing.T) {
	d, target := open(t, pg), open(t, lite)
	d.sql("CREATE TABLE t (id int PRIMARY KEY, v numeric(5,2)); INSERT INTO t VALUES (1, 1.25)")
	m := d.mirror(target, settings{"create": true})
	d.sql("INSERT INTO t VALUES (2, 2.5); ALTER TABLE t ALTER v TYPE int USING v * 100")
	m.same(plainRows, "1,125 2,250")
}

func TestRebuiltAndNewTablesAreCopied(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		m := d.mirror(open(t, lite), settings{"create": true})
		d.sql("INSERT INTO t VALUES (1, 'a'); CREATE TABLE u (id int, v varchar(20), CONSTRAINT k PRIMARY KEY (id)); INSERT INTO u SELECT * FROM t; " +
			"DROP TABLE t; ALTER TABLE u RENAME TO t; INSERT INTO t VALUES (2, 'b'); CREATE TABLE n (id int PRIMARY KEY); INSERT INTO n VALUES (9)")
		m.same("SELECT * FROM t, n ORDER BY t.id", "1,a,9 2,b,9")
		m.wantLog("without its triggers")
		d.sql("DELETE FROM t WHERE id = 1")
		m.want("delete t 1,a")

		m.restart(settings{"tables": []string{"n"}})
		m.want("")
		d.sql("DELETE FROM t")
		must(t, m.source.(sdk.Detacher).Detach(t.Context(), false))
	})
}

func TestWhatCannotBeCaptured(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE loose (n int)")
		wantError(t, d.feed().try(-1), `"loose" has no primary key`, `mode = "copy"`)
		if left := d.leftovers(); left != "" {
			t.Errorf("it installed %s", left)
		}
	})
}

// The statement that a message gives must be the one that mends it.
func TestMissingPrivilegeNamesItsGrant(t *testing.T) {
	for _, kind := range []string{pg, my} {
		d := open(t, kind)
		d.sql(plainTable)
		admin, guest := *d, *d
		guest.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//guest", 1)
		if kind == pg {
			admin.address = strings.Replace(d.address, "//"+rig.DatabaseUser, "//postgres", 1)
			admin.dial()
			admin.sql("CREATE ROLE guest LOGIN PASSWORD '" + rig.DatabasePassword + "'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
		} else {
			admin.connect(my, "admin:"+rig.DatabasePassword+"@tcp("+mariaDBServer.Address+")/?multiStatements=true")
			admin.sql("CREATE USER guest@'127.0.0.1' IDENTIFIED BY '" + rig.DatabasePassword + "'; GRANT SELECT ON " + d.sql("SELECT database()") + ".* TO guest@'127.0.0.1'")
		}
		f, grants := guest.feed(), 0
		for err := f.try(-1); err != nil; err = f.try(-1) {
			_, grant, found := strings.Cut(err.Error(), " run GRANT ")
			if grants++; !found || grants > 2 {
				t.Fatal(err)
			}
			admin.sql("GRANT " + grant)
		}
		if d.sql("INSERT INTO t VALUES (1, 'a')"); grants == 0 {
			t.Error("it needed no privilege")
		}
		f.want("insert t 1,a")
		admin.sql(d.by("", "DROP OWNED BY guest CASCADE; DROP ROLE guest", "DROP USER guest@'127.0.0.1'"))
	}
}

func TestDetachLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		a, b := peer{d, "a"}, peer{open(t, d.kind), "b"}
		for _, p := range []peer{a, b} {
			p.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(20) UNIQUE)")
		}
		first, second := a.link("first", b, "newest").sync(), a.link("second", b, "arrival").sync()
		detach := func(m *mirror, force bool) {
			t.Helper()
			must(t, m.source.(sdk.Detacher).Detach(t.Context(), force))
			must(t, m.to.sink.(sdk.Detacher).Detach(t.Context(), force))
		}
		a.sql("INSERT INTO t VALUES (1, 'a')")
		wantError(t, first.source.(sdk.Detacher).Detach(t.Context(), false), "not been sent", "--force")
		detach(first, true)
		a.sql("INSERT INTO t VALUES (2, 'b')")
		second.same(plainRows, "1,a 2,b")
		detach(second, false)
		detach(second, false)
		if a.sql("DELETE FROM t"); a.leftovers()+b.leftovers() != "" {
			t.Errorf("it left %q and %q", a.leftovers(), b.leftovers())
		}
	})
}
