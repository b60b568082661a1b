package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/parse"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

// An outgoing is the sending side of one task: a source, its outbox, and a
// stream to each recipient.
type outgoing struct {
	node         *Node
	part         *part
	pipeline     *config.Pipeline
	task, origin string
	outbox       store.Outbox
	// At a transforming hub source is nil, and upstream takes its place.
	source   *service.Instance
	upstream *incoming
	tokens   *tokens
	retries  *retries
	// reads is answered each time that the source has been read to its end.
	reads duty
	// chores are run by the header generator, between reads.
	chores chan func(context.Context)

	// feeding is held while batches are put through these, and on to bodies.
	feeding    sync.Mutex
	watch      stopwatch
	parser     *parse.Reader
	transforms transform.Chain
	guard      *transform.Guard
	recipients []string
	routes     map[string]transform.Chain
	ledger     *aside.Ledger
	bodies     *bodyGenerator
	stages     []*service.Instance

	// publishable wakes the transport connector, and roomy and due the header generator.
	publishable, roomy, due signal
	// yielding is raised when a stream is left to another process that runs this node.
	yielding signal

	// mu guards the streams' state, and is held while it is stored. The list itself never changes.
	mu      sync.Mutex
	streams []*outStream
}

// An outStream is the sending end of one stream. Only its route may be read
// without the task's lock.
type outStream struct {
	route *route.Stream
	store.OutStream

	// probeAt is when the next probe is due, and zero if none is.
	probeAt time.Time
	probes  retry.Backoff
	// probing is set from when a probe is asked for until it is confirmed.
	probing bool
	// retryAt delays publishing after a failure.
	retryAt time.Time
	retries retry.Backoff
	// local is held by a failure to publish, and remote by the recipient.
	local, remote *holder
	// doubts is the recipient's latest count, and doubtStands is set while this node keeps one for them.
	doubts      int
	doubtStands bool
}

func (p *part) newOutgoing(routes []*route.Stream) (*outgoing, error) {
	n, first := p.node, routes[0]
	o := &outgoing{
		node: n, part: p, pipeline: first.Pipeline, task: first.Task, origin: first.Origin, outbox: n.store.Outbox(first.Task),
		publishable: newSignal(), roomy: newSignal(), due: newSignal(), yielding: newSignal(), chores: make(chan func(context.Context), 1),
	}
	o.tokens, o.bodies, o.retries = newTokens(o), o.newBodyGenerator(), n.newRetries(store.Place{Task: o.task}, o.due)
	if !n.idle {
		o.reads.asked.Add(1)
	}
	if err := o.assemble(routes); err != nil {
		return nil, err
	}
	stored, err := o.outbox.Streams()
	if err != nil {
		return nil, err
	}
	var fresh []*store.OutStream
	for _, r := range routes {
		at := place{task: o.task, peer: r.To}
		s := &outStream{
			route: r, retries: retry.Standard(), probes: retry.Backoff{Min: time.Second, Max: 2 * time.Minute},
			local: n.holder(at), remote: n.holder(at),
		}
		if i := slices.IndexFunc(stored, func(old store.OutStream) bool { return old.Recipient == r.To }); i >= 0 {
			s.OutStream = stored[i]
		} else {
			// A recipient added later starts with a copy of what the others have had.
			s.OutStream = store.OutStream{Recipient: r.To, Sender: delivery.Sender{Epoch: store.Clock()}, Copying: len(stored) > 0}
			fresh = append(fresh, &s.OutStream)
		}
		// Only a receipt can tell that nothing waits beyond a hub.
		if s.Passing = r.Onward != "" && s.Last > 0; !s.Retired {
			s.probeNow()
		}
		o.streams = append(o.streams, s)
	}
	for _, old := range stored {
		if o.stream(old.Recipient) == nil && (old.Signed < old.Last || old.Copying) {
			n.log.Warn("a node that is no longer a recipient is still waited for, so the source deletes and archives nothing; xflow retire gives it up", "task", o.task, "peer", old.Recipient, "packets", old.Last-old.Signed)
		}
	}
	o.guard = o.newTableGuard()
	if err := o.recallDoubts(stored); err != nil {
		return nil, err
	}
	if len(fresh) > 0 {
		err = o.outbox.Save(fresh...)
	}
	return o, err
}

// assemble makes the task's plugins.
func (o *outgoing) assemble(routes []*route.Stream) (err error) {
	part, p, flow := o.part, o.pipeline, o.pipeline.Flows[o.origin]
	if o.ledger, err = part.newLedger(o.retries.place); err != nil {
		return err
	}
	o.parser = &parse.Reader{Task: o.task, Origin: o.origin, Outbox: o.outbox, Ledger: o.ledger, Limits: p.Batch}
	if o.transforms = part.chain(flow.AtHub); o.origin == o.node.name {
		o.source, o.transforms = part.source(routes[0].Extract), part.chain(flow.AtSender)
		for _, b := range p.Parses {
			o.parser.Parsers = append(o.parser.Parsers, parse.Parser{Stage: aside.NewStage(b.Kind, b.Name, 0), Pattern: b.Pattern, Instance: part.shared(b)})
		}
	}
	o.routes = map[string]transform.Chain{}
	for _, r := range routes {
		if o.recipients = append(o.recipients, r.To); p.Routes[r.To] != nil && r.Onward == "" {
			o.routes[r.To] = transform.Chain{{Stage: aside.NewStage(aside.KindRoute, r.To, len(o.transforms)), Instance: part.shared(p.Routes[r.To])}}
		}
	}
	for _, b := range p.Wire {
		o.stages = append(o.stages, part.instance(part.spec(b)))
	}
	return nil
}

func (o *outgoing) run(ctx context.Context) {
	var wg sync.WaitGroup
	// A fault shows when the plugin is used.
	for _, stage := range o.stages {
		wg.Go(func() { _ = stage.Open(ctx) })
	}
	for _, step := range o.transforms {
		wg.Go(func() { _ = step.Open(ctx) })
	}
	wg.Go(func() { o.bodies.commitAll(ctx) })
	if o.awaitLock(ctx) == nil {
		wg.Go(func() { o.generate(ctx) })
		wg.Go(func() { o.connect(ctx) })
		wg.Go(func() { o.tokens.run(ctx) })
		wg.Go(func() { o.resumeYielded(ctx) })
	}
	wg.Wait()
}

// stream finds a recipient's stream, or returns nil. It needs no lock.
func (o *outgoing) stream(recipient string) *outStream {
	for _, s := range o.streams {
		if s.route.To == recipient {
			return s
		}
	}
	return nil
}

func (s *outStream) probeNow() { s.probeAt, s.probing = time.Now(), true }

// reconnected probes every stream, since the broker may have lost anything.
func (o *outgoing) reconnected() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.Owed() {
			s.probeNow()
		}
	}
	o.publishable.raise()
}
