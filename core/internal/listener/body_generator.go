package listener

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// Batches go through the stages side by side, up to these bounds.
const (
	draftCount = 6
	draftBytes = 16 << 20
)

// A draft is a batch on its way from the source to the outbox.
type draft struct {
	service.Emitted
	// copyFor and epoch name the stream of a fresh copy.
	copyFor  string
	epoch    uint64
	endsCopy bool

	weight int64
	// made is closed when the body is on disk, or the node stops.
	made   chan struct{}
	packet *store.Packet
	tally  tally
}

// A bodyGenerator runs the wire stages on drafts, and commits them in order.
type bodyGenerator struct {
	*outgoing
	budget  *semaphore.Weighted
	drafts  chan *draft
	workers sync.WaitGroup
}

func (o *outgoing) newBodyGenerator(ctx context.Context) *bodyGenerator {
	g := &bodyGenerator{outgoing: o, budget: semaphore.NewWeighted(draftBytes), drafts: make(chan *draft, draftCount)}
	g.workers.Go(func() { g.commitAll(ctx) })
	for _, stage := range o.stages {
		// A fault shows when the stage is used.
		g.workers.Go(func() { _ = stage.Open(ctx) })
	}
	return g
}

// stop waits for the workers, whose context must have ended.
func (g *bodyGenerator) stop() { g.workers.Wait() }

// add takes a draft. It will be committed unless the node stops first.
func (g *bodyGenerator) add(ctx context.Context, d *draft) error {
	d.weight, d.made = int64(min(max(len(d.Batch.Bytes), draftBytes/draftCount), draftBytes)), make(chan struct{})
	if err := g.budget.Acquire(ctx, d.weight); err != nil {
		return err
	}
	g.drafts <- d
	g.workers.Go(func() {
		defer close(d.made)
		defer d.Batch.Release()
		if len(d.Batch.Bytes) > 0 {
			g.node.holder(place{task: g.task}).persist(ctx, func() error { return g.make(ctx, d) })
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
func (g *bodyGenerator) make(ctx context.Context, d *draft) error {
	batch, err := sdk.ReadBatch(d.Batch.Bytes)
	if err != nil {
		return fmt.Errorf("extract: %w", err)
	}
	n := g.node
	head := n.head(packet.Data, g.streams[0].route, nil)
	head.Before = g.pipeline.Stages()
	p := &store.Packet{Event: head.Event, Origin: head.Origin, Created: head.Created, Stages: head.Before}
	if p.Stages.Encrypted() {
		p.DataKey = make([]byte, packet.DataKeySize)
		if _, err := rand.Read(p.DataKey); err != nil {
			return err
		}
	}
	body, err := runStages(d.Batch, slices.All(p.Stages), func(i int, input service.Data) (service.Data, error) {
		key, aad, err := head.StageKey(i, p.DataKey)
		if err != nil {
			return service.Data{}, err
		}
		return g.stages[i].Encode(ctx, input, key, aad)
	})
	if err != nil {
		return err
	}
	defer body.Release()
	head.Body = packet.Describe(body.Bytes)
	p.Body = head.Body
	file, err := (&packet.Packet{Head: head, Recipients: []packet.Recipient{}, Content: body.Bytes}).Seal(buffer.Get(), n.Self.Signing)
	if err != nil {
		return err
	}
	defer buffer.Put(file)
	if err := n.Store.WriteBody(p.Event, file); err != nil {
		n.Store.RemoveBody(p.Event)
		return fmt.Errorf("outbox: %w", err)
	}
	d.packet, d.tally = p, tallyOf(batch)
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
	var batches []store.Batch
	var kept []*draft
	for _, d := range drafts {
		if b, ok := d.address(next); ok {
			batches, kept = append(batches, b), append(kept, d)
		} else if d.packet != nil {
			g.node.Store.RemoveBody(d.packet.Event)
		}
	}
	if err := g.outbox.Commit(batches, next); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	for i, s := range g.streams {
		s.OutStream = *next[i]
	}
	for _, d := range kept {
		if len(d.Ack) > 0 || len(d.Finish) > 0 || d.endsCopy {
			g.tokens.wake()
		}
		if d.packet != nil {
			g.node.progress.add(place{task: g.task}, d.tally)
			g.node.Store.Log(store.Event{Action: store.Queued, Task: g.task, Peer: d.copyFor, Event: d.packet.Event, Bytes: d.packet.Body.Length})
		}
	}
	g.publishable.raise()
	return nil
}

// address chooses a draft's streams. ok is false for part of a copy that a
// later epoch has overtaken.
func (d *draft) address(streams []*store.OutStream) (b store.Batch, ok bool) {
	if d.copyFor == "" {
		return store.Batch{Packet: d.packet, To: streams, State: d.State, Ack: d.Ack, Finish: d.Finish}, true
	}
	for _, s := range streams {
		if s.Recipient == d.copyFor && s.Epoch == d.epoch {
			return store.Batch{Packet: d.packet, To: []*store.OutStream{s}, Copy: true, Cursor: d.Cursor, EndsCopy: d.endsCopy}, true
		}
	}
	return b, false
}
