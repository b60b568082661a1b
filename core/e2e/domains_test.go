package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// Each node has only the rights that docs/security.md gives it. The small form
// has two virtual hosts for its brokers.
func TestPacketCrossesTwoBrokersAtSize(t *testing.T) {
	t.Parallel()
	w, other := onRabbit(t, ""), rabbit
	if *heavy {
		other = w.ownBroker()
	}
	near, far := w.broker, other.URL()
	w.admit(rabbit, near, ownOnly("station", "centre"), ownOnly("far"))
	w.admit(other, far, ownOnly("beyond", "far"), ownOnly("centre"))
	w.write("main.hcl", nodeBlock("centre", setting("broker", near), `trusts = ["far"]`, fmt.Sprintf("links = { far = %q }", asUser("centre", far)))+
		nodeBlock("far", setting("broker", far), `trusts = ["centre"]`, fmt.Sprintf("links = { centre = %q }", asUser("far", near)))+
		nodeBlock("station", `hub = "centre"`, setting("broker", asUser("station", near)))+
		nodeBlock("beyond", `hub = "far"`, setting("broker", asUser("beyond", far)))+
		carry("there", "station", []string{"beyond"}, sealed)+carry("back", "beyond", []string{"station"}))
	w.write("there/a", noise(1, 5<<20))
	w.write("back/b", "b")
	for _, node := range []string{"centre", "far", "beyond"} {
		w.site("--node", node)
	}
	w.exits(w.site("--node", "station", "--once", "--wait", "--patience", patience.String()), 0)
	w.same("there", "out/beyond")
	w.site("--node", "station")
	w.awaitFile("out/station/b", "b")
	w.awaitSigned("beyond")

	for _, hub := range []string{"centre", "far"} {
		w.await(hub+" has logged both ways", func() bool {
			return slowly(w.count(hub, `SELECT count(DISTINCT task) FROM log WHERE action = 'relayed'`) == 2)
		})
	}
	for broker, stranger := range map[string]string{near: "xflow.beyond.in.normal", far: "xflow.station.in.normal"} {
		if w.broker = broker; w.queue(stranger).Name != "" {
			t.Errorf("%s is on the other domain's broker", stranger)
		}
	}
}

// Three hubs trust each other in a ring, so a packet could go round, or round the cut.
func TestLinkThatIsDownDelaysOnlyItsOwnTraffic(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	link, cuttable := w.proxy()
	w.write("main.hcl", nodeBlock("centre", setting("broker", w.broker), `trusts = ["east", "west"]`)+
		nodeBlock("east", setting("broker", rabbit.URL()), `trusts = ["centre", "west"]`)+
		nodeBlock("west", setting("broker", rabbit.URL()), `trusts = ["centre", "east"]`, fmt.Sprintf("links = { centre = %q }", cuttable))+
		nodeBlock("station", `hub = "centre"`)+nodeBlock("beyond", `hub = "west"`)+
		carry("in", "station", []string{"centre", "east", "west", "beyond"})+carry("side", "east", []string{"beyond"}))
	w.write("in/first", "1")
	w.write("side/.keep", "")
	p := w.site()
	w.awaitFile("out/beyond/first", "1")
	w.awaitSigned("station")

	link.Cut()
	w.awaitOutput(p, "waiting for the broker")
	w.write("in/second", "2")
	w.awaitFile("out/centre/second", "2")
	w.awaitFile("out/east/second", "2")
	w.write("side/third", "3")
	w.awaitFile("out/beyond/third", "3")
	if w.exists("out/west/second") || w.exists("out/beyond/second") {
		t.Fatal("a packet went round the cut")
	}
	link.Mend()
	w.awaitFile("out/west/second", "2")
	w.awaitFile("out/beyond/second", "2")
	w.awaitSigned("station")

	p.Stop()
	for hub, want := range map[string]string{"centre": "centre east west", "east": "", "west": "beyond west"} {
		const passed = `SELECT count(DISTINCT peer) FROM log WHERE action = 'relayed' AND task = 'in/folder'`
		list := "('" + strings.ReplaceAll(want, " ", "','") + "')"
		if n := w.count(hub, passed); n != len(strings.Fields(want)) || w.count(hub, passed+" AND peer NOT IN "+list) > 0 {
			t.Errorf("%s passed packets to %d nodes, want only %q", hub, n, want)
		}
	}
}

// The other side's files claim what the centre's do not. Every key is known.
func TestSenderThatTheFilesDoNotAllowIsRefused(t *testing.T) {
	const theirs = `node "bureau" { hub = "centre" }` + "\n"
	for name, c := range map[string]struct{ nodes, claimed string }{
		"untrusted domain": {
			threeNodes + `node "other" {}`,
			theirs + `node "centre" { trusts = ["other"] }` + "\n" + `node "other" { trusts = ["centre"] }`,
		},
		"client not in the pipeline": {
			threeNodes + `node "other" { hub = "centre" }`,
			threeNodes + `node "other" { hub = "centre" }`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t, c.nodes+"\n"+carry("in", "station", []string{"bureau"}))
			w.write("other/main.hcl", c.claimed+"\n"+carry("in", "other", []string{"bureau"}))
			w.write("other/in/unwanted", "x")
			w.write("in/a", "a")
			p := w.start("--node", "centre,bureau,station")
			w.awaitFile("out/bureau/a", "a")
			w.node("other", "--state", ".xflow", "other")
			w.awaitRefusal(p, "centre", `no stream of "in/folder" from "other" to "bureau"`)
			// The first refusal may be of a probe, before the source has been read.
			w.await("the file is in the outbox", func() bool { return len(w.outbox("other")) > 0 })
			w.write("in/b", "b")
			w.awaitFile("out/bureau/b", "b")
			if w.exists("out/bureau/unwanted") || len(w.outbox("other")) == 0 {
				t.Error("the packet was taken")
			}
		})
	}
}

func TestRelaysShareAHubsWork(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, toLedger("bureau", ""))
	var relays []*rig.Process
	for n := 1; n <= 2; n++ {
		relays = append(relays, w.node("centre", "--relay"))
		w.await("the relay consumes", func() bool { return slowly(w.queue("xflow.centre.relay.normal").Consumers == n) })
	}
	w.start("--node", "station,bureau")
	w.awaitFile("ledger", w.fill(1, 40))
	for _, state := range []string{"centre/relays/1", "centre/relays/2"} {
		w.await(state+" has relayed", func() bool { return slowly(w.logged(state, "relayed") > 0) })
	}

	// One dies with packets in its hands.
	want := w.fill(41, 100)
	w.await("more has arrived", func() bool { return w.applied("bureau") > 45 })
	relays[0].Kill()
	w.awaitFile("ledger", want)
	w.awaitSigned("station")
	w.contains(w.once(2, "--node", "station", "--relay"), "--relay needs --node with a hub")
}
