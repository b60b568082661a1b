package e2e

import "testing"

// The backup is of the target's rows and of its position, which is all that a restore takes back.
func TestRestoredTargetIsNoticedWithNothingToSend(t *testing.T) {
	for _, kind := range []string{"sqlite", "postgres", "mysql"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database(kind, "target")
			source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
			target.exec(`CREATE TABLE t (id int PRIMARY KEY)`)
			w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load")))
			w.once(0)
			target.exec(`CREATE TABLE backup AS SELECT * FROM xflow_positions_v1`)
			source.exec(`INSERT INTO t VALUES (2)`)
			w.once(0)

			target.exec(`DELETE FROM t WHERE id = 2`, `DELETE FROM xflow_positions_v1`, `INSERT INTO xflow_positions_v1 SELECT * FROM backup`)
			w.contains(w.once(3), "sending a fresh copy", "has gone back")
			target.has(`SELECT id FROM t ORDER BY id`, "1;2")
		})
	}
}
