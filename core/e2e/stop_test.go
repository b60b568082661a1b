package e2e

import (
	"syscall"
	"testing"
)

// The ledger notes repeats, which a stop in the middle of a write would cause.
func TestSignalDrainsAndExits(t *testing.T) {
	t.Parallel()
	const packets = 60
	w := onRabbit(t, toLedger("bureau", `delay = "30ms"`))
	want := w.fill(1, packets)
	for _, node := range []string{"station", "centre", "bureau"} {
		p := w.node(node)
		w.await(node+" is at work", func() bool {
			return map[string]func() bool{
				"station": func() bool { return len(w.outbox(node)) > 0 },
				"centre":  func() bool { return w.queue("xflow.bureau.in.normal").Messages > 0 },
				"bureau":  func() bool { return w.exists("ledger") },
			}[node]()
		})
		p.Signal(syscall.SIGTERM)
		w.exits(p, 0)
		w.contains(p.Output(), "finishing what is under way")
	}
	if unsent := w.count("station", `SELECT last - sent FROM out_streams`); unsent > 0 {
		t.Errorf("the station left %d packets unpublished", unsent)
	}
	if w.once(0); w.read("ledger") != want || w.logged("station", "resent") > 0 {
		t.Errorf("the ledger is:\n%s", w.read("ledger"))
	}
}

// The load never returns, so only the second signal or the limits end the process.
func TestDrainIsCutShortAndLosesNothing(t *testing.T) {
	for name, flags := range map[string][]string{
		"second signal": {"--drain", "1h", "--plugin-deadline", "1h"},
		"limit":         {"--drain", "100ms", "--plugin-deadline", "3s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t, toLedger("centre", `delay = "1h"`))
			want := w.fill(1, 12)
			w.once(0, "--node", "station")
			p := w.node("centre", flags...)
			plugin(w, p, "binary")
			w.await("the centre has taken packets", func() bool { return slowly(w.queue("xflow.centre.in.normal").Messages < 12) })
			p.Signal(syscall.SIGTERM)
			w.awaitOutput(p, "a second signal stops at once")
			if name == "limit" {
				w.exits(p, 0)
			}
			w.await("it has ended", func() bool {
				p.Signal(syscall.SIGTERM)
				return slowly(!p.Running())
			})
			w.write("main.hcl", toLedger("centre", ""))
			if w.once(0); w.read("ledger") != want {
				t.Errorf("the ledger is:\n%s", w.read("ledger"))
			}
		})
	}
}
