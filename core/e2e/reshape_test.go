package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

const explodeOrders = `transform "explode" {
	tables       = ["orders"]
	column       = "items"
	table        = "line"
	fields       = ["sku", "qty"]
	types        = { qty = "int" }
	max_elements = 5
}`

func TestExplodedLinesFollowTheirOrders(t *testing.T) {
	t.Parallel()
	for i, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database(kind, "source"), w.database(databaseKinds[(i+1)%3], "target")
			id := map[string]string{"sqlite": "integer", "postgres": "serial", "mysql": "int AUTO_INCREMENT"}[kind]
			source.exec(`CREATE TABLE orders (id `+id+` PRIMARY KEY, ref varchar(9) UNIQUE, items json)`,
				`INSERT INTO orders (ref, items) VALUES ('a', '[{"sku":"x","qty":1},{"sku":7,"qty":2},{"sku":"z"}]'), ('b', '[{"sku":"y","qty":4}]')`)
			w.write("main.hcl", pipeline("p", source.block("extract"),
				`transform "validate" { rules = { "no ref" = row.ref != null } }`, explodeOrders,
				`transform "map" {
					tables = ["line"]
					rename = { qty = "n" }
				}`,
				target.block("load", "create = true", `schema = "full"`)))
			const lines = `SELECT * FROM line ORDER BY 1, 2`
			w.once(0)
			target.has(`SELECT * FROM orders ORDER BY 1`, "1,a;2,b")
			target.has(lines, "1,1,x,1;1,2,7,2;1,3,z,NULL;2,1,y,4")

			// The update that shortens the array never arrives, so the next one's old values tell of one line.
			source.exec(`UPDATE orders SET ref = NULL, items = '[{"sku":"q"}]' WHERE id = 1`)
			w.once(3)
			source.exec(`UPDATE orders SET ref = 'a' WHERE id = 1`, `UPDATE orders SET id = 0 WHERE id = 2`)
			w.once(0)
			target.has(lines, "0,1,y,4;1,1,q,NULL")

			target.exec(`INSERT INTO line VALUES (1, 2, 'stale', 1)`, `DELETE FROM line WHERE id = 0`)
			w.contains(w.command(1, "verify", "p"), "line", "2 rows")
			w.command(0, "verify", "p", "--repair", "--table", "orders")
			target.has(lines, "0,1,y,4;1,1,q,NULL")

			source.exec(`DELETE FROM orders WHERE id = 0`)
			w.command(0, "cutover", "p", "--quiet-period", "0s")
			target.has(lines, "1,1,q,NULL")
			if _, err := target.Exec(`INSERT INTO orders VALUES (9, 'a')`); err == nil {
				t.Error("the orders' unique index was not built")
			}
		})
	}
}

func TestUnpivotedRowsFollowATable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("postgres", "source"), w.database("mysql", "target")
	source.exec(`CREATE TABLE wide (id serial PRIMARY KEY, site varchar(9) UNIQUE, ph numeric(4,2) CHECK (ph > 0), lead numeric(4,2))`,
		`INSERT INTO wide (site, ph, lead) VALUES ('a', 7.10, 0.01), ('b', 6, NULL)`)
	w.write("main.hcl", pipeline("p", source.block("extract"), `transform "unpivot" {
			keep       = ["id", "site"]
			skip_nulls = true
		}`, target.block("load", "create = true", `schema = "full"`, "alter = true")))
	const rows = `SELECT * FROM wide ORDER BY id, name`
	w.once(0)
	target.has(rows, "1,a,lead,0.01;1,a,ph,7.10;2,b,ph,6.00")
	source.exec(`UPDATE wide SET lead = NULL, site = 'c' WHERE id = 1`, `DELETE FROM wide WHERE id = 2`)
	w.command(0, "verify", "p")
	target.has(rows, "1,c,ph,7.10")
	source.exec(`TRUNCATE wide`)
	w.once(0)
	target.has(rows, "")

	source.exec(`INSERT INTO wide VALUES (3, 'd', 1, 2)`)
	w.once(0)
	source.exec(`ALTER TABLE wide DROP COLUMN lead`, `UPDATE wide SET ph = 3`)
	w.contains(w.once(3), "dropped or renamed")
	w.command(0, "verify", "p", "--repair")
	target.has(rows, "3,d,ph,3.00")
}

func TestEachUnpivotedRowIsSetAsideAndRetriedAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	target := w.database("sqlite", "target")
	files := func(limit string) string {
		return pipeline("p", `extract "folder" {
				path   = "in"
				settle = "0s"
			}`, `parse "csv" {}`, `transform "unpivot" {
				keep = ["site"]
				type = "int"
			}`, `transform "validate" { rules = { "too high" = row.value < `+limit+` } }`, target.block("load", "create = true"))
	}
	w.write("in/a.csv", "site,x,y,z\na,1,50,60\nb,2,3,4\n")
	w.write("main.hcl", files("10"))
	w.contains(w.once(3), "a.csv line 2")
	w.write("main.hcl", files("100"))
	w.command(0, "aside", "retry", "--all")
	w.command(0, "resync", "p", "--to", "local")
	w.once(0)
	target.has(`SELECT * FROM a WHERE value < 10 ORDER BY 1, 2`, "a,x,1;b,x,2;b,y,3;b,z,4")
	target.has(`SELECT * FROM a WHERE value > 10 ORDER BY 1, 2`, "a,y,50;a,z,60")
}

func TestExplodedFiles(t *testing.T) {
	t.Parallel()
	const extract = `extract "folder" {
		path   = "in"
		settle = "0s"
	}
	parse "jsonl" { table = "orders" }
	batch { rows = 1 }`
	w := newWorld(t, "")
	target := w.database("sqlite", "target")
	keyed := strings.Replace(explodeOrders, "{", "{\nkey = [\"id\"]", 1)
	kept := strings.Replace(explodeOrders, "{", "{\nkeep = [\"id\"]", 1)
	const toFiles = "format \"csv\" {}\nload \"folder\" { path = \"out\" }"
	w.write("main.hcl", pipeline("db", extract, keyed, target.block("load", "create = true"))+pipeline("files", extract, kept, toFiles))
	w.write("in/a.jsonl", `{"id":1,"items":[{"sku":"x","qty":1},{"sku":"y","qty":2}]}`+"\n"+`{"id":2,"items":[{"sku":"z","qty":3}]}`)
	w.once(0)
	w.contains(w.read("out/a.line.csv"), "id,position,sku,qty", "1,1,x,1", "1,2,y,2", "2,1,z,3")
	w.contains(w.read("out/a.orders.csv"), "id", "2")

	w.write("in/b.jsonl", `{"id":1,"items":[{"sku":"y","qty":5}]}`)
	w.once(0)
	target.has(`SELECT * FROM line ORDER BY 1, 2`, "1,1,y,5;2,1,z,3")
	target.has(`SELECT * FROM orders ORDER BY 1`, "1;2")

	w.write("main.hcl", pipeline("db", extract, kept, target.block("load", `key = ["id"]`))+pipeline("files", extract, keyed, toFiles))
	w.contains(w.command(2, "validate"), "One setting for two tables", "A file cannot replace rows")
}

func TestLookupTakesExactValues(t *testing.T) {
	t.Parallel()
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			names, target := w.database(kind, "names"), w.database("postgres", "target")
			names.exec(`CREATE TABLE "odd names" (code char(4), size decimal(5,2), since date, "the title" varchar(20), big bigint)`,
				`INSERT INTO "odd names" VALUES ('o''a', 1.5, '2026-01-05', '长江', 9007199254740993), ('b', 2, '2026-01-05', 'B', 1), ('b', 2, '2026-01-05', 'B', 2)`)
			w.write("in/a.csv", "site,size,since\no'a,1.500,2026-01-05\nO'A,1.5,2026-01-05\nb,2,2026-01-05\ntoo long 😀,99999,2026-01-05\n")
			w.write("main.hcl", pipeline("p", `extract "folder" {
					path   = "in"
					settle = "0s"
				}`, `parse "csv" {}`, `transform "lookup" {
					`+names.setting+`
					table   = "odd names"
					on      = ["site", "size", "since"]
					take    = ["title", "big"]
					columns = { site = "code", title = "the title" }
				}`, target.block("load", "create = true")))
			w.contains(w.once(3), "a.csv line 3", "has no row with code", "has 2 rows with code", "a.csv line 5")
			target.has(`SELECT site, title, big + 0 FROM a`, "o'a,长江,9007199254740993")

			names.exec(`DELETE FROM "odd names" WHERE big = 2`)
			w.command(0, "aside", "retry", "2")
			target.has(`SELECT title FROM a ORDER BY big`, "B;长江")
		})
	}
}

func TestLookupHoldsWhileItsServerIsAway(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	names, source, target := w.database("postgres", "names"), w.database("sqlite", "source"), w.database("sqlite", "target")
	names.exec(`CREATE TABLE hosts (address inet, name text)`, `INSERT INTO hosts VALUES ('192.0.2.1', 'one')`)
	source.exec(`CREATE TABLE t (id int PRIMARY KEY, address text)`, `INSERT INTO t VALUES (1, '192.0.2.1'), (2, 'no address')`)
	address, err := url.Parse(names.address)
	w.check(err)
	proxy, err := rig.StartProxy(address.Host)
	w.check(err)
	defer proxy.Close()
	address.Host = proxy.Address
	w.write("main.hcl", pipeline("p", source.block("extract"), `transform "lookup" {
			url     = "`+address.String()+`"
			table   = "hosts"
			on      = ["address"]
			take    = ["name"]
			missing = "null"
		}`, target.block("load", "create = true")))
	const rows = `SELECT id, name FROM t ORDER BY id`
	node := w.start()
	target.await(rows, "1,one;2,NULL")

	proxy.Cut()
	source.exec(`INSERT INTO t VALUES (3, '192.0.2.1')`)
	w.awaitOutput(node, "connect")
	target.has(rows, "1,one;2,NULL")
	proxy.Mend()
	target.await(rows, "1,one;2,NULL;3,one")
	if strings.Contains(node.Output(), rig.DatabasePassword) {
		t.Errorf("the log has the password:\n%s", node.Output())
	}

	names.exec(`UPDATE hosts SET name = 'uno'`)
	w.command(1, "verify", "p")
	w.command(0, "verify", "p", "--repair")
	target.has(rows, "1,uno;2,NULL;3,uno")
}

func TestBatchesAreSmallerWhereRowsMultiply(t *testing.T) {
	t.Parallel()
	for batch, packets := range map[string]int{"": 3, "batch { rows = 9000 }": 1} {
		w := newWorld(t, "")
		w.write("in/a.csv", "site,x\n"+strings.Repeat("a,1\n", 5000))
		w.write("main.hcl", pipeline("p", batch, `extract "folder" {
				path   = "in"
				settle = "0s"
			}`, `parse "csv" {}`, `transform "unpivot" { keep = ["site"] }`, w.database("sqlite", "target").block("load", "create = true")))
		w.once(0)
		if got := w.applied("local"); got != packets {
			t.Errorf("with %q: %d packets, want %d", batch, got, packets)
		}
	}
}

func TestTablesThatAreExplodedIntoOneKeepEachOthersRows(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"", `mode = "copy"`} {
		w := newWorld(t, "")
		source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
		source.exec(`CREATE TABLE orders (id integer PRIMARY KEY, items json)`, `INSERT INTO orders VALUES (1, '[{"sku":"x"}]')`,
			`CREATE TABLE returns (id integer PRIMARY KEY, items json)`, `INSERT INTO returns VALUES (2, '[{"sku":"y"}]')`,
			`CREATE TABLE parts (id integer, position integer, sku text, PRIMARY KEY (id, position))`, `INSERT INTO parts VALUES (3, 1, 'z')`)
		w.write("main.hcl", pipeline("p", source.block("extract", mode), `transform "explode" {
				tables = ["orders", "returns"]
				column = "items"
				table  = "parts"
				fields = ["sku"]
			}`, target.block("load", "create = true")))
		w.once(0)
		w.command(0, "verify", "p", "--repair")
		target.has(`SELECT sku FROM parts ORDER BY 1`, "x;y;z")
		w.contains(w.command(0, "cutover", "p", "--quiet-period", "0s"), "parts (of returns)")
	}
}
