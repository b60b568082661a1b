package packet

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/sdk"
)

var update = flag.Bool("update", false, "rewrite the frozen packet of the current version")

const frozen = "../../../testdata/packets"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample(content []byte) *Packet {
	return &Packet{
		Head: Head{
			Kind: Data, Event: "0197a000-0000-7000-8000-000000000001", Task: "读数/folder", Priority: 5,
			Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Origin: "station", Signer: "station", From: "a", To: "b",
			Before: Stages{{sdk.KindProtocol, "binary", "binary"}, {sdk.KindCompress, "Compression001", "zstd"}, {sdk.KindEncrypt, "aes-gcm", "aes-gcm"}},
			Body:   Describe(content),
		},
		Recipients: []Recipient{{Node: "bureau", Entry: delivery.Entry{Epoch: 7, Seq: 3, Prev: "ab", Floor: 2}}},
		Content:    content,
	}
}

func check(message []byte, key identity.PublicKey) (*Packet, error) {
	p, err := Parse(message)
	if err != nil {
		return nil, err
	}
	return p, p.Verify(key)
}

func TestFrozenPacketOpens(t *testing.T) {
	want, keys := sample([]byte("body")), identity.Folder(frozen+"/keys")
	if *update {
		key := must(identity.Generate())
		_ = os.MkdirAll(string(keys), 0o755)
		_ = os.WriteFile(string(keys)+"/station.pub", []byte(key.Public.String()+"\n"), 0o644)
		_ = os.WriteFile(frozen+"/v1.packet", must(want.Seal(nil, key)), 0o644)
	}
	got, err := check(must(os.ReadFile(frozen+"/v1.packet")), must(keys.Public("station"))[0])
	if err != nil {
		t.Fatal(err)
	}
	if got.Task != want.Task || !slices.Equal(got.Before, want.Before) || !reflect.DeepEqual(got.Recipients, want.Recipients) || string(got.Content) != "body" {
		t.Errorf("read %+v", got)
	}
	if text := string(got.XML()); !strings.Contains(text, "<AfterService><Decryption>aes-gcm</Decryption><Decompression>zstd</Decompression>") {
		t.Errorf("the header does not undo the stages in reverse: %s", text)
	}
}

func TestAnyChangeIsRefused(t *testing.T) {
	key := must(identity.Generate())
	message := must(sample([]byte("a short body")).Seal(nil, key))
	if _, err := check(message, key.Public); err != nil {
		t.Fatal(err)
	}
	for i := range message {
		changed := bytes.Clone(message)
		changed[i] ^= 1 << (i % 8)
		if _, err := check(changed, key.Public); err == nil {
			t.Errorf("a flipped bit in byte %d passed", i)
		}
		if _, err := check(message[:i], key.Public); err == nil {
			t.Errorf("a packet cut at byte %d passed", i)
		}
	}
	if _, err := check(append(message, 0), key.Public); err == nil {
		t.Error("a byte too many passed")
	}
	if _, err := check(message, must(identity.Generate()).Public); err == nil {
		t.Error("another key passed")
	}
}

func TestFragmentsJoinInAnyOrder(t *testing.T) {
	key := must(identity.Generate())
	for size, count := range map[int]int{FragmentSize + 1: 2, 3 * FragmentSize: 3} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		var fragments []*Packet
		for f, err := range sample(content).Fragments(bytes.NewReader(content)) {
			if err != nil {
				t.Fatal(err)
			}
			fragments = append(fragments, must(check(must(f.Seal(nil, key)), key.Public)))
		}
		if len(fragments) != count {
			t.Fatalf("%d bytes make %d fragments, want %d", size, len(fragments), count)
		}
		var a Assembler
		for _, f := range slices.Backward(slices.Concat(fragments[1:], fragments[1:])) {
			if must(a.Add(f)) != nil {
				t.Fatalf("%d bytes were whole too soon", size)
			}
		}
		if whole := must(a.Add(fragments[0])); whole == nil || !bytes.Equal(whole.Content, content) || whole.Body != Describe(content) {
			t.Errorf("%d bytes did not join", size)
		}
	}
}

func TestSecretIsBoundToItsPacket(t *testing.T) {
	ring := identity.NewRing(identity.Folder(t.TempDir()), map[string][]identity.PublicKey{"bureau": nil, "centre": nil})
	bureau, centre := must(ring.Self("bureau")), must(ring.Self("centre"))
	head := sample(nil).Head
	sealed := must(head.SealSecret([]byte("data key"), must(ring.Keys("bureau"))))
	if got := must(head.OpenSecret(sealed, bureau)); string(got) != "data key" {
		t.Errorf("opened %q", got)
	}
	if _, err := head.OpenSecret(sealed, centre); err == nil {
		t.Error("the hub opened it")
	}
	head.Signer = "centre"
	if _, err := head.OpenSecret(sealed, bureau); err == nil {
		t.Error("it opened under another signer's header")
	}
}

func TestLongNamesAreCaughtEarly(t *testing.T) {
	long := strings.Repeat("x", MaxName)
	if err := Fits(long+"/"+long, sample(nil).Before); err != nil {
		t.Error(err)
	}
	if Fits(long, slices.Repeat(Stages{{sdk.KindCompress, long, long}}, MaxStages)) == nil {
		t.Error("an overlong header fits")
	}
}
