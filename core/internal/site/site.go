// Package site is the nodes of one process. A [Site] opens, reloads and closes them, and a
// [Supervisor] keeps a site under its files until it is told to stop. A [Client] is the other
// side: it asks things of a node through its state folder, whether or not the node is running.
package site

import (
	"context"
	"errors"
	"log/slog"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

// errRestart ends a run whose brokers or nodes a reload has changed.
var errRestart = errors.New("restarting")

// A Mode says how much of their work nodes do. The zero value runs them for good.
type Mode struct {
	// Once has each source read a single time, and the run end when that is delivered.
	Once bool
	// Idle has no source read unless a request needs it.
	Idle bool
	// Awaited, with Idle, is the id of a pipeline that runs all the same.
	Awaited string
	// Relay leaves a hub's own streams to another process.
	Relay bool
}

// Options are what the nodes of a site share. Services and Network stay the caller's,
// who closes Services before the site, as plugins write in the state folder.
type Options struct {
	Mode
	State    Folder
	Services *service.Manager
	Network  Network
	Log      *slog.Logger
}

// A Site is some nodes, and the locks on their state folders.
type Site struct {
	opts Options
	// layout is the one that the nodes were opened with.
	layout Layout
	nodes  []*node.Node
	stores map[string]*store.Store
}

// New returns a site with no nodes.
func New(opts Options) *Site { return &Site{opts: opts, stores: map[string]*store.Store{}} }

// Open loads the state of each node of a layout. Nothing runs yet.
// The site is to be closed even if Open fails.
func (s *Site) Open(layout Layout) error {
	s.layout = layout
	for _, plan := range layout.Plans {
		if err := s.openNode(plan); err != nil {
			return err
		}
	}
	return nil
}

func (s *Site) openNode(plan *config.Plan) error {
	opts, err := s.layout.nodeOptions(plan)
	if err != nil {
		return err
	}
	opts.Store, err = s.opts.State.lock(plan.Node.Name, s.opts.Relay)
	if err != nil {
		return err
	}
	s.stores[plan.Node.Name] = opts.Store

	links := s.opts.Network.Connect(plan)
	opts.Transport = links.Broker
	opts.Links = links.Hubs
	opts.Loopback = links.Loopback
	opts.Services = s.opts.Services
	opts.Log = s.opts.Log
	opts.Once = s.opts.Once || s.opts.Idle
	opts.Idle, opts.Awaited = s.opts.Idle, s.opts.Awaited
	opts.RelayOnly = s.opts.Relay
	n, err := node.New(opts)
	if err != nil {
		return err
	}
	s.nodes = append(s.nodes, n)
	s.warnOfEdits(s.layout.Config, plan)
	return nil
}

// warnOfEdits tells, once, that a node's transforms are not those that earlier rows passed.
func (s *Site) warnOfEdits(c *config.Config, plan *config.Plan) {
	log := s.opts.Log.With("node", plan.Node.Name)
	edited, err := transform.Edited(s.stores[plan.Node.Name].Dir(), c, plan)
	if err != nil {
		log.Warn("cannot tell whether transforms have been edited", "cause", err)
	}
	for _, p := range edited {
		log.Warn("transforms or routes have been edited, and rows that were loaded before stay as they are; "+
			"xflow verify --repair or xflow resync brings them into line", "pipeline", p.Name)
	}
}

// Nodes returns the open nodes, in the order of the layout's plans.
func (s *Site) Nodes() []*node.Node { return s.nodes }

// Stores returns the nodes' state, by their names. It is open until the site is closed.
func (s *Site) Stores() map[string]*store.Store { return s.stores }

// reload puts the running nodes under another layout, or returns errRestart if that has other nodes or brokers.
func (s *Site) reload(ctx context.Context, next Layout) error {
	if !s.layout.sameConnections(next) {
		return errRestart
	}
	// All are made first, so that no node is reloaded unless each can be.
	var all []node.Options
	for _, plan := range next.Plans {
		opts, err := next.nodeOptions(plan)
		if err != nil {
			return err
		}
		all = append(all, opts)
	}
	for i, n := range s.nodes {
		if err := n.Reload(ctx, all[i]); err != nil {
			s.opts.Log.Error("a pipeline could not be started; reload again once that is mended", "node", n.Name(), "cause", err)
		}
		s.warnOfEdits(next.Config, next.Plans[i])
	}
	return nil
}

// Close unlocks the state folders. The nodes must have stopped.
func (s *Site) Close() {
	for name, state := range s.stores {
		if err := state.Close(); err != nil {
			s.opts.Log.Warn("the state folder did not close cleanly", "node", name, "cause", err)
		}
	}
}
