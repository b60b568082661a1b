package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// keepWriting runs a statement again and again, until stop is called.
func (d *database) keepWriting(statement string) (stop func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				if _, err := d.Exec(statement); err != nil {
					d.w.Errorf("%s: %v", statement, err)
					return
				}
				slowly(false)
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		wg.Wait()
	})
	d.w.Cleanup(stop)
	return stop
}

func TestCutoverFailsUntilTheTargetIsRightAndThenIssuesNoIDTwice(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	source, target := w.database("mysql", ""), w.database("postgres", "")
	source.exec(`CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int)`, `INSERT INTO t (n) VALUES (1), (2)`)
	target.exec(`CREATE TABLE t (id serial PRIMARY KEY, n int CONSTRAINT small CHECK (n < 100))`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")), target.block("load", at("bureau"))))
	w.start("--node", "centre", "--node", "bureau")
	w.awaitOutput(w.node("station"), "msg=extracted")
	cutover := func(status int) string {
		return w.command(status, "cutover", "p", "--report", "proof.json", "--quiet-period", "1ms")
	}

	stop := source.keepWriting(`INSERT INTO t (n) VALUES (3)`)
	source.exec(`UPDATE t SET n = 11 WHERE id = 1`)
	w.contains(w.command(0, "wait", "p"), "all is applied")
	target.has(`SELECT n FROM t WHERE id = 1`, "11")
	w.contains(w.command(1, "cutover", "p", "--report", "proof.json", "--quiet-period", "1s"), "the source is still being written")
	stop()

	source.exec(`INSERT INTO t VALUES (5000, 500)`)
	w.contains(cutover(3), "id=5000", "is set aside at bureau")
	source.exec(`DELETE FROM t WHERE id = 5000`, `INSERT INTO t VALUES (7000, 0)`, `DELETE FROM t WHERE id = 7000`)
	target.exec(`UPDATE t SET n = 9 WHERE id = 2`)
	w.contains(cutover(1), "different  id=2")
	if w.exists("proof.json") {
		t.Fatal("a cut-over that failed has left a report")
	}

	target.exec(`UPDATE t SET n = 2 WHERE id = 2`)
	source.exec(`ALTER TABLE t AUTO_INCREMENT = 9000`)
	w.contains(cutover(0), "the last id was 8999")
	target.has(`INSERT INTO t (n) VALUES (0) RETURNING id`, "9000")
	w.contains(w.command(0, "inspect", "proof.json"), "source station: signature valid", "target bureau: signature valid")
	w.contains(w.command(3, "inspect", "proof.json", "--state", t.TempDir()), "anyone may have signed")
	w.write("proof.json", strings.Replace(w.read("proof.json"), "8999", "9999", 1))
	w.contains(w.command(1, "inspect", "proof.json"), "has been changed")
}

func TestCutoverFailsForAForeignKeyThatTheSourceHasLeftBehind(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("postgres", ""), w.database("sqlite", "")
	source.exec(`CREATE TABLE p (id int PRIMARY KEY)`, `CREATE TABLE c (id int PRIMARY KEY, up int REFERENCES p)`)
	w.write("main.hcl", pipeline("p", source.block("extract", `mode = "log"`), target.block("load", `create = true`, `schema = "full"`)))
	cutover := func(status int) string {
		return w.command(status, "cutover", "p", "--report", "proof.json", "--quiet-period", "1ms")
	}
	cutover(0)
	source.exec(`DROP TABLE p CASCADE`)
	w.contains(cutover(1), `table "c" has a foreign key to "p"`)
	source.exec(`ALTER TABLE c RENAME up TO parent`)
	target.exec(`ALTER TABLE c RENAME up TO parent`)
	w.contains(cutover(1), `table "c" has a foreign key to "p"`)
	source.exec(`ALTER TABLE c DROP parent`)
	w.contains(cutover(1), `table "c" has a foreign key on column "parent"`)
}

func TestCutoverTakesAForeignKeyThatWasAddedByHand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("postgres", "")
	source.exec(`CREATE TABLE p (id int PRIMARY KEY)`, `CREATE TABLE c (id int PRIMARY KEY, up int REFERENCES p)`)
	extract := func(table string) string {
		return block(fmt.Sprintf(`extract "sqlite" %q`, table), source.setting, fmt.Sprintf("tables = [%q]", table))
	}
	w.write("main.hcl", pipeline("p", extract("p"), extract("c"), target.block("load", `create = true`, `schema = "full"`)))
	w.once(0)
	target.exec(`ALTER TABLE c ADD FOREIGN KEY (up) REFERENCES p`)
	w.command(0, "cutover", "p", "--report", "proof.json", "--quiet-period", "1ms")
}

func TestCutoverCoversWhatCaptureDoesNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("postgres", "")
	// The source has no counter, and the target's sequence knows nothing of the rows that were put there.
	source.exec(`CREATE TABLE t (id integer PRIMARY KEY)`, `INSERT INTO t VALUES (1), (7)`, `CREATE TABLE keyless (n int)`, `INSERT INTO keyless VALUES (0)`)
	target.exec(`CREATE TABLE t (id serial PRIMARY KEY)`, `INSERT INTO t VALUES (1), (7)`, `CREATE TABLE keyless (n int)`)
	w.write("main.hcl", pipeline("p", source.block("extract", `first_copy = "compare"`), target.block("load")))
	w.once(3)
	cutover := func(status int, args ...string) string {
		return w.command(status, append([]string{"cutover", "p", "--quiet-period", "1ms"}, args...)...)
	}
	w.contains(cutover(2, "--report", "main.hcl"), "is no report")
	running := w.start()
	w.awaitOutput(running, "msg=running")
	w.contains(cutover(1), `table "keyless" differs`)
	target.exec(`INSERT INTO keyless VALUES (0)`)
	w.contains(cutover(3), `table "keyless"`, "is in doubt")
	w.command(0, "doubts", "dismiss", "--all")

	stop := source.keepWriting(`UPDATE keyless SET n = n + 1`)
	w.contains(cutover(1, "--quiet-period", "1s"), "still being written", `"keyless" has changed`)
	stop()
	source.exec(`UPDATE keyless SET n = 0`)
	cutover(0)
	target.has(`INSERT INTO t DEFAULT VALUES RETURNING id`, "8")

	w.command(0, "retire", "local")
	w.contains(w.command(1, "wait", "p"), "is retired")
}

func TestWaitWithNoNodeRunningBringsWhatEachModeHasCommitted(t *testing.T) {
	t.Parallel()
	for mode, settings := range map[string]string{
		"changes": "",
		"cursor":  "mode = \"cursor\"\ncursor = \"n\"\nevery = \"6h\"",
		"copy":    `mode = "copy"`,
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
			source.exec(`CREATE TABLE t (id int PRIMARY KEY, n int)`, `INSERT INTO t VALUES (1, 1)`)
			w.write("main.hcl", pipeline("p", source.block("extract", settings), target.block("load", "create = true")))
			w.once(0)
			source.exec(`UPDATE t SET n = 2`, `INSERT INTO t VALUES (2, 3)`)
			w.command(0, "wait", "p")
			target.has(`SELECT n FROM t ORDER BY id`, "2;3")
		})
	}
}

func TestWaitLooksBeyondATransformingHubAndTellsWhyItFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY, n int)`, `INSERT INTO t VALUES (1, 1), (2, 200)`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")),
		block(`transform "filter"`, at("centre"), `where = row.id > 0`), target.block("load", at("bureau"))))
	w.awaitOutput(w.start(), "msg=held")
	w.contains(w.command(1, "wait", "p", "--patience", "1ms"), "is held", "does not exist")
	w.contains(w.command(4, "wait", "p", "--patience", "1h", "--timeout", "300ms"), "--timeout passed while waiting")
	target.exec(`CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n < 100))`)
	w.contains(w.command(3, "wait", "p", "--patience", "1h"), "id=2", "is set aside at bureau")
	target.has(`SELECT id FROM t`, "1")
}

func TestPauseOutlastsARestartAtEitherEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")), target.block("load", at("bureau"), "create = true")))
	first := w.start()
	target.await(`SELECT count(*) FROM t`, "1")
	w.contains(w.command(0, "pause", "p"), "p is paused at station.", "p is paused at bureau.")
	source.exec(`INSERT INTO t VALUES (2)`)
	first.Kill()

	site := w.consoleOf(w.start("--http", ":0"))
	w.awaitPage(site+"/metrics", `xflow_stream_state\{.*state="paused".* 1`)
	w.contains(w.command(1, "wait", "p"), "it is paused")
	w.contains(w.command(0, "status"), "paused it at station", "1 change waiting")
	w.command(0, "resume", "p", "--node", "station")
	w.contains(w.command(1, "wait", "p"), "between station and bureau", "it is paused")
	target.has(`SELECT count(*) FROM t`, "1")
	w.contains(w.command(0, "resume", "p"), "p was not paused at station.", "p goes on at bureau.")
	target.await(`SELECT count(*) FROM t`, "2")
}

func TestEachPausedNodeEndsASingleRunAndStopsWhenAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")),
		block(`transform "filter"`, at("centre"), `where = row.id > 0`), target.block("load", at("bureau"), "create = true")))
	w.once(0)
	for _, node := range []string{"station", "centre", "bureau"} {
		w.command(0, "pause", "p", "--node", node)
		source.exec(`INSERT INTO t SELECT max(id) + 1 FROM t`)
		w.contains(w.once(1), "it is paused")
		target.has(`SELECT count(*) FROM t`, "1")
		w.command(0, "resume", "p")
	}
	w.once(0)
	target.has(`SELECT count(*) FROM t`, "4")
}

func TestPauseKeepsBackTheRowsOfAHeldTable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY, v int)`, `INSERT INTO t VALUES (1, 1)`)
	w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")), target.block("load", at("bureau"), "create = true")))
	w.once(0)
	source.exec(`ALTER TABLE t ADD COLUMN w int`, `INSERT INTO t VALUES (2, 2, 2)`)
	running := w.start()
	w.awaitOutput(running, "wait here")
	w.command(0, "pause", "p", "--node", "bureau")
	target.exec(`ALTER TABLE t ADD COLUMN w int`)
	w.contains(w.command(1, "wait", "p", "--patience", "1h"), "it is paused")
	running.Kill()
	w.contains(w.once(1), "it is paused")
	target.has(`SELECT count(*) FROM t`, "1")

	w.command(0, "resume", "p")
	w.once(0)
	target.has(`SELECT count(*) FROM t`, "2")
}

func TestPausedSourceKeepsToItsLogLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, _ := w.onOwnServer()
	target := w.database("sqlite", "target")
	source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
	w.write("main.hcl", pipeline("p", source.block("extract", readsItsLog, `log_limit = "40MiB"`), target.block("load", "create = true")))
	w.once(0)
	w.command(0, "pause", "p")
	running := w.start()
	source.exec(`UPDATE t SET id = 2`, `SELECT pg_logical_emit_message(false, 'filler', repeat('x', 1 << 20)) FROM generate_series(1, 45)`, `INSERT INTO t VALUES (3)`)
	w.awaitOutput(running, "was given up")
	target.has(`SELECT id FROM t`, "1")
	w.command(0, "resume", "p")
	w.command(0, "wait", "p")
	target.has(`SELECT id FROM t ORDER BY id`, "2;3")
}

func TestTableKeepsVerifyAndResyncToItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("sqlite", "source"), w.database("sqlite", "target")
	for _, name := range []string{"a", "b", "c"} {
		source.exec(fmt.Sprintf(`CREATE TABLE %s (id int PRIMARY KEY, n int)`, name), fmt.Sprintf(`INSERT INTO %s VALUES (1, 1), (2, 2), (3, 3)`, name))
	}
	w.write("main.hcl", pipeline("p", `batch { rows = 2 }`, source.block("extract"), target.block("load", "create = true")))
	w.once(0)
	target.exec(`UPDATE a SET n = 0`, `DROP TABLE b`, `UPDATE c SET n = 0`)
	w.contains(w.command(1, "verify", "p", "--table", "nothing"), `no table "nothing"`)
	w.command(0, "verify", "p", "--table", "A", "--repair")
	w.contains(w.command(0, "resync", "p", "--to", "local", "--table", "b"), "a fresh copy of b.")
	w.once(0)
	target.has(`SELECT (SELECT sum(n) FROM a), (SELECT sum(n) FROM b), (SELECT sum(n) FROM c)`, "6,6,0")
}

func TestTableNeedsOnlyOneOfSeveralSourcesAndReachesOneRecipient(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	one, two := w.database("sqlite", "one"), w.database("sqlite", "two")
	near, far := w.database("sqlite", "near"), w.database("sqlite", "far")
	one.exec(`CREATE TABLE a (id int PRIMARY KEY, n int)`, `INSERT INTO a VALUES (1, 1)`)
	two.exec(`CREATE TABLE b (id int PRIMARY KEY, n int)`, `INSERT INTO b VALUES (1, 1)`)
	labelled := func(label, text string) string { return strings.Replace(text, " {", fmt.Sprintf(" %q {", label), 1) }
	w.write("main.hcl", threeNodes+pipeline("p",
		labelled("one", one.block("extract", at("station"))), labelled("two", two.block("extract", at("station"))),
		labelled("near", near.block("load", at("centre"), "create = true")), labelled("far", far.block("load", at("bureau"), "create = true"))))
	w.once(0)
	for _, target := range []*database{near, far} {
		target.exec(`UPDATE a SET n = 0`, `UPDATE b SET n = 0`)
	}
	w.contains(w.command(1, "resync", "p", "--to", "bureau", "--table", "b", "--table", "nothing"), `no source has a table "nothing"`)
	w.contains(w.command(0, "resync", "p", "--to", "bureau", "--table", "a"), "a fresh copy of a.")
	w.once(0)
	near.has(`SELECT a.n, b.n FROM a, b`, "0,0")
	far.has(`SELECT a.n, b.n FROM a, b`, "1,0")
	w.command(0, "verify", "p", "--to", "bureau", "--table", "a")
}
