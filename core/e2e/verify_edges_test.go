package e2e

import (
	"fmt"
	"testing"
)

// Whatever loads the table too, and however its load names the table, its rows stay.
func TestRepairLeavesOtherLoadersRows(t *testing.T) {
	t.Parallel()
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			ours, theirs, target := w.database("sqlite", "ours"), w.database("sqlite", "theirs"), w.database(kind, "target")
			for _, name := range []string{"plain", "aliased", "filed", "joined", "alone"} {
				statement := fmt.Sprintf(`CREATE TABLE %s (id int PRIMARY KEY)`, name)
				target.exec(statement)
				ours.exec(statement, fmt.Sprintf(`INSERT INTO %s VALUES (1)`, name))
			}
			ours.exec(`CREATE TABLE second (id int PRIMARY KEY)`, `INSERT INTO second VALUES (2)`)
			theirs.exec(`CREATE TABLE plain (id int PRIMARY KEY)`, `CREATE TABLE other (id int PRIMARY KEY)`, `INSERT INTO plain VALUES (2)`, `INSERT INTO other VALUES (2)`)
			w.write("main.hcl", pipeline("p", ours.block("extract"), target.block("load", `alias "second" { table = "joined" }`)))
			w.once(0)
			// These are in files that the first pipeline's node never reads.
			w.write("in/filed.csv", "id\n2\n")
			w.write("others.txt", pipeline("q", theirs.block("extract"), target.block("load", `alias "other" { table = "aliased" }`))+
				pipeline("r", `extract "folder" { path = "in" }`, `parse "csv" {}`, target.block("load")))
			w.once(0, "--state", "elsewhere", "others.txt")

			target.exec(`INSERT INTO alone VALUES (2)`)
			w.contains(w.command(0, "verify", "p", "--repair", "--delete-extra"), "other rows are not judged")
			for _, name := range []string{"plain", "aliased", "filed", "joined"} {
				target.has(`SELECT id FROM `+name+` ORDER BY id`, "1;2")
			}
			target.has(`SELECT id FROM alone`, "1")
		})
	}
}

func TestRepairLeavesRowsThatWereThereFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	for _, d := range []*database{source, target} {
		d.exec(`CREATE TABLE seeded (id int PRIMARY KEY)`, `CREATE TABLE skipped (id int PRIMARY KEY)`, `CREATE TABLE halved (id int PRIMARY KEY)`)
	}
	source.exec(`INSERT INTO seeded VALUES (1)`, `INSERT INTO skipped VALUES (1)`, `INSERT INTO halved VALUES (1), (20)`)
	target.exec(`INSERT INTO seeded VALUES (7)`, `INSERT INTO skipped VALUES (7)`, `INSERT INTO halved VALUES (30)`)
	w.write("main.hcl", pipeline("p", source.block("extract"), `transform "filter" { where = meta.table != "skipped" && row.id < 10 }`, target.block("load", "create = true")))
	w.once(0)
	const all = `SELECT (SELECT group_concat(id) FROM (SELECT id FROM seeded ORDER BY id)), (SELECT sum(id) FROM skipped), (SELECT sum(id) FROM halved)`
	w.contains(w.command(1, "verify", "p", "--repair"), "extra      id=7", "--delete-extra")
	target.has(all, "1,7,7,31")
	w.command(0, "verify", "p", "--repair", "--delete-extra")
	target.has(all, "1,7,31")
}

func TestVerifyKnowsTheTargetsSpellings(t *testing.T) {
	t.Parallel()
	const id = "6F9619FF-8B86-D011-B42D-00C04FC964FF"
	cases := map[string]struct{ key, columns, values string }{
		"postgres": {
			"uuid", "a text[], b interval, c jsonb, d numeric(6,2), e timestamp, f boolean, g macaddr, h char(5)",
			`'{Deleted Scenes,Trailers}', '90 minutes', '{"b":1,  "a":2}', '1.5', '2026-01-05 10:00', 'yes', '08-00-2B-01-02-03', 'ab'`,
		},
		"mysql": {
			"char(36)", "a set('x','y'), b time, c json, d decimal(6,2), e datetime, f int, g double, h date",
			`'y,x', '10:00', '{"b":1,  "a":2}', '1.5', '2026-01-05 10:00', '+7', '1e3', '2026/01/05'`,
		},
		"sqlite": {
			"text", "a integer, b time, c real, d decimal(6,2), e datetime, f boolean, g timestamptz, h date",
			`'+7', '10:00', '1e3', '1.5', '2026-01-05 10:00', 'yes', '2026-01-05 08:00+08:00', '2026/01/05'`,
		},
	}
	for kind, c := range cases {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database(kind, "target")
			source.exec(`CREATE TABLE t (id text PRIMARY KEY, n int, a text, b text, c text, d text, e text, f text, g text, h text)`,
				fmt.Sprintf(`INSERT INTO t VALUES ('%s', 1, %s)`, id, c.values))
			target.exec(fmt.Sprintf(`CREATE TABLE t (id %s PRIMARY KEY, n int, %s)`, c.key, c.columns),
				fmt.Sprintf(`CREATE TABLE child (id %s, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)`, c.key))
			w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load")))
			w.once(0)
			w.contains(w.command(0, "verify", "p"), "1 row, equal")

			// A row under a respelled key is mended in place, and keeps its children.
			target.exec(`UPDATE t SET n = 2`, `INSERT INTO child SELECT id FROM t`)
			w.contains(w.command(0, "verify", "p", "--repair"), "1 differed, 1 repaired", "different  id="+id)
			target.has(`SELECT n, (SELECT count(*) FROM child) FROM t`, "1,1")
		})
	}
}

func TestVerifyComparesByTheTargetsKey(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{"primary key": "", "key setting": `key = ["SHOP", "id"]`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			target := w.database("postgres", "")
			target.exec(`CREATE TABLE sales (shop text, id int, total int, PRIMARY KEY (shop, id))`)
			for i, shop := range []string{"a", "b"} {
				w.database("sqlite", shop).exec(`CREATE TABLE sales (id integer PRIMARY KEY, total int)`, fmt.Sprintf(`INSERT INTO sales VALUES (1, %d), (2, %[1]d)`, i))
			}
			w.write("main.hcl", "node \"hq\" {}\nnode \"a\" { hub = \"hq\" }\nnode \"b\" { hub = \"hq\" }\n"+pipeline("p",
				"extract \"sqlite\" {\nat = [\"a\", \"b\"]\npath = \"${node.name}.db\"\n}", `transform "map" { set = { shop = meta.origin } }`,
				target.block("load", at("hq"), `conflict = "arrival"`, setting)))
			w.once(0)
			w.command(0, "verify", "p")
			target.exec(`UPDATE sales SET total = 9 WHERE shop = 'b' AND id = 2`)
			w.contains(w.command(0, "verify", "p", "--repair"), "1 differed, 1 repaired", "shop=b, id=2")
			target.has(`SELECT * FROM sales ORDER BY 1, 2`, "a,1,0;a,2,0;b,1,1;b,2,1")
		})
	}
}
