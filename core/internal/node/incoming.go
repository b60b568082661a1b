package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

const (
	// earlyRoom is the bytes of packets kept while an earlier one is missing.
	earlyRoom = 48 << 20
	// stalledRoom is the bytes of packets kept while a stream is stalled.
	stalledRoom = 32 << 20
	tick        = 125 * time.Millisecond

	// A packet stays unacknowledged until it is applied, so that a crash needs no
	// resend. But a stalled stream must not block those behind it in the queue, or
	// meet the broker's consumer timeout, so in the end it lets go: soon if it is
	// held or shares its lane, and otherwise late.
	stallPatience = 5 * time.Second
	lonePatience  = 5 * time.Minute
)

// An incoming is the receiving end of one stream.
type incoming struct {
	node   *Node
	route  *route.Stream
	target *target
	at     place
	// onward is set at a transforming hub, and takes the place of the rest.
	onward     *outgoing
	transforms transform.Chain
	ledger     *aside.Ledger
	retries    *retries
	examiner   *examiner
	// shared is set if other streams use the same lane.
	shared bool

	// applicable wakes the application connector, unsettled the clock, and
	// answerable the sender of receipts.
	applicable, unsettled, answerable signal
	parsing                           sync.WaitGroup

	mu        sync.Mutex
	state     *delivery.Receiver[*arrival]
	assembler packet.Assembler
	// stuck counts the ticks since a packet was last applied.
	stuck         int
	held, stalled bool
	// abandoned is set once a reload has replaced the stream.
	abandoned bool
	// answer is set while a receipt is owed, and answering while one is being sent.
	answer, answering, hello bool
	waiting                  *holder
	// toldDoubts is how many of this node's own doubts the last receipt counted.
	toldDoubts int
}

// An arrival is a packet that waits to be applied.
type arrival struct {
	*packet.Packet
	secret []packet.Sealed
	// acks are the deliveries to acknowledge once it is applied.
	acks []func()
	// parsed is nil until the body parser starts on it, and is closed when batch
	// and err are set.
	parsed chan struct{}
	batch  service.Data
	err    error
	watch  stopwatch
}

func (a *arrival) ack() {
	for _, ack := range a.acks {
		ack()
	}
	a.acks = nil
}

func (p *part) newIncoming(s *route.Stream) (*incoming, error) {
	n := p.node
	position, items, err := n.store.Position(s.Task, s.From)
	if err != nil {
		return nil, err
	}
	in := &incoming{
		node: n, route: s, target: p.target, at: place{task: s.Task, peer: s.From, inbound: true},
		applicable: newSignal(), unsettled: newSignal(), answerable: newSignal(),
		state: delivery.NewReceiver[*arrival](position, items, earlyRoom),
	}
	in.waiting, in.retries = n.holder(in.at), n.newRetries(store.Place{Task: s.Task, Sender: s.From}, in.applicable)
	if in.examiner = in.newExaminer(); s.Onward == "" {
		in.transforms = p.chain(s.Pipeline.Flows[s.Origin].AtLoader[n.name])
	}
	in.ledger, err = p.newLedger(in.retries.place)
	return in, err
}

func (in *incoming) run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { in.apply(ctx) })
	wg.Go(func() { in.sendReceipts(ctx) })
	wg.Go(func() { in.examiner.run(ctx) })
	for in.unsettled.wait(ctx, 0) {
		for ticking := true; ticking; {
			ticking = retry.Sleep(ctx, tick) && in.tick()
		}
	}
	wg.Wait()
	in.parsing.Wait()
}

// offer takes a verified data packet, or a fragment of one.
func (in *incoming) offer(p *packet.Packet, me packet.Recipient, ack func()) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.unsettled.raise()
	if in.abandoned {
		ack()
		return nil
	}
	// To refuse it leaves a gap, and what is sent again is sealed to the keys listed then.
	if self := in.node.view().self; p.Before.Encrypted() && !slices.ContainsFunc(me.Secret, func(s packet.Sealed) bool { return self.Key(s.KeyID) != nil }) {
		in.state.Probe(me.Entry)
		return packet.ErrSealed
	}
	whole, err := in.assembler.Add(p)
	if err != nil {
		return err
	}
	verdict := delivery.Repeat
	if whole != nil {
		verdict = in.state.Offer(delivery.Packet[*arrival]{
			Entry: me.Entry, Digest: packet.Digest(whole.Event, whole.Body), Size: len(whole.Content),
			Value: &arrival{Packet: whole, secret: me.Secret},
		})
		if verdict == delivery.Queued && !p.Before.Encrypted() && in.route.Pipeline.Encrypted() {
			in.node.refuse(in.target.life, p, errPlain)
		}
		// A repeat means that a receipt was lost; a drop may need explaining.
		if verdict == delivery.Repeat || verdict == delivery.Dropped {
			in.owe()
		}
	}
	// Fragments and repeats wait with the packet before them, which both paces
	// them and keeps a redelivered packet in the broker until it is applied.
	if queue := in.state.Queue(); len(queue) > 0 && !in.stalled && (verdict == delivery.Queued || verdict == delivery.Repeat) {
		tail := queue[len(queue)-1].Value
		tail.acks = append(tail.acks, ack)
	} else {
		ack()
	}
	in.measure()
	in.parseAhead(in.target.life)
	in.applicable.raise()
	return nil
}

func (in *incoming) probe(e delivery.Entry) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.state.Probe(e)
	in.applicable.raise()
	in.owe()
	in.unsettled.raise()
}

// greet announces the stream's position, as on connecting.
func (in *incoming) greet() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.hello = true
	in.owe()
}

// owe asks for a receipt to be sent.
func (in *incoming) owe() {
	in.answer = true
	in.answerable.raise()
}

// measure tells the state whether the packets that only memory holds leave room.
func (in *incoming) measure() {
	size := 0
	for _, p := range in.state.Queue() {
		if len(p.Value.acks) == 0 {
			size += p.Size + packet.HeaderSize
		}
	}
	in.state.SetFull(size > stalledRoom)
}

// tick reports whether more ticks are needed. Time is counted in ticks, so that
// a process that was paused does not take the pause for a stall.
func (in *incoming) tick() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue := in.state.Queue()
	if in.state.Tick() {
		in.owe()
	}
	patience := lonePatience
	if in.held || in.shared {
		patience = stallPatience
	}
	if in.stuck++; len(queue) == 0 {
		in.stuck = 0
	} else if time.Duration(in.stuck)*tick > patience {
		in.stalled = true
		for _, p := range queue {
			p.Value.ack()
		}
		in.measure()
	}
	switch gap := in.state.Receipt().Want; {
	case in.state.Broken() != "":
		in.waiting.set("waiting for a fresh copy: " + in.state.Broken())
	case gap != 0:
		in.waiting.set(fmt.Sprintf("packet %d has not come, and has been asked for", gap))
	default:
		in.waiting.set("")
	}
	return len(queue) > 0 || (in.state.Gap() != 0 && !in.waiting.held)
}
