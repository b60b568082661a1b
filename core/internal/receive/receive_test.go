package receive_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

const epoch = 5

// A recipient is a running stream, with the test as its sender.
type recipient struct {
	*nodetest.World
	stream  *receive.Stream
	retries *aside.Retries
	ctx     context.Context //nolint:containedctx // It is the running stream's.
	stop    func()

	sender *link.Endpoint
	next   func(packet.Kind) *packet.Packet
	// packets holds those that have been made, from number 1, and acked counts the deliveries that were acknowledged.
	packets []*packet.Packet
	acked   atomic.Int32
}

// newRecipient makes a packet of each name, and offers none.
func newRecipient(t *testing.T, files ...string) *recipient {
	t.Parallel()
	r := &recipient{World: nodetest.New(t, nodetest.Direct)}
	r.sender = r.Endpoint("a")
	r.next = r.Listen(transport.Queue{Node: "a", Lane: transport.Control})
	prev := ""
	for i, name := range files {
		body, err := nodetest.Batch(name).Bytes()
		r.Check(err)
		p := &packet.Packet{Head: r.sender.Head(packet.Data, r.Route().Task, 0, nil), Content: body}
		p.Before, p.Body = r.Route().Pipeline.Stages(), packet.Describe(body)
		p.Recipients = []packet.Recipient{{Node: "b", Entry: delivery.Entry{Epoch: epoch, Seq: uint64(i + 1), Prev: prev, Floor: 1}}}
		prev = packet.Digest(p.Event, p.Body)
		r.packets = append(r.packets, p)
	}
	r.start()
	return r
}

func (r *recipient) start() {
	r.open()
	r.run()
}

// open makes the stream, which takes packets but applies none until it runs.
func (r *recipient) open() {
	r.ctx = r.Context()
	p := r.Parts("b")
	r.retries = aside.NewRetries(p.Store)
	target := receive.NewTarget(receive.Options{
		Blocks: p.Blocks, Link: p.Link, Store: p.Store, Holds: p.Holds, Meters: p.Meters, Quota: p.Quota, Retries: r.retries, Log: r.Log,
	})
	var err error
	r.stream, err = receive.NewStream(target, r.Route(), false)
	r.Check(err)
	r.retries.Track([]*aside.Queue{r.stream.Retries()}, nil)
}

func (r *recipient) run() { r.ctx, r.stop = r.Go(r.stream.Run) }

func (r *recipient) offer(numbers ...int) {
	r.Helper()
	for _, n := range numbers {
		p := *r.packets[n-1]
		r.Check(r.stream.Offer(r.ctx, &p, p.Recipients[0], func() { r.acked.Add(1) }))
	}
}

// awaitReceipt drops receipts until one is as wanted.
func (r *recipient) awaitReceipt(wanted func(delivery.Receipt) bool) delivery.Receipt {
	r.Helper()
	for {
		p := r.next(packet.Receipt)
		receipt, err := r.sender.Files().OpenReceipt(p, p.Recipients[0])
		r.Check(err)
		if wanted(receipt) {
			return receipt
		}
	}
}

func signs(seq uint64) func(delivery.Receipt) bool {
	return func(r delivery.Receipt) bool { return r.Seq == seq && !r.Held }
}

func held(r delivery.Receipt) bool { return r.Held }

func (r *recipient) awaitFinished() {
	r.Helper()
	r.Await("the stream to finish", func() bool { return r.stream.State().Remaining == 0 })
}

func (r *recipient) wantJournal(want string) {
	r.Helper()
	if got := r.Journal("out"); got != want {
		r.Fatalf("the sink has had %q, want %q", got, want)
	}
}

func TestShuffledAndRepeatedPacketsAreAppliedOnceInOrder(t *testing.T) {
	r := newRecipient(t, "x", "y", "z")
	r.offer(3, 1, 1, 3, 2)
	r.awaitReceipt(signs(3))
	r.awaitFinished()
	r.stop()
	r.start()
	r.offer(2)
	r.awaitReceipt(signs(3))
	r.wantJournal("x y z")
	if n := r.acked.Load(); n != 6 {
		t.Fatalf("%d of 6 deliveries were acknowledged", n)
	}
}

func TestFaultIsToldAndNothingIsSignedFor(t *testing.T) {
	r := newRecipient(t, "x")
	r.Touch("out.shut")
	r.offer(1)
	if got := r.awaitReceipt(held); got.Seq != 0 || !strings.Contains(got.Reason, "shut") {
		t.Fatalf("got %+v", got)
	}
	if s := r.stream.State(); !s.Remaining.Has(receive.Unapplied) || !s.Hold.Active() || s.Backlog.Packets != 1 {
		t.Fatalf("got %+v", s)
	}
	r.Remove("out.shut")
	r.awaitReceipt(signs(1))
	r.wantJournal("x")
}

func TestHeldRetryIsToldAndSoIsItsEnd(t *testing.T) {
	r := newRecipient(t, "x")
	r.Touch("out.picky")
	r.offer(1)
	if got := r.awaitReceipt(signs(1)); got.Aside != 1 {
		t.Fatalf("got %+v", got)
	}
	r.Remove("out.picky")
	r.Touch("out.shut")
	_, err := r.Store("b").AskRetry(store.AsideFilter{})
	r.Check(errors.Join(err, r.retries.Poll()))
	r.awaitReceipt(held)
	r.Remove("out.shut")
	r.awaitReceipt(signs(1))
	r.awaitFinished()
	r.wantJournal("x")
}

func TestGapIsAskedForBeforeItIsAHold(t *testing.T) {
	r := newRecipient(t, "x", "y")
	r.offer(2)
	r.awaitReceipt(func(got delivery.Receipt) bool { return got.Want == 1 })
	if s := r.stream.State(); s.Hold.Active() || !s.Remaining.Has(receive.Missing) {
		t.Fatalf("got %+v", s)
	}
	r.offer(1)
	r.awaitReceipt(signs(2))
	if strings.Contains(r.Logged(), "has not come") {
		t.Fatal("a gap that was filled on request was warned of")
	}
}

func TestEmptyCopyForATargetThatWentBackIsNotAwaitedAgain(t *testing.T) {
	r := newRecipient(t, "x")
	r.offer(1)
	r.awaitReceipt(signs(1))
	r.stop()
	r.Remove("out")
	r.start()
	r.awaitReceipt(func(got delivery.Receipt) bool { return got.Broken })
	r.stream.Probe(delivery.Entry{Epoch: epoch + 1, Floor: 1})
	r.awaitFinished()
	r.stop()

	r.start()
	r.Await("the check", func() bool {
		left := r.stream.State().Remaining
		return !left.Has(receive.Checking) || left.Has(receive.Missing)
	})
	if s := r.stream.State(); s.Remaining.Has(receive.Missing) {
		t.Fatalf("got %+v", s)
	}
}

func TestTargetThatWentBackIsNoticedAtTheStart(t *testing.T) {
	r := newRecipient(t, "x")
	r.offer(1)
	r.awaitReceipt(signs(1))
	r.stop()
	r.start()
	r.awaitFinished()
	r.stop()

	// A target that is away at first holds nothing, and is asked again.
	r.Remove("out")
	r.Touch("out.shut")
	r.start()
	r.awaitFinished()
	r.Remove("out.shut")
	got := r.awaitReceipt(func(got delivery.Receipt) bool { return got.Broken })
	if !strings.Contains(got.Reason, "the journal is gone") {
		t.Fatalf("got %+v", got)
	}
}

// A database would take such a packet as a sign that its tables were restored, even if it was only detached.
func TestPacketThatWaitsIsNotGivenToATargetThatWentBack(t *testing.T) {
	r := newRecipient(t, "x", "y")
	r.offer(1)
	r.awaitReceipt(signs(1))
	r.stop()
	r.Remove("out")
	r.open()
	r.offer(2)
	r.run()
	r.awaitReceipt(func(got delivery.Receipt) bool { return got.Broken })
	r.Await("the packet to leave", func() bool { return r.acked.Load() == 2 })
	r.wantJournal("")
}
