package send

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/store"
)

const (
	// maxUnconfirmed is how many publishes of a task may await the broker.
	maxUnconfirmed = 4
	// claimTimeout is how long a task keeps others waiting while the broker takes nothing of its.
	claimTimeout = 2 * time.Second
)

// A publisher is the transport connector: it gives each packet of the outbox a signed
// header and publishes it, and probes while receipts are owed.
type publisher struct {
	env     *env
	streams *streams
	// claimed is 1 while the task has a claim on the gate, which it keeps from one packet to the next.
	claimed atomic.Int32
}

func (p *publisher) run(ctx context.Context) {
	inFlight := make(chan *shipment, maxUnconfirmed)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(inFlight)
	wg.Go(func() {
		for sh := range inFlight {
			p.awaitConfirms(ctx, sh, len(inFlight) == 0)
		}
	})

	defer p.claim(0)
	for ctx.Err() == nil {
		sh, idle := p.streams.nextShipment()
		if sh == nil {
			p.claim(0)
			p.env.wakePublisher.Wait(ctx, idle)
			continue
		}
		if sh.packet != nil && sh.route.From != sh.route.To {
			p.claim(1)
			if !p.env.Link.Gate.Pass(ctx, p.env.pipeline.Priority, sh.packet.Body.Length) {
				return
			}
		}
		// A queue that does not answer must not stop lower priorities.
		stuck := time.AfterFunc(claimTimeout, func() { p.claim(0) })
		sh.err = p.publish(ctx, sh)
		inFlight <- sh
		stuck.Stop()
	}
}

func (p *publisher) claim(n int32) {
	if before := p.claimed.Swap(n); n != before {
		p.env.Link.Gate.Claim(p.env.pipeline.Priority, int(n-before))
	}
}

func (p *publisher) publish(ctx context.Context, sh *shipment) error {
	out := &packet.Packet{Recipients: sh.recipients}
	out.Head = p.env.Link.Head(packet.Probe, p.env.task, p.env.pipeline.Priority, out.Recipients)
	if sh.packet == nil {
		return p.send(ctx, sh, out, nil)
	}
	body, err := p.env.Store.OpenBody(sh.packet)
	if err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	defer body.Close()
	if err := p.fill(out, sh.packet, body); err != nil {
		return err
	}
	if out.Body.Length <= packet.FragmentSize {
		return p.send(ctx, sh, out, body)
	}
	for fragment, err := range out.Fragments(body) {
		if err != nil {
			return fmt.Errorf("outbox: the body of %s: %w", out.Event, err)
		}
		if err := p.send(ctx, sh, fragment, nil); err != nil {
			return err
		}
	}
	return nil
}

// send signs and publishes one message of a shipment. body, unless it is nil, has its content.
func (p *publisher) send(ctx context.Context, sh *shipment, out *packet.Packet, body *store.Body) error {
	message, err := p.env.Link.Sign(buffer.Get(), out)
	if err != nil {
		return err
	}
	if body != nil {
		if message, err = body.AppendTo(message); err != nil {
			return fmt.Errorf("outbox: the body of %s: %w", out.Event, err)
		}
	}
	sh.confirms = append(sh.confirms, p.env.Link.Publish(ctx, sh.route, out.Kind, message))
	buffer.Put(message)
	return nil
}

// fill makes out the data packet that the outbox holds, but for its content.
func (p *publisher) fill(out *packet.Packet, kept *store.Packet, body *store.Body) error {
	out.Kind = packet.Data
	out.Event = kept.Event
	out.Created = kept.Created
	out.Origin = kept.Origin
	out.Before = kept.Stages
	out.Body = kept.Body
	// A body that the disk has damaged would be refused and asked for without end.
	if out.Recipients[0].Round > 0 {
		found, err := packet.DescribeAll(body)
		if err != nil {
			return fmt.Errorf("outbox: %w", err)
		}
		if found != kept.Body {
			return fmt.Errorf("outbox: the body of %s is damaged on disk", kept.Event)
		}
	}
	if len(kept.DataKey) == 0 {
		return nil
	}
	for i, to := range out.Recipients {
		keys, err := p.env.Link.Files().Ring.Keys(to.Node)
		if err != nil {
			return err
		}
		if out.Recipients[i].Secret, err = out.SealSecret(kept.DataKey, keys); err != nil {
			return err
		}
	}
	return nil
}

// awaitConfirms waits for the broker's word on a shipment. last says that no other waits behind it.
func (p *publisher) awaitConfirms(ctx context.Context, sh *shipment, last bool) {
	err := sh.err
	for i := 0; i < len(sh.confirms) && err == nil; i++ {
		err = sh.confirms[i](ctx)
	}
	if err == nil || ctx.Err() == nil {
		p.streams.shipped(sh, err, last)
	}
}
