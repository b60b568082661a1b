package node

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

var errNotStarted = errors.New("its pipeline could not be started here")

// A dispatcher is the header parser: it checks each packet that is for this node, and hands it
// to the end of its stream. No plugin sees a packet before that.
type dispatcher struct {
	env    *env
	intake *intake
}

func (d *dispatcher) consume(ctx context.Context, s link.Subscription) {
	s.Via.Consume(ctx, s.Queue, transport.Consumer{
		Attached: func() { d.attached(s) },
		Handle: func(m transport.Message) {
			p := d.intake.admit(ctx, s, m)
			if p == nil {
				return
			}
			if err := d.dispatch(p, m.Ack); err != nil {
				d.intake.refuse(ctx, p, err)
				m.Ack()
			}
		},
	})
}

// attached has the ends that a queue serves say where they stand, since the broker may have
// lost anything while it was not consumed.
func (d *dispatcher) attached(s link.Subscription) {
	d.intake.attach(s)
	v := d.env.view.Load()
	if s.Queue.Lane == transport.Control {
		for _, t := range v.tasks {
			t.Reconnected()
		}
	}
	loopback := s.Via == d.env.link.Brokers.Loopback
	for _, in := range v.streams {
		if r := in.Route(); r.Lane() == s.Queue.Lane && (r.From == r.To) == loopback {
			in.Greet()
		}
	}
}

// dispatch hands a checked packet on. Unless it returns an error, ack is called.
func (d *dispatcher) dispatch(p *packet.Packet, ack func()) error {
	v := d.env.view.Load()
	me, ok := p.For(d.env.name)
	if !ok {
		return errors.New("this node is not among its recipients")
	}
	if p.Kind == packet.Refusal {
		defer ack()
		t, ok := v.tasks[p.Task]
		if !ok {
			return send.ErrNotSent
		}
		return t.Refused(t.life, p.Signer, string(p.Content))
	}
	r, err := v.StreamOf(p, d.env.name)
	if err != nil {
		return err
	}
	if p.Kind.Backward() {
		defer ack()
		return d.toSender(v, r, p, me)
	}
	in, ok := v.streams[r.Name()]
	if !ok {
		return errNotStarted
	}
	if p.Kind == packet.Data {
		return in.Offer(in.life, p, me, ack)
	}
	defer ack()
	if p.Kind == packet.Probe {
		in.Probe(me.Entry)
		return nil
	}
	ask, err := p.OpenSecret(me.Secret, v.Self)
	if err != nil {
		return err
	}
	return in.responder.Ask(ask)
}

// toSender hands on a receipt, or the answer to an ask.
func (d *dispatcher) toSender(v *view, r *route.Stream, p *packet.Packet, me packet.Recipient) error {
	t, ok := v.tasks[r.Task]
	if !ok {
		return errNotStarted
	}
	if p.Kind == packet.Answer {
		answer, err := p.OpenSecret(me.Secret, v.Self)
		if err != nil {
			return err
		}
		return d.env.answers.Deliver(r, answer, len(p.Raw()))
	}
	receipt, err := v.OpenReceipt(p, me)
	if err != nil {
		return err
	}
	if err := t.Receive(t.life, r.To, receipt, p.Raw()); err != nil {
		d.env.log.Warn("cannot store a receipt", "task", r.Task, "peer", r.To, "cause", err)
	}
	return nil
}
