package e2e

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/packet"
)

// A keyring is the public keys that the files list.
type keyring struct {
	*world
	listed map[string][]string
}

func listingKeys(t *testing.T) *keyring {
	k := &keyring{onRabbit(t, ""), map[string][]string{}}
	for _, node := range []string{"centre", "station", "bureau"} {
		k.generate(node)
	}
	return k
}

func (k *keyring) generate(node string, args ...string) {
	key := regexp.MustCompile(`xfpub1\w+`).FindString(k.command(0, append([]string{"keygen", node}, args...)...))
	k.list(node, append(k.listed[node], key)...)
}

func (k *keyring) list(node string, keys ...string) {
	k.listed[node] = keys
	nodes := ""
	for name, keys := range k.listed {
		nodes += nodeBlock(name, map[bool]string{false: `hub = "centre"`}[name == "centre"], `public_keys = ["`+strings.Join(keys, `", "`)+`"]`)
	}
	k.write("main.hcl", strings.Replace(relayed(smallBatches+sealed, ""), threeNodes, nodes, 1))
}

// inFlight leaves packets with the broker, signed by and sealed to the keys listed now.
func (k *keyring) inFlight() {
	k.write("in/a", noise(1, 300_000))
	k.once(0, "--node", "station")
}

func TestRotatedKeysServePacketsInFlight(t *testing.T) {
	t.Parallel()
	k := listingKeys(t)
	k.inFlight()
	for _, node := range []string{"station", "bureau"} {
		k.generate(node, "--rotate")
	}
	k.write("in/b", "b")
	k.once(0)
	k.same("in", "out")
	if n := k.logged("centre", "refused") + k.logged("bureau", "refused") + k.logged("station", "resent"); n > 0 {
		t.Errorf("%d refusals and resends", n)
	}
}

func TestRevokedKeyIsRefusedAndItsPacketsComeAgain(t *testing.T) {
	t.Parallel()
	k := listingKeys(t)
	k.inFlight()
	k.generate("station", "--rotate")
	k.list("station", k.listed["station"][1])
	p := k.start("--node", "centre,bureau")
	k.awaitRefusal(p, "centre", `is not one of node "station"'s`)
	if k.applied("bureau") > 0 {
		t.Fatal("a packet under the revoked key was applied")
	}
	k.once(0, "--node", "station", "--wait")
	k.same("in", "out")
}

func TestPacketsSealedToALostKeyComeAgain(t *testing.T) {
	t.Parallel()
	k := listingKeys(t)
	k.inFlight()
	k.check(os.Remove(k.path(".xflow/keys/bureau.key")))
	k.listed["bureau"] = nil
	k.generate("bureau")
	k.awaitRefusal(k.start("--node", "centre,bureau"), "bureau", "sealed to no key that this node has")
	k.once(0, "--node", "station", "--wait")
	k.same("in", "out")
	if n := k.logged("station", "resync"); n > 0 {
		t.Errorf("%d fresh copies", n)
	}
}

func TestPacketWithItsEncryptionStrippedIsRefused(t *testing.T) {
	t.Parallel()
	const queue, stage = "xflow.bureau.in.normal", `<Encryption plugin="xchacha20">xchacha20</Encryption>`
	w := onRabbit(t, relayed(sealed, ""))
	w.write("in/a", "a")
	w.once(0, "--node", "station,centre")
	messages := w.drain(queue)
	i := slices.IndexFunc(messages, func(m []byte) bool { return bytes.Contains(m[:packet.HeaderSize], []byte(stage)) })
	w.publish(queue, bytes.Replace(messages[i], []byte(stage), bytes.Repeat([]byte(" "), len(stage)), 1))
	w.awaitRefusal(w.node("bureau"), "bureau", "its signature does not match")
	if w.applied("bureau") > 0 {
		t.Error("it was applied")
	}
}

func TestReplayChangesNothing(t *testing.T) {
	t.Parallel()
	const forth, back = "xflow.centre.relay.normal", "xflow.station.in.control"
	w := onRabbit(t, toLedger("bureau", ""))
	w.fill(1, 5)
	w.once(0, "--node", "station")
	packets := w.drain(forth)
	w.publish(forth, packets...)
	w.once(0, "--node", "centre,bureau")
	receipts := w.drain(back)
	want := w.fill(6, 8)
	w.once(0)

	w.publish(forth, packets...)
	w.publish(back, receipts...)
	w.once(0)
	if got := w.read("ledger"); got != want || len(receipts) == 0 || w.logged("station", "resent")+w.logged("station", "resync") > 0 {
		t.Errorf("after %d packets and %d receipts the ledger is:\n%s", len(packets), len(receipts), got)
	}

	// Nor does a packet of an epoch that the stream has left.
	w.command(0, "resync", "p", "--to", "bureau")
	w.once(0)
	want = w.read("ledger")
	w.publish(forth, packets...)
	if w.once(0); w.read("ledger") != want {
		t.Errorf("the ledger is:\n%s", w.read("ledger"))
	}
}
