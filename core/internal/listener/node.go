// Package listener runs nodes. It has the six parts of Liang and Lian's data
// listener, each in a file of its name.
//
// To send, the header generator reads a source, the body generator runs the wire
// stages and commits to the outbox, and the transport connector publishes. To
// receive, the header parser checks a packet, the body parser undoes its stages,
// and the application connector gives it to the sinks.
package listener

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// Options are what a node is made of. The caller closes the store and the
// service manager once the node has stopped.
type Options struct {
	Config    *config.Config
	Plan      *config.Plan
	Routes    *route.Table
	Ring      *identity.Ring
	Self      *identity.Self
	Store     *store.Store
	Services  *service.Manager
	Transport transport.Transport
	// Once makes each source read a single time.
	Once bool
	// Idle, with Once, reads no source unless a request needs it.
	Idle bool
	Log  *slog.Logger
}

// A Node sends, relays and receives the streams that touch one site.
type Node struct {
	Options
	name string
	// loopback carries the streams from this node to itself.
	loopback embedded.Transport

	outgoing map[string]*outgoing
	incoming map[*route.Stream]*incoming
	targets  map[*config.Pipeline]*target
	retries  map[store.Place]*retries
	relay    *relay
	// feeds lists the queues to consume.
	feeds []feed

	requests         requests
	answers          answers
	gate             *gate
	holds            holds
	progress         progress
	refusals, asides burst

	mu        sync.Mutex
	instances []*service.Instance
	// blocks holds the instances that streams share.
	blocks map[*config.Block]*service.Instance
}

// A feed is a queue on a transport.
type feed struct {
	via   transport.Transport
	queue transport.Queue
}

// New loads a node's state. Nothing runs before [Run].
func New(opts Options) (*Node, error) {
	n := &Node{
		Options: opts, name: opts.Plan.Node.Name, gate: newGate(opts.Plan.Bandwidth),
		outgoing: map[string]*outgoing{}, incoming: map[*route.Stream]*incoming{},
		targets: map[*config.Pipeline]*target{}, retries: map[store.Place]*retries{}, blocks: map[*config.Block]*service.Instance{},
	}
	n.Log = n.Log.With("node", n.name)
	n.relay = &relay{node: n}
	sent := map[string][]*route.Stream{}
	for _, s := range n.Routes.Streams {
		if s.From == n.name {
			sent[s.Task] = append(sent[s.Task], s)
			n.listen(n.via(s), false, transport.Control)
		}
		if s.Relays(n.name) {
			n.listen(n.Transport, true, append(transport.DataLanes(), transport.Control)...)
		}
		if s.To != n.name {
			continue
		}
		n.listen(n.via(s), false, transport.DataLanes()...)
		if n.targets[s.Pipeline] == nil {
			n.targets[s.Pipeline] = n.newTarget(s.Pipeline)
		}
		var err error
		if n.incoming[s], err = n.newIncoming(s, n.targets[s.Pipeline]); err != nil {
			return nil, err
		}
	}
	for task, streams := range sent {
		var err error
		if n.outgoing[task], err = n.newOutgoing(streams); err != nil {
			return nil, err
		}
	}
	for s, in := range n.incoming {
		if s.Onward != "" {
			in.onward, n.outgoing[s.Onward].upstream = n.outgoing[s.Onward], in
		}
	}
	if err := errors.Join(n.pollRetries(), os.RemoveAll(n.scratch(""))); err != nil {
		return nil, err
	}
	waiting, err := n.Store.Waiting()
	for task, packets := range waiting {
		if n.outgoing[task] == nil {
			n.Log.Warn("the outbox keeps packets of a task that this node no longer has; restore its blocks to send them", "task", task, "packets", packets)
		}
	}
	return n, err
}

// listen adds queues to consume. All data lanes are read, whatever the
// priorities, since a packet may have been sent under another.
func (n *Node) listen(via transport.Transport, relay bool, lanes ...transport.Lane) {
	for _, lane := range lanes {
		if f := (feed{via, transport.Queue{Node: n.name, Relay: relay, Lane: lane}}); !slices.Contains(n.feeds, f) {
			n.feeds = append(n.feeds, f)
		}
	}
}

func (n *Node) via(s *route.Stream) transport.Transport {
	if s.From == s.To {
		return &n.loopback
	}
	return n.Transport
}

// head starts the header of a packet from this node.
func (n *Node) head(kind packet.Kind, s *route.Stream, to []packet.Recipient) packet.Head {
	h := packet.Head{
		Kind: kind, Event: packet.NewEvent(), Task: s.Task, Priority: s.Pipeline.Priority,
		Created: time.Now().UTC().Truncate(time.Microsecond), Origin: n.name, Signer: n.name,
		From: n.Plan.Node.Domain, Body: packet.Describe(nil),
	}
	for i, r := range to {
		if domain := n.Config.Node(r.Node).Domain; i == 0 {
			h.To = domain
		} else if domain != h.To {
			h.To = "*"
		}
	}
	return h
}

// run returns once ctx has ended and all of the node's work has stopped.
func (n *Node) run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, o := range n.outgoing {
		wg.Go(func() { o.run(ctx) })
	}
	for _, in := range n.incoming {
		wg.Go(func() { in.run(ctx) })
	}
	for _, f := range n.feeds {
		wg.Go(func() {
			if f.queue.Relay {
				n.relay.run(ctx, f.queue)
			} else {
				f.via.Consume(ctx, f.queue, n.consumer(ctx, f))
			}
		})
	}
	for n.serve(ctx, &wg); retry.Sleep(ctx, time.Second); n.serve(ctx, &wg) {
		n.report()
		n.tendAside()
	}
	n.Transport.Close()
	wg.Wait()
	for _, o := range n.outgoing {
		o.bodies.workers.Wait()
	}
	n.report()
	for _, in := range n.instances {
		wg.Go(in.Close)
	}
	wg.Wait()
}

// tendAside starts the retries that are due.
func (n *Node) tendAside() {
	err := n.pollRetries()
	for _, t := range n.targets {
		err = errors.Join(err, t.mend(false))
	}
	if err != nil {
		n.Log.Warn("cannot look for items to retry", "cause", err)
	}
}

func (n *Node) report() {
	n.progress.report(n.Log)
	if err := n.Store.FlushLog(); err != nil {
		n.Log.Warn("events are missing from the task log", "cause", err)
	}
}
