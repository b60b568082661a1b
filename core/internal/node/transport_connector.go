package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// unconfirmed is how many publishes of a task may await the broker.
const unconfirmed = 4

// claimPatience is how long a task keeps others waiting while the broker takes nothing of its.
const claimPatience = 2 * time.Second

// A shipment is one publish: a packet or a probe, for streams that share their
// next hop.
type shipment struct {
	// packet is nil for a probe.
	packet   *store.Packet
	streams  []*outStream
	entries  []delivery.Entry
	confirms []transport.Confirm
	// err is a failure before the transport.
	err error
}

// connect is the transport connector: it publishes the outbox, and probes
// while receipts are owed.
func (o *outgoing) connect(ctx context.Context) {
	inFlight := make(chan *shipment, unconfirmed)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(inFlight)
	wg.Go(func() {
		for sh := range inFlight {
			o.settle(ctx, sh, len(inFlight) == 0)
		}
	})

	// The task keeps its claim on the gate from one packet to the next.
	var claimed atomic.Int32
	claim := func(n int32) {
		if before := claimed.Swap(n); n != before {
			o.node.gate.want(o.pipeline.Priority, int(n-before))
		}
	}
	defer claim(0)
	for ctx.Err() == nil {
		sh, idle := o.nextShipment()
		if sh == nil {
			claim(0)
			o.publishable.wait(ctx, idle)
			continue
		}
		if r := sh.streams[0].route; sh.packet != nil && r.From != r.To {
			if claim(1); !o.node.gate.pass(ctx, o.pipeline.Priority, sh.packet.Body.Length) {
				return
			}
		}
		// A queue that does not answer must not stop lower priorities.
		stuck := time.AfterFunc(claimPatience, func() { claim(0) })
		sh.err = o.publish(ctx, sh)
		inFlight <- sh
		stuck.Stop()
	}
}

// nextShipment returns what to publish now, or else how long to wait; 0 is until woken.
func (o *outgoing) nextShipment() (*shipment, time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now, idle := time.Now(), time.Duration(0)
	due := func(at time.Time) bool {
		if d := at.Sub(now); d > 0 && (idle == 0 || d < idle) {
			idle = d
		}
		return !at.After(now)
	}
	type candidate struct {
		stream *outStream
		entry  *store.Entry
	}
	var ready []candidate
	for _, s := range o.streams {
		if s.probeAt.IsZero() && s.Owed() {
			s.probeAt = now.Add(s.probes.Next())
		}
		if !due(s.retryAt) {
			continue
		}
		if !s.probeAt.IsZero() && due(s.probeAt) {
			s.probeAt = time.Time{}
			return &shipment{streams: []*outStream{s}, entries: []delivery.Entry{s.Probe()}}, 0
		}
		e, err := o.nextEntry(s)
		switch {
		case err != nil:
			s.failed(err, true)
			due(s.retryAt)
		case e == nil:
		case len(ready) == 0 || e.ID < ready[0].entry.ID:
			ready = []candidate{{s, e}}
		case e.ID == ready[0].entry.ID && o.queue(s) == o.queue(ready[0].stream):
			ready = append(ready, candidate{s, e})
		}
	}
	if len(ready) == 0 {
		return nil, idle
	}
	sh := &shipment{packet: &ready[0].entry.Packet}
	for _, c := range ready {
		sh.streams, sh.entries = append(sh.streams, c.stream), append(sh.entries, c.stream.Publish(c.entry.Seq, c.entry.Prev, c.entry.Replay))
	}
	return sh, 0
}

// nextEntry returns the stream's next packet, or nil if it has none or its
// window is full.
func (o *outgoing) nextEntry(s *outStream) (*store.Entry, error) {
	seq, ok := s.Next()
	if !ok {
		return nil, nil
	}
	e, err := o.outbox.Entry(s.Recipient, seq)
	if err != nil || e.Upto-int64(e.Body.Length)-s.SignedBytes >= o.node.view().plan.Window {
		return nil, err
	}
	// A recipient without a key must not hold those that share its packet.
	if len(e.DataKey) > 0 {
		_, err = o.node.view().ring.Keys(s.Recipient)
	}
	return e, err
}

func (o *outgoing) queue(s *outStream) transport.Queue {
	q, _ := s.route.Forward(o.node.name)
	return q
}

func (o *outgoing) publish(ctx context.Context, sh *shipment) error {
	n, first := o.node, sh.streams[0]
	p := &packet.Packet{}
	for i, s := range sh.streams {
		p.Recipients = append(p.Recipients, packet.Recipient{Node: s.route.To, Entry: sh.entries[i]})
	}
	p.Head = n.head(packet.Probe, o.task, o.pipeline.Priority, p.Recipients)
	if sh.packet != nil {
		if err := o.fill(p, sh.packet); err != nil {
			return err
		}
		defer buffer.Put(p.Content)
	}
	for fragment := range p.Fragments() {
		message, err := fragment.Seal(buffer.Get(), n.view().self.Signing)
		if err != nil {
			return err
		}
		sh.confirms = append(sh.confirms, n.via(first.route).Publish(ctx, o.queue(first), message))
		buffer.Put(message)
	}
	return nil
}

// fill makes p the data packet that the outbox holds.
func (o *outgoing) fill(p *packet.Packet, kept *store.Packet) (err error) {
	p.Kind, p.Event, p.Created, p.Origin, p.Before, p.Body = packet.Data, kept.Event, kept.Created, kept.Origin, kept.Stages, kept.Body
	if p.Content, err = o.node.store.ReadBody(buffer.Get(), kept); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	// A body that the disk has damaged would be refused and asked for without end.
	if p.Recipients[0].Round > 0 && packet.Describe(p.Content) != kept.Body {
		return fmt.Errorf("outbox: the body of %s is damaged on disk", kept.Event)
	}
	for i := 0; i < len(p.Recipients) && len(kept.DataKey) > 0; i++ {
		keys, err := o.node.view().ring.Keys(p.Recipients[i].Node)
		if err != nil {
			return err
		}
		if p.Recipients[i].Secret, err = p.SealSecret(kept.DataKey, keys); err != nil {
			return err
		}
	}
	return nil
}

// settle waits for the broker's word on a shipment. Progress is stored after
// the last of a run, and now and then within one.
func (o *outgoing) settle(ctx context.Context, sh *shipment, last bool) {
	err := sh.err
	for i := 0; i < len(sh.confirms) && err == nil; i++ {
		err = sh.confirms[i](ctx)
	}
	if err != nil && ctx.Err() != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.publishable.raise()
	var moved []*store.OutStream
	for i, s := range sh.streams {
		e := sh.entries[i]
		switch {
		case err != nil && sh.packet != nil && e.Epoch == s.Epoch && e.Seq <= s.Signed:
			// It was signed for, and so removed, while it was being sent again.
		case err != nil:
			// An outage is the transport's to report.
			s.failed(err, sh.err != nil || errors.Is(err, transport.ErrRefused))
			if sh.packet == nil {
				s.probeNow()
			}
		case sh.packet == nil:
			if s.probeAt.IsZero() || s.probeAt.After(time.Now()) {
				s.probing = false
			}
			if s.Sent == s.Last {
				s.succeeded()
			}
		default:
			s.Confirmed(e)
			s.succeeded()
			o.node.store.Log(store.Event{Action: store.Published, Task: o.task, Peer: s.Recipient, Event: sh.packet.Event, Epoch: e.Epoch, Seq: e.Seq, Bytes: sh.packet.Body.Length})
			if last || e.Seq%unconfirmed == 0 {
				moved = append(moved, &s.OutStream)
			}
		}
	}
	if len(moved) > 0 {
		// Without it a restart only publishes some packets again.
		_ = o.outbox.SaveProgress(moved...)
	}
}

func (s *outStream) failed(err error, holds bool) {
	s.Failed()
	if time.Now().After(s.retryAt) {
		s.retryAt = time.Now().Add(s.retries.Next())
	}
	if holds {
		s.local.set(err.Error())
	}
}

func (s *outStream) succeeded() {
	if time.Now().After(s.retryAt) {
		s.retries.Reset()
		s.local.set("")
	}
}
