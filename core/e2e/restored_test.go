package e2e

import (
	"os"
	"testing"
)

func TestRestoredTargetIsInDoubtAndAWipedOneIsNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source := w.database("sqlite", "source")
	source.exec(`CREATE TABLE quiet (id int PRIMARY KEY)`, `CREATE TABLE busy (id int PRIMARY KEY)`, `INSERT INTO quiet VALUES (1), (2)`)
	w.check(os.Mkdir(w.path("target"), 0o755))
	w.write("main.hcl", pipeline("p", source.block("extract"), block(`load "sqlite"`, `path = "target/t.db"`, "create = true")))
	w.once(0)
	restore := w.backup("target")
	source.exec(`DELETE FROM quiet WHERE id = 2`)
	w.once(0)

	restore()
	source.exec(`INSERT INTO busy VALUES (1)`)
	w.contains(w.once(3), `table "quiet"`, "has gone back")
	w.contains(w.command(0, "verify", "p", "--repair"), "extra      id=2")
	w.once(0)

	w.check(os.RemoveAll(w.path("target")))
	w.check(os.Mkdir(w.path("target"), 0o755))
	source.exec(`INSERT INTO busy VALUES (2)`)
	w.contains(w.once(0), "sending a fresh copy")
}
