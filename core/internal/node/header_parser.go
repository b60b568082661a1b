package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// consume is the header parser: it checks what comes in on a feed, and hands it
// to its stream.
func (n *Node) consume(ctx context.Context, f feed) {
	// A hub's lock is on its own broker, and stands for the others too.
	for f.via != n.transport && f.via != n.loopback && n.locked() != nil {
		if !retry.Sleep(ctx, tick) {
			return
		}
	}
	if f.queue.Relay {
		n.relay.run(ctx, f)
		return
	}
	f.via.Consume(ctx, f.queue, transport.Consumer{
		Handle: func(m transport.Message) {
			if n.leaves(f) {
				return
			}
			p, err := n.verify(m.Body)
			if err == nil {
				err = n.dispatch(p, m.Ack)
			}
			if err != nil {
				n.refuse(ctx, p, err)
				m.Ack()
			}
		},
		Attached: func() {
			n.meters.attach(f)
			v := n.view()
			for _, o := range v.outgoing {
				if f.queue.Lane == transport.Control {
					o.reconnected()
				}
			}
			for _, in := range v.incoming {
				if s := in.route; s.Lane() == f.queue.Lane && (s.From == s.To) == (f.via == n.loopback) {
					in.greet()
				}
			}
		},
	})
}

// leaves reports whether a draining node leaves a feed's packets with the
// broker, which gives them out again once the node has gone.
func (n *Node) leaves(f feed) bool {
	_, inProcess := f.via.(*embedded.Transport)
	return n.draining.Load() && !inProcess && f.queue.Lane != transport.Control
}

// verify checks a message's layout, signature and digests. With an error it may
// still return the packet, for the log.
func (n *Node) verify(message []byte) (*packet.Packet, error) {
	p, err := packet.Parse(message)
	if err != nil {
		return nil, err
	}
	key, err := n.view().ring.Key(p.Signer, p.KeyID)
	if err != nil {
		return p, fmt.Errorf("its signer is unknown: %w", err)
	}
	return p, p.Verify(key)
}

// streamOf returns the stream on which p may travel to a recipient.
func (v *view) streamOf(p *packet.Packet, recipient string) (*route.Stream, error) {
	from, to := p.Signer, recipient
	if p.Kind.Backward() {
		from, to = to, from
	}
	s := v.routes.Find(p.Task, from, to)
	switch {
	case s == nil:
		return nil, noStreamError{p.Task, from, to}
	case p.Kind == packet.Data && p.Origin != s.Origin, p.Kind != packet.Data && p.Origin != p.Signer:
		return nil, fmt.Errorf("%q may not send data as from %q", p.Signer, p.Origin)
	}
	return s, nil
}

// dispatch hands a packet on. Unless it returns an error, ack is called.
func (n *Node) dispatch(p *packet.Packet, ack func()) error {
	v := n.view()
	me, ok := p.For(n.name)
	if !ok {
		return errors.New("this node is not among its recipients")
	}
	if p.Kind == packet.Refusal {
		defer ack()
		return v.refused(p)
	}
	s, err := v.streamOf(p, n.name)
	if err != nil {
		return err
	}
	in, out := v.incoming[s.Name()], v.outgoing[s.Task]
	if (p.Kind.Backward() && out == nil) || (!p.Kind.Backward() && in == nil) {
		return errors.New("its pipeline could not be started here")
	}
	if p.Kind == packet.Data {
		return in.offer(p, me, ack)
	}
	defer ack()
	secret, sealed := p.OpenSecret(me.Secret, v.self)
	switch {
	case p.Kind == packet.Probe:
		in.probe(me.Entry)
	case p.Kind == packet.Receipt:
		r := delivery.Receipt{Reason: string(secret)}
		if err := json.Unmarshal(p.Content, &r); err != nil {
			return fmt.Errorf("its receipt is damaged: %w", err)
		}
		if err := out.receive(s.To, r, p.Raw()); err != nil {
			n.log.Warn("cannot store a receipt", "task", s.Task, "peer", s.To, "cause", err)
		}
	case sealed != nil:
		return sealed
	case p.Kind == packet.Ask:
		return in.examiner.ask(secret)
	default:
		return n.answers.deliver(s, secret, len(p.Raw()))
	}
	return nil
}
