package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/status"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

// lockPoll is the time between looks at whether the node has its broker's lock.
const lockPoll = 125 * time.Millisecond

// An intake is what the dispatcher and the relay do alike with the messages of a queue. It
// also knows which queues have been consumed, and so whether a broker is known to work.
type intake struct {
	env *env

	mu       sync.Mutex
	attached map[link.Subscription]bool
	// troubled holds since when each broker has been out of use.
	troubled map[transport.Transport]time.Time
}

func newIntake(e *env) *intake {
	return &intake{env: e, attached: map[link.Subscription]bool{}, troubled: map[transport.Transport]time.Time{}}
}

// awaitLock returns once a queue may be consumed, and reports false if ctx ended first. A
// hub's lock is on its own broker, and stands for the others too.
func (in *intake) awaitLock(ctx context.Context, s link.Subscription) bool {
	brokers := in.env.link.Brokers
	for s.Via != brokers.Own && s.Via != brokers.Loopback && brokers.Locked() != nil {
		if !pause.For(ctx, lockPoll) {
			return false
		}
	}
	return true
}

// admit returns the packet in a message, once it is checked. Otherwise it returns nil, and has
// dealt with the message.
func (in *intake) admit(ctx context.Context, s link.Subscription, m transport.Message) *packet.Packet {
	// A draining node leaves data with the broker, which gives it out again once the node has gone.
	if in.env.draining.Load() && !s.Via.InProcess() && s.Queue.Lane != transport.Control {
		return nil
	}
	p, err := in.env.link.Files().Check(m.Body)
	if err != nil {
		in.refuse(ctx, p, err)
		m.Ack()
		return nil
	}
	return p
}

// refuse logs why a message is dropped. If it was a real packet, its sender
// still has it, and the gap that it leaves will be asked for.
func (in *intake) refuse(ctx context.Context, p *packet.Packet, why error) {
	// Probes are few, so answering only those cannot make a flood.
	if noStream, ok := errors.AsType[link.NoStreamError](why); ok && p.Kind == packet.Probe {
		in.env.link.SendRefusal(ctx, noStream)
	}
	in.env.meters.Refused(p, why)
}

func (in *intake) attach(s link.Subscription) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.attached[s] = true
}

// trouble says why a broker cannot be used for subscriptions. One that has never been is not taken to work.
func (in *intake) trouble(via transport.Transport, subscriptions []link.Subscription) (t status.Trouble) {
	if via.InProcess() {
		return t
	}
	err := via.Fault().Err
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case err != nil:
		t.Reason = err.Error()
	case slices.ContainsFunc(subscriptions, func(s link.Subscription) bool { return s.Via == via && !in.attached[s] }):
		t.Reason = "connecting to the broker"
	default:
		delete(in.troubled, via)
		return t
	}
	t.Since = cmp.Or(in.troubled[via], time.Now())
	in.troubled[via] = t.Since
	return t
}
