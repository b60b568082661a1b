package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/store"
)

func TestChangesThatTheIndexForgotAreAnnouncedAndCopied(t *testing.T) {
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t, "")
			source, target := w.database(kind, "source"), w.database("sqlite", "target")
			source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1), (2)`)
			w.write("main.hcl", threeNodes+pipeline("p", source.block("extract", at("station")), target.block("load", at("centre"), `create = true`)))
			w.once(0)
			index := w.read(".xflow/station/state.db")

			link, url := w.proxy()
			link.Cut()
			source.exec(`INSERT INTO t VALUES (3)`, `DELETE FROM t WHERE id = 1`)
			station := w.node("station", "--broker", url)
			w.await("the changes are in the outbox", func() bool { return w.logged("station", "queued") > 1 && len(w.outbox("station")) > 0 })
			station.Kill()
			w.write(".xflow/station/state.db", index)
			w.check(os.Remove(w.path(".xflow/station/state.db-wal")))

			w.contains(w.once(3), "state.db has lost its latest commits", "in doubt")
			target.has(`SELECT count(*) FROM t WHERE id = 3`, "1")
			if len(w.tree(".xflow/station/forgotten")) < 2 {
				t.Error("the forgotten packets were not kept")
			}
			w.command(0, "verify", "p", "--repair", "--broker", w.broker)
			target.has(`SELECT id FROM t ORDER BY id`, "2;3")
			w.once(0)
		})
	}
}

func TestPipelineThatHasLeftTheFilesIsNamedAndDetached(t *testing.T) {
	triggers := map[string]string{
		"sqlite":   `SELECT count(*) FROM sqlite_master WHERE type = 'trigger'`,
		"postgres": `SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal`,
		"mysql":    `SELECT count(*) FROM information_schema.triggers WHERE trigger_schema = database()`,
	}
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			source, target := w.database(kind, "source"), w.database("sqlite", "target")
			source.exec(`CREATE TABLE t (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
			blocks := source.block("extract") + target.block("load", `create = true`)
			w.write("main.hcl", pipeline("old", blocks))
			w.once(0)
			ofOne := source.text(triggers[kind])

			w.write("main.hcl", pipeline("files", inbox(), block(`load "folder"`, `path = "out"`)))
			w.contains(w.once(0), "xflow detach old/"+kind)
			w.contains(w.command(1, "detach", "old"), "no longer say which database")
			w.contains(w.command(2, "detach", "odd"), "there is no pipeline")

			w.write("main.hcl", pipeline("new", blocks))
			source.exec(`INSERT INTO t VALUES (2)`)
			w.once(0)
			w.contains(w.command(1, "detach", "old"), "have not been sent")
			w.command(0, "detach", "old/"+kind, "--force")
			source.has(triggers[kind], ofOne)
			source.exec(`DELETE FROM t WHERE id = 1`)
			if output := w.once(0); strings.Contains(output, "WARN") {
				t.Errorf("it still warns:\n%s", output)
			}
			target.has(`SELECT id FROM t`, "2")
		})
	}
}

func TestHoldThatStandsIsNotCalledCleared(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	db.exec(`CREATE TABLE other (x int)`)
	w.write("main.hcl", pipeline("p", inbox(), parseCSV, db.block("load")))
	w.write("in/a.csv", numbered(1, 1))
	if output := w.once(1, "--patience", "500ms"); strings.Contains(output, "no longer held") {
		t.Errorf("the output is:\n%s", output)
	}
}

func TestRecipientsDoubtReachesTheOriginAndEnds(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, throughHub)
	w.write("in/1.csv", numbered(1, 2))
	w.once(0)
	state, err := store.Visit(w.path(".xflow/bureau"))
	w.check(err)
	defer state.Close()
	by := store.Doubter{Pipeline: "p", Block: "load/folder"}
	_, err = state.AddDoubt(store.Doubt{Doubter: by, File: "secret.csv", Reason: "a reason"})
	w.check(err)
	w.node("centre")
	w.node("bureau")

	w.write("in/2.csv", numbered(3, 4))
	if output := w.once(3, "--node", "station", "--wait"); strings.Contains(output, "secret.csv") {
		t.Errorf("the name has travelled:\n%s", output)
	}
	w.check(state.ForgetDoubts(by))
	w.await("the hub has heard", func() bool { return slowly(w.count("centre", `SELECT count(*) FROM doubts_v1`) == 0) })
	w.once(0, "--node", "station", "--wait")
}
