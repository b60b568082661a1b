package e2e

import (
	"strings"
	"testing"
)

// The load has no key of its own, and the table's is under another name and type than the file's.
func TestRetryYieldsToACorrectionFromEveryStage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	db.exec(`CREATE TABLE r (id integer PRIMARY KEY, ph text)`, `CREATE TRIGGER g BEFORE INSERT ON r WHEN NEW.ph = '4' BEGIN SELECT RAISE(ABORT, 'four'); END`)
	configure := func(parse string, refused ...string) {
		var checks []string
		for i, node := range []string{"station", "centre", "bureau"} {
			checks = append(checks, block(`transform "validate" "`+node+`"`, at(node), `rules = { no = row.ph != `+refused[i]+` }`))
		}
		w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), block(`parse "csv"`, parse), strings.Join(checks, ""),
			block(`transform "map"`, at("bureau"), `rename = { no = "id" }`), db.block("load", at("bureau"), `table = "r"`)))
	}
	configure("types = { ph = \"int\" }\npattern = \"*.csv\"", "1", "2", "3")
	w.write("in/a.txt", "no,ph\n5,5\n15,5\n")
	w.write("in/b.csv", "no,ph\n10,7\n0,n/a\n1,1\n2,2\n3,3\n4,4\n10,n/a\n11,1\n12,2\n13,3\n14,4\n")
	w.once(3, "--wait")
	w.write("in/c.csv", "no,ph\n00,9\n01,9\n02,9\n03,9\n04,9\n05,9\n")
	w.once(0, "--wait")

	db.exec(`DROP TRIGGER g`)
	configure("types = { ph = \"int\" }\nnulls = [\"n/a\"]", "-1", "-1", "-1")
	w.command(0, "aside", "retry", "--all")
	db.has(`SELECT id, coalesce(ph, '-') FROM r ORDER BY id`, "0,9;1,9;2,9;3,9;4,9;5,9;10,-;11,1;12,2;13,3;14,4;15,5")
}

func TestOrphansFollowTheParentsOfAnyPipeline(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	from, to := w.database("sqlite", "from"), w.database("sqlite", "to")
	from.exec(`CREATE TABLE cust (id integer PRIMARY KEY)`, `CREATE TABLE sale (id integer PRIMARY KEY, cust integer)`)
	to.exec(`CREATE TABLE cust (id integer PRIMARY KEY)`, `CREATE TABLE sale (id integer PRIMARY KEY, cust integer REFERENCES cust)`)
	w.write("main.hcl", pipeline("custs", from.block("extract", `tables = ["cust"]`), to.block("load"))+
		pipeline("sales", from.block("extract", `tables = ["sale"]`), to.block("load")))
	from.exec(`INSERT INTO sale VALUES (1, 1), (2, 2), (3, 3), (4, 4)`, `INSERT INTO cust VALUES (1)`)
	const sales = `SELECT id FROM sale ORDER BY id`
	w.once(3)
	to.has(sales, "1")
	from.exec(`INSERT INTO cust VALUES (2)`)
	w.once(0)
	to.has(sales, "1;2")
	w.start()
	from.exec(`INSERT INTO cust VALUES (3)`)
	to.await(sales, "1;2;3")
	to.exec(`INSERT INTO cust VALUES (4)`)
	to.await(sales, "1;2;3;4")
}

func TestMendedRowsJoinTheRestOfTheirFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "db")
	w.write("main.hcl", pipeline("p", inbox(), parseCSV, block(`format "csv"`), block(`load "folder"`, `path = "out"`), db.block("load", `create = true`)))
	w.write("in/a.csv", "id,site,ph\n1,a,7\n2,b,7.x\n")
	w.once(3)
	w.command(0, "aside", "export", "--out", "mend")
	w.write("in/a~mended-1.csv", strings.Replace(w.read("mend/a~mended-1.csv"), "7.x", "7", 1))
	w.once(0)
	w.contains(w.read("out/a.csv"), "1,a,7")
	w.contains(w.read("out/a~mended-1.csv"), "2,b,7")
	db.has(`SELECT id FROM a ORDER BY id`, "1;2")
}
