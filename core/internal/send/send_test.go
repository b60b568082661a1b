package send_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/nodetest"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/sdk"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

// A sender is a running task, with the test as its recipient.
type sender struct {
	*nodetest.World
	task *send.Task
	ctx  context.Context //nolint:containedctx // It is the running task's.
	stop func()
	next func(packet.Kind) *packet.Packet
	// draining says that its node has been asked to stop.
	draining atomic.Bool
	pause    pausing.Switch
}

func newSender(t *testing.T, files ...string) *sender {
	t.Parallel()
	s := &sender{World: nodetest.New(t, nodetest.Direct)}
	s.Touch(files...)
	s.next = s.Listen(transport.Queue{Node: "b", Lane: s.Route().Lane()})
	s.start()
	return s
}

func (s *sender) start() {
	p := s.Parts("a")
	task, err := send.NewTask(send.Options{
		Routes: []*route.Stream{s.Route()}, Blocks: p.Blocks, Link: p.Link, Store: p.Store, Holds: p.Holds, Meters: p.Meters, Quota: p.Quota,
		Log: s.Log, Once: true, Draining: s.draining.Load, Pause: &s.pause,
	})
	s.Check(err)
	s.task = task
	s.ctx, s.stop = s.Go(func(ctx context.Context) {
		task.Run(ctx)
		task.Wait()
	})
}

func (s *sender) stream() send.StreamState { return s.task.State().To("b") }

func (s *sender) awaitRemaining(work send.Work) {
	s.Helper()
	s.Await(fmt.Sprintf("the work %b to remain", work), func() bool {
		state := s.task.State()
		return !state.Reading && !state.OwesTokens && state.To("b").Remaining == work
	})
}

func (s *sender) receive(r delivery.Receipt) {
	s.Helper()
	s.Check(s.task.Receive(s.ctx, "b", r, nil))
}

func receiptFor(p *packet.Packet) delivery.Receipt {
	e := p.Recipients[0].Entry
	return delivery.Receipt{Position: delivery.Position{Epoch: e.Epoch, Seq: e.Seq, Digest: packet.Digest(p.Event, p.Body)}, Round: e.Round}
}

func TestPacketsAreChainedAndKeptUntilSignedFor(t *testing.T) {
	s := newSender(t, "in/x", "in/y")
	first, second := s.next(packet.Data), s.next(packet.Data)
	if e := second.Recipients[0]; e.Seq != 2 || e.Prev != receiptFor(first).Digest {
		t.Fatalf("the second packet is %+v", e.Entry)
	}
	s.awaitRemaining(send.Unsigned)
	if !s.Exists("in/x.acked") || !s.Exists("in/y.acked") {
		t.Fatal("before any receipt, the source must have had each Ack and no Finish")
	}
	s.receive(receiptFor(first))
	s.awaitRemaining(send.Unsigned)
	if !s.Exists("in/x.finished") || !s.Exists("in/y.acked") {
		t.Fatal("a receipt must finish just what it signs for")
	}
	s.receive(receiptFor(second))
	s.awaitRemaining(0)
	if _, err := s.Store("a").Outbox(s.task.Name()).Entry("b", 2); err == nil || !s.Exists("in/y.finished") {
		t.Fatal("the last packet was not freed")
	}
}

func TestRestartedTaskResendsWhatIsAskedFor(t *testing.T) {
	s := newSender(t, "in/x", "in/y")
	first, second := s.next(packet.Data), s.next(packet.Data)
	s.awaitRemaining(send.Unsigned)
	s.stop()
	s.start()
	gap := receiptFor(first)
	gap.Want = 2
	s.receive(gap)
	again := s.next(packet.Data)
	if e := again.Recipients[0]; again.Event != second.Event || e.Seq != 2 || e.Round != 1 {
		t.Fatalf("got %s as %+v", again.Event, e.Entry)
	}
}

func TestRecipientsHoldShowsAndClears(t *testing.T) {
	s := newSender(t, "in/x")
	signed := receiptFor(s.next(packet.Data))
	s.receive(delivery.Receipt{Position: delivery.Position{Epoch: signed.Epoch}, Held: true, Reason: "disk full"})
	if got := s.stream(); got.Hold.Reason != "disk full" || !got.HeldRemotely {
		t.Fatalf("got %+v", got)
	}
	s.receive(signed)
	if got := s.stream(); got.Hold.Active() {
		t.Fatalf("still %v", got.Hold)
	}
}

func TestBrokenEpochBeginsAgainWithWhatWasNotSignedFor(t *testing.T) {
	s := newSender(t, "in/x")
	first := s.next(packet.Data)
	epoch := first.Recipients[0].Epoch
	s.receive(delivery.Receipt{Position: delivery.Position{Epoch: epoch}, Broken: true})
	again := s.next(packet.Data)
	if e := again.Recipients[0]; again.Event != first.Event || e.Epoch <= epoch || e.Seq != 1 || !e.Replay {
		t.Fatalf("got %s as %+v", again.Event, e.Entry)
	}
}

func TestCatchUpReadsAgainAndWaitsForTheReceipt(t *testing.T) {
	s := newSender(t)
	s.awaitRemaining(0)
	s.Touch("in/x")
	done := make(chan error, 1)
	go func() { done <- s.task.To("b").CatchUp(s.ctx) }()
	p := s.next(packet.Data)
	s.awaitRemaining(send.Unsigned)
	if len(done) > 0 {
		t.Fatal("it returned before the receipt")
	}
	s.receive(receiptFor(p))
	s.Check(<-done)
}

func TestRetiredStreamIsFinished(t *testing.T) {
	s := newSender(t, "in/x")
	s.awaitRemaining(send.Unsigned)
	s.Check(send.Alter([]*send.Task{s.task}, send.Alteration{
		Recipient: "b",
		Concerns:  func(string) bool { return true },
		Change: func() error {
			_, err := s.Store("a").Retire("b", "")
			return err
		},
	}))
	if got := s.stream(); !got.Retired || got.Remaining != 0 {
		t.Fatalf("got %+v", got)
	}
}

func TestRepairEndsWhenItsNodeDrains(t *testing.T) {
	s := newSender(t)
	rows := &sdk.Rows{Table: sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}}}}
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1)}})
	sent := 0
	err := s.task.To("b").InBackground().Inject(s.ctx, func(emit func(*sdk.Rows) error) error {
		for ; sent < 3; sent++ {
			if err := emit(rows); err != nil {
				return err
			}
			s.draining.Store(true)
		}
		return nil
	})
	if err == nil || sent != 1 {
		t.Fatalf("%d batches were sent: %v", sent, err)
	}
}

func TestRepairFailsOnAPauseWhetherOrNotItHasBegun(t *testing.T) {
	s := newSender(t)
	rows := &sdk.Rows{Table: sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}}}}
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1)}})
	begun := 0
	repair := func(emit func(*sdk.Rows) error) error {
		begun++
		s.pause.Set(true)
		return emit(rows)
	}
	for range 3 {
		if err := s.task.To("b").Inject(s.ctx, repair); !errors.Is(err, pausing.ErrPaused) {
			t.Fatalf("a repair ends with %v", err)
		}
	}
	s.pause.Set(false)
	s.task.ReadAgain()
	s.awaitRemaining(0)
	if begun != 1 {
		t.Errorf("%d repairs have begun", begun)
	}
}
