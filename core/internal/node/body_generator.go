package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// Batches go through the stages side by side, up to these bounds.
const (
	draftCount = 6
	draftBytes = 16 << 20
)

// A bodyGenerator runs the wire stages on drafts, and commits them in order.
type bodyGenerator struct {
	*outgoing
	budget  *semaphore.Weighted
	drafts  chan *draft
	workers sync.WaitGroup
}

func (o *outgoing) newBodyGenerator() *bodyGenerator {
	return &bodyGenerator{outgoing: o, budget: semaphore.NewWeighted(draftBytes), drafts: make(chan *draft, draftCount)}
}

// add takes a draft, and its pieces. It will be committed unless the node stops first.
func (g *bodyGenerator) add(ctx context.Context, d *draft) error {
	size := 0
	for _, p := range d.pieces {
		size += len(p.data.Bytes)
	}
	d.weight, d.made = int64(min(max(size, draftBytes/draftCount), draftBytes)), make(chan struct{})
	if err := g.budget.Acquire(ctx, d.weight); err != nil {
		return err
	}
	g.drafts <- d
	g.workers.Go(func() {
		defer close(d.made)
		defer d.release()
		for _, p := range d.pieces {
			g.node.holder(place{task: g.task}).persist(ctx, func() error { return g.make(ctx, p) })
		}
	})
	return nil
}

// flush waits until all that was added is committed.
func (g *bodyGenerator) flush(ctx context.Context) bool {
	if g.budget.Acquire(ctx, draftBytes) != nil {
		return false
	}
	g.budget.Release(draftBytes)
	return true
}

// make runs the stages, and writes the body.
func (g *bodyGenerator) make(ctx context.Context, of *piece) error {
	n := g.node
	head := n.head(packet.Data, g.task, g.pipeline.Priority, nil)
	head.Origin, head.Before = g.origin, g.pipeline.Stages()
	p := &store.Packet{Event: head.Event, Origin: head.Origin, Created: head.Created, Stages: head.Before}
	if p.Stages.Encrypted() {
		p.DataKey = make([]byte, packet.DataKeySize)
		if _, err := rand.Read(p.DataKey); err != nil {
			return err
		}
	}
	var watch stopwatch
	body, err := runStages(of.data, slices.All(p.Stages), func(i int, input service.Data) (service.Data, error) {
		key, aad, err := head.StageKey(i, p.DataKey)
		if err != nil {
			return service.Data{}, err
		}
		return watch.timed(p.Stages[i].Kind, p.Stages[i].Code)(g.stages[i].Encode(ctx, input, key, aad))
	})
	if err != nil {
		return err
	}
	defer body.Release()
	head.Body = packet.Describe(body.Bytes)
	p.Body = head.Body
	file, err := (&packet.Packet{Head: head, Recipients: []packet.Recipient{}, Content: body.Bytes}).Seal(buffer.Get(), n.view().self.Signing)
	if err != nil {
		return err
	}
	defer buffer.Put(file)
	if err := n.store.WriteBody(p.Event, file); err != nil {
		n.store.RemoveBody(p.Event)
		return fmt.Errorf("outbox: %w", err)
	}
	of.packet, of.watch.steps = p, append(of.watch.steps, watch.steps...)
	return nil
}

// runStages passes data through stages, of which there is at least one. It
// releases what lies between them, but not its input.
func runStages(data service.Data, stages iter.Seq2[int, packet.Stage], run func(int, service.Data) (service.Data, error)) (service.Data, error) {
	var between service.Data
	for i, stage := range stages {
		var err error
		data, err = run(i, data)
		if between.Release(); err != nil {
			return service.Data{}, fmt.Errorf("%s %q: %w", stage.Kind, stage.Code, err)
		}
		between = data
	}
	return data, nil
}

// commitAll commits drafts in order. Those ready together share a transaction.
func (g *bodyGenerator) commitAll(ctx context.Context) {
	hold := g.node.holder(place{task: g.task})
	var waiting []*draft
	for {
		if len(waiting) == 0 {
			select {
			case d := <-g.drafts:
				waiting = append(waiting, d)
			case <-ctx.Done():
				return
			}
		}
		<-waiting[0].made
		for len(g.drafts) > 0 {
			waiting = append(waiting, <-g.drafts)
		}
		ready := 0
		for ready < len(waiting) && closed(waiting[ready].made) {
			ready++
		}
		// Only now is it sure that no draft was closed by the node's stopping.
		if ctx.Err() != nil || !hold.persist(ctx, func() error { return g.commit(waiting[:ready]) }) {
			return
		}
		for _, d := range waiting[:ready] {
			g.budget.Release(d.weight)
		}
		waiting = waiting[ready:]
	}
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (g *bodyGenerator) commit(drafts []*draft) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := make([]*store.OutStream, len(g.streams))
	for i, s := range g.streams {
		next[i] = new(s.OutStream)
	}
	batches := make([]store.Batch, len(drafts))
	for i, d := range drafts {
		batches[i] = d.address(next)
	}
	if err := g.outbox.Commit(batches, next); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	for i, s := range g.streams {
		s.OutStream = *next[i]
	}
	for _, d := range drafts {
		if len(d.Ack) > 0 || len(d.Finish) > 0 || d.EndsCopy {
			g.tokens.wake()
		}
		g.node.logAside(d.Aside)
		for _, p := range d.pieces {
			if p.packet.ID == 0 {
				g.node.store.RemoveBody(p.packet.Event)
			} else {
				g.noteQueued(d, p)
			}
		}
	}
	g.publishable.raise()
	return nil
}

func (g *bodyGenerator) noteQueued(d *draft, p *piece) {
	at, verb := place{task: g.task}, "extracted"
	if len(p.to) < len(g.streams) {
		at.peer = strings.Join(p.to, ",")
	}
	if g.source == nil {
		verb = "transformed"
	}
	g.node.progress.add(at, verb, p.tally)
	g.recordQueued(d, p)
}
