package listener

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// consumer is the header parser: it checks what comes in on a feed, and hands
// it to its stream.
func (n *Node) consumer(ctx context.Context, f feed) transport.Consumer {
	return transport.Consumer{
		Handle: func(m transport.Message) {
			p, err := n.verify(m.Body)
			if err == nil {
				err = n.dispatch(ctx, p, m.Ack)
			}
			if err != nil {
				n.refuse(p, err)
				m.Ack()
			}
		},
		Attached: func() {
			for _, o := range n.outgoing {
				if f.queue.Lane == transport.Control {
					o.reconnected()
				}
			}
			for s, in := range n.incoming {
				if s.Lane() == f.queue.Lane && n.via(s) == f.via {
					in.greet()
				}
			}
		},
	}
}

// verify checks a message's layout, signature and digests. With an error it may
// still return the packet, for the log.
func (n *Node) verify(message []byte) (*packet.Packet, error) {
	p, err := packet.Parse(message)
	if err != nil {
		return nil, err
	}
	key, err := n.Ring.Key(p.Signer, p.KeyID)
	if err != nil {
		return p, fmt.Errorf("its signer is unknown: %w", err)
	}
	return p, p.Verify(key)
}

// streamOf returns the stream on which p may travel to a recipient.
func (n *Node) streamOf(p *packet.Packet, recipient string) (*route.Stream, error) {
	from, to := p.Signer, recipient
	if p.Kind.Backward() {
		from, to = to, from
	}
	s := n.Routes.Find(p.Task, from, to)
	switch {
	case s == nil:
		return nil, fmt.Errorf("the configuration here has no stream of %q from %q to %q", p.Task, from, to)
	case p.Kind == packet.Data && p.Origin != s.Origin, p.Kind != packet.Data && p.Origin != p.Signer:
		return nil, fmt.Errorf("%q may not send data as from %q", p.Signer, p.Origin)
	}
	return s, nil
}

func (n *Node) dispatch(ctx context.Context, p *packet.Packet, ack func()) error {
	me, ok := p.For(n.name)
	if !ok {
		return errors.New("this node is not among its recipients")
	}
	s, err := n.streamOf(p, n.name)
	if err != nil {
		return err
	}
	switch p.Kind {
	case packet.Data:
		return n.incoming[s].offer(ctx, p, me, ack)
	case packet.Probe:
		n.incoming[s].probe(me.Entry)
	case packet.Ask, packet.Answer:
		content, err := p.OpenSecret(me.Secret, n.Self)
		if err == nil && p.Kind == packet.Ask {
			err = n.incoming[s].examiner.ask(content)
		} else if err == nil {
			err = n.answers.deliver(s, content, len(p.Raw()))
		}
		if err != nil {
			return err
		}
	case packet.Receipt:
		var r delivery.Receipt
		if err := json.Unmarshal(p.Content, &r); err != nil {
			return fmt.Errorf("its receipt is damaged: %w", err)
		}
		if reason, err := p.OpenSecret(me.Secret, n.Self); err == nil {
			r.Reason = string(reason)
		}
		if err := n.outgoing[s.Task].receive(s.To, r, p.Raw()); err != nil {
			n.Log.Warn("cannot store a receipt", "task", s.Task, "peer", s.To, "cause", err)
		}
	}
	ack()
	return nil
}

// refuse logs why a message is dropped. If it was a real packet, its sender
// still has it, and the gap that it leaves will be asked for.
func (n *Node) refuse(p *packet.Packet, why error) {
	if !n.refusals.allows(n.Log, "more packets are being refused than are logged") {
		return
	}
	event := store.Event{Action: store.Refused, Detail: why.Error()}
	if p == nil {
		n.Log.Warn("refused a packet", "reason", why)
	} else {
		n.Log.Warn("refused a packet", "reason", why, "task", p.Task, "signer", p.Signer, "event", p.Event)
		event.Task, event.Peer, event.Event = p.Task, p.Signer, p.Event
	}
	n.Store.Log(event)
}
