package send

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// Batches go through the wire stages side by side, up to these bounds.
const (
	maxDrafts     = 6
	maxDraftBytes = 16 << 20
)

// A packer is the body generator: it runs the wire stages on drafts, writes their bodies,
// and commits them in the order that they came.
type packer struct {
	env     *env
	streams *streams
	stages  []*service.Instance

	budget  *semaphore.Weighted
	drafts  chan *draft
	workers sync.WaitGroup
}

func newPacker(e *env, ss *streams) *packer {
	p := &packer{env: e, streams: ss, budget: semaphore.NewWeighted(maxDraftBytes), drafts: make(chan *draft, maxDrafts)}
	for _, b := range e.pipeline.Wire {
		p.stages = append(p.stages, e.Blocks.Private(b))
	}
	return p
}

// add takes a draft, and its pieces. It will be committed unless the task stops first.
// ctx must be the task's own: a draft that ended with any other would leave a hole.
func (p *packer) add(ctx context.Context, d *draft) error {
	size := 0
	for _, piece := range d.pieces {
		size += len(piece.data.Bytes)
	}
	d.weight = int64(min(max(size, maxDraftBytes/maxDrafts), maxDraftBytes))
	d.packed = make(chan struct{})
	if err := p.budget.Acquire(ctx, d.weight); err != nil {
		return err
	}
	p.drafts <- d
	p.workers.Go(func() {
		defer close(d.packed)
		defer d.release()
		for _, piece := range d.pieces {
			p.env.sourceHolder().Persist(ctx, func() error { return p.pack(ctx, piece) })
		}
	})
	if size > maxDraftBytes {
		// The next batch may be as large, and is not made while this one is in memory.
		<-d.packed
	}
	return nil
}

// flush waits until all that was added is committed. It fails only if ctx ends.
func (p *packer) flush(ctx context.Context) error {
	if err := p.budget.Acquire(ctx, maxDraftBytes); err != nil {
		return err
	}
	p.budget.Release(maxDraftBytes)
	return nil
}

// pack runs the stages on a piece, and writes its body.
func (p *packer) pack(ctx context.Context, of *piece) error {
	e := p.env
	head := e.Link.Head(packet.Data, e.task, e.pipeline.Priority, nil)
	head.Origin, head.Before = e.origin, e.pipeline.Stages()
	kept := &store.Packet{Event: head.Event, Origin: head.Origin, Created: head.Created, Stages: head.Before}
	if kept.Stages.Encrypted() {
		kept.DataKey = make([]byte, packet.DataKeySize)
		if _, err := rand.Read(kept.DataKey); err != nil {
			return err
		}
	}
	var watch monitor.Stopwatch
	body, err := blocks.Wire(&watch, of.data, slices.All(kept.Stages), func(i int, input service.Data) (service.Data, error) {
		key, aad, err := head.StageKey(i, kept.DataKey)
		if err != nil {
			return service.Data{}, err
		}
		return p.stages[i].Encode(ctx, input, key, aad)
	})
	if err != nil {
		return err
	}
	defer body.Release()
	head.Body = packet.Describe(body.Bytes)
	kept.Body = head.Body
	// The header signs for the body by its digest, so that need not be copied behind it.
	header, err := e.Link.Sign(nil, &packet.Packet{Head: head, Recipients: []packet.Recipient{}})
	if err != nil {
		return err
	}
	if err := e.Store.WriteBody(kept.Event, header, body.Bytes); err != nil {
		e.Store.RemoveBody(kept.Event)
		return fmt.Errorf("outbox: %w", err)
	}
	of.packet = kept
	of.steps = append(of.steps, watch.Steps...)
	return nil
}

// run commits drafts in order. Those that are packed together share a transaction.
func (p *packer) run(ctx context.Context) {
	hold := p.env.sourceHolder()
	var waiting []*draft
	for {
		if len(waiting) == 0 {
			select {
			case d := <-p.drafts:
				waiting = append(waiting, d)
			case <-ctx.Done():
				return
			}
		}
		<-waiting[0].packed
		for len(p.drafts) > 0 {
			waiting = append(waiting, <-p.drafts)
		}
		ready := 0
		for ready < len(waiting) && waiting[ready].isPacked() {
			ready++
		}
		// Only now is it sure that no draft was given up by the task's stopping.
		if ctx.Err() != nil || !hold.Persist(ctx, func() error { return p.commit(waiting[:ready]) }) {
			return
		}
		for _, d := range waiting[:ready] {
			p.budget.Release(d.weight)
		}
		waiting = waiting[ready:]
	}
}

func (p *packer) commit(drafts []*draft) error {
	return p.streams.commit(drafts, func(active []*route.Stream) {
		for _, d := range drafts {
			if len(d.Ack) > 0 {
				p.env.acksSettled.Store(false)
			}
			if len(d.Ack) > 0 || len(d.Finish) > 0 || d.EndsCopy {
				p.env.askForTokens()
			}
			p.env.Quota.Committed(d.Aside)
			for _, piece := range d.pieces {
				if piece.packet.ID == 0 {
					p.env.Store.RemoveBody(piece.packet.Event)
				} else {
					p.record(d, piece, active)
				}
			}
		}
	})
}

// record counts and logs a packet that has entered the outbox. active lists the streams that are not retired.
func (p *packer) record(d *draft, of *piece, active []*route.Stream) {
	e, recipients := p.env, strings.Join(of.to, ",")
	at := monitor.Place{Task: e.task}
	if len(of.to) < len(e.Routes) {
		at.Peer = recipients
	}
	to := slices.DeleteFunc(slices.Clone(active), func(s *route.Stream) bool { return !slices.Contains(of.to, s.To) })
	e.Meters.Queued(at, to, monitor.Passage{Tally: of.tally, Steps: of.steps, AtHub: e.atHub})
	event := store.Event{
		Action: store.Queued, Task: e.task, Peer: recipients, Event: of.packet.Event, Bytes: of.packet.Body.Length,
		Items: of.tally.Items, Steps: of.steps,
	}
	if d.Advance != nil {
		event.Epoch, event.Seq = d.Advance.Epoch, d.Advance.Seq
	}
	e.Store.Log(event)
}
