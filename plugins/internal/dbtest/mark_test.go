package dbtest

import (
	"fmt"
	"testing"
)

const markedRows = "SELECT id, v, CASE WHEN deleted_at IS NULL THEN '' ELSE 'x' END FROM t ORDER BY id"

func TestDeletesAreMarked(t *testing.T) {
	eachCapture(t, func(t *testing.T, d, target *database, mode string) {
		d.sql(d.by("PRAGMA foreign_keys = 1; ", "", "") + plainTable + `; CREATE TABLE c (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
			INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e'); INSERT INTO c VALUES (7, 1), (8, 5)`)
		m := d.timedMirror(target, mode, settings{"create": true, "deletes": "mark"}).sync()
		d.sql(`DELETE FROM t WHERE id IN (1, 2, 3); INSERT INTO t VALUES (2, 'B'); UPDATE t SET id = 6 WHERE id = 4; UPDATE t SET id = 3 WHERE id = 6`)
		m.sync().to.wantAside("")
		const want = "1,a,x 2,B, 3,d, 5,e, 6,d,x"
		target.want(markedRows, want)
		if d.kind == my && mode == "log" {
			// The binary log lacks what a cascade deletes, so a repair marks it.
			m.wantHeals("c")
		} else {
			target.want("SELECT id FROM c WHERE deleted_at IS NOT NULL", "7")
		}

		times := target.sql("SELECT * FROM t ORDER BY id")
		m.copyAfresh()
		target.want("SELECT * FROM t ORDER BY id", times)
		if got := m.to.current(m.scan("t")[0].Table); got != "2,B 3,d 5,e" {
			t.Errorf("verify would see %s", got)
		}

		// A repair brings back a row that was marked by hand.
		target.sql("UPDATE t SET deleted_at = '2020-01-01 00:00:00' WHERE id = 5")
		must(t, m.send(m.scan("t")))
		target.want(markedRows, want)
		m.to.wantDoubts()
	})
}

func TestMarksInATableOfOnesOwn(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, v varchar(3) UNIQUE, seen %s, deleted_at %s);
			CREATE TABLE c (id int PRIMARY KEY, t int, deleted_at %[2]s, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
			d.by("text", "timestamp", "datetime ON UPDATE CURRENT_TIMESTAMP"), d.by("datetime", "timestamp(0)", "datetime")))
		l := d.loader(settings{"deletes": "mark"})
		const heading = "t: id* v seen"
		l.write(ofDatabase(heading, "1,a,NULL", "2,b,NULL", "3,c,NULL", "4,d,NULL"), ofDatabase("c: id* t", "7,1", "8,3"))
		l.write(at(1, ofDatabase(heading, "delete 1,?,?", "delete 2,?,?", "update 5,c,NULL was 3,c,NULL", "delete 1,?,?", "delete 9,?,?", "update 2,?,?")))
		l.wantAside("")
		l.wantDoubts()
		d.want("SELECT id, t FROM c WHERE deleted_at IS NULL ORDER BY id", "7,1 8,5")
		d.want("SELECT count(seen) FROM t", "0")

		// A marked row keeps its unique values.
		l.write(ofDatabase(heading, "6,a,NULL")).wantAsideRows("6")
		l.write(at(30, ofDatabase(heading, "truncate ?,?,?", "4,D,NULL")))
		d.want(markedRows, "1,a,x 2,b,x 4,D, 5,c,x")
		d.want("SELECT id, substr("+d.by("deleted_at", "deleted_at::text", "deleted_at")+", 12, 8) FROM t WHERE deleted_at IS NOT NULL ORDER BY id", "1,12:00:01 2,12:00:02 5,12:00:30")
	})
}

func TestMarksThatATriggerCancelsAreSetAside(t *testing.T) {
	d := open(t, lite)
	d.sql(`CREATE TABLE t (id int PRIMARY KEY, v text, deleted_at datetime);
		CREATE TRIGGER guard BEFORE UPDATE ON t WHEN old.id = 1 BEGIN SELECT RAISE(IGNORE); END`)
	l := d.loader(settings{"deletes": "mark"}).write(ofDatabase("t: id* v", "1,a", "2,b", "delete 1,a", "delete 2,b"))
	l.wantAsideRows("1")
	d.want(markedRows, "1,a, 2,b,x")
	wantError(t, l.try(ofDatabase("t: id* v", "truncate ?,?")), "guard")
}
