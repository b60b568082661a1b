package store

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/core/internal/packet"
)

func TestAnyNameSurvivesTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
		items := Items{
			{Name: name.Draw(t, "name"), Version: rapid.Uint32().Draw(t, "version"), Size: 1 << 40, Upto: 3, First: true},
			{Name: name.Draw(t, "other"), Rows: 9, Last: true, Abort: true},
		}
		if got := readItems(items.text(), anyName); !slices.Equal(got, items) {
			t.Fatalf("got %+v", got)
		}
		if !strings.Contains(items.text(), asStored(items[0].Name)) {
			t.Fatal("a search would miss it")
		}
	})
}

func smallFiles(prefix string, n int) (items Items) {
	for i := range n {
		items = append(items, Item{Name: fmt.Sprintf("%s/2026/reading-%05d.csv", prefix, i), Version: 1 << 31, Size: 900, Upto: 900, First: true, Last: true})
	}
	return items
}

func TestLogIsBoundedInBytes(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	const room = 100 << 10
	for i := range 100 {
		s.Log(Event{Action: Queued, Event: fmt.Sprint("e", i), Items: smallFiles(fmt.Sprint("batch", i), 200)})
		ok(s.flushLog(room))
	}
	var size int
	ok(s.reader.QueryRow(`SELECT sum(length(items)) FROM log`).Scan(&size))
	if size < room/2 || size > 2*room {
		t.Errorf("the log holds %d bytes", size)
	}
	for part, want := range map[string]int{"BATCH99/": 1, "batch0/": 0} {
		found := 0
		for _, err := range s.EventsNaming(part, anyName) {
			ok(err)
			found++
		}
		if found != want {
			t.Errorf("%s is in %d events", part, found)
		}
	}
}

func TestEachPacketFindsTheReceiptThatSignedForIt(t *testing.T) {
	s := must(Open(t.TempDir()))
	defer s.Close()
	o, stream := s.Outbox("p/x"), &OutStream{Recipient: "a"}
	for _, event := range []string{"e1", "e2", "e3"} {
		ok(o.Commit([]Batch{{Packets: []Addressed{{&Packet{Event: event}, []*OutStream{stream}}}}}, []*OutStream{stream}))
	}
	receipts := map[uint64][]byte{}
	for _, seq := range []uint64{2, 3} {
		receipts[seq] = fmt.Appendf(nil, "%-*s\n[]\x00 ", packet.HeaderSize-1, fmt.Sprint("<Head> ", seq))
		stream.Signed, stream.Receipt = seq, receipts[seq]
		ok(o.Free(stream))
	}
	ok(s.FlushLog())
	for event, seq := range map[string]uint64{"e1": 2, "e2": 2, "e3": 3} {
		got, _, err := s.Following(must(s.EventsOf([]string{event}))[0], Signed)
		if ok(err); !bytes.Equal(got.Receipt, receipts[seq]) {
			t.Errorf("%s has the receipt %.20q", event, got.Receipt)
		}
	}
}

func BenchmarkLogOf20000Files(b *testing.B) {
	s := must(Open(b.TempDir()))
	defer s.Close()
	items := smallFiles("inbox", 4000)
	for b.Loop() {
		for range 5 {
			s.Log(Event{Action: Queued, Event: packet.NewEvent(), Items: items})
		}
		ok(s.FlushLog())
	}
}
