package receive

import (
	"context"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

const (
	// earlyRoom is the bytes of packets kept while an earlier one is missing.
	earlyRoom = 48 << 20
	// stalledRoom is the bytes of packets kept while a stream is stalled.
	stalledRoom = 32 << 20
)

// An inbox owns the state of a stream's receiving end: the packets that wait, in order, and
// what the next receipt will say. It is all in memory. The loader stores the position before it
// tells the inbox, so no receipt signs for more than is durable.
type inbox struct {
	env     *env
	decoder *decoder
	// sharedLane is set if other streams come by the same queue.
	sharedLane bool

	mu        sync.Mutex
	state     *delivery.Receiver[*arrival]
	assembler packet.Assembler
	stall     stall
	receipt   receiptState
	// waiting is held while the stream needs something of its sender.
	waiting *monitor.Holder
	// unanswered counts the ticks for which a missing packet has been asked for.
	unanswered int
	// abandoned is set once a reload has replaced the stream.
	abandoned bool
}

// An arrival is a packet that waits to be applied.
type arrival struct {
	*packet.Packet
	secret []packet.Sealed
	// acks are the deliveries to acknowledge once it is applied. The inbox's lock guards them.
	acks []func()
	// decoded is nil until the decoder starts on it, and is closed when the rest is set.
	decoded chan struct{}
	batch   service.Data
	err     error
	steps   []store.Step
}

// A queued is an arrival with its place in the stream.
type queued = delivery.Packet[*arrival]

func (a *arrival) ack() {
	for _, ack := range a.acks {
		ack()
	}
	a.acks = nil
}

func newInbox(e *env, d *decoder, applied delivery.Position, setAside uint64) *inbox {
	return &inbox{env: e, decoder: d, state: delivery.NewReceiver[*arrival](applied, setAside, earlyRoom), waiting: e.Holds.Holder(e.place())}
}

func (in *inbox) offer(ctx context.Context, p *packet.Packet, me packet.Recipient, ack func()) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.env.wakeClock.Raise()
	if in.abandoned {
		ack()
		return nil
	}
	// To refuse it leaves a gap, and what is sent again is sealed to the keys listed then.
	self := in.env.Link.Files().Self
	if p.Before.Encrypted() && !slices.ContainsFunc(me.Secret, func(s packet.Sealed) bool { return self.Key(s.KeyID) != nil }) {
		in.state.Probe(me.Entry)
		return packet.ErrSealed
	}
	whole, err := in.assembler.Add(p)
	if err != nil {
		return err
	}
	verdict := delivery.Repeat
	if whole != nil {
		verdict = in.state.Offer(queued{
			Entry: me.Entry, Digest: packet.Digest(whole.Event, whole.Body), Size: len(whole.Content),
			Value: &arrival{Packet: whole, secret: me.Secret},
		})
		if verdict == delivery.Queued && !p.Before.Encrypted() && in.env.route.Pipeline.Encrypted() {
			in.env.Meters.Refused(p, errPlain)
		}
		// A repeat means that a receipt was lost; a drop may need explaining.
		if verdict == delivery.Repeat || verdict == delivery.Dropped {
			in.oweReceipt()
		}
	}
	// Fragments and repeats wait with the packet before them, which both paces
	// them and keeps a redelivered packet in the broker until it is applied.
	queue := in.state.Queue()
	if len(queue) > 0 && !in.stall.released && (verdict == delivery.Queued || verdict == delivery.Repeat) {
		tail := queue[len(queue)-1].Value
		tail.acks = append(tail.acks, ack)
	} else {
		ack()
	}
	in.checkRoom()
	in.decoder.startAhead(ctx, queue)
	in.env.wakeLoader.Raise()
	return nil
}

// awaitOffers returns once an offer that is under way has ended. After the stream's context
// has ended, no later one starts the decoder.
func (in *inbox) awaitOffers() {
	in.mu.Lock()
	defer in.mu.Unlock()
}

func (in *inbox) probe(e delivery.Entry) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.state.Probe(e)
	in.oweReceipt()
	in.env.wakeLoader.Raise()
	in.env.wakeClock.Raise()
}

// checkRoom tells the state whether the packets that only memory holds leave room. It needs the lock.
func (in *inbox) checkRoom() {
	size := 0
	for _, p := range in.state.Queue() {
		if len(p.Value.acks) == 0 {
			size += p.Size + packet.HeaderSize
		}
	}
	in.state.SetFull(size > stalledRoom)
}

// first returns the packet to apply next, on which the decoder has started.
func (in *inbox) first(ctx context.Context) (p queued, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue := in.state.Queue()
	in.decoder.startAhead(ctx, queue)
	if len(queue) == 0 || queue[0].Value.decoded == nil {
		return p, false
	}
	return queue[0], true
}

// failed notes a failed try. It tells the sender of a fault that has outlasted a plugin's restart.
func (in *inbox) failed(why error, tries int) {
	const triesBeforeTelling = 3
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stall.failing = true
	if tries >= triesBeforeTelling && in.state.Receipt().Reason != why.Error() {
		in.state.Hold(why.Error())
		in.oweReceipt()
	}
}

// recovered ends a hold that no packet was the cause of.
func (in *inbox) recovered() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stall.failing = false
	in.state.Hold("")
	in.oweReceipt()
}

// applied takes the first packet off the queue, once its position is stored. setAside counts its items that were.
func (in *inbox) applied(setAside int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	first := in.state.Queue()[0]
	a := first.Value
	in.receipt.bytes += first.Size
	in.state.Applied(setAside)
	a.ack()
	a.batch.Release()
	in.moved()
}

// lost gives up the epoch of the first packet, which needs something that the target no longer has.
func (in *inbox) lost(why error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue := in.state.Queue()
	for _, p := range queue {
		if p.Epoch == queue[0].Epoch {
			p.Value.ack()
			in.decoder.discard(p.Value)
		}
	}
	in.state.Lose(why.Error())
	in.moved()
}

// moved follows the end of a packet. It needs the lock.
func (in *inbox) moved() {
	in.stall = stall{}
	in.checkRoom()
	in.oweReceipt()
	in.env.wakeClock.Raise()
}

func (in *inbox) epochs() (applying, latest uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	latest = in.state.Epoch()
	if queue := in.state.Queue(); len(queue) > 0 {
		return queue[0].Epoch, latest
	}
	return latest, latest
}

func (in *inbox) endEpoch(epoch uint64, reason string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.state.Epoch() == epoch && in.state.Broken() == "" {
		in.state.Break(reason)
		in.oweReceipt()
		in.env.wakeClock.Raise()
	}
}

func (in *inbox) abandon() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.abandoned = true
	for _, p := range in.state.Queue() {
		p.Value.ack()
		p.Value.batch.Release()
	}
}
