package e2e

import (
	"path/filepath"
	"testing"
)

func TestVerifyRepairsTheDeletesThatACursorCannotSee(t *testing.T) {
	t.Parallel()
	for _, reads := range []string{`tables = ["t"]`, `tables = ["v"]` + "\n" + `key = ["id"]`, `query = "SELECT * FROM t"` + "\n" + `key = ["id"]`} {
		w := newWorld(t, "")
		source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
		source.exec(`CREATE TABLE t (id int PRIMARY KEY, n int, secret text, at datetime DEFAULT CURRENT_TIMESTAMP)`,
			`CREATE VIEW v AS SELECT * FROM t`, `INSERT INTO t (id, n) VALUES (1, 0), (2, 0)`)
		extract := source.block("extract", reads, `mode = "cursor"`, `cursor = "at"`, `schedule = "0 0 29 2 *"`, `exclude_columns = ["*.secret"]`)
		w.write("main.hcl", pipeline("p", extract, target.block("load", `table = "out"`, "create = true")))
		w.once(0)

		// The update has yet to be polled, and is no drift.
		source.exec(`DELETE FROM t WHERE id = 1`, `UPDATE t SET n = 1, at = CURRENT_TIMESTAMP`)
		w.contains(w.command(1, "verify", "p"), "differs in 1 row")
		w.command(0, "verify", "p", "--repair")
		target.has(`SELECT id, n, (SELECT count(*) FROM pragma_table_info('out')) FROM out`, "2,1,3")
	}
}

func TestCursorFeedsFilesThroughAFilter(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source := w.database("sqlite", "source")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, at datetime)`, `INSERT INTO t (id, n) VALUES (1, 1)`)
	w.write("main.hcl", pipeline("p", source.block("extract", `mode = "cursor"`, `cursor = "at"`),
		`transform "filter" { where = row.n > 0 }`, `format "csv" {}`, `load "folder" { path = "out" }`))
	w.once(0)
	source.exec(`UPDATE t SET n = -7`, `INSERT INTO t (id, n) VALUES (2, 1)`)
	w.once(0)
	files, err := filepath.Glob(w.path("out/t-*.csv"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the files of changes are %v: %v", files, err)
	}
	w.contains(w.read("out/"+filepath.Base(files[0])), "delete,1,,", "update,2,1,")
}
