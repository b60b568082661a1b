package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestWindowBoundsWhatTheBrokerHolds(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, limited(relayed(smallBatches, ""), `window = "256KiB"`))
	w.write("in/a", noise(1, 20*64<<10))
	w.node("station")
	w.await("all is in the outbox", func() bool { return w.count("station", `SELECT last FROM out_streams`) == 20 })
	// Four packets fill the window, and the rest are probes.
	w.awaitQueued("xflow.centre.relay.normal", 4+2)
	if sent := w.count("station", `SELECT sent FROM out_streams`); sent > 4 {
		t.Errorf("%d packets of 64 KiB are with the broker", sent)
	}
	w.start("--node", "centre,bureau")
	w.awaitFile("out/a", noise(1, 20*64<<10))
}

// A busy machine only makes it slower, so the bound cannot fail by chance.
func TestBandwidthIsSharedByANodesPipelines(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, limited(threeNodes, `bandwidth = "512KiB"`)+carry("in", "station", []string{"centre"}, smallBatches)+carry("more", "station", []string{"centre"}, smallBatches))
	w.write("in/a", noise(1, 9*64<<10))
	w.write("more/b", noise(2, 9*64<<10))
	began := time.Now()
	w.once(0, "--node", "station")
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("over 1 MiB went in %s", took)
	}
}

func TestAsideLimitHoldsUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	db := w.database("sqlite", "out")
	w.write("main.hcl", limited(threeNodes, `aside_limit = 2`)+pipeline("p", inbox(at("station")), parseCSV, db.block("load", at("bureau"), intoReadings)))
	w.write("in/a.csv", numbered(1, 2)+"x,bad,1\ny,bad,1\n")
	p := w.start()
	db.await(`SELECT count(*) FROM readings`, "2")
	w.write("in/b.csv", numbered(3, 4)+"z,bad,1\n")
	w.awaitOutput(p, "has reached its aside_limit of 2 items")
	if n := w.count("station", `SELECT count(*) FROM aside`); n != 2 {
		t.Fatalf("%d items are set aside", n)
	}
	w.command(0, "aside", "drop", "--all")
	db.await(`SELECT count(*) FROM readings`, "4")
	if n := w.count("station", `SELECT count(*) FROM aside WHERE file = 'b.csv'`); n != 1 {
		t.Errorf("%d items of the second file are set aside", n)
	}
}

func TestTaskLogIsPruned(t *testing.T) {
	t.Parallel()
	const room = 96 << 20
	w := newWorld(t, relayed("", ""))
	w.write("in/a", "a")
	w.once(0)
	state, err := sql.Open("sqlite", w.path(".xflow/station/state.db"))
	w.check(err)
	// The first event grows old, as if the log had filled since.
	_, err = state.Exec(`UPDATE log SET upto = upto + ? WHERE action != 'queued'`, room)
	w.check(err)
	w.check(state.Close())
	w.write("in/b", "b")
	w.once(0)
	if queued, published := w.logged("station", "queued"), w.logged("station", "published"); queued != 1 || published == 0 {
		t.Errorf("the log has %d packets queued, and %d published", queued, published)
	}
}

// bulk writes files of four packets each under dir, and returns the setting for their batches.
func (w *world) bulk(dir string, packets, packetSize int) string {
	content := noise(1, 4*packetSize)
	for i := range packets / 4 {
		w.write(fmt.Sprintf("%s/%s%d", dir, dir, i), content)
	}
	return fmt.Sprintf("batch { bytes = %d }", packetSize)
}

// The backlog waits at the hub, and the urgent packet is published after all of it.
func TestUrgentPacketPassesABacklogAtSize(t *testing.T) {
	t.Parallel()
	w, packets := onRabbit(t, ""), size(120, 252)
	w.write("main.hcl", threeNodes+carry("in", "station", []string{"bureau"}, "priority = 1", w.bulk("staged", packets, size(16<<10, 4_000_000)))+
		carry("urgent", "station", []string{"bureau"}, "priority = 9"))
	w.check(os.Mkdir(w.path("urgent"), 0o755))
	// Making a queue takes long enough to give the backlog a start.
	w.once(0)
	w.check(os.Rename(w.path("staged"), w.path("in/backlog")))
	w.once(0, "--node", "station")
	w.write("urgent/now", "now")
	w.once(0, "--node", "station")
	w.awaitQueued("xflow.centre.relay.low", packets)
	w.once(0, "--node", "centre,bureau")

	const applied = `FROM log WHERE action = 'applied' AND task = `
	before := w.count("bureau", `SELECT count(*) `+applied+`'in/folder' AND id < (SELECT id `+applied+`'urgent/folder')`)
	if all := w.count("bureau", `SELECT count(*) `+applied+`'in/folder'`); w.read("out/bureau/now") != "now" || all < packets || before > packets/2 {
		t.Errorf("the urgent packet came after %d of %d", before, all)
	}
	t.Logf("the urgent packet came after %d of %d", before, packets)
}

// The held stream has more waiting than its recipient keeps, in the same queues.
// The same data goes by without it and with it; the times are for people to compare.
func TestHeldStreamLeavesOthersTheirSpeedAtSize(t *testing.T) {
	t.Parallel()
	w, packets, packetSize := onRabbit(t, ""), size(12, 100), size(16<<10, 4_000_000)
	batch := w.bulk("staged", packets, packetSize)
	w.write("main.hcl", threeNodes+carry("free", "station", []string{"bureau"}, batch)+
		pipeline("p", batch, inbox(at("station")), block(`load "ledger"`, at("bureau"), `path = "ledger"`, `gate = "gate"`)))
	w.write("gate", "")
	w.write("free/warm", "warm")
	w.node("centre")
	w.node("bureau")
	station := w.node("station")
	w.awaitFile("out/bureau/warm", "warm")
	pass := func(name string) time.Duration {
		w.bulk("staged", packets, packetSize)
		began := time.Now()
		w.check(os.Rename(w.path("staged"), w.path("free/"+name)))
		for i := range packets / 4 {
			w.await("the files have arrived", func() bool { return w.exists(fmt.Sprintf("out/bureau/%s/staged%d", name, i)) })
		}
		return time.Since(began).Round(time.Millisecond)
	}
	alone := pass("alone")
	w.bulk("in", packets, packetSize)
	w.awaitOutput(station, "the gate is shut")
	w.await("all that is held is in the outbox", func() bool {
		return slowly(w.count("station", `SELECT last FROM out_streams WHERE task = 'p/folder'`) >= packets)
	})
	w.await("nothing is held in the broker", func() bool {
		return slowly(w.queue("xflow.centre.relay.normal").Messages+w.queue("xflow.bureau.in.normal").Messages == 0)
	})
	t.Logf("%d packets took %s alone, and %s beside a held stream", packets, alone, pass("beside"))
	if n := w.count("station", `SELECT count(*) FROM log WHERE action = 'resent' AND task = 'free/folder'`); n > 0 || w.exists("ledger") {
		t.Errorf("the free stream had %d resends", n)
	}
	w.check(os.Remove(w.path("gate")))
	w.await("the held stream has caught up", func() bool { return strings.Count(w.read("ledger"), "\n") >= packets })
	w.awaitSigned("station")
}
