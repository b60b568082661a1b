package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk/wire"
)

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func TestPacketStaysUntilEveryRecipientSigns(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	o, streams := s.Outbox("p/x"), []*OutStream{{Recipient: "a"}, {Recipient: "b"}}
	ok(s.WriteBody("e1", nil))
	ok(o.Commit([]Batch{{Packets: []Addressed{{&Packet{Event: "e1"}, streams}}, Ack: []byte("ack"), Finish: []byte("finish")}}, streams))
	if len(must(o.Acks())) != 1 {
		t.Error("the ack token is not due")
	}
	for i, stream := range streams {
		stream.Signed = 1
		ok(o.Free(stream))
		_, err := os.Stat(s.bodyPath("e1"))
		if last := i == 1; (err != nil) != last || (len(must(o.Finishes(0))) == 1) != last {
			t.Errorf("after %d receipts: body %v, tokens %v", i+1, err, must(o.Finishes(0)))
		}
	}
}

func TestStateIsPagedByPrefix(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	entries := []*wire.StateEntry{{Key: []byte("a\xfe")}, {Key: []byte("b")}}
	for i := range 2500 {
		entries = append(entries, &wire.StateEntry{Key: fmt.Appendf(nil, "a\xff%04d", i), Value: []byte{}})
	}
	ok(s.Outbox("p/x").Commit([]Batch{{State: entries}}, nil))
	for prefix, want := range map[string]int{"": 2502, "a\xff": 2500, "a\xff001": 10, "c": 0} {
		got, after := 0, []byte(nil)
		for more := true; more; {
			page := must(s.Outbox("p/x").State(t.Context(), []byte(prefix), after))
			if got, more = got+len(page.Entries), page.More; more {
				after = page.Entries[len(page.Entries)-1].Key
			}
		}
		if got != want {
			t.Errorf("prefix %q has %d entries, want %d", prefix, got, want)
		}
	}
}

func TestFolderThatCannotBeTrustedIsLeftAlone(t *testing.T) {
	for want, damage := range map[string]func(*Store){
		"format version 99": func(s *Store) { must(s.writer.Exec(`PRAGMA user_version = 99`)); ok(s.Close()) },
		"holds 1 packets":   func(s *Store) { ok(s.Close()); ok(os.Remove(filepath.Join(s.dir, "state.db"))) },
	} {
		s := must(Open(filepath.Join(t.TempDir(), "odd ?#% name")))
		ok(s.WriteBody("e1", nil))
		damage(s)
		if _, err := Open(s.dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		must(os.Stat(s.bodyPath("e1")))
	}
}
