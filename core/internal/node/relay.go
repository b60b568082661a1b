package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

// maxRefusals is how often a hub offers a packet that the broker turns down.
// It then drops it, so as not to block other streams; its sender still has it.
const maxRefusals = 4

// A relay passes packets on as they came. It keeps no state: a packet leaves its
// queue only once the broker has confirmed every copy.
type relay struct {
	env    *env
	intake *intake
	// taken counts the packets that are not yet acknowledged.
	taken atomic.Int64
}

// A relayed is a packet whose copies have been published, one to each of queues.
type relayed struct {
	packet   *packet.Packet
	ack      func()
	queues   []transport.Queue
	confirms []transport.Confirm
}

func (r *relay) idle() bool { return r.taken.Load() == 0 }

func (r *relay) consume(ctx context.Context, from link.Subscription) {
	inFlight := make(chan *relayed, transport.Prefetch)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(inFlight)
	wg.Go(func() {
		for out := range inFlight {
			if r.awaitConfirms(ctx, out) {
				out.ack()
			}
			r.taken.Add(-1)
		}
	})
	from.Via.Consume(ctx, from.Queue, transport.Consumer{
		Attached: func() { r.intake.attach(from) },
		Handle: func(m transport.Message) {
			p := r.intake.admit(ctx, from, m)
			if p == nil {
				return
			}
			r.taken.Add(1)
			out := &relayed{packet: p, ack: m.Ack, queues: r.nextQueues(ctx, p)}
			for _, next := range out.queues {
				out.confirms = append(out.confirms, r.env.link.Brokers.Own.Publish(ctx, next, m.Body))
			}
			inFlight <- out
		},
	})
}

// nextQueues returns the queues that get a copy of p.
func (r *relay) nextQueues(ctx context.Context, p *packet.Packet) (queues []transport.Queue) {
	hub, files := r.env.name, r.env.link.Files()
	var why error
	for _, to := range p.Recipients {
		if p.Kind == packet.Refusal {
			if q, ok := route.Toward(files.Config, hub, p.Signer, to.Node); ok && p.Signer != hub {
				return []transport.Queue{q}
			}
			break
		}
		s, err := files.StreamOf(p, to.Node)
		if err != nil {
			why = err
			continue
		}
		r.env.meters.Overhear(s, p)
		// A packet for several domains also lists recipients that other hubs serve.
		q, onPath := link.NextQueue(s, p.Kind, hub)
		if onPath && p.Signer != hub && !slices.Contains(queues, q) {
			queues = append(queues, q)
		}
	}
	if why == nil && len(queues) == 0 {
		why = errors.New("this hub is not on the way to any of its recipients")
	}
	if why != nil {
		r.intake.refuse(ctx, p, why)
	}
	return queues
}

// awaitConfirms returns once each copy is with the broker or has been given up. It reports
// false if ctx ended first.
func (r *relay) awaitConfirms(ctx context.Context, out *relayed) bool {
	p := out.packet
	for i, q := range out.queues {
		err := r.persist(ctx, q, p, out.confirms[i])
		switch {
		case err == nil && p.Kind == packet.Data:
			r.env.store.Log(store.Event{Action: store.Relayed, Task: p.Task, Peer: q.Node, Event: p.Event, Bytes: p.Body.Length})
		case errors.Is(err, transport.ErrRefused):
			r.intake.refuse(ctx, p, fmt.Errorf("it cannot be passed on: %w", err))
		case err != nil:
			return false
		}
	}
	return true
}

// persist publishes a copy again until it is confirmed, it is refused too often, or ctx ends.
func (r *relay) persist(ctx context.Context, q transport.Queue, p *packet.Packet, confirm transport.Confirm) error {
	backoff, refusals := retry.Standard(), 0
	for {
		err := confirm(ctx)
		if errors.Is(err, transport.ErrRefused) {
			refusals++
		}
		if err == nil || refusals == maxRefusals {
			return err
		}
		if !pause.For(ctx, backoff.Next()) {
			return ctx.Err()
		}
		confirm = r.env.link.Brokers.Own.Publish(ctx, q, p.Raw())
	}
}
