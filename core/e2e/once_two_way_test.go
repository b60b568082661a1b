package e2e

import "testing"

// A load's cascade reaches rows that the change's own node did not know of. They are captured
// after that database has been read, and must still leave in the same run.
func TestOneRunSendsWhatItsLoadsCascadeTo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	a, b := w.database("sqlite", "a"), w.database("sqlite", "b")
	var blocks []string
	for _, name := range []string{"a", "b"} {
		d := map[string]*database{"a": a, "b": b}[name]
		d.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `CREATE TABLE c (id int PRIMARY KEY, ref int REFERENCES t (id) ON DELETE SET NULL)`,
			`INSERT INTO t VALUES (1), (2)`)
		blocks = append(blocks, d.block("extract", at(name)), d.block("load", at(name), `conflict = "newest"`))
	}
	w.write("main.hcl", "node \"a\" {}\nnode \"b\" { hub = \"a\" }\n"+pipeline("p", blocks...))
	w.once(0, "--wait")

	a.exec(`INSERT INTO c VALUES (1, 1)`)
	b.exec(`DELETE FROM t WHERE id = 1`, `INSERT INTO t VALUES (1)`)
	w.once(0, "--wait")
	for _, d := range []*database{a, b} {
		d.has(`SELECT * FROM c`, "1,NULL")
	}
}
