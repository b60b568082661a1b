package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// refusedTries is how often a hub offers a packet that the broker turns down.
// It then drops it, so as not to block other streams; its sender still has it.
const refusedTries = 4

// A relay passes packets on as they came. It keeps no state: a packet leaves its
// queue only once the broker has confirmed every copy.
type relay struct {
	node *Node
	// busy counts the packets taken and not yet acknowledged.
	busy atomic.Int64
}

type forwarding struct {
	packet   *packet.Packet
	ack      func()
	queues   []transport.Queue
	confirms []transport.Confirm
}

func (r *relay) run(ctx context.Context, from feed) {
	n := r.node
	inFlight := make(chan *forwarding, transport.Prefetch)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(inFlight)
	wg.Go(func() {
		for f := range inFlight {
			if r.settle(ctx, f) {
				f.ack()
			}
			r.busy.Add(-1)
		}
	})
	from.via.Consume(ctx, from.queue, transport.Consumer{Attached: func() { n.meters.attach(from) }, Handle: func(m transport.Message) {
		if n.leaves(from) {
			return
		}
		p, err := n.verify(m.Body)
		if err != nil {
			n.refuse(ctx, p, err)
			m.Ack()
			return
		}
		r.busy.Add(1)
		f := &forwarding{packet: p, ack: m.Ack, queues: r.hops(ctx, p)}
		for _, next := range f.queues {
			f.confirms = append(f.confirms, n.transport.Publish(ctx, next, m.Body))
		}
		inFlight <- f
	}})
}

// hops returns the queues that get a copy of p.
func (r *relay) hops(ctx context.Context, p *packet.Packet) []transport.Queue {
	n, v := r.node, r.node.view()
	var queues []transport.Queue
	var why error
	for _, to := range p.Recipients {
		if p.Kind == packet.Refusal {
			if q, ok := route.Toward(v.config, n.name, p.Signer, to.Node); ok && p.Signer != n.name {
				return []transport.Queue{q}
			}
			break
		}
		s, err := v.streamOf(p, to.Node)
		if err != nil {
			why = err
			continue
		}
		n.meters.overhear(s, p)
		q, onPath := s.Forward(n.name)
		if p.Kind.Backward() {
			q, onPath = s.Back(n.name)
		}
		// A packet for several domains also lists recipients that other hubs serve.
		if onPath && p.Signer != n.name && !slices.Contains(queues, q) {
			queues = append(queues, q)
		}
	}
	if why == nil && len(queues) == 0 {
		why = errors.New("this hub is not on the way to any of its recipients")
	}
	if why != nil {
		n.refuse(ctx, p, why)
	}
	return queues
}

// settle reports whether the packet is done with.
func (r *relay) settle(ctx context.Context, f *forwarding) bool {
	n, p := r.node, f.packet
	for i, q := range f.queues {
		err := f.confirms[i](ctx)
		for backoff, refusals := retry.Standard(), 0; err != nil; {
			if errors.Is(err, transport.ErrRefused) {
				if refusals++; refusals == refusedTries {
					n.refuse(ctx, p, fmt.Errorf("it cannot be passed on: %w", err))
					break
				}
			}
			if !retry.Sleep(ctx, backoff.Next()) {
				return false
			}
			if err = n.transport.Publish(ctx, q, p.Raw())(ctx); err == nil {
				break
			}
		}
		if err == nil && p.Kind == packet.Data {
			n.store.Log(store.Event{Action: store.Relayed, Task: p.Task, Peer: q.Node, Event: p.Event, Bytes: p.Body.Length})
		}
	}
	return true
}
