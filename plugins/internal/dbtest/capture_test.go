package dbtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	plainTable = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20))"
	plainRows  = "SELECT * FROM t ORDER BY id"
)

func TestCaptureFollowsACopy(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		f := d.feed()
		if d.leftovers() != "" {
			t.Errorf("opening installed %s", d.leftovers())
		}
		f.want("insert t 1,a")
		if f.want(""); f.wakes(50 * time.Millisecond) {
			t.Error("it woke with nothing to read")
		}
		d.sql("INSERT INTO t VALUES (2, 'b'), (3, 'c'); UPDATE t SET v = 'A' WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2; DELETE FROM t WHERE id = 3")
		if !f.wakes(time.Minute) {
			t.Error("it did not wake")
		}
		// What has not reached the outbox is read again.
		wantError(t, f.try(0), "crash")
		f.restart(nil)
		f.want("insert t 2,b; insert t 3,c; update t 1,A was 1,a; update t 4,b was 2,b; delete t 3,c")
		f.want("")
	})
}

func TestEntriesInFlightAreNotReadTwice(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable)
		f := d.feed(func(e *sdk.Env) { e.Batch.Rows = 7 })
		f.read()
		d.sql("INSERT INTO t VALUES " + series(30, ",", "(#, 'a')"))
		var sizes []int
		var tokens [][]byte
		must(t, f.source.Read(t.Context(), func(b *sdk.Batch, c sdk.Checkpoint) error {
			sizes, tokens = append(sizes, b.Rows[0].Len()), append(tokens, c.Ack)
			return nil
		}))
		if fmt.Sprint(sizes) != "[7 7 7 7 2]" {
			t.Fatalf("the batches have %v rows", sizes)
		}
		for _, i := range []int{0, 0, 1, 2, 3} {
			must(t, f.source.(sdk.Acker).Ack(t.Context(), tokens[i]))
		}
		f.want("insert t 29,a; insert t 30,a")
	})
}

func TestOpenTransactionStallsNothing(t *testing.T) {
	for _, kind := range []string{pg, my} {
		d := open(t, kind)
		d.sql(plainTable)
		// Versions make it update its buffer as well as delete from it.
		f, slow := d.feed(func(e *sdk.Env) { e.Versioned = true }), d.another()
		f.read()
		for i, end := range []string{"COMMIT", "ROLLBACK"} {
			d.sql(fmt.Sprintf("INSERT INTO t VALUES (%d1, 'b')", i+1))
			slow.sql(fmt.Sprintf("BEGIN; INSERT INTO t VALUES (%d2, 'a')", i+1))
			d.sql(fmt.Sprintf("INSERT INTO t VALUES (%d3, 'b')", i+1))
			f.want(fmt.Sprintf("insert t %d1,b; insert t %[1]d3,b", i+1))
			slow.sql(end)
			f.want([]string{"insert t 12,a", ""}[i])
		}
	}
}

func TestPostgresKeepsTransactionsWhole(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable)
	f, other := d.feed(func(e *sdk.Env) { e.Batch.Rows = 3 }), d.another()
	f.read()
	d.sql("BEGIN; INSERT INTO t VALUES (1, 'a')")
	other.sql("INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'b')")
	d.sql("INSERT INTO t VALUES (4, 'a'); COMMIT")
	if runs := f.read(); len(runs) != 2 || show(runs[1:]) != "int:1 text:\"a\"\nint:4 text:\"a\"" {
		t.Errorf("%d batches hold\n%s", len(runs), show(runs))
	}
}

func TestChangeToPartOfAKey(t *testing.T) {
	const script = `CREATE TABLE p (a int, b int, v int, PRIMARY KEY (a, b)); CREATE TABLE c (id int PRIMARY KEY, a int, b int,
		FOREIGN KEY (a, b) REFERENCES p (a, b) ON UPDATE CASCADE ON DELETE CASCADE)`
	each(t, func(t *testing.T, d *database) {
		target := open(t, d.kind)
		target.sql(script)
		d.sql(d.by("PRAGMA foreign_keys = 1; ", "", "") + script + "; INSERT INTO p VALUES (1, 1, 0); INSERT INTO c VALUES (7, 1, 1)")
		m := d.mirror(target, nil)
		d.sql("UPDATE p SET b = 2")
		m.same("SELECT * FROM p, c", "1,2,0,7,1,2")
	})
}

func TestCopyAheadOfAKeyChange(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		m := &mirror{d.feed(func(e *sdk.Env) { e.Batch.Rows = 1 }), open(t, d.kind).loader(settings{"create": true})}
		wantError(t, m.try(1), "crash")
		d.sql("UPDATE t SET id = 3 WHERE id = 1")
		must(t, m.send(m.runs))
		m.same(plainRows, "2,b 3,a")
	})
}

func TestCopyBringsNewParentsAlong(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		const script = "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id))"
		target := open(t, d.kind)
		target.sql(script)
		d.sql(script)
		m := &mirror{d.feed(), target.loader(nil)}
		wantError(t, m.try(1), "crash")
		d.sql("INSERT INTO p VALUES (1); INSERT INTO c VALUES (2, 1)")
		wantError(t, m.try(1), "crash")
		must(t, m.send(m.runs))
		target.want("SELECT * FROM c", "2,1")
		m.same("SELECT * FROM p, c", "1,2,1")
	})
}

func TestSQLiteReplaceEvicts(t *testing.T) {
	const script = `CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE COLLATE NOCASE, "e,mail" TEXT, live INT);
		CREATE UNIQUE INDEX "a(b" ON t (lower("e,mail") /* ) */ DESC) WHERE live = 1`
	d, target := open(t, lite), open(t, lite)
	target.sql(script)
	d.sql(script + "; INSERT INTO t VALUES (1, 'a', 'x', 1), (2, 'b', 'y', 1), (3, 'c', 'z', 1), (4, 'd', 'Y', 0)")
	m := d.mirror(target, nil)
	d.sql("INSERT OR IGNORE INTO t VALUES (9, 'a', 'q', 1)")
	m.want("")
	d.sql("INSERT OR REPLACE INTO t VALUES (5, 'A', 'Y', 1)")
	m.same("SELECT id FROM t ORDER BY id", "3 4 5")
	d.sql("UPDATE OR REPLACE t SET code = 'c' WHERE id = 4; UPDATE OR REPLACE t SET id = 5 WHERE id = 4")
	m.same("SELECT id, code FROM t", "5,c")
}

func TestTruncateIsCarried(t *testing.T) {
	d, target := open(t, pg), open(t, lite)
	d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
	m := d.mirror(target, settings{"create": true})
	d.sql("INSERT INTO t VALUES (2, 'b'); TRUNCATE t; INSERT INTO t VALUES (3, 'c')")
	m.same(plainRows, "3,c")

	m.to.Env.Origins = []string{"north", "south"}
	d.sql("TRUNCATE t")
	wantError(t, m.sync().to.Aside[0].Reason, "other nodes feed")
	target.want(plainRows, "3,c")
}

func TestPostgresPartitionsAreCaptured(t *testing.T) {
	d, target := open(t, pg), open(t, pg)
	d.sql(`CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF s.t FOR VALUES FROM (0) TO (10);
		CREATE TABLE high (v text, id int NOT NULL); ALTER TABLE s.t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)`)
	m := d.mirror(target, settings{"create": true})
	d.sql(`INSERT INTO s.t VALUES (1, 'a'), (2, 'b'); INSERT INTO high VALUES ('c', 11); UPDATE s.t SET id = 12 WHERE id = 2;
		CREATE TABLE top PARTITION OF s.t DEFAULT; INSERT INTO top VALUES (21, 'd')`)
	const rows = "SELECT * FROM s.t ORDER BY id"
	m.same(rows, "1,a 11,c 12,b 21,d")
	d.sql("TRUNCATE top, low")
	m.same(rows, "11,c 12,b")
	d.sql("TRUNCATE s.t")
	m.same(rows, "")
	must(t, m.source.(sdk.Detacher).Detach(t.Context(), false))
	if left := d.leftovers(); left != "" {
		t.Errorf("detach left %s", left)
	}
}

func TestRowsThatChangeTwiceInAStatement(t *testing.T) {
	scripts := map[string]string{
		lite: "CREATE TRIGGER shout AFTER INSERT ON t BEGIN UPDATE t SET v = upper(v) WHERE id = NEW.id; END",
		pg: `CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET v = upper(v) WHERE id = NEW.id; RETURN NULL; END';
			CREATE TRIGGER shout AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION shout()`,
	}
	for kind, script := range scripts {
		d := open(t, kind)
		d.sql(plainTable)
		m := d.mirror(open(t, lite), settings{"create": true})
		d.sql(script)
		m.sync()
		d.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		m.same(plainRows, "1,A 2,B")
	}
	d := open(t, pg)
	d.sql("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
	m := d.mirror(open(t, lite), settings{"create": true})
	d.sql("UPDATE t SET id = id + 1")
	m.same(plainRows, "2,a 3,b")
}

func TestCapturedValuesAreAsCopied(t *testing.T) {
	more := map[string][][2]string{
		lite: {{"TEXT", "CAST(x'610062' AS text)"}, {"BLOB", "x''"}, {"REAL", "3"}, {"REAL", "9e999"}, {"TEXT", "''"}},
		pg: {
			{"text", `'a "b" \ (c), 🚀'`}, {"text", "''"}, {"text", "NULL"}, {"bytea", `'\x00ff'`}, {"bytea", "''"}, {"float8", "0.1::float8 + 0.2"},
			{"float8", "'-0'"}, {"jsonb", "'null'"}, {"boolean", "true"}, {"numeric", "'NaN'"}, {"money", "0.05"}, {"json", `'"\u0000"'`},
		},
		my: {
			{"text", "'1:🚀'"}, {"text", "''"}, {"text", "NULL"}, {"varchar(3) CHARACTER SET latin1", "'é'"}, {"blob", "x'00ff'"}, {"bit(12)", "5"},
			{"bit(64)", "~0"}, {"double", "-1.2345678901234567e-300"}, {"double", "0.1e0 + 0.2e0"}, {"int(5) zerofill", "7"}, {"year", "0"},
			{"timestamp(6) NULL", "'2026-01-05 08:30:00.5'"}, {"datetime(6)", "'2026-01-05 08:30:00'"}, {"date", "'2020-05-00'"}, {"char(4)", "'a'"},
		},
	}
	each(t, func(t *testing.T, d *database) {
		var columns, values []string
		for i, pair := range append(more[d.kind], ownTypes[d.kind]...) {
			columns, values = append(columns, fmt.Sprint("c", i, " ", pair[0])), append(values, pair[1])
		}
		d.sql("CREATE TABLE t (id int PRIMARY KEY, big " + d.by("text", "text", "longtext") + ", " + strings.Join(columns, ", ") + ")")
		f := d.feed()
		f.read()
		// The writer's settings must not show, nor be changed.
		d.sql(d.by("SELECT 1", "SET timezone = 'Asia/Shanghai'; SET DateStyle = 'German'; SET IntervalStyle = 'iso_8601'; "+
			"SET extra_float_digits = 0; SET bytea_output = 'escape'", "SET time_zone = '+08:00'"))
		row := strings.Join(values, ", ")
		d.sql(fmt.Sprintf("INSERT INTO t VALUES (1, '', %s), (2, '%s', %[1]s)", row, strings.Repeat("x", 1<<20)))
		d.want(d.by("SELECT 1", "SELECT current_setting('timezone')", "SELECT @@time_zone"), d.by("1", "Asia/Shanghai", "+08:00"))
		want := d.reader(nil).read()
		for _, change := range []string{"UPDATE t SET id = id", "SELECT 1"} {
			if got, want := show(f.read()), show(want); got != want {
				t.Errorf("captured\n%.900s\ncopied\n%.900s", got, want)
			}
			d.sql(change)
		}
	})
}

func TestAwkwardNamesAreCaptured(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE "order" ("group" int PRIMARY KEY, "unit price" int, "数量" int, "it's ?" int); CREATE TABLE "Stock" (op int PRIMARY KEY, size int)`)
		if d.kind != lite {
			d.sql("CREATE TABLE stock (image int PRIMARY KEY)")
		}
		m := d.mirror(open(t, d.kind), settings{"create": true})
		d.sql(`INSERT INTO "order" VALUES (1, 2, 3, 4); UPDATE "order" SET "数量" = 5; INSERT INTO "Stock" VALUES (6, 7)`)
		m.same(`SELECT * FROM "order", "Stock"`, "1,2,5,4,6,7")
		if d.kind != lite {
			d.sql("INSERT INTO stock VALUES (8)")
			m.same("SELECT * FROM stock", "8")
		}
	})
}

func TestInterleavedTablesMakeFewRuns(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id))")
		f := d.feed()
		f.read()
		d.sql(series(2, "; ", "INSERT INTO p VALUES (#); INSERT INTO c VALUES (#, #)") + "; " + series(2, "; ", "DELETE FROM c WHERE id = #; DELETE FROM p WHERE id = #"))
		f.want("insert p 1; insert p 2; insert c 1,1; insert c 2,2; delete c 1,1; delete c 2,2; delete p 1; delete p 2")
	})
}

func TestCirclesOfRows(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(d.by("CREATE TABLE a (id int PRIMARY KEY, b int REFERENCES b (id)); ", "CREATE TABLE a (id int PRIMARY KEY, b int); ", "CREATE TABLE a (id int PRIMARY KEY, b int); ") +
			"CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL, FOREIGN KEY (a) REFERENCES a (id))")
		if d.kind != lite {
			d.sql("ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b (id)")
		}
		l := d.loader(nil).write(records("a: id* b", "1,1", "2,9", "3,2"), records("b: id* a", "1,1", "2,2"))
		l.wantAside(d.by("2:+ 3:+ 2:+", "2:b+ 3:b+ 2:a+", "2:b+ 3:b+ 2:a+"))
		d.want("SELECT * FROM a, b", "1,1,1,1")
		l.write(records("a: id* b", "delete 1,?"), records("b: id* a", "delete 1,?")).wantAside("")
		d.want("SELECT id FROM a UNION SELECT id FROM b", "")
	})
}
