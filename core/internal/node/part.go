package node

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

// A part is one pipeline's streams and plugins at a node. It starts and stops as a whole.
type part struct {
	node     *Node
	plan     *config.Plan
	pipeline *config.Pipeline
	digest   string

	outgoing []*outgoing
	incoming []*incoming
	// target is nil if the part only sends.
	target *target
	// blocks holds the instances that streams share.
	blocks map[*config.Block]*service.Instance

	started bool
	// life ends when the part is told to stop.
	life    context.Context //nolint:containedctx // Work that others start for the part must end with it.
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	instances []*service.Instance
}

func (n *Node) newPart(plan *config.Plan, p *config.Pipeline, digest string) *part {
	life, cancel := context.WithCancel(context.Background())
	return &part{node: n, plan: plan, pipeline: p, digest: digest, blocks: map[*config.Block]*service.Instance{}, life: life, cancel: cancel}
}

// assemble loads the state of the part's streams.
func (p *part) assemble(routes *route.Table) error {
	name, sent := p.node.name, map[string][]*route.Stream{}
	for _, s := range routes.Streams {
		if s.Pipeline == p.pipeline && s.From == name {
			sent[s.Task] = append(sent[s.Task], s)
		}
		if s.Pipeline != p.pipeline || s.To != name {
			continue
		}
		if p.target == nil {
			p.target = p.newTarget()
		}
		in, err := p.newIncoming(s)
		if err != nil {
			return err
		}
		in.shared = slices.ContainsFunc(routes.Streams, func(other *route.Stream) bool { return other != s && other.To == name && other.Lane() == s.Lane() })
		p.incoming = append(p.incoming, in)
	}
	for task, streams := range sent {
		o, err := p.newOutgoing(streams)
		if err != nil {
			return err
		}
		for _, in := range p.incoming {
			if in.route.Onward == task {
				in.onward, o.upstream = o, in
			}
		}
		p.outgoing = append(p.outgoing, o)
	}
	return nil
}

// start runs the part, unless it has been, until ctx ends or it is stopped.
func (p *part) start(ctx context.Context) {
	if p.started {
		return
	}
	p.started = true
	unlink := context.AfterFunc(ctx, p.cancel)
	context.AfterFunc(p.life, func() { unlink() })
	for _, o := range p.outgoing {
		p.running.Go(func() { o.run(p.life) })
	}
	for _, in := range p.incoming {
		p.running.Go(func() { in.run(p.life) })
	}
	if p.target != nil {
		p.running.Go(func() { p.target.warm(p.life) })
	}
}

// stop returns once the part's work has ended, and it writes no more to the store.
func (p *part) stop() {
	p.cancel()
	p.running.Wait()
	for _, o := range p.outgoing {
		o.bodies.workers.Wait()
		// A receipt that is being stored finishes first; later ones are ignored.
		o.mu.Lock()
		p.node.holds.forget(o.task)
		o.mu.Unlock()
	}
	for _, in := range p.incoming {
		p.node.holds.forget(in.at.task)
	}
	var closing sync.WaitGroup
	for _, in := range p.instances {
		closing.Go(in.Close)
	}
	closing.Wait()
}

// abandon lets go of the packets that a stopped part had taken. Its successor asks for them again.
func (p *part) abandon() {
	for _, in := range p.incoming {
		in.mu.Lock()
		in.stalled, in.abandoned = true, true
		for _, queued := range in.state.Queue() {
			queued.Value.ack()
			queued.Value.batch.Release()
		}
		in.mu.Unlock()
	}
}

// instance makes a plugin instance that is closed when the part stops.
func (p *part) instance(spec service.Spec) *service.Instance {
	spec.Node, spec.Pipeline, spec.Once = p.node.name, p.pipeline.ID, p.node.once
	in := p.node.services.Instance(spec)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.instances = append(p.instances, in)
	return in
}

// spec describes a block that this node runs.
func (p *part) spec(b *config.Block) service.Spec {
	return service.Spec{
		Kind: b.Kind, Code: b.Plugin, Settings: p.plan.Settings[b], Block: b.Name, Batch: p.pipeline.Batch, Versioned: p.pipeline.Versioned,
		Report: p.doubts(b).Report,
	}
}

// doubts returns the keeper of a block's doubts at this node.
func (p *part) doubts(b *config.Block) doubt.Keeper {
	return doubt.NewKeeper(p.node.store, p.node.log, p.pipeline, b)
}

func (p *part) dataDir(b *config.Block) string {
	return filepath.Join(p.node.store.Dir(), "data", p.pipeline.ID, string(b.Kind), b.Name)
}

func (p *part) source(b *config.Block) *service.Instance {
	spec := p.spec(b)
	spec.DataDir, spec.State = p.dataDir(b), p.node.store.Outbox(p.pipeline.Task(b)).State
	return p.instance(spec)
}

func (p *part) sink(b *config.Block) *service.Instance {
	spec := p.spec(b)
	spec.DataDir, spec.Origins = p.dataDir(b), p.pipeline.Origins(p.node.name)
	return p.instance(spec)
}

// shared returns the one instance of a block that any stream may use.
func (p *part) shared(b *config.Block) *service.Instance {
	if p.blocks[b] == nil {
		p.blocks[b] = p.instance(p.spec(b))
	}
	return p.blocks[b]
}

func (p *part) chain(blocks []*config.Block) transform.Chain {
	var chain transform.Chain
	for i, b := range blocks {
		chain = append(chain, transform.Step{Stage: aside.NewStage(b.Kind, b.Name, i), Instance: p.shared(b)})
	}
	return chain
}

func (p *part) newLedger(at store.Place) (*aside.Ledger, error) {
	return aside.NewLedger(p.node.store, at, aside.Hint{Key: p.pipeline.Key, OneTable: p.pipeline.OneTable})
}
