package listener

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// A target is a pipeline's plugins at a loading node, which its streams share.
type target struct {
	node     *Node
	pipeline *config.Pipeline
	sinks    []*sink

	mu       sync.Mutex
	decoders map[packet.Stage]*service.Instance
}

type sink struct {
	block *config.Block
	// mu keeps one stream's error from closing the instance under another.
	mu sync.Mutex
	*service.Instance
}

func (n *Node) newTarget(p *config.Pipeline) *target {
	t := &target{node: n, pipeline: p, decoders: map[packet.Stage]*service.Instance{}}
	origins := slices.DeleteFunc(p.Senders(), func(from string) bool { return !slices.Contains(p.Recipients(from), n.name) })
	for _, b := range p.Loads {
		if slices.Contains(b.At, n.name) {
			spec := n.spec(p, b)
			spec.DataDir, spec.Origins = n.dataDir(p, b), origins
			t.sinks = append(t.sinks, &sink{block: b, Instance: n.instance(spec)})
		}
	}
	return t
}

// warm opens the plugins that the first packet will need. A fault shows then.
func (t *target) warm(ctx context.Context) {
	var wg sync.WaitGroup
	for _, stage := range t.pipeline.Stages() {
		wg.Go(func() { _ = t.decoder(stage).Open(ctx) })
	}
	for _, s := range t.sinks {
		wg.Go(func() { _ = s.Open(ctx) })
	}
	wg.Wait()
}

// apply is the application connector: it gives each packet in turn to the
// sinks, stores the position, and only then lets a receipt sign for it.
func (in *incoming) apply(ctx context.Context) {
	hold := in.node.holder(in.at)
	for ctx.Err() == nil {
		p, ok := in.first(ctx)
		if !ok {
			in.applicable.wait(ctx, 0)
			continue
		}
		<-p.Value.parsed
		w := &writing{incoming: in, Packet: p}
		var lost error
		done := hold.persist(ctx, func() error {
			err := w.try(ctx)
			if errors.Is(err, sdk.ErrLost) {
				lost, err = err, nil
			} else if err != nil && ctx.Err() == nil {
				in.hold(err, w.tries)
			}
			return err
		})
		if done {
			in.conclude(w, lost)
		}
	}
}

func (in *incoming) first(ctx context.Context) (p delivery.Packet[*arrival], ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.parseAhead(ctx)
	if queue := in.state.Queue(); len(queue) > 0 && queue[0].Value.parsed != nil {
		return queue[0], true
	}
	return p, false
}

// hold tells the sender of a fault that has outlasted a plugin's restart.
func (in *incoming) hold(why error, tries int) {
	const triesBeforeTelling = 3
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.held = true; tries >= triesBeforeTelling && in.state.Receipt().Reason != why.Error() {
		in.state.Hold(why.Error())
		in.owe()
	}
}

// A writing is one packet's progress through the sinks, kept across tries.
type writing struct {
	*incoming
	delivery.Packet[*arrival]
	tries int
	// written counts the sinks that have the batch.
	written int
	aside   []store.Aside
	tally   tally
}

func (w *writing) try(ctx context.Context) error {
	a, s := w.Value, w.route
	if w.tries++; a.err != nil && w.tries > 1 {
		a.batch, a.err = w.parse(ctx, a)
	}
	if a.err != nil {
		return a.err
	}
	batch, err := sdk.ReadBatch(a.batch.Bytes)
	if err != nil {
		return fmt.Errorf("protocol %q: %w", a.Before[0].Code, err)
	}
	w.tally = tallyOf(batch)
	mark := sdk.Mark{Stream: s.Name(), Epoch: w.Epoch, Seq: w.Seq, Replay: w.Replay}
	for ; w.written < len(w.target.sinks); w.written++ {
		sink := w.target.sinks[w.written]
		sink.mu.Lock()
		aside, err := sink.Write(ctx, mark, a.Origin, a.batch)
		sink.mu.Unlock()
		if errors.Is(err, sdk.ErrBad) {
			w.aside = append(w.aside, store.Aside{Event: a.Event, Block: sink.block.Name, Reason: err.Error(), Batch: a.batch.Bytes})
		} else if err != nil {
			return fmt.Errorf("load %q: %w", sink.block.Name, err)
		}
		for _, item := range aside {
			w.aside = append(w.aside, store.Aside{Event: a.Event, Block: sink.block.Name, Reason: item.Reason, Batch: item.Batch})
		}
	}
	return w.node.Store.Advance(s.Task, s.From, delivery.Position{Epoch: w.Epoch, Seq: w.Seq, Digest: w.Digest}, w.aside)
}

// conclude takes a packet off the queue: applied, or with lost its epoch given up.
func (in *incoming) conclude(w *writing, lost error) {
	n, a := in.node, w.Value
	in.mu.Lock()
	defer in.mu.Unlock()
	if lost != nil {
		for _, p := range in.state.Queue() {
			if p.Epoch == w.Epoch {
				in.discard(p.Value)
			}
		}
		in.state.Lose(lost.Error())
	} else {
		in.state.Applied(len(w.aside))
		a.ack()
		a.batch.Release()
		n.progress.add(in.at, w.tally)
		n.progress.setAside(in.route, uint64(len(w.aside)), false)
		n.Store.Log(store.Event{Action: store.Applied, Task: in.at.task, Peer: in.at.peer, Event: a.Event, Seq: w.Seq, Bytes: w.Size})
		for _, item := range w.aside {
			n.Log.Warn("set aside", "task", in.at.task, "from", in.at.peer, "reason", item.Reason)
		}
	}
	in.stuck, in.held, in.stalled = 0, false, false
	in.measure()
	in.owe()
	in.unsettled.raise()
}
