package e2e

import (
	"strings"
	"testing"
)

func TestRowChangedByHandIsReportedEverywhereAndMended(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY, n int)`, `INSERT INTO t VALUES (1, 1), (2, 2)`)
	audited := func(settings ...string) {
		w.write("main.hcl", pipeline("p", source.block("extract"), target.block("load", "create = true"), block("audit", settings...)))
	}
	audited(`every = "1ms"`)
	w.once(0)
	target.exec(`UPDATE t SET n = 9 WHERE id = 2`)
	const drift = `table "t" of p/sqlite at local has drifted: 1 different`
	w.contains(w.once(3), drift)

	audited(`every = "6h"`)
	site := w.consoleOf(w.start("--http", ":0"))
	w.awaitPage(site+"/metrics", `xflow_audit_drift_rows\{.*kind="different".*table="t".* 1`)
	w.awaitPage(site+"/api/status", `"drift":\[\{"table":"t","missing":0,"extra":0,"different":1,"audited":"`)
	w.contains(w.command(1, "status", "--check"), drift)
	w.command(0, "verify", "p", "--repair")
	target.has(`SELECT n FROM t ORDER BY id`, "1;2")
	w.awaitPage(site+"/metrics", `xflow_audit_drifted_tables\{.* 0`)
	w.command(0, "status", "--check")
}

func TestAuditFindsTheDeletesThatACursorCannotSee(t *testing.T) {
	t.Parallel()
	for name, choice := range map[string]string{
		"view":  `tables = ["v"]`,
		"query": `query = "SELECT * FROM t"` + "\n" + `name = "v"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
			source.exec(`CREATE TABLE t (id int NOT NULL, n int)`, `CREATE VIEW v AS SELECT * FROM t`, `INSERT INTO t VALUES (1, 1), (2, 2)`)
			w.write("main.hcl", pipeline("p",
				source.block("extract", choice, `mode = "cursor"`, `cursor = "n"`, `key = ["id"]`, `every = "24h"`),
				target.block("load", "create = true"), block("audit", `every = "1ms"`, "repair = true")))
			w.once(0)
			// No poll is due, so the new row is only waiting.
			source.exec(`DELETE FROM t WHERE id = 1`, `INSERT INTO t VALUES (3, 3)`)
			w.contains(w.once(0), "table=v missing=0 extra=1 different=0 left=0")
			target.has(`SELECT id FROM v ORDER BY id`, "2;3")
		})
	}
}

func TestStatusCountsWhatWaitsAtTheSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY)`)
	files := pipeline("p", source.block("extract"), target.block("load", "create = true"))
	w.write("main.hcl", files)
	w.once(0)
	source.exec(`INSERT INTO t VALUES (1), (2), (3)`)
	w.contains(w.command(0, "status"), "stopped", "at the source: 3 changes waiting")

	w.write("main.hcl", strings.Replace(files, `"source.db"`, `env("XFLOW_TEST_ABSENT")`, 1))
	w.contains(w.command(0, "status"), "what waits at the source is not known", "XFLOW_TEST_ABSENT")

	// With its only recipient retired, the node's read is blocked as on a full outbox.
	w.write("main.hcl", files)
	w.command(0, "retire", "local")
	site := w.consoleOf(w.start("--http", ":0"))
	w.awaitPage(site+"/metrics", `xflow_source_changes\{node="local",pipeline="p",task="p/sqlite"\} 3`)
	w.await("status has the changes", func() bool { return slowly(strings.Contains(w.command(0, "status", "--json"), `"changes": 3`)) })
}
