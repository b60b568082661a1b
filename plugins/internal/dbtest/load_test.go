package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestOperations(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, name varchar(9) NOT NULL, note varchar(9) DEFAULT 'none')`)
		const heading, all = "t: id* name note", "SELECT * FROM t ORDER BY id"
		l := d.loader(nil).write(records(heading, "1,a,x", "2,b,NULL", "3,c,?", "4,d,?"))
		d.want(all, "1,a,x 2,b,NULL 3,c,none 4,d,none")
		l.write(records(heading, "2,first,y", "5,e,z", "2,second,y", "update 1,?,new", "delete 3,?,?", "delete 9,?,?", "3,again,NULL", "update 6,d,? was 4,?,?"))
		d.want(all, "1,a,new 2,second,y 3,again,NULL 5,e,z 6,d,none")
		l.write(records("t: id* note", "1,p", "2,q"), records(heading, "update 8,f,r was 7,?,?", "update 77,?,lost"))
		d.want(all, "1,a,p 2,second,q 3,again,NULL 5,e,z 6,d,none 8,f,r")
		l.wantAside("77:+")

		ignoring := d.loader(settings{"deletes": "ignore"})
		ignoring.mark.Stream = "other"
		ignoring.write(records(heading, "delete 1,?,?", "truncate ?,?,?"))
		d.want("SELECT count(*) FROM t", "6")
		l.write(records(heading, "10,gone,x", "11,far too long,x", "truncate ?,?,?", "12,kept,x")).wantAside("")
		d.want(all, "12,kept,x")
	})
}

func TestChoiceOfKey(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE own (id int PRIMARY KEY, v int); CREATE TABLE bare (id int, v int); CREATE TABLE keyless (id int, v int);
			CREATE TABLE pair (a int, b int, PRIMARY KEY (a, b))`)
		l := d.loader(nil).write(records("own: id v", "1,1", "1,2"), records("bare: id* v", "1,1", "2,1", "1,2", "NULL,3"),
			records("keyless: id v", "1,1", "1,2", "delete 1,1"), records("pair: a b", "1,1", "1,2", "2,1", "1,1", "delete 1,2", "delete 2,1"))
		d.want("SELECT * FROM own", "1,2")
		d.want("SELECT * FROM bare ORDER BY id", "1,2 2,1")
		d.want("SELECT * FROM keyless ORDER BY v", "1,1 1,2")
		d.want("SELECT * FROM pair", "1,1")
		l.wantAside(":id 1:")
	})
}

func TestFloatKey(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE t (k " + d.by("real", "real", "float") + " PRIMARY KEY, v int)")
		d.loader(nil).write(records("t: k v", "0.1,1", "0.3,1", "delete 0.3,?", "0.1,2")).wantAside("")
		d.want("SELECT v FROM t", "2")
	})
}

func TestKeyChangeKeepsChildren(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE p (a int, b int, PRIMARY KEY (a, b));
			CREATE TABLE c (id int PRIMARY KEY, a int, b int, FOREIGN KEY (a, b) REFERENCES p (a, b) ON UPDATE CASCADE ON DELETE CASCADE);
			INSERT INTO p VALUES (1, 1); INSERT INTO c VALUES (7, 1, 1)`)
		d.loader(nil).write(records("p: a* b*", "update 1,2 was ?,1")).wantAside("")
		d.want("SELECT * FROM p", "1,2")
		d.want("SELECT * FROM c", "7,1,2")
	})
}

func TestOnlyBadRowsAreSetAside(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE, ph int NOT NULL CHECK (ph < 15))`)
		rows := strings.Fields(series(3000, " ", "#,#,7"))
		rows[9], rows[999], rows[1999], rows[2999] = "10,10,7x", "1000,1000,15", "2000,5,8", "3000,3000,NULL"
		l := d.loader(nil).write(records("t: id code ph", rows...))
		l.wantAside("10:ph 1000: 2000:" + d.by("code", "code", "") + " 3000:ph")
		d.want("SELECT count(*), sum(ph) FROM t", fmt.Sprint("2996,", 2996*7))
	})
}

// A file's large batch is written while the rest of it is still being fitted.
func TestLargeBatchOfAFile(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, boss int, ph int CHECK (ph < 15), FOREIGN KEY (boss) REFERENCES t (id))`)
		rows := strings.Fields(series(11_000, " ", "#,NULL,7"))
		rows[0], rows[1], rows[2], rows[2499], rows[2500] = "1,11000,7", "2,NULL,x", "3,NULL,1", "2500,NULL,15", "2501,NULL,x"
		run := records("t: id boss ph", append(rows, "2,NULL,7", "3,NULL,7", "11001,NULL,99")...)
		run.File = &sdk.File{ID: "f", Name: "t.csv"}
		d.loader(nil).write(run).wantAside("2500: 2501:ph 11001:")
		d.want("SELECT count(*), sum(ph), max(boss) FROM t", fmt.Sprint("10998,", 10_998*7, ",11000"))
	})
}

func TestForeignKeyOrder(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE staff (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES staff (id));
			CREATE TABLE desk (id int PRIMARY KEY, owner int, FOREIGN KEY (owner) REFERENCES staff (id))`)
		chain, deletes := []string{"900,901"}, []string{}
		for i := range 101 {
			n := i * 37 % 101
			chain, deletes = append(chain, fmt.Sprintf("%d,%d", n, max(n-1, 0))), append(deletes, fmt.Sprintf("delete %d,?", i+1))
		}
		l := d.loader(nil).write(records("desk: id owner", "1,100", "2,5"), records("staff: id boss", chain...))
		l.wantAside(d.by("900:+", "900:boss+", "900:boss+"))
		d.want("SELECT count(*), (SELECT count(*) FROM desk) FROM staff", "101,2")

		wantError(t, l.try(records("staff: id boss", "truncate ?,?")), `empty table "staff"`, "deletes")
		l.write(records("staff: id boss", deletes...), records("desk: id owner", "delete 1,?", "delete 2,?")).wantAside("")
		d.want("SELECT * FROM staff", "0,0")
		d.sql("UPDATE staff SET boss = NULL; INSERT INTO desk VALUES (1, 0)")
		l.write(records("staff: id boss", "truncate ?,?"), records("desk: id owner", "truncate ?,?"), records("staff: id boss", "5,NULL"))
		d.want("SELECT * FROM staff", "5,NULL")
	})
}

func TestDeferredConstraints(t *testing.T) {
	for _, kind := range []string{lite, pg} {
		d := open(t, kind)
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, other int REFERENCES t DEFERRABLE INITIALLY DEFERRED)`)
		l := d.loader(nil).write(records("t: id other", "1,2"), records("t: other id", "1,2"))
		l.write(records("t: id other", "3,1", "4,9", "5,1")).wantAside(d.by("4:+", "4:other+", ""))
		d.want("SELECT id FROM t ORDER BY id", "1 2 3 5")
	}
}

func TestLaterChangesSupersedeFailedOnes(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE p (id int PRIMARY KEY);
			CREATE TABLE t (id int PRIMARY KEY, p int, v int, FOREIGN KEY (p) REFERENCES p (id)); INSERT INTO t VALUES (5, NULL, 0), (7, NULL, 0)`)
		batch := records("t: id* p v", "1,8,1", "1,NULL,2", "2,8,1", "delete 2,?,?", "3,8,1", "update 3,?,2", "4,9,1", "update 4,?,2",
			"update 6,8,1 was 5,?,?", "delete 6,?,?", "update 8,8,1 was 7,?,?", "7,NULL,2")
		l := d.loader(nil)
		for range 2 {
			l.mark.Seq = 1
			l.write(batch, records("p: id", "8"))
			d.want("SELECT * FROM t ORDER BY id", "1,NULL,2 3,8,2 7,NULL,2 8,8,1")
			if len(l.Aside) != 1 || l.Aside[0].Row.Values[1].String() != "9" || l.Aside[0].Row.Values[2].String() != "2" {
				t.Errorf("set aside %+v, want row 4 with the values of both its changes", l.Aside)
			}
			l.Aside = nil
		}
	})
}

func TestNames(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE invoice_line (line_id int); CREATE TABLE tbl_cust (cust_no int PRIMARY KEY, name text); CREATE TABLE two (a_b int, ab int)`)
		l := d.loader(settings{"alias": settings{"customers": settings{"table": "tbl_cust", "columns": settings{"id": "cust_no"}}}})
		l.write(records("InvoiceLine: LineId", "1"), records("customers: id Name", "1,a", "1,b"), records("two: ab", "3"), records("xflow_positions_v1: id", "x"))
		d.want("SELECT * FROM invoice_line, tbl_cust, two", "1,1,b,NULL,3")
		l.wantAside("x:")
		wantError(t, l.try(records("two: AB", "1")), `"AB" could be "a_b" or "ab"`)
		wantError(t, l.try(records("invoice_line: line_id lineid", "1,2")), `both "line_id" and "lineid"`)

		l = d.loader(settings{"table": "all", "key": []string{"ID"}, "create": true})
		l.mark.Stream = "other"
		l.write(records("monday: id v", "a,1", "A,1", "a ,1"), records("tuesday: id v", "a,2"))
		d.want(`SELECT v FROM "all" ORDER BY v`, "1 1 2")
	})
}

func TestOddNames(t *testing.T) {
	for _, from := range kinds {
		source := open(t, from)
		source.sql(`CREATE TABLE "order" ("group" int PRIMARY KEY, "unit price" decimal(5,2), "数量" int, "a""b'c` + "`" + `?;--" int);
			INSERT INTO "order" VALUES (1, 2.25, 3, 4); CREATE TABLE "Stock" (id int PRIMARY KEY); INSERT INTO "Stock" VALUES (1)`)
		// SQLite cannot have both names.
		lower := source.by("stock2", "stock", "stock")
		source.sql("CREATE TABLE " + lower + " (id int PRIMARY KEY); INSERT INTO " + lower + " VALUES (2)")
		runs := source.reader(settings{"alias": settings{"stock": settings{"table": lower}}}).read()
		each(t, func(t *testing.T, d *database) {
			l := d.loader(settings{"create": true})
			if d.kind == lite {
				wantError(t, l.try(runs...), `cannot tell it from "Stock"`, "alias")
				l = d.loader(settings{"create": true, "alias": settings{"stock": settings{"table": "stock2"}}})
			}
			l.write(runs...).write(runs...).wantAside("")
			d.want(`SELECT "group", "unit price", "数量", "a""b'c`+"`"+`?;--" FROM "order"`, "1,2.25,3,4")
			d.want(`SELECT * FROM "Stock"`, "1")
			d.want(`SELECT * FROM `+d.by("stock2", "stock", "stock"), "2")
		})
	}
}

func TestNativeTypesAreNotRunAsSQL(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		run := records("t: a b c", "x,y,z", "x,y,z")
		for i, native := range []string{"text, extra int", "text unique", "enum('x','y','z'), extra int"} {
			run.Table.Columns[i].Native = d.kind + ":" + native
		}
		d.loader(settings{"create": true}).write(run).wantAside("")
		d.want("SELECT * FROM t", "x,y,z x,y,z")
	})
}
