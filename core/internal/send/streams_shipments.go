package send

import (
	"errors"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// A shipment is one publish: a packet or a probe, for streams that share their next hop.
type shipment struct {
	// packet is nil for a probe.
	packet *store.Packet
	// recipients has each one's place in its stream, and route is that of the first.
	recipients []packet.Recipient
	route      *route.Stream

	confirms []transport.Confirm
	// err is a failure before the transport.
	err error
}

// nextShipment returns what to publish now, or else how long to wait; 0 is until woken.
func (ss *streams) nextShipment() (*shipment, time.Duration) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	now := time.Now()
	var idle time.Duration
	due := func(at time.Time) bool {
		if d := at.Sub(now); d > 0 && (idle == 0 || d < idle) {
			idle = d
		}
		return !at.After(now)
	}
	type candidate struct {
		stream *stream
		entry  *store.Entry
	}
	var ready []candidate
	for _, s := range ss.list {
		if s.probeAt.IsZero() && s.Owed() {
			s.probeAt = now.Add(s.probeBackoff.Next())
		}
		if !due(s.retryAt) {
			continue
		}
		if !s.probeAt.IsZero() && due(s.probeAt) {
			s.probeAt = time.Time{}
			return &shipment{route: s.route, recipients: []packet.Recipient{{Node: s.Recipient, Entry: s.Probe()}}}, 0
		}
		e, err := ss.nextEntry(s)
		switch {
		case err != nil:
			s.failed(err, true)
			due(s.retryAt)
		case e == nil:
		case len(ready) == 0 || e.ID < ready[0].entry.ID:
			ready = []candidate{{s, e}}
		case e.ID == ready[0].entry.ID && s.firstHop() == ready[0].stream.firstHop():
			ready = append(ready, candidate{s, e})
		}
	}
	if len(ready) == 0 {
		return nil, idle
	}
	sh := &shipment{packet: &ready[0].entry.Packet, route: ready[0].stream.route}
	for _, c := range ready {
		entry := c.stream.Publish(c.entry.Seq, c.entry.Prev, c.entry.Replay)
		sh.recipients = append(sh.recipients, packet.Recipient{Node: c.stream.Recipient, Entry: entry})
	}
	return sh, 0
}

// nextEntry returns a stream's next packet, or nil if it has none or its window is full.
// It needs the lock.
func (ss *streams) nextEntry(s *stream) (*store.Entry, error) {
	seq, ok := s.Next()
	if !ok {
		return nil, nil
	}
	e, err := ss.env.outbox.Entry(s.Recipient, seq)
	if err != nil {
		return nil, err
	}
	files := ss.env.Link.Files()
	if e.Upto-int64(e.Body.Length)-s.SignedBytes >= files.Plan.Window {
		return nil, nil
	}
	// A recipient without a key must not hold those that share its packet.
	if len(e.DataKey) > 0 {
		_, err = files.Ring.Keys(s.Recipient)
	}
	return e, err
}

func (ss *streams) windowFull(recipient string) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.find(recipient)
	_, more := s.Next()
	e, _ := ss.nextEntry(s)
	return more && e == nil
}

// shipped takes the broker's word on a shipment. Progress is stored after the last of a
// run, and now and then within one.
func (ss *streams) shipped(sh *shipment, err error, last bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	defer ss.env.wakePublisher.Raise()
	var moved []*store.OutStream
	for _, to := range sh.recipients {
		s, e := ss.find(to.Node), to.Entry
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
			ss.env.Store.Log(store.Event{
				Action: store.Published, Task: ss.env.task, Peer: s.Recipient, Event: sh.packet.Event,
				Epoch: e.Epoch, Seq: e.Seq, Bytes: sh.packet.Body.Length,
			})
			// The next receipt of a recipient that is signing stores it too.
			if (last && time.Since(s.signedAt) > receiptDelay) || e.Seq%maxUnconfirmed == 0 {
				moved = append(moved, &s.OutStream)
			}
		}
	}
	if len(moved) > 0 {
		// Without it a restart only publishes some packets again.
		_ = ss.env.outbox.SaveProgress(moved...)
	}
}

func (ss *streams) probeOwed() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.list {
		if s.Owed() {
			s.probeNow()
		}
	}
	ss.env.wakePublisher.Raise()
}

func (s *stream) firstHop() transport.Queue {
	q, _ := s.route.Forward(s.route.From)
	return q
}

func (s *stream) failed(err error, holds bool) {
	s.Failed()
	if time.Now().After(s.retryAt) {
		s.retryAt = time.Now().Add(s.retryBackoff.Next())
	}
	if holds {
		s.local.Set(err.Error())
	}
}

func (s *stream) succeeded() {
	if time.Now().After(s.retryAt) {
		s.retryBackoff.Reset()
		s.local.Release()
	}
}
