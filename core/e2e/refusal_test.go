package e2e

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/packet"
)

func TestBadPacketsAreRefusedAndGoodOnesFlow(t *testing.T) {
	for node, queue := range map[string]string{"centre": "xflow.centre.relay.normal", "bureau": "xflow.bureau.in.normal"} {
		t.Run(node, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t, relayed(sealed, ""))
			w.write("in/a", noise(1, 5000))
			w.once(0, "--node", "station")
			if node == "bureau" {
				w.once(0, "--node", "centre")
			}
			messages := w.drain(queue)
			good := slices.MaxFunc(messages, func(a, b []byte) int { return len(a) - len(b) })
			flipped := func(at int) []byte {
				m := bytes.Clone(good)
				m[at] ^= 1
				return m
			}
			signed := func(signer string, key *identity.PrivateKey) []byte {
				p, err := packet.Parse(good)
				w.check(err)
				p.Signer, p.Origin = signer, signer
				m, err := p.Seal(nil, key)
				w.check(err)
				return m
			}
			stranger, err := identity.Generate()
			w.check(err)
			hub, err := identity.Folder(w.path(".xflow/keys")).Private("centre")
			w.check(err)

			bad := map[string][]byte{
				"its body does not match the digest":       flipped(len(good) - 1),
				"its signature does not match":             flipped(packet.HeaderSize - 5),
				"it is cut short":                          good[:len(good)-100],
				"it is not an xflow packet":                []byte("hello"),
				"it has format version 7":                  bytes.Replace(good, []byte("XFLOW 01"), []byte("XFLOW 07"), 1),
				`its signer is unknown: there is no node`:  signed("stranger", stranger),
				`is not one of node \"station\"'s`:         signed("station", stranger),
				`has no stream of \"p/folder\" from \"cen`: signed("centre", hub[0]),
			}
			for _, m := range bad {
				w.publish(queue, m)
			}
			w.publish(queue, messages...)
			output := w.once(0, "--node", "centre,bureau")
			for reason := range bad {
				w.contains(output, reason)
			}
			if n := w.logged(node, "refused"); n != len(bad) {
				t.Errorf("the task log has %d refusals, want %d", n, len(bad))
			}
			w.same("in", "out")
		})
	}
}

func TestPlainPacketIsHeldWhereEncryptionIsRequired(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", ""))
	w.write("in/a", "a")
	w.once(0, "--node", "station,centre")
	w.write("main.hcl", relayed(sealed, ""))
	w.contains(w.once(1, "--node", "bureau", "--patience", "1s"), "not encrypted")
	if w.exists("out/a") || w.logged("bureau", "refused") == 0 {
		t.Error("a plain packet was applied, or its refusal not logged")
	}
	// The way out that the message gives.
	w.write("main.hcl", relayed("", ""))
	w.once(0)
	w.same("in", "out")
}

func TestPacketsOutliveTheirServiceBlock(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "service \"Small\" {\nplugin = \"zstd\"\n}\n"+relayed(`compress "Small" {}`, ""))
	w.write("in/a", "a")
	w.once(0, "--node", "station")
	w.write("main.hcl", relayed(`compress "gzip" {}`, ""))
	w.once(0, "--node", "centre,bureau")
	w.same("in", "out")
}

func TestSeparateStateFoldersNeedListedKeys(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, "")
	config := func(listed ...string) {
		nodes := ""
		for node, hub := range map[string]string{"centre": "", "station": `hub = "centre"`, "bureau": `hub = "centre"`} {
			keys, _, err := identity.Folder(w.path(node+"/keys")).Ensure(node, false)
			if w.check(err); slices.Contains(listed, node) {
				hub += "\npublic_keys = [\"" + keys[0].Public.String() + "\"]"
			}
			nodes += "node \"" + node + "\" {\n" + hub + "\n}\n"
		}
		w.write("main.hcl", strings.Replace(relayed(sealed, ""), threeNodes, nodes, 1))
	}
	config("centre", "station")
	w.write("in/a", "a")
	w.contains(w.once(2, "--node", "station", "--state", "elsewhere"), "no private key that matches")
	w.contains(w.once(1, "--node", "station", "--state", "station", "--patience", "1s"), `no key is known for node "bureau"`)
	config("centre", "station", "bureau")
	for _, node := range []string{"station", "centre", "bureau"} {
		w.once(0, "--node", node, "--state", node)
	}
	w.same("in", "out")
}

func TestStateFolderIsLocked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", ""))
	w.write("in/a", "a")
	w.start()
	w.awaitFile("out/a", "a")
	w.contains(w.once(1), "in use by another xflow process")
}

func TestDamagedOutboxHoldsAndKeepsTheSource(t *testing.T) {
	t.Parallel()
	w := onRabbit(t, relayed("", `after = "delete"`))
	w.write("in/a", "the only copy")
	w.once(0, "--node", "station")
	w.drain("xflow.centre.relay.normal")
	file := w.outbox("station")[0]
	data, err := os.ReadFile(file)
	w.check(err)
	w.check(os.WriteFile(file, bytes.Replace(data, []byte("only"), []byte("ONLY"), 1), 0o600))
	w.contains(w.once(1, "--patience", "2s"), "damaged on disk")
	if w.exists("out/a") || !w.exists("in/a") {
		t.Errorf("in holds %v, and out %v", w.tree("in"), w.tree("out"))
	}
}
