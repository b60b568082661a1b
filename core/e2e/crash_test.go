package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// limited gives the station settings, which pace a transfer so that it can be interrupted.
func limited(config, settings string) string {
	return strings.Replace(config, `node "station" { hub = "centre" }`, "node \"station\" {\nhub = \"centre\"\n"+settings+"\n}", 1)
}

const bigPackets = 160

// bigFile is a world in which one file of bigPackets packets is on its way.
func bigFile(t *testing.T) (*world, map[string]*rig.Process) {
	w := onRabbit(t, limited(relayed(smallBatches+sealed, ""), "bandwidth = \"3MB\"\noutbox_limit = \"2MB\""))
	w.write("in/big", noise(1, bigPackets*64<<10))
	nodes := map[string]*rig.Process{"centre": w.node("centre"), "bureau": w.node("bureau"), "station": w.node("station")}
	return w, nodes
}

func (w *world) midway(packets int) {
	w.Helper()
	w.await("part of the file is applied", func() bool { return w.applied("bureau") >= packets })
	if w.exists("out/big") && w.applied("bureau") < bigPackets-1 {
		w.Fatal("half a file is visible")
	}
}

// arrivedOnce checks that the file came whole, in one pass of one epoch.
func (w *world) arrivedOnce(nodes map[string]*rig.Process) {
	w.Helper()
	w.await("all is signed for", func() bool { return w.exists("out/big") && len(w.outbox("station")) == 0 })
	for name, p := range nodes {
		if status := p.Stop(); status != 0 {
			w.Errorf("%s ended with status %d", name, status)
		}
	}
	w.same("in", "out")
	if made, resyncs := w.count("station", `SELECT last FROM out_streams`), w.logged("station", "resync"); made != bigPackets || resyncs > 0 {
		w.Errorf("it started over: %d packets for %d, and %d resyncs", made, bigPackets, resyncs)
	}
}

func TestKilledNodeResumes(t *testing.T) {
	for _, victim := range []string{"station", "centre", "bureau"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			w, nodes := bigFile(t)
			for _, at := range []int{20, 60, 100} {
				w.midway(at)
				nodes[victim].Kill()
				nodes[victim] = w.node(victim)
			}
			w.arrivedOnce(nodes)
		})
	}
}

func TestKilledPluginsResume(t *testing.T) {
	t.Parallel()
	w, nodes := bigFile(t)
	at := 0
	for _, code := range []string{"folder", "xchacha20", "binary"} {
		for _, node := range []string{"station", "bureau"} {
			at += 12
			w.midway(at)
			w.check(syscall.Kill(plugin(w, nodes[node], code), syscall.SIGKILL))
		}
	}
	w.arrivedOnce(nodes)
}

// It is not parallel, as it takes the broker from everyone.
func TestBrokerRestartsOnlyDelay(t *testing.T) {
	const packets = 1000
	// The window keeps some of them at the sender, whatever the speed of each node.
	w := onRabbit(t, limited(toLedger("bureau", ""), `window = "100KiB"`))
	w.once(0)
	letQueuesSettle()
	want := w.fill(1, packets)
	for _, node := range []string{"centre", "bureau", "station"} {
		w.node(node)
	}
	for _, at := range []int{100, 400, 700} {
		w.await("more has arrived", func() bool { return w.applied("bureau") >= at })
		rabbit.Kill()
		w.check(rabbit.Start())
	}
	w.awaitFile("ledger", want)
	w.awaitSigned("station")
	w.await("the bureau consumes again", func() bool { return w.queue("xflow.bureau.in.normal").Consumers > 0 })
	if n := w.queue("xflow.bureau.in.normal").Consumers; n != 1 || w.read("ledger") != want {
		t.Errorf("%d consumers, or packets were applied again", n)
	}
}

func TestRecipientStartsAfterSenderHasGone(t *testing.T) {
	t.Parallel()
	const name, content = "name-that-only-the-ends-know", "content-that-only-the-ends-know"
	w := onRabbit(t, relayed(smallBatches+`encrypt "aes-gcm" {}`, ""))
	w.write("in/"+name, strings.Repeat(content, 20_000))
	w.once(0, "--node", "station")
	centre := w.once(0, "--node", "centre")
	for _, secret := range []string{name, content} {
		seen := append(w.holding(w.path(".xflow/centre"), secret), w.holding(filepath.Join(pluginDir, "..", "rabbit"), secret)...)
		if len(seen) > 0 || strings.Contains(centre, secret) {
			t.Errorf("%s is at the centre: %v", secret, seen)
		}
	}
	w.once(0, "--node", "bureau")
	w.same("in", "out")

	if len(w.outbox("station")) == 0 {
		t.Fatal("packets left the outbox before their receipt")
	}
	w.once(0, "--node", "centre")
	w.once(0, "--node", "station")
	if files := w.outbox("station"); len(files) > 0 {
		t.Errorf("the outbox still holds %v", files)
	}
}

func (w *world) backup(dir string) (restore func()) {
	saved := filepath.Join(w.TempDir(), "backup")
	w.check(os.CopyFS(saved, os.DirFS(w.path(dir))))
	return func() {
		w.check(os.RemoveAll(w.path(dir)))
		w.check(os.Rename(saved, w.path(dir)))
	}
}

func TestLostPlaceBringsAFreshCopy(t *testing.T) {
	for name, damage := range map[string]func(w *world, restoreStation, restoreBureau func()){
		"sender from backup": func(_ *world, restoreStation, _ func()) { restoreStation() },
		"receiver from backup": func(w *world, _, restoreBureau func()) {
			restoreBureau()
			w.check(os.Remove(w.path("out/second")))
		},
		"receiver wiped": func(w *world, _, _ func()) {
			w.check(os.RemoveAll(w.path(".xflow/bureau")))
			w.check(os.RemoveAll(w.path("out")))
		},
		"sender wiped": func(w *world, _, _ func()) { w.check(os.RemoveAll(w.path(".xflow/station"))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, relayed(smallBatches+sealed, ""))
			w.write("in/first", noise(1, 200_000))
			w.once(0)
			restoreStation, restoreBureau := w.backup(".xflow/station"), w.backup(".xflow/bureau")
			w.write("in/second", noise(2, 200_000))
			w.once(0)
			damage(w, restoreStation, restoreBureau)
			w.write("in/a third", noise(3, 200_000))
			w.once(0)
			w.same("in", "out")
		})
	}
}

func TestHalfAFileRemovedAtTheTargetIsSentAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, limited(relayed(smallBatches, `after = "delete"`), "bandwidth = \"2MB\"\noutbox_limit = \"256KiB\""))
	content := noise(1, 3<<20)
	w.write("in/big", content)
	p := w.start()
	w.await("part of it is applied", func() bool { return w.applied("bureau") > 5 })
	p.Stop()
	w.check(os.RemoveAll(w.path("out")))
	w.contains(w.once(0), "sending a fresh copy")
	if w.read("out/big") != content || len(w.tree("out")) != 2 || w.exists("in/big") {
		t.Errorf("out holds %v, and in %v", w.tree("out"), w.tree("in"))
	}
}

func TestRecipientAddedLaterGetsACopy(t *testing.T) {
	t.Parallel()
	config := strings.Replace(relayed("", ""), `"out"`, `"out/${node.name}"`, 1)
	w := newWorld(t, config)
	w.write("in/old", "old")
	w.once(0)
	w.check(os.Remove(w.path("out/bureau/old")))
	w.write("main.hcl", strings.Replace(config, `at   = "bureau"`, `at = ["bureau", "centre"]`, 1))
	w.write("in/new", "new")
	w.once(0)
	w.same("in", "out/centre")
	if w.exists("out/bureau/old") || !w.exists("out/bureau/new") {
		t.Errorf("the earlier recipient has %v", w.tree("out/bureau"))
	}
}
