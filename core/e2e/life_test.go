package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestDeadRecipientIsNamedAtTheLimitAndRetired(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, limited(threeNodes, `outbox_limit = "512KiB"`)+carry("in", "station", []string{"centre", "bureau"}, smallBatches))
	w.write("in/early", noise(1, 400<<10))
	p := w.start("--node", "station,centre")
	w.awaitFile("out/centre/early", noise(1, 400<<10))

	w.write("in/late", noise(2, 1<<20))
	w.awaitOutput(p, "the outbox for bureau has reached its limit of 512 KiB; if it is gone for good, xflow retire bureau")
	// Eight packets fill it, and those that are being made follow.
	if kept := len(w.outbox("station")); w.exists("out/centre/late") || kept > 2*8 {
		t.Fatalf("the outbox has passed its limit, with %d packets", kept)
	}
	w.contains(w.command(0, "retire", "bureau"), "station has retired bureau from 1 stream")
	w.awaitFile("out/centre/late", noise(2, 1<<20))
	w.awaitSigned("station")

	// It comes back to find packets of the old epoch in its queue.
	w.node("bureau")
	w.command(0, "resync", "in", "--to", "bureau")
	w.awaitFile("out/bureau/late", noise(2, 1<<20))
	w.awaitSigned("station")
	w.same("in", "out/bureau")
	w.contains(w.command(2, "retire", "nobody"), `sends to "nobody"`)
}

func TestRenamedPipelineKeepsItsPacketsByID(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, toLedger("bureau", ""))
	w.fill(1, 5)
	w.once(0, "--node", "station")
	w.write("main.hcl", strings.Replace(toLedger("bureau", ""), `pipeline "p" {`, "pipeline \"renamed\" {\nid = \"p\"", 1))
	want := w.fill(6, 8)
	if w.once(0); w.read("ledger") != want || len(w.outbox("station")) > 0 {
		t.Errorf("the ledger is:\n%s", w.read("ledger"))
	}
}

func TestRenamedPipelineWithoutIDSaysWhatIsKept(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", `after = "delete"`))
	w.write("in/a", "the only copy")
	w.once(0, "--node", "station")
	w.write("main.hcl", strings.Replace(relayed("", `after = "delete"`), `"p"`, `"renamed"`, 1))
	w.contains(w.once(0), `give it id = \"p\"`, `no stream of \"p/folder\"`)
	if w.read("out/a") != "the only copy" || len(w.outbox("station")) != 1 {
		t.Fatalf("out holds %v, and the outbox %v", w.tree("out"), w.outbox("station"))
	}
	w.contains(w.command(0, "retire", "bureau", "--pipeline", "p"), "dropped 1 unsigned packet")
	w.write("in/b", "b")
	if output := w.once(0); strings.Contains(output, "the outbox keeps") || w.read("out/b") != "b" || len(w.outbox("station")) > 0 {
		t.Errorf("the old task lingers, or the new one was retired too:\n%s", output)
	}
}

// Some packets are with the broker, and some only in the outbox.
func TestStagesAndPriorityChangeWithPacketsInFlight(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, limited(relayed(smallBatches+sealed+"priority = 1", ""), `window = "128KiB"`))
	w.write("in/a", noise(1, 500_000))
	p := w.node("station")
	w.await("all is in the outbox", func() bool { return w.count("station", `SELECT count(*) FROM packets`) == 8 })
	w.awaitQueued("xflow.centre.relay.low", 2)
	p.Stop()
	w.write("main.hcl", relayed("priority = 9\nencode \"base64\" {}\ncompress \"zstd\" {}\nencrypt \"aes-gcm\" {}", ""))
	w.write("in/b", "b")
	w.once(0)
	w.same("in", "out")
}

func TestPeerWithOlderFilesSaysSo(t *testing.T) {
	for _, behind := range []string{"centre", "bureau"} {
		t.Run(behind, func(t *testing.T) {
			t.Parallel()
			old := threeNodes + carry("in", "station", []string{"bureau"})
			w := onRabbit(t, old+carry("new", "station", []string{"bureau"}))
			w.write("old.conf/main.hcl", old)
			w.write("new/a", "a")
			stale := w.node(behind, "--state", ".xflow", "old.conf")
			p := w.start("--node", "station,"+map[string]string{"centre": "bureau", "bureau": "centre"}[behind])
			w.awaitOutput(p, fmt.Sprintf(`the files at %s have no stream of \"new/folder\" to bureau`, behind))
			w.write("in/b", "b")
			w.await("the older pipeline flows", func() bool { return w.applied("bureau") == 1 })

			stale.Stop()
			w.node(behind)
			w.awaitFile("out/bureau/a", "a")
			w.awaitOutput(p, "no longer held")
		})
	}
}

func TestTargetDatabaseThatLostRowsGetsThemAgain(t *testing.T) {
	const table = `CREATE TABLE readings (id int, site varchar(20), ph decimal(4,1))`
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			db := w.database(kind, "out")
			db.exec(table)
			w.write("main.hcl", threeNodes+pipeline("p", "batch { rows = 40 }", inbox(at("station")), parseCSV, db.block("load", at("bureau"), `table = "readings"`)))
			arrive := func(file int) string {
				w.write(fmt.Sprintf("in/%d.csv", file), numbered(file*100-99, file*100))
				output := w.once(0)
				db.has(`SELECT count(*), count(DISTINCT id) FROM readings`, fmt.Sprintf("%d,%[1]d", file*100))
				return output
			}
			tables := []string{"readings", "xflow_positions_v1", "xflow_appended_v1", "xflow_names_v1"}
			arrive(1)
			for _, name := range tables {
				db.exec(fmt.Sprintf(`CREATE TABLE saved_%s AS SELECT * FROM %[1]s`, name))
			}
			arrive(2)
			for _, name := range tables {
				db.exec(`DELETE FROM `+name, fmt.Sprintf(`INSERT INTO %s SELECT * FROM saved_%[1]s`, name))
			}
			w.contains(arrive(3), "sending a fresh copy")

			for _, name := range tables {
				db.exec(`DROP TABLE ` + name)
			}
			db.exec(table)
			w.contains(arrive(4), "sending a fresh copy")
		})
	}
}

func TestWhatCannotBeReadAgainIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, threeNodes+pipeline("p", block(`extract "spool"`, at("station"), `path = "in"`), block(`load "folder"`, at("bureau"), `path = "out"`)))
	w.write("in/1", "1")
	w.once(0)
	restore := w.backup(".xflow/bureau")
	w.write("in/2", "2")
	w.write("in/3", "3")
	w.once(0)
	restore()
	w.check(os.RemoveAll(w.path("out")))
	w.write("in/4", "4")
	w.contains(w.once(0), "has lost packets 2 to 3", "the source cannot be read again")
	if w.read("out/4") != "4" {
		t.Errorf("out holds %v", w.tree("out"))
	}
}

func TestWipedTransformingHubIsFilledFromTheOrigin(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV,
		block(`transform "filter"`, at("centre"), `where = row.id > 0`), db.block("load", at("bureau"), intoReadings)))
	w.write("in/a.csv", numbered(1, 10))
	w.once(0)
	w.check(os.RemoveAll(w.path(".xflow/centre")))
	db.exec(`DELETE FROM readings`)
	w.write("in/b.csv", numbered(11, 20))
	w.once(0)
	db.has(`SELECT count(*) FROM readings`, "20")
}
