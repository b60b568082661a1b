// Package send takes one source's batches to the broker, and keeps them until every
// recipient has signed.
//
// A [Task] runs three of the six parts of Liang and Lian's data listener:
//
//   - the header generator (reader, then drafter) reads the source, runs the parsers, transforms and routes, and drafts a packet for each batch;
//   - the body generator (packer) runs the wire stages, and commits the drafts to the outbox in order;
//   - the transport connector (publisher) publishes the outbox, and probes while receipts are owed.
//
// They meet in streams, which alone holds the state of the task's streams, locks it and
// stores it. Everyone else reads a [State].
package send

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/wake"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

// Options are what a task is made of. All but Routes may be shared with other tasks.
type Options struct {
	// Routes are the task's streams from this node. There is at least one.
	Routes []*route.Stream
	Blocks *blocks.Set
	Link   *link.Endpoint
	Store  *store.Store
	Holds  *monitor.Holds
	Meters *monitor.Meters
	Quota  *aside.Quota
	Log    *slog.Logger
	// Once reads the source a single time. Idle, with Once, reads it only for [Recipient.CatchUp].
	Once, Idle bool
	// Draining reports whether the node is about to stop, and so should take nothing new.
	Draining func() bool
	// Pause is the pipeline's. It may be nil.
	Pause *pausing.Switch
}

// env is what the parts of a task have in common. It never changes.
type env struct {
	Options
	task, origin string
	pipeline     *config.Pipeline
	extract      *config.Block
	// atHub is set if the task has no source, and passes on what another node has extracted.
	atHub  bool
	outbox store.Outbox
	wakeups
	// acksSettled is set while the outbox has no ack token that a pass has yet to begin on.
	acksSettled atomic.Bool
}

// wakeups are how the goroutines of a task ask each other for work.
type wakeups struct {
	// wakeReader is raised for a retry, a copy or a chore; wakePublisher when there may be
	// something to publish; and roomFreed when the outbox may have shrunk.
	wakeReader, wakePublisher, roomFreed wake.Signal
	// wakeTokens is raised with each of tokenPasses.
	wakeTokens  wake.Signal
	tokenPasses wake.Requests
}

func (w *wakeups) askForTokens() {
	w.tokenPasses.Ask()
	w.wakeTokens.Raise()
}

// sourceHolder returns a new activity whose faults hold the task's source.
func (e *env) sourceHolder() *monitor.Holder { return e.Holds.Holder(monitor.Place{Task: e.task}) }

// A Task is the sending side of one extract block at one node: a source, its outbox, and
// a stream to each recipient. Its methods are safe for concurrent use.
type Task struct {
	env       *env
	streams   *streams
	reader    *reader
	drafter   *drafter
	packer    *packer
	publisher *publisher
	tokens    *tokens
}

// NewTask loads a task's state. Nothing runs before [Task.Run].
func NewTask(opts Options) (*Task, error) {
	first := opts.Routes[0]
	e := &env{
		Options: opts, task: first.Task, origin: first.Origin, pipeline: first.Pipeline, extract: first.Extract,
		atHub: first.Origin != first.From, outbox: opts.Store.Outbox(first.Task),
		wakeups: wakeups{wakeReader: wake.NewSignal(), wakePublisher: wake.NewSignal(), roomFreed: wake.NewSignal(), wakeTokens: wake.NewSignal()},
	}
	ledger, err := opts.Blocks.Ledger(store.Place{Task: e.task})
	if err != nil {
		return nil, err
	}
	t := &Task{env: e}
	if t.streams, err = loadStreams(e); err != nil {
		return nil, err
	}
	var source *service.Instance
	if !e.atHub {
		source = opts.Blocks.Source(e.extract)
	}
	t.tokens = &tokens{env: e, source: source}
	t.publisher = &publisher{env: e, streams: t.streams}
	t.packer = newPacker(e, t.streams)
	t.drafter = newDrafter(e, t.streams, t.packer, ledger)
	t.reader = newReader(e, source, t.drafter, t.tokens)
	// An earlier run may have left tokens.
	e.askForTokens()
	return t, nil
}

// Name returns the task's name in packets and in the store.
func (t *Task) Name() string { return t.env.task }

// Retries returns the queue of the items that the task has set aside.
func (t *Task) Retries() *aside.Queue { return t.reader.retries }

// Backlog asks the source what waits at it, whatever the task is doing. A transforming hub has none to ask.
func (t *Task) Backlog(ctx context.Context) (sdk.Backlog, error) {
	if t.env.atHub {
		return sdk.Backlog{}, service.ErrNoBacklog
	}
	return t.reader.source.Backlog(ctx)
}

// Run works until ctx ends.
func (t *Task) Run(ctx context.Context) {
	var wg sync.WaitGroup
	// A fault shows when the plugin is used.
	for _, stage := range t.packer.stages {
		wg.Go(func() { _ = stage.Open(ctx) })
	}
	for _, step := range t.drafter.transforms {
		wg.Go(func() { _ = step.Open(ctx) })
	}
	for _, parser := range t.reader.parser.Parsers {
		wg.Go(func() { _ = parser.Open(ctx) })
	}
	wg.Go(func() { t.packer.run(ctx) })
	if t.drafter.awaitLock(ctx) == nil {
		wg.Go(func() { t.reader.run(ctx) })
		wg.Go(func() { t.publisher.run(ctx) })
		wg.Go(func() { t.tokens.run(ctx) })
		wg.Go(func() { t.resumeYielded(ctx) })
	}
	wg.Wait()
}

// Wait returns once a task whose context has ended writes no more to the store. Call it
// after Run has returned, and after the last [Forwarder.Forward].
func (t *Task) Wait() {
	t.packer.workers.Wait()
	t.streams.awaitWrites()
}

// Receive takes a checked receipt, whose packet is raw. ctx is that of [Task.Run]. If the
// receipt cannot be stored it is as good as lost, and a probe will bring another.
func (t *Task) Receive(ctx context.Context, from string, r delivery.Receipt, raw []byte) error {
	if upstream := t.reader.upstream; upstream != nil {
		// The origin must hear that something has changed beyond the hub.
		defer upstream.RequestReceipt()
	}
	err := t.streams.receive(ctx, from, signedReceipt{Receipt: r, raw: raw})
	if !errors.Is(err, errDiverged) {
		return err
	}
	// The broker is asked without the streams' lock, which the source's commits need.
	if t.env.Link.Brokers.HasTwin(ctx, transport.Control) {
		t.streams.yield(ctx, from)
		return nil
	}
	return t.streams.receive(ctx, from, signedReceipt{Receipt: r, raw: raw, noTwin: true})
}

// Refused takes a node's word that its files lack the stream to a recipient. The stream
// shows as held until its next receipt.
func (t *Task) Refused(ctx context.Context, by, recipient string) error {
	return t.streams.refused(ctx, by, recipient)
}

// ReadAgain has the source read once more, as in a single run or after a pause.
func (t *Task) ReadAgain() {
	t.reader.reads.Ask()
	t.env.wakeReader.Raise()
}

// Reconnected probes every stream that is owed a receipt, since the broker may have lost anything.
func (t *Task) Reconnected() { t.streams.probeOwed() }

// twinPause is the time between looks at whether a twin is still there.
const twinPause = time.Second

// resumeYielded lets the streams that have yielded go on, once their twin has gone.
func (t *Task) resumeYielded(ctx context.Context) {
	for t.streams.yielded.Wait(ctx, 0) {
		for pause.For(ctx, twinPause) {
			if !t.env.Link.Brokers.HasTwin(ctx, transport.Control) {
				t.streams.resume()
				break
			}
		}
	}
}
