package packet

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os"
	"reflect"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/identity"
)

// Whatever the bytes, only what the key's owner signed verifies.
func FuzzPacket(f *testing.F) {
	keys := identity.Folder(frozen + "/keys")
	key, signed := must(keys.Public("station"))[0], must(os.ReadFile(frozen+"/v1.packet"))
	f.Add(signed)
	f.Add(signed[:HeaderSize])
	f.Add(bytes.Replace(signed, []byte(`length="4"`), []byte(`length="9"`), 1))
	f.Fuzz(func(t *testing.T, message []byte) {
		p, err := Parse(message)
		if err != nil {
			return
		}
		if _ = p.Check(); p.Verify(key) == nil && !bytes.Equal(message, signed) {
			t.Fatal("an altered packet verifies")
		}
	})
}

// A signer may put anything in a packet. The parts come apart here, so that the
// digests are right and the checks behind them are reached.
func FuzzSignedPacket(f *testing.F) {
	key := must(identity.Generate())
	head := must(sample(nil).text())
	list := must(json.Marshal(sample(nil).Recipients))
	f.Add(head, list, []byte("body"))
	f.Add(bytes.Replace(head, []byte("</Head>"), []byte(`<FragmentOf length="4194308" sha256="" offset="4194304"/></Head>`), 1), list, []byte("body"))
	f.Add(head, []byte(`[{"node":"bureau","secret":[{"key":"`+key.Public.ID()+`","data":"AAAA"}]}]`), []byte{})
	f.Fuzz(func(t *testing.T, head, list, body []byte) {
		made := &Packet{Content: body}
		if xml.Unmarshal(head, &made.Head) != nil || json.Unmarshal(list, &made.Recipients) != nil {
			return
		}
		made.Body = Describe(body)
		message, err := made.Seal(nil, key)
		if err != nil {
			return
		}
		p, err := Parse(message)
		if err != nil {
			t.Fatalf("what was sealed does not parse: %v", err)
		}
		if p.Verify(key.Public) != nil {
			return
		}
		if !bytes.Equal(p.Content, body) || p.Task != made.Task || !reflect.DeepEqual(p.Before, made.Before) {
			t.Fatalf("%+v became %+v", made.Head, p.Head)
		}
		for i := range p.Before {
			_, _, _ = p.StageKey(i, body)
		}
		for _, r := range p.Recipients {
			for _, s := range r.Secret {
				if _, err := key.Open(p.binding(), s.Data); err == nil {
					t.Fatal("a secret that nobody sealed opens")
				}
			}
		}
		if whole, _ := new(Assembler).Add(p); whole != nil && Describe(whole.Content) != whole.Body {
			t.Fatal("a body that does not match its digest is whole")
		}
	})
}

// No receipt frees a packet without naming its digest, or moves a sender outside its outbox.
func FuzzReceipt(f *testing.F) {
	f.Add([]byte(`{"epoch":7,"seq":2,"digest":"b","want":3,"round":1}`), []byte(`{"epoch":7,"seq":3,"digest":"c","held":true}`))
	f.Add([]byte(`{"epoch":4611686018427387904}`), []byte(`{"epoch":7,"broken":true}`))
	f.Add([]byte(`{"epoch":7,"want":1,"round":18446744073709551615}`), []byte(`{"epoch":18446744073709551615}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s, digests := delivery.Sender{Epoch: 7}, map[uint64]string{1: "a", 2: "b", 3: "c"}
		for seq := range uint64(3) {
			s.Append(digests[seq+1])
		}
		for _, body := range [][]byte{first, second} {
			var r delivery.Receipt
			if json.Unmarshal(body, &r) != nil {
				return
			}
			before := s
			outcome := s.Receive(r, digests[r.Seq])
			if s.Signed < before.Signed || s.Signed > s.Sent || s.Sent > s.Last || s.Round < before.Round ||
				(s.Signed > before.Signed && (r.Epoch != s.Epoch || r.Digest != digests[s.Signed])) {
				t.Fatalf("%+v took %+v to %+v", r, before, s)
			}
			// The state folder keeps these numbers as signed integers.
			if restarted := s; outcome.Resync != "" {
				if restarted.Restart(0, r.Epoch); restarted.Epoch <= r.Epoch || int64(restarted.Epoch) < 0 {
					t.Fatalf("%+v leads to epoch %d", r, restarted.Epoch)
				}
			}
			if int64(s.Round|s.Aside) < 0 {
				t.Fatalf("%+v cannot be stored", s)
			}
		}
	})
}

// Whatever a sender numbers its packets, those that are queued form a chain.
func FuzzRecipientList(f *testing.F) {
	f.Add([]byte(`[{"epoch":1,"seq":2,"prev":"x"},{"epoch":1,"seq":1},{"epoch":2,"seq":1,"floor":3,"round":1}]`))
	f.Fuzz(func(t *testing.T, list []byte) {
		var entries []Recipient
		if json.Unmarshal(list, &entries) != nil {
			return
		}
		r := delivery.NewReceiver[int](delivery.Position{}, 0, 3)
		for _, e := range entries {
			r.Offer(delivery.Packet[int]{Entry: e.Entry, Digest: "x", Size: 1})
			r.Tick()
		}
		var at delivery.Position
		for _, p := range r.Queue() {
			if p.Epoch > at.Epoch {
				at = delivery.Position{Epoch: p.Epoch}
			}
			if p.Epoch != at.Epoch || p.Seq != at.Seq+1 || p.Prev != at.Digest {
				t.Fatalf("%+v is queued after %+v", p, at)
			}
			at.Seq, at.Digest = p.Seq, p.Digest
		}
	})
}
