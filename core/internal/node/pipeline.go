package node

import (
	"context"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/receive"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// A pipeline is one pipeline's streams and plugins at a node. It starts and stops as a whole.
type pipeline struct {
	config *config.Pipeline
	// digest stands for all that the files say of its work here.
	digest string
	blocks *blocks.Set
	holds  *monitor.Holds
	pause  pausing.Switch
	// idle is set if it does only what a command asks.
	idle bool

	tasks   []outbound
	streams []inbound
	// target is nil if the pipeline only sends here.
	target *receive.Target

	started bool
	// life ends when the pipeline is told to stop.
	life    context.Context //nolint:containedctx // Work that others start for the pipeline must end with it.
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// newPipeline loads the state of a pipeline's streams.
func newPipeline(e *env, files *link.Files, c *config.Pipeline, digest string) (*pipeline, error) {
	p := &pipeline{config: c, digest: digest, idle: e.idle && c.ID != e.awaited}
	pauses, err := e.store.Pauses().All()
	if err != nil {
		return nil, err
	}
	p.pause.Set(!pauses[c.ID].IsZero())
	p.life, p.cancel = context.WithCancel(context.Background())
	p.blocks = blocks.NewSet(blocks.Options{
		Plan: files.Plan, Pipeline: c, Store: e.store, Services: e.services, Log: e.log, Once: e.once, AskHealing: p.askHealing,
	})
	p.holds = &monitor.Holds{Node: e.name, Log: e.log, Store: e.store, Stopped: p.life.Done(), Draining: e.draining.Load}
	sent := map[string][]*route.Stream{}
	for _, s := range files.Routes.Streams {
		if s.Pipeline != c {
			continue
		}
		if s.From == e.name {
			sent[s.Task] = append(sent[s.Task], s)
		}
		if s.To == e.name {
			if err := p.addStream(e, files.Routes, s); err != nil {
				return nil, err
			}
		}
	}
	for _, routes := range sent {
		if err := p.addTask(e, routes); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *pipeline) addStream(e *env, routes *route.Table, r *route.Stream) error {
	if p.target == nil {
		p.target = receive.NewTarget(receive.Options{
			Blocks: p.blocks, Link: e.link, Store: e.store, Holds: p.holds, Meters: e.meters, Quota: e.quota, Retries: e.retries,
			Log: e.log, Idle: p.idle, Pause: &p.pause,
		})
	}
	sharedLane := slices.ContainsFunc(routes.Streams, func(other *route.Stream) bool {
		return other != r && other.To == r.To && other.Lane() == r.Lane()
	})
	s, err := receive.NewStream(p.target, r, sharedLane)
	if err != nil {
		return err
	}
	opts := verify.ResponderOptions{
		Route: r, Via: e.link, Scratch: e.scratch(), Doubts: p.blocks.Doubts,
		SharesTable: func(load *config.Block, table string, several bool) bool {
			return p.sharesTable(e.view.Load().pipelines, load, table, several)
		},
		CatchUp: func(ctx context.Context) error { return e.view.Load().catchUpTwoWay(ctx, r.From) },
	}
	if r.Onward == "" {
		opts.Loads = p.target.Loads()
	}
	takeQuestions(e, s, &opts)
	p.streams = append(p.streams, inbound{Stream: s, life: p.life, responder: verify.NewResponder(opts)})
	return nil
}

// addTask comes after every addStream, since a transforming hub's task reads one of those.
func (p *pipeline) addTask(e *env, routes []*route.Stream) error {
	t, err := send.NewTask(send.Options{
		Routes: routes, Blocks: p.blocks, Link: e.link, Store: e.store, Holds: p.holds, Meters: e.meters, Quota: e.quota, Log: e.log,
		Once: e.once, Idle: p.idle, Draining: e.draining.Load, Pause: &p.pause,
	})
	if err != nil {
		return err
	}
	for _, in := range p.streams {
		if in.Route().Onward == t.Name() {
			in.ForwardTo(t.Follow(in.Stream))
		}
	}
	out := outbound{Task: t, life: p.life, blocks: p.blocks}
	if t.To(routes[0].To).HasSource() {
		out.source = newSource(e, p, t, routes)
	}
	p.tasks = append(p.tasks, out)
	return nil
}

// setPaused pauses or resumes the running pipeline.
func (p *pipeline) setPaused(paused bool) {
	p.pause.Set(paused)
	for _, t := range p.tasks {
		t.ReadAgain()
	}
}

// writes counts the batches that the pipeline's loads have taken here.
func (p *pipeline) writes() (total int64) {
	for _, in := range p.streams {
		total += in.State().Writes
	}
	return total
}

// start runs the pipeline, unless it has been, until ctx ends or it is stopped.
func (p *pipeline) start(ctx context.Context) {
	if p.started {
		return
	}
	p.started = true
	unlink := context.AfterFunc(ctx, p.cancel)
	context.AfterFunc(p.life, func() { unlink() })
	for _, t := range p.tasks {
		p.running.Go(func() { t.Run(p.life) })
	}
	for _, s := range p.sources() {
		s.start(p.life, &p.running)
	}
	for _, in := range p.streams {
		p.running.Go(func() { in.Run(p.life) })
		p.running.Go(func() { in.responder.Run(p.life) })
	}
	if p.target != nil {
		p.running.Go(func() { p.target.Warm(p.life) })
	}
}

// stop returns once the pipeline's work has ended, and it writes no more to the store.
func (p *pipeline) stop() {
	p.cancel()
	p.running.Wait()
	for _, t := range p.tasks {
		t.Wait()
	}
	p.holds.Clear()
	p.blocks.Close()
}
