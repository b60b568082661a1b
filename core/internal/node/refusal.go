package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// A noStreamError is the refusal of a packet that is sound, but that the files here do not allow.
type noStreamError struct {
	task, from, to string
}

func (e noStreamError) Error() string {
	return fmt.Sprintf("the configuration here has no stream of %q from %q to %q", e.task, e.from, e.to)
}

// refuse logs why a message is dropped. If it was a real packet, its sender
// still has it, and the gap that it leaves will be asked for.
func (n *Node) refuse(ctx context.Context, p *packet.Packet, why error) {
	n.meters.refuse()
	// Probes are few, so answering only those cannot make a flood.
	if e, ok := errors.AsType[noStreamError](why); ok && p.Kind == packet.Probe {
		n.sendRefusal(ctx, e)
	}
	if !n.refusals.allows(n.log, "more packets are being refused than are logged") {
		return
	}
	event := store.Event{Action: store.Refused, Detail: why.Error()}
	if p == nil {
		n.log.Warn("refused a packet", "reason", why)
	} else {
		n.log.Warn("refused a packet", "reason", why, "task", p.Task, "signer", p.Signer, "event", p.Event)
		event.Task, event.Peer, event.Event = p.Task, p.Signer, p.Event
	}
	n.store.Log(event)
}

// sendRefusal tells a sender whose files are newer why its stream goes nowhere.
// Its body is the stream's recipient. If it is lost, the next probe brings another.
func (n *Node) sendRefusal(ctx context.Context, e noStreamError) {
	v := n.view()
	q, ok := route.Toward(v.config, n.name, n.name, e.from)
	if !ok {
		return
	}
	p := &packet.Packet{Recipients: []packet.Recipient{{Node: e.from}}, Content: []byte(e.to)}
	p.Head = n.head(packet.Refusal, e.task, 0, p.Recipients)
	p.Body = packet.Describe(p.Content)
	if message, err := p.Seal(nil, v.self.Signing); err == nil {
		n.transport.Publish(ctx, q, message)
	}
}

// refused takes a refusal. The stream shows as held until its next receipt.
func (v *view) refused(p *packet.Packet) error {
	o := v.outgoing[p.Task]
	if o == nil || o.stream(string(p.Content)) == nil {
		return errors.New("it refuses a stream that this node does not send")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.stream(string(p.Content))
	if !slices.Contains(s.route.Path, p.Signer) {
		return errors.New("it refuses a stream that does not pass its signer")
	}
	if s.Owed() && o.part.life.Err() == nil {
		s.remote.set(fmt.Sprintf("the files at %s have no stream of %q to %s; give it the same files as here", p.Signer, o.task, s.Recipient))
	}
	return nil
}
