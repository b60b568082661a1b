package dbtest

import (
	"strings"
	"testing"
)

func TestReplacingTriggersIsNoDeadlock(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable)
	f, application := d.feed(), d.another()
	f.read()
	// Another limit makes other triggers, as a new release does.
	f.Env.Batch.Rows = 7
	f.restart(nil)
	application.sql("BEGIN; SELECT * FROM t")
	done := make(chan error, 1)
	go func() { done <- f.try(-1) }()
	for len(done) == 0 && d.sql("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted") == "0" {
		d.sql("SELECT pg_sleep(0.005)")
	}
	application.sql("INSERT INTO t VALUES (1, 'a'); COMMIT")
	if err := <-done; err != nil {
		wantError(t, err, "will try again")
	}
	f.read()
	if got := show(f.runs); got != `int:1 text:"a"` {
		t.Errorf("it captured %s", got)
	}
	f.wantDoubts("")
}

func TestWritesOutliveARenamedSchema(t *testing.T) {
	d := open(t, pg)
	useSchema := func(name string) {
		d.sql("ALTER ROLE CURRENT_USER IN DATABASE " + d.sql("SELECT current_database()") + " SET search_path = " + name + "; SET search_path = " + name)
	}
	const first = `"it's\a"`
	d.sql("CREATE SCHEMA " + first)
	useSchema(first)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
	m := d.mirror(open(t, lite), settings{"create": true})
	d.sql("UPDATE t SET v = 'c'; ALTER SCHEMA " + first + ` RENAME TO "%I"`)
	useSchema(`"%I"`)
	d.sql("INSERT INTO t VALUES (3, 'd'); UPDATE t SET v = 'e' WHERE id = 1; DELETE FROM t WHERE id = 2")
	m.restart(nil)
	m.same(plainRows, "1,e 3,d")
	m.wantDoubts("")
}

func TestLostBufferIsRememberedThroughAFault(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
	f := d.feed()
	f.read()
	d.sql("DELETE FROM u; DROP TABLE " + d.ownBuffer() + " CASCADE")
	// The survey fails once it has made the buffer again.
	d.sql(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF EXISTS (SELECT FROM pg_class WHERE relname ~ '^xflow_buffer') THEN RAISE 'fault'; END IF; RETURN NEW; END $$;
		CREATE TRIGGER fail BEFORE UPDATE ON xflow_captures_v1 FOR EACH ROW EXECUTE FUNCTION fail()`)
	f.restart(nil)
	wantError(t, f.try(-1), "fault")
	d.sql("DROP FUNCTION fail CASCADE")
	f.read()
	f.wantDoubts("t u")
	f.restart(nil)
	f.want("")
}

func TestSourceGoesBackToBeforeCapture(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		backup := open(t, d.kind)
		backup.sql(plainTable)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		f := d.feed()
		f.read()
		f.db = backup
		f.restart(nil)
		f.read()
		f.wantDoubts("t")
		backup.sql("INSERT INTO t VALUES (2, 'b')")
		f.restart(nil)
		f.want("insert t 2,b")
	})
}

func TestFreshCopiesOfTwoWriters(t *testing.T) {
	const rewrite, add = "ALTER TABLE t ALTER v TYPE text USING upper(v)", "ALTER TABLE t ADD w int DEFAULT "
	for _, c := range []struct {
		name, atA, atB string
		// rows is empty if the table must be in doubt.
		rows string
	}{
		{"rewritten at one", rewrite, "", "1,B 2,A 3,B"},
		{"changed at the other", rewrite, "UPDATE t SET v = 'new' WHERE id = 1", "1,new 2,A 3,B"},
		{"the same default", add + "5", add + "5", "1,b,5 2,a,5 3,b,5"},
		{"another default", add + "5", add + "6", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, b := peer{open(t, pg), "a"}, peer{open(t, lite), "b"}
			a.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'a')")
			b.sql(plainTable + "; INSERT INTO t VALUES (1, 'b'), (3, 'b')")
			there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
			settle(there, back)
			a.sql(c.atA)
			if c.atB != "" {
				b.sql(c.atB)
			}
			settle(there, back)
			doubts := append(there.to.Doubts(), back.to.Doubts()...)
			if (len(doubts) > 0) != (c.rows == "") {
				t.Errorf("the rows are %s and %s, and the doubts %v", a.sql(plainRows), b.sql(plainRows), doubts)
			}
			if c.rows != "" {
				both(a, b, c.rows)
			}
		})
	}
}

func TestKeyOfAChangedTypeIsInDoubt(t *testing.T) {
	d := open(t, pg)
	d.sql("CREATE TYPE p AS (x int); CREATE TABLE t (id p PRIMARY KEY); INSERT INTO t VALUES (ROW(1))")
	f := d.feed()
	f.read()
	d.sql("ALTER TYPE p ADD ATTRIBUTE y int")
	f.read()
	f.wantDoubts("t")
}

func TestSQLiteColumnNamedLikeAKeywordCopiesNothing(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (id text PRIMARY KEY, d date DEFAULT (date('now'))); INSERT INTO t (id) VALUES ('a')")
	f := d.feed()
	f.read()
	for _, name := range []string{"text", "key", "date"} {
		d.sql("ALTER TABLE t ADD " + name)
		f.want("")
	}
}

func TestLabelThatIsNotUTF8CopiesNothing(t *testing.T) {
	d := open(t, pg)
	name := d.sql("SELECT current_database()")
	d.asSuperuser().sql("CREATE DATABASE " + name + "_ascii TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C' OWNER " + d.sql("SELECT current_user"))
	d.address = strings.Replace(d.address, "/"+name+"?", "/"+name+"_ascii?", 1)
	d.dial()
	d.sql(`CREATE TYPE e AS ENUM ('a', E'caf\xe9'); CREATE TABLE t (id int PRIMARY KEY, v e); INSERT INTO t VALUES (1, 'a')`)
	f := d.feed()
	f.read()
	f.restart(nil)
	f.want("")
}
