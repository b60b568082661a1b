// Package node runs a node: it makes the two ends of the node's streams from the files, hands
// each packet that comes to the end that it is for, relays, reloads, and answers commands.
//
// A node is Liang and Lian's data listener. Of its six parts, the header parser is here
// (dispatcher). The header generator, the body generator and the transport connector are in
// package send, and the body parser and the application connector in package receive.
package node

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/link"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/core/internal/verify"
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
	// Awaited, with Idle, is the id of a pipeline that runs all the same.
	Awaited string
	// RelayOnly leaves the node's own streams to another process.
	RelayOnly bool
	Log       *slog.Logger
}

func (o Options) files() *link.Files {
	return &link.Files{Config: o.Config, Plan: o.Plan, Routes: o.Routes, Ring: o.Ring, Self: o.Self}
}

// env is what the parts of a node have in common. It outlasts reloads.
type env struct {
	name, awaited         string
	once, idle, relayOnly bool
	store                 *store.Store
	services              *service.Manager
	log                   *slog.Logger

	link    *link.Endpoint
	meters  *monitor.Meters
	quota   *aside.Quota
	retries *aside.Retries
	answers verify.Answers

	// view is replaced only by the node's own goroutine.
	view atomic.Pointer[view]
	// draining is set once the node has been asked to stop.
	draining atomic.Bool
}

// scratch returns the folder of files that no later run needs.
func (e *env) scratch() string { return filepath.Join(e.store.Dir(), "scratch") }

// A Node sends, relays and receives the streams that touch one site.
type Node struct {
	env        *env
	intake     *intake
	dispatcher *dispatcher
	relay      *relay
	requests   *requests
	reloads    chan reload
}

// New loads a node's state. Nothing runs before [Run].
func New(opts Options) (*Node, error) {
	name := opts.Plan.Node.Name
	brokers := &link.Brokers{Node: name, Own: opts.Transport, Hubs: opts.Links, Loopback: opts.Loopback}
	if brokers.Loopback == nil {
		brokers.Loopback = &embedded.Transport{}
	}
	log := opts.Log.With("node", name)
	quota, err := aside.NewQuota(name, opts.Store, log)
	if err != nil {
		return nil, err
	}
	e := &env{
		name: name, awaited: opts.Awaited, once: opts.Once, idle: opts.Idle, relayOnly: opts.RelayOnly, store: opts.Store, services: opts.Services, log: log,
		link: link.NewEndpoint(opts.files(), brokers), meters: monitor.NewMeters(log, opts.Store), quota: quota, retries: aside.NewRetries(opts.Store),
	}
	in := newIntake(e)
	n := &Node{
		env: e, intake: in, dispatcher: &dispatcher{env: e, intake: in}, relay: &relay{env: e, intake: in},
		requests: newRequests(e), reloads: make(chan reload),
	}
	if err := os.RemoveAll(e.scratch()); err != nil {
		return nil, err
	}
	if err := n.adopt(opts.files(), nil); err != nil {
		return nil, err
	}
	reportRollbacks(e.store, log)
	return n, e.retries.Poll()
}

// Name returns the node's name.
func (n *Node) Name() string { return n.env.name }

// Store returns the node's state.
func (n *Node) Store() *store.Store { return n.env.store }

// Files returns the configuration that is in force.
func (n *Node) Files() (*config.Config, *route.Table) {
	v := n.view()
	return v.Config, v.Routes
}

func (n *Node) view() *view { return n.env.view.Load() }

// Run runs nodes until ctx ends.
func Run(ctx context.Context, nodes []*Node) {
	var all []string
	for _, n := range nodes {
		all = append(all, n.Name())
	}
	var wg sync.WaitGroup
	for _, n := range nodes {
		n.env.link.SetNeighbours(all)
		wg.Go(func() { n.run(ctx) })
	}
	wg.Wait()
}

// run returns once ctx has ended and all of the node's work has stopped.
func (n *Node) run(ctx context.Context) {
	brokers := n.env.link.Brokers
	var wg sync.WaitGroup
	consumed := 0
	keeper := newHousekeeper(n.env, n.requests)
	defer keeper.watch.Close()
	for ctx.Err() == nil {
		v := n.view()
		// A node that only relays claims no name, so that several processes can share that work.
		if slices.ContainsFunc(v.subscriptions, func(s link.Subscription) bool { return s.Via == brokers.Own && !s.Queue.Relay }) {
			brokers.Lock()
		}
		for _, p := range v.pipelines {
			p.start(ctx)
		}
		for _, s := range v.subscriptions[consumed:] {
			wg.Go(func() { n.consume(ctx, s) })
		}
		consumed = len(v.subscriptions)
		if err := n.requests.poll(ctx, &wg); err != nil {
			n.env.log.Warn("cannot look for commands", "cause", err)
			keeper.watch.Touch()
		}
		n.keepHouse(ctx, keeper)
	}
	wg.Go(brokers.Close)
	for _, p := range n.view().pipelines {
		wg.Go(p.stop)
	}
	wg.Wait()
	n.env.meters.Flush()
}

// keepHouse returns after a reload, when the store's requests need a look, or when ctx ends.
func (n *Node) keepHouse(ctx context.Context, keeper *housekeeper) {
	for {
		r, reloaded := keeper.await(ctx.Done(), n.reloads)
		if reloaded {
			r.done <- n.reload(r.files)
			keeper.watch.Touch()
			return
		}
		if ctx.Err() != nil || keeper.tend() {
			return
		}
	}
}

func (n *Node) consume(ctx context.Context, s link.Subscription) {
	switch {
	case !n.intake.awaitLock(ctx, s):
	case s.Queue.Relay:
		n.relay.consume(ctx, s)
	default:
		n.dispatcher.consume(ctx, s)
	}
}
