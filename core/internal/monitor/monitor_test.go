package monitor

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

func fixture(t *testing.T) (*store.Store, *slog.Logger, *bytes.Buffer) {
	s, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	var logged bytes.Buffer
	return s, slog.New(slog.NewTextHandler(&logged, nil)), &logged
}

func TestPlaceIsHeldWhileAnyActivityIs(t *testing.T) {
	s, log, logged := fixture(t)
	stopped := make(chan struct{})
	holds := &Holds{Node: "a", Log: log, Store: s, Stopped: stopped, Draining: func() bool { return false }}
	at := Place{Task: "p/x", Peer: "b"}
	one, two := holds.Holder(at), holds.Holder(at)
	one.Set("disk full\n  disk full\n")
	since := holds.Oldest(at).Since
	two.Set("disk full")
	if n := strings.Count(logged.String(), "msg=held"); n != 1 {
		t.Fatalf("one fault was logged %d times", n)
	}
	one.Set("no route")
	two.Release()
	if hold := holds.Oldest(at); hold.Reason != "no route" || !hold.Since.Equal(since) || strings.Contains(logged.String(), "no longer") {
		t.Fatalf("got %+v after one activity was mended", hold)
	}
	if holds.Oldest(Place{Task: "p/x", Peer: "b", Inbound: true}).Active() {
		t.Fatal("the stream in the other direction is held too")
	}
	one.Release()
	if holds.Oldest(at).Active() || !strings.Contains(logged.String(), "no longer held") {
		t.Fatal("the hold did not end")
	}

	one.Set("no route")
	close(stopped)
	one.Release()
	if !holds.Oldest(at).Active() {
		t.Fatal("work that was given up counts as mended")
	}
}

func TestBothEndsSeeTheSameFault(t *testing.T) {
	seen := Hold{Node: "a", Peer: "b", Task: "p/x", Reason: "shut"}
	for other, want := range map[Hold]bool{
		{Node: "b", Peer: "a", Task: "p/x", Reason: "shut"}: true,
		{Node: "a", Peer: "c", Task: "p/x", Reason: "shut"}: false,
		{Node: "a", Task: "p/x", Reason: "shut"}:            false,
		{Node: "b", Peer: "a", Task: "p/y", Reason: "shut"}: false,
		{Node: "b", Peer: "a", Task: "p/x", Reason: "full"}: false,
	} {
		if seen.SameFault(other) != want {
			t.Errorf("%v: want %t", other, want)
		}
	}
}

func tallyOf(t *testing.T, parts ...sdk.Part) Tally {
	data, err := (&sdk.Batch{Parts: parts}).Bytes()
	if err != nil {
		t.Fatal(err)
	}
	tally, err := TallyOf(data)
	if err != nil {
		t.Fatal(err)
	}
	return tally
}

func TestMetersFollowAFileAcrossPackets(t *testing.T) {
	s, log, logged := fixture(t)
	meters, r := NewMeters(log, s), &route.Stream{Task: "p/x", From: "a", To: "b"}
	file := sdk.File{ID: "1", Name: "big", Size: 5}
	meters.Applied(r, 30, Passage{Tally: tallyOf(t, sdk.Part{File: file, Data: []byte("abc")})})
	if got := meters.RecipientEnd(r, true, time.Now()); got.Transfer != (status.Transfer{Name: "big", Size: 5, Done: 3}) || got.Stuck.IsZero() {
		t.Fatalf("half way: %+v", got)
	}
	meters.Applied(r, 20, Passage{Tally: tallyOf(t, sdk.Part{File: file, Offset: 3, Data: []byte("de"), Last: true})})
	if got := meters.RecipientEnd(r, false, time.Now()); got.Transfer.Name != "" || got.Delivered != 50 || !got.Stuck.IsZero() {
		t.Fatalf("at the end: %+v", got)
	}
	if got := meters.Totals().Loaded; got != (status.Amount{Files: 1, Bytes: 5}) {
		t.Fatalf("loaded %+v", got)
	}
	meters.Flush()
	meters.Flush()
	if n := strings.Count(logged.String(), "msg=loaded task=p/x from=a files=1"); n != 1 {
		t.Fatalf("want one line of progress in:\n%s", logged)
	}
	if !tallyOf(t).Empty {
		t.Fatal("a batch of nothing is not empty")
	}
}

func TestFloodOfRefusalsIsCountedAndNotLogged(t *testing.T) {
	s, log, logged := fixture(t)
	meters := NewMeters(log, s)
	// Within the bubble no time passes, so all fall in one period.
	synctest.Test(t, func(*testing.T) {
		for range 3 * throttleLines {
			meters.Refused(nil, errors.New("noise"))
		}
	})
	if lines := strings.Count(logged.String(), "\n"); lines != throttleLines+1 || meters.Totals().Refused != 3*throttleLines {
		t.Fatalf("%d lines for %d refusals", lines, meters.Totals().Refused)
	}
}

func TestHubSuspectsARecipientAfterTwoProbes(t *testing.T) {
	s, log, _ := fixture(t)
	meters, r := NewMeters(log, s), &route.Stream{Task: "p/x", From: "a", To: "b"}
	for i, step := range []struct {
		kind  packet.Kind
		stuck bool
	}{{packet.Probe, false}, {packet.Probe, true}, {packet.Receipt, false}} {
		meters.Overhear(r, &packet.Packet{Head: packet.Head{Kind: step.kind}, Content: []byte("{}")})
		if stuck := !meters.RelayEnd(r, time.Now()).Stuck.IsZero(); stuck != step.stuck {
			t.Fatalf("step %d: stuck is %t", i, stuck)
		}
	}
}
