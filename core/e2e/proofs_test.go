package e2e

import (
	"os"
	"strings"
	"testing"
)

// One row of the target that matches a record does not make the two tables equal.
func TestVerifySeesRepeatedKeysAndGeneratedColumns(t *testing.T) {
	t.Parallel()
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database(kind, "target")
			source.exec(`CREATE TABLE doubled (id int PRIMARY KEY, v int)`, `INSERT INTO doubled VALUES (1, 1), (2, 2)`,
				`CREATE TABLE computed (id int PRIMARY KEY, n int, twice int)`, `INSERT INTO computed VALUES (3, 1, 5), (4, 2, 4)`,
				`CREATE TABLE merged (serial int PRIMARY KEY, id int, n int)`, `INSERT INTO merged VALUES (1, 5, 1), (2, 5, 2), (3, 6, 1), (4, 6, 1)`)
			target.exec(`CREATE TABLE doubled (id int, v int)`, `CREATE TABLE merged (id int PRIMARY KEY, n int)`,
				`CREATE TABLE computed (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)`)
			w.write("main.hcl", pipeline("p", source.block("extract", `mode = "copy"`),
				block(`transform "map"`, `tables = ["merged"]`, `drop = ["serial"]`), target.block("load", `key = ["id"]`)))
			w.once(0)
			target.exec(`INSERT INTO doubled VALUES (1, 1)`)
			w.contains(w.command(1, "verify", "p"), "different  id=1", "different  id=3", "different  id=5", "differs in 3 rows")
		})
	}
}

func TestRepairDoesNotSendARenamedTableUnmasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	from, to := w.database("sqlite", "from"), w.database("sqlite", "to")
	from.people("customer")
	w.write("main.hcl", masking(from, to, "station", `["customer"]`, `mode = "copy"`, `every = "1h"`))
	w.start()
	w.await("the first copy", func() bool { return to.text("SELECT email FROM customer") == "hidden" })
	w.command(0, "verify", "p")
	from.exec("ALTER TABLE customer RENAME TO client")
	w.contains(w.command(1, "verify", "p", "--repair"), "matches none of the source's tables")
	if got := to.text("SELECT email FROM client"); strings.Contains(got, "ann@") {
		t.Errorf("client holds %q", got)
	}
}

func TestDoubtEndsWithoutARetiredRecipient(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source := w.database("postgres", "")
	source.exec(`CREATE TABLE orders (id int PRIMARY KEY)`, `INSERT INTO orders VALUES (1), (2)`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")),
		block(`load "sqlite"`, `at = ["centre", "bureau"]`, `path = "${node.name}.db"`, "create = true")))
	w.once(0)
	source.exec(`ALTER TABLE orders DISABLE TRIGGER USER; DELETE FROM orders WHERE id = 2; ALTER TABLE orders ENABLE TRIGGER USER`)
	w.once(3)
	w.command(0, "retire", "bureau")
	w.command(0, "verify", "p", "--repair", "--to", "centre")
	w.contains(w.command(0, "doubts"), "Nothing is in doubt")
}

func TestOngoingDoubtLeavesWithItsBlock(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE scrap (n int)`, `CREATE TABLE orders (id int PRIMARY KEY)`)
	files := func(from, to string) string {
		return threeNodes + pipeline("p", source.block("extract", at(from)), target.block("load", at(to), "create = true"))
	}
	w.write("main.hcl", files("station", "centre"))
	w.contains(w.once(3), `table "scrap"`)
	w.write("main.hcl", files("bureau", "station"))
	w.contains(w.command(0, "doubts"), "Nothing is in doubt")
}

func TestRecipientRestoredWithItsTargetIsInDoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source := w.database("sqlite", "source")
	source.exec(`CREATE TABLE orders (id int PRIMARY KEY)`, `INSERT INTO orders VALUES (1), (2)`)
	w.check(os.Mkdir(w.path("target"), 0o755))
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")),
		block(`load "sqlite"`, at("centre"), `path = "target/t.db"`, "create = true")))
	w.once(0)
	restoreState, restoreTarget := w.backup(".xflow/centre"), w.backup("target")
	source.exec(`DELETE FROM orders WHERE id = 2`)
	w.once(0)

	restoreState()
	restoreTarget()
	w.contains(w.once(3), "centre has gone back")
	w.contains(w.command(0, "verify", "p", "--repair"), "extra      id=2")
	w.once(0)

	w.check(os.RemoveAll(w.path(".xflow/centre")))
	w.contains(w.once(0), "sending a fresh copy")
}

func TestRepairLeavesTheRowsOfATableWithNoKnownPast(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
	w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load", "create = true")))
	w.once(0)
	// An older build leaves its claim, and no tenancy.
	target.exec(`DELETE FROM xflow_names_v1 WHERE CAST(source AS text) LIKE '{%'`, `INSERT INTO t VALUES (7)`)
	w.contains(w.command(1, "verify", "p", "--repair"), "--delete-extra")
	source.exec(`INSERT INTO t VALUES (2)`)
	w.contains(w.command(1, "verify", "p", "--repair"), "--delete-extra")
	target.has(`SELECT id FROM t ORDER BY id`, "1;2;7")
	w.command(0, "verify", "p", "--repair", "--delete-extra")
	target.has(`SELECT id FROM t ORDER BY id`, "1;2")
}
