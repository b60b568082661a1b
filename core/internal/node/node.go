// Package node runs nodes. It has the six parts of Liang and Lian's data
// listener, each in a file of its name.
//
// To send, the header generator reads a source, the body generator runs the wire
// stages and commits to the outbox, and the transport connector publishes. To
// receive, the header parser checks a packet, the body parser undoes its stages,
// and the application connector gives it to the sinks.
package node

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// Options are what a node is made of. The caller closes the store and the
// service manager once the node has stopped.
type Options struct {
	// These five come from the files, and are all that [Node.Reload] takes.
	Config *config.Config
	Plan   *config.Plan
	Routes *route.Table
	Ring   *identity.Ring
	Self   *identity.Self

	Store     *store.Store
	Services  *service.Manager
	Transport transport.Transport
	// Links holds, for each trusted hub on another broker, a way to that broker.
	Links map[string]transport.Transport
	// Loopback, if set, carries the streams from the node to itself.
	Loopback transport.Transport
	// Once makes each source read a single time.
	Once bool
	// Idle, with Once, reads no source unless a request needs it.
	Idle bool
	// RelayOnly leaves the node's own streams to another process.
	RelayOnly bool
	Log       *slog.Logger
}

// A Node sends, relays and receives the streams that touch one site.
type Node struct {
	name       string
	store      *store.Store
	services   *service.Manager
	transport  transport.Transport
	links      map[string]transport.Transport
	once, idle bool
	relayOnly  bool
	log        *slog.Logger
	// loopback carries the streams from this node to itself.
	loopback transport.Transport
	// neighbours names the nodes of this process, itself among them.
	neighbours []string

	current atomic.Pointer[view]
	reloads chan reload
	// draining is set once the node has been asked to stop.
	draining atomic.Bool

	relay            *relay
	requests         requests
	answers          answers
	gate             *gate
	holds            holds
	progress         progress
	meters           *meters
	refusals, asides burst
	// asideCount is never less than the items that are set aside.
	asideCount atomic.Int64
	// altering is held while every task's streams are locked, or a reload reads them.
	altering sync.Mutex
}

// New loads a node's state. Nothing runs before [Run].
func New(opts Options) (*Node, error) {
	n := &Node{
		name: opts.Plan.Node.Name, store: opts.Store, services: opts.Services, transport: opts.Transport, links: opts.Links,
		once: opts.Once, idle: opts.Idle, relayOnly: opts.RelayOnly, gate: newGate(), meters: newMeters(), reloads: make(chan reload),
	}
	if n.loopback = opts.Loopback; n.loopback == nil {
		n.loopback = &embedded.Transport{}
	}
	n.log, n.relay = opts.Log.With("node", n.name), &relay{node: n}
	if err := errors.Join(os.RemoveAll(n.scratch("")), n.countAside(), n.adopt(opts, nil)); err != nil {
		return nil, err
	}
	n.reportRollbacks()
	return n, n.pollRetries()
}

// Name returns the node's name.
func (n *Node) Name() string { return n.name }

func (n *Node) view() *view { return n.current.Load() }

// via returns the transport on which this node publishes for a stream.
func (n *Node) via(s *route.Stream) transport.Transport {
	if s.From == s.To {
		return n.loopback
	}
	return n.transport
}

// head starts the header of a packet from this node.
func (n *Node) head(kind packet.Kind, task string, priority int, to []packet.Recipient) packet.Head {
	v := n.view()
	h := packet.Head{
		Kind: kind, Event: packet.NewEvent(), Task: task, Priority: priority,
		Created: time.Now().UTC().Truncate(time.Microsecond), Origin: n.name, Signer: n.name,
		From: v.plan.Node.Domain, Body: packet.Describe(nil),
	}
	for i, r := range to {
		if node := v.config.Node(r.Node); node != nil && i == 0 {
			h.To = node.Domain
		} else if node == nil || node.Domain != h.To {
			h.To = "*"
		}
	}
	return h
}

// run returns once ctx has ended and all of the node's work has stopped.
func (n *Node) run(ctx context.Context) {
	var wg sync.WaitGroup
	consumed := 0
	for next := time.Now(); ctx.Err() == nil; {
		v := n.view()
		n.lock(v)
		for _, p := range v.parts {
			p.start(ctx)
		}
		for ; consumed < len(v.feeds); consumed++ {
			f := v.feeds[consumed]
			wg.Go(func() { n.consume(ctx, f) })
		}
		n.serve(ctx, &wg)
		select {
		case r := <-n.reloads:
			r.done <- n.reload(r.Options)
		case <-time.After(time.Until(next.Add(time.Second))):
			next = time.Now()
			n.report()
			n.tendAside()
			n.announceDoubts()
		case <-ctx.Done():
		}
	}
	for _, t := range n.transports() {
		wg.Go(t.Close)
	}
	for _, p := range n.view().parts {
		wg.Go(p.stop)
	}
	wg.Wait()
	n.report()
}

// transports lists the ways to brokers, the node's own first.
func (n *Node) transports() []transport.Transport {
	all := []transport.Transport{n.transport}
	for _, link := range n.links {
		all = append(all, link)
	}
	return all
}

func (n *Node) report() {
	n.progress.report(n.log)
	if err := n.store.FlushLog(); err != nil {
		n.log.Warn("events are missing from the task log", "cause", err)
	}
}
