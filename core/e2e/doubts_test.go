package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestDoubtsStandUntilDisprovedOrDismissed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source := w.database("postgres", "")
	source.exec(`CREATE TABLE orders (id int PRIMARY KEY)`, `INSERT INTO orders VALUES (1), (2)`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")),
		block(`load "sqlite"`, `at = ["centre", "bureau"]`, `path = "${node.name}.db"`, "create = true")))
	w.once(0)

	source.exec(`ALTER TABLE orders DISABLE TRIGGER USER; DELETE FROM orders WHERE id = 2; ALTER TABLE orders ENABLE TRIGGER USER`, `CREATE TABLE scrap (n int)`)
	w.contains(w.once(3), `table "orders"`, `table "scrap"`, "in doubt; see xflow doubts")
	w.contains(w.once(3), `table "orders"`)
	w.contains(w.command(1, "status", "--check"), `DOUBT: table "orders" of p is in doubt at station`)

	// A comparison that finds a difference proves nothing, nor does one with just one recipient.
	w.command(1, "verify", "p")
	w.command(0, "verify", "p", "--repair", "--to", "bureau")
	w.contains(w.command(0, "doubts", "--json"), `"table": "orders"`)
	w.command(0, "verify", "p", "--repair", "--to", "centre")
	if left := w.command(0, "doubts"); strings.Contains(left, "orders") || !strings.Contains(left, "scrap") {
		t.Errorf("the doubts are:\n%s", left)
	}

	w.contains(w.command(1, "doubts", "dismiss", "99"), "there is no doubt 99")
	w.contains(w.command(0, "doubts", "dismiss", "--all"), "Dismissed 1 doubt.")
	w.once(0)
}

func TestFrozenDoubtsAndTenanciesAreRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	restore := func(d *database, fixture string) {
		text, err := os.ReadFile("../../testdata/v2/" + fixture)
		w.check(err)
		d.exec(string(text))
	}
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	restore(target, "tenancies/sqlite.sql")
	for _, name := range []string{"own", "seeded"} {
		source.exec(fmt.Sprintf(`CREATE TABLE %s (id int PRIMARY KEY)`, name), fmt.Sprintf(`INSERT INTO %s VALUES (1)`, name))
	}
	w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load")))
	w.once(0)
	restore(w.database("sqlite", ".xflow/local/state"), "doubts/state.sql")
	w.contains(w.once(3), `table "own", table "seeded" in doubt`)

	w.command(1, "verify", "p", "--repair")
	target.has(`SELECT (SELECT sum(id) FROM own), (SELECT sum(id) FROM seeded)`, "1,8")
	w.contains(w.once(3), `with table "seeded" in doubt`)
}
