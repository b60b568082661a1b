package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

// A view is a node under one reading of the files. It never changes; a reload
// makes another, which shares the parts that are the same.
type view struct {
	config *config.Config
	plan   *config.Plan
	routes *route.Table
	ring   *identity.Ring
	self   *identity.Self

	parts []*part
	// outgoing is by task, and incoming by the stream's name.
	outgoing map[string]*outgoing
	incoming map[string]*incoming
	retries  map[store.Place]*retries
	// feeds lists the queues to consume, those of earlier views first.
	feeds []feed
}

// A feed is a queue on a transport.
type feed struct {
	via   transport.Transport
	queue transport.Queue
}

// digestAt stands for all that a node does for a pipeline, and is empty if that is only to relay.
func digestAt(opts Options, p *config.Pipeline) string {
	var text strings.Builder
	for _, s := range opts.Routes.Streams {
		if node := opts.Plan.Node.Name; s.Pipeline == p && (s.From == node || s.To == node) && !opts.RelayOnly {
			first, _ := s.Forward(s.From)
			fmt.Fprintln(&text, s.Name(), s.Path, s.Onward, first)
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return text.String() + opts.Plan.Digest(p)
}

// adopt makes the view of opts the current one. It takes over the parts in kept.
func (n *Node) adopt(opts Options, kept []*part) error {
	v := &view{
		config: opts.Config, plan: opts.Plan, routes: opts.Routes, ring: opts.Ring, self: opts.Self,
		outgoing: map[string]*outgoing{}, incoming: map[string]*incoming{}, retries: map[store.Place]*retries{},
	}
	if old := n.view(); old != nil {
		v.feeds = slices.Clone(old.feeds)
	}
	var failures error
	for _, pipeline := range v.config.Pipelines {
		digest := digestAt(opts, pipeline)
		if i := slices.IndexFunc(kept, func(p *part) bool { return p.digest == digest }); i >= 0 {
			v.add(kept[i])
		} else if digest != "" {
			p := n.newPart(v.plan, pipeline, digest)
			if err := p.assemble(v.routes); err != nil {
				failures = errors.Join(failures, fmt.Errorf("pipeline %q: %w", pipeline.Name, err))
				continue
			}
			v.add(p)
		}
	}
	for _, s := range v.routes.Streams {
		n.listenFor(v, s)
	}
	n.gate.limit(v.plan.Bandwidth)
	n.current.Store(v)
	return errors.Join(failures, n.reportLeftovers(v))
}

func (v *view) add(p *part) {
	v.parts = append(v.parts, p)
	for _, o := range p.outgoing {
		v.outgoing[o.task], v.retries[o.retries.place] = o, o.retries
	}
	for _, in := range p.incoming {
		v.incoming[in.route.Name()], v.retries[in.retries.place] = in, in.retries
	}
}

// listenFor adds the queues by which a stream reaches this node. All data lanes
// are read, whatever the priority, since a packet may have been sent under another.
//
// A node only ever publishes to its own broker. So what a hub on another broker
// has for this one waits there, and a link that is down holds up nothing else.
func (n *Node) listenFor(v *view, s *route.Stream) {
	at := slices.Index(s.Path, n.name)
	listen := func(neighbour int, relay bool, lanes ...transport.Lane) {
		ways := []transport.Transport{n.via(s)}
		if neighbour >= 0 && neighbour < len(s.Path) && n.links[s.Path[neighbour]] != nil {
			ways = append(ways, n.links[s.Path[neighbour]])
		}
		for _, via := range ways {
			for _, lane := range lanes {
				if f := (feed{via, transport.Queue{Node: n.name, Relay: relay, Lane: lane}}); !slices.Contains(v.feeds, f) {
					v.feeds = append(v.feeds, f)
				}
			}
		}
	}
	if s.Relays(n.name) {
		listen(at-1, true, transport.DataLanes()...)
		listen(at+1, true, transport.Control)
	}
	if s.From == n.name && !n.relayOnly {
		listen(at+1, false, transport.Control)
	}
	if s.To == n.name && !n.relayOnly {
		listen(at-1, false, transport.DataLanes()...)
	}
}

type reload struct {
	Options
	done chan error
}

// Reload puts a running node under new files. Only the pipelines whose work at
// this node has changed are stopped and started; its brokers stay as they are.
func (n *Node) Reload(ctx context.Context, opts Options) error {
	r := reload{opts, make(chan error, 1)}
	select {
	case n.reloads <- r:
		return <-r.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) reload(opts Options) error {
	// A retire or resync must not change streams that a new part has already read.
	n.altering.Lock()
	defer n.altering.Unlock()
	opts.RelayOnly = n.relayOnly
	var kept, stopped []*part
	for _, p := range n.view().parts {
		if slices.ContainsFunc(opts.Config.Pipelines, func(next *config.Pipeline) bool { return digestAt(opts, next) == p.digest }) {
			kept = append(kept, p)
			continue
		}
		n.log.Info("stopping a pipeline that has changed", "pipeline", p.pipeline.Name)
		p.stop()
		stopped = append(stopped, p)
	}
	// As at a start, a retry that was cut short ends before newer data can pass it.
	err := errors.Join(n.adopt(opts, kept), n.pollRetries())
	for _, p := range stopped {
		p.abandon()
	}
	for _, p := range n.view().parts {
		if !slices.Contains(kept, p) {
			n.log.Info("starting a pipeline", "pipeline", p.pipeline.Name)
			for _, in := range p.incoming {
				in.greet()
			}
		}
	}
	return err
}
