// Package receive applies the packets of one stream in order, and signs for them.
//
// A [Stream] runs the last two of the six parts of Liang and Lian's data listener:
//
//   - the body parser (decoder) undoes the wire stages that a packet's header lists;
//   - the application connector (loader) gives each batch to the sinks, and stores the position.
//
// A signer then sends the receipt. They meet in inbox, which alone holds the stream's state
// and its lock. Everyone else reads a [State]. The streams of one pipeline share a [Target].
package receive

import (
	"context"
	"log/slog"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/wake"
	"github.com/xflow-etl/xflow/internal/pause"
)

// Options are what the streams of one pipeline at one node are made of.
type Options struct {
	Blocks  *blocks.Set
	Link    *link.Endpoint
	Store   *store.Store
	Holds   *monitor.Holds
	Meters  *monitor.Meters
	Quota   *aside.Quota
	Retries *aside.Retries
	Log     *slog.Logger
	// Idle is set in a run that does only what a command asks.
	Idle bool
	// Pause is the pipeline's. It may be nil.
	Pause *pausing.Switch
}

// Onward takes the place of the transforms and the sinks at a transforming hub.
type Onward interface {
	// Forward makes a batch durable together with its position, and sets at.Aside.
	Forward(ctx context.Context, at *store.Advance, replay bool, batch service.Data) error
	// UpstreamIdle is called each time that the stream has nothing more to apply.
	UpstreamIdle()
	// Annotate adds to a receipt how the data fares beyond the hub.
	Annotate(*delivery.Receipt)
}

// env is what the parts of a stream have in common. It does not change once the stream runs.
type env struct {
	Options
	route *route.Stream
	// onward is nil unless the node is the stream's transforming hub.
	onward Onward
	// wakeLoader is raised for a packet or a retry, wakeSigner when a receipt is owed, and
	// wakeClock when there may be something to time.
	wakeLoader, wakeSigner, wakeClock wake.Signal
}

func (e *env) place() monitor.Place {
	return monitor.Place{Task: e.route.Task, Peer: e.route.From, Inbound: true}
}

func (e *env) storePlace() store.Place { return store.Place{Task: e.route.Task, Sender: e.route.From} }

// A Stream is the receiving end of one stream. Its methods are safe for concurrent use.
type Stream struct {
	env     *env
	inbox   *inbox
	decoder *decoder
	loader  *loader
	signer  *signer
}

// NewStream loads the state of a stream that ends at target's node. sharedLane says that
// other streams come by the same queue. Nothing runs before [Stream.Run].
func NewStream(target *Target, r *route.Stream, sharedLane bool) (*Stream, error) {
	e := &env{Options: target.opts, route: r, wakeLoader: wake.NewSignal(), wakeSigner: wake.NewSignal(), wakeClock: wake.NewSignal()}
	position, items, err := e.Store.Position(r.Task, r.From)
	if err != nil {
		return nil, err
	}
	s := &Stream{env: e, decoder: &decoder{env: e, target: target}}
	s.inbox = newInbox(e, s.decoder, position, items)
	s.inbox.sharedLane = sharedLane
	if s.loader, err = newLoader(e, s.inbox, s.decoder, target, position); err != nil {
		return nil, err
	}
	s.signer = &signer{env: e, inbox: s.inbox, holding: s.loader.holding}
	return s, nil
}

// Route returns the stream's route.
func (s *Stream) Route() *route.Stream { return s.env.route }

// Retries returns the queue of the items that the stream has set aside.
func (s *Stream) Retries() *aside.Queue { return s.loader.retries }

// ForwardTo has the stream's batches go to onward. It must come before [Stream.Run].
func (s *Stream) ForwardTo(onward Onward) { s.env.onward = onward }

// Run works until ctx ends. After it has returned, the stream writes no more to the store.
func (s *Stream) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.loader.run(ctx) })
	wg.Go(func() { s.signer.run(ctx) })
	for s.env.wakeClock.Wait(ctx, 0) {
		for ticking := true; ticking; {
			ticking = pause.For(ctx, tick) && s.inbox.tick()
		}
	}
	wg.Wait()
	s.inbox.awaitOffers()
	s.decoder.workers.Wait()
}

// Offer takes a checked data packet, or a fragment of one; me is this node among its recipients.
// The stream keeps p, and changes it. ctx is that of [Stream.Run]. Unless there is an error, ack is called, now or later.
func (s *Stream) Offer(ctx context.Context, p *packet.Packet, me packet.Recipient, ack func()) error {
	return s.inbox.offer(ctx, p, me, ack)
}

// Probe takes a checked probe, which a receipt will answer.
func (s *Stream) Probe(e delivery.Entry) { s.inbox.probe(e) }

// Greet announces the stream's position, as on connecting.
func (s *Stream) Greet() { s.inbox.requestReceipt(true) }

// RequestReceipt has a receipt sent soon.
func (s *Stream) RequestReceipt() { s.inbox.requestReceipt(false) }

// AnnounceDoubts has a receipt sent if the node's doubts, of which these are the counts, have
// changed for this stream since its last.
func (s *Stream) AnnounceDoubts(counts map[store.Doubter]int) {
	if int64(s.signer.doubtsIn(counts)) != s.signer.toldDoubts.Load() {
		s.RequestReceipt()
	}
}

// Epochs returns the epoch of the next packet to apply, and the latest heard of.
func (s *Stream) Epochs() (applying, latest uint64) { return s.inbox.epochs() }

// EndEpoch asks the sender to leave an epoch, and so to send a fresh copy.
func (s *Stream) EndEpoch(epoch uint64, reason string) { s.inbox.endEpoch(epoch, reason) }

// Abandon lets go of the packets that a stopped stream had taken. Its successor asks for them again.
func (s *Stream) Abandon() { s.inbox.abandon() }
