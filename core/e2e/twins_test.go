package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// cloneMachine copies the world's folder, as a cloned machine would have it.
func (w *world) cloneMachine() *world {
	clone := newWorld(w.T, "")
	w.check(os.RemoveAll(clone.dir))
	w.check(os.CopyFS(clone.dir, os.DirFS(w.dir)))
	keys, err := os.ReadDir(clone.path(".xflow/keys"))
	w.check(err)
	for _, key := range keys {
		w.check(os.Chmod(clone.path(".xflow/keys/"+key.Name()), 0o600))
	}
	clone.broker = w.broker
	return clone
}

// The hub of this pipeline has streams of its own, since it transforms.
var throughHub = threeNodes + pipeline("p", inbox(at("station")), parseCSV, block(`transform "validate"`, at("centre"), `rules = { known = row.id > 0 }`),
	block(`format "csv"`), block(`load "folder"`, at("bureau"), `path = "out"`))

func TestClonedNodeIsHeldUntilTheOtherStops(t *testing.T) {
	for _, cloned := range []string{"station", "centre", "bureau"} {
		t.Run(cloned, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t, throughHub)
			w.write("in/1.csv", numbered(1, 2))
			w.once(0)
			clone, running := w.cloneMachine(), map[string]*rig.Process{}
			for _, node := range []string{"station", "centre", "bureau"} {
				running[node] = w.node(node)
			}
			w.write("in/2.csv", numbered(3, 4))
			w.awaitFile("out/2.csv", numbered(3, 4))

			twin := clone.node(cloned)
			w.awaitOutput(twin, "another process is connected to the broker as this node")
			w.write("in/3.csv", numbered(5, 6))
			w.awaitFile("out/3.csv", numbered(5, 6))
			if n := w.logged("station", "resync") + w.logged("centre", "resync"); n > 0 {
				t.Errorf("%d fresh copies were sent", n)
			}

			running[cloned].Kill()
			source, target := w, w
			switch cloned {
			case "station":
				source = clone
			case "bureau":
				target = clone
			}
			source.write("in/4.csv", numbered(7, 8))
			target.awaitFile("out/4.csv", numbered(7, 8))
			target.awaitFile("out/3.csv", numbered(5, 6))
		})
	}
}

func TestClonedSendersWithoutALockDoNotOutbidEachOther(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, threeNodes+pipeline("p", inbox(at("station")), block(`load "folder"`, at("centre"), `path = "out"`)))
	w.write("in/first", "first")
	w.once(0)
	account := ownOnly("station", "centre")
	account.Configure = "^$"
	w.admit(rabbit, w.broker, account)
	machines := []*world{w, w.cloneMachine()}
	w.node("centre")
	var stations []*rig.Process
	for _, m := range machines {
		stations = append(stations, m.node("station", "--broker", asUser("station", w.broker)))
	}
	w.await("both are running", func() bool { return slowly(w.queue("xflow.station.in.control").Consumers == 2) })

	held, files := -1, 0
	w.await("one gives way", func() bool {
		for i, m := range machines {
			files++
			m.write(fmt.Sprint("in/", files), "x")
			if strings.Contains(stations[i].Output(), "another process reads this node's queues") {
				held = i
			}
		}
		return slowly(held >= 0)
	})
	stations[1-held].Kill()
	machines[held].write("in/last", "last")
	w.awaitFile("out/last", "last")
}
