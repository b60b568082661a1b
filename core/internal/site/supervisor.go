package site

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
)

// ErrStopped is how a run ends that was told to stop.
var ErrStopped = errors.New("stopped by a signal; run again to resume")

// An Observer is shown the nodes each time that they are opened.
type Observer interface {
	// Watch returns where to tell how each reload went, and a function that is called before the nodes' stores close.
	Watch([]*node.Node) (reloaded func(error), stop func())
}

// A Supervisor runs the chosen nodes, reloads them when asked, and opens them anew if their brokers change.
type Supervisor struct {
	Choice Choice
	Mode   Mode
	// Once says when a single run is over.
	Once node.OnceOptions
	// Stop ends when the nodes are to stop. They then have Drain to finish what is under way.
	Stop  context.Context //nolint:containedctx // It is the event itself.
	Drain time.Duration
	// Reload has the files read again, except in a single or an idle run.
	Reload   <-chan os.Signal
	Observer Observer
	Log      *slog.Logger
}

// Run returns when a single run is over, with the number of items that it set aside, or when it is stopped.
func (s *Supervisor) Run(ctx context.Context) (aside uint64, err error) {
	for {
		aside, err = s.runSite(ctx)
		if !errors.Is(err, errRestart) {
			return aside, err
		}
	}
}

// runSite opens the nodes, and runs them until they are done or told to stop.
func (s *Supervisor) runSite(ctx context.Context) (aside uint64, err error) {
	plugins := &planner{choice: s.Choice}
	network := &brokers{log: s.Log}
	var site *Site
	defer func() {
		// The plugins stop before the state that they write in is unlocked.
		plugins.close()
		network.close()
		if site != nil {
			site.Close()
		}
	}()
	var obeying sync.WaitGroup
	defer obeying.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	// Until the nodes run, there is nothing to drain.
	unlink := context.AfterFunc(s.Stop, func() { stop(ErrStopped) })
	site, err = s.open(ctx, plugins, network)
	unlink()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err != nil {
		return 0, err
	}

	reloaded, unwatch := s.Observer.Watch(site.Nodes())
	defer unwatch()
	obeying.Go(func() { stop(s.obey(ctx, site, plugins, reloaded)) })
	if s.Mode.Once {
		return node.RunOnce(ctx, site.Nodes(), s.Once)
	}
	node.Run(ctx, site.Nodes())
	return 0, context.Cause(ctx)
}

// open may return a site with its error, which is then to be closed.
func (s *Supervisor) open(ctx context.Context, plugins *planner, network *brokers) (*Site, error) {
	c, plans, err := plugins.first(ctx)
	if err != nil {
		return nil, err
	}
	layout, err := s.layout(c, plans)
	if err != nil {
		return nil, err
	}
	plugins.services.Rest()
	for _, plan := range plans {
		network.announce(plan)
	}
	site := New(Options{Mode: s.Mode, State: s.Choice.State, Services: plugins.services, Network: network, Log: s.Log})
	return site, site.Open(layout)
}

// layout checks that the plans can run in this process, and makes the identities that they lack.
func (s *Supervisor) layout(c *config.Config, plans []*config.Plan) (Layout, error) {
	layout := Layout{Config: c, Plans: plans, Routes: route.New(c), Ring: s.Choice.State.Ring(c)}
	if err := layout.checkEmbedded(); err != nil {
		return Layout{}, err
	}
	made, err := layout.Ring.MakeAll()
	if err != nil {
		return Layout{}, err
	}
	if len(made) > 0 {
		s.Log.Info("made identities", "nodes", strings.Join(made, ","), "folder", string(s.Choice.State.Keys()))
	}
	return layout, layout.checkNodes(s.Mode)
}

// obey reloads the files when asked. It returns why the site is to stop, once its nodes have drained.
func (s *Supervisor) obey(ctx context.Context, site *Site, plugins *planner, reloaded func(error)) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.Stop.Done():
			s.Log.Info("finishing what is under way; a second signal stops at once, and loses nothing")
			s.drain(ctx, site)
			return ErrStopped
		case <-s.Reload:
		}
		if s.Mode.Once || s.Mode.Idle {
			continue
		}
		s.Log.Info("reading the files again")
		err := s.reload(ctx, site, plugins)
		if errors.Is(err, errRestart) {
			s.Log.Info("the nodes of this process or their brokers have changed, so all of it restarts")
			s.drain(ctx, site)
			return err
		}
		reloaded(err)
		if err != nil {
			s.Log.Error("the files were not reloaded; the earlier ones stay in force", "cause", err)
		}
	}
}

func (s *Supervisor) drain(ctx context.Context, site *Site) {
	ctx, cancel := context.WithTimeout(ctx, s.Drain)
	defer cancel()
	node.Drain(ctx, site.Nodes())
}

// reload puts the running nodes under the files as they are now.
func (s *Supervisor) reload(ctx context.Context, site *Site, plugins *planner) error {
	c, plans, err := plugins.plan(ctx, s.logProblems)
	if err != nil {
		return err
	}
	layout, err := s.layout(c, plans)
	if err != nil {
		return err
	}
	if err := site.reload(ctx, layout); err != nil {
		return err
	}
	s.Log.Info("reloaded the files")
	return nil
}

// logProblems returns the first error among the problems, and logs the rest.
func (s *Supervisor) logProblems(problems *config.Problems) error {
	var first error
	for _, p := range problems.List() {
		text := strings.TrimSpace(p.Summary + ". " + p.Detail)
		if p.File != "" {
			text = fmt.Sprintf("%s line %d: %s", p.File, p.Line, text)
		}
		switch {
		case p.Severity != "error":
			s.Log.Warn(text)
		case first == nil:
			first = errors.New(text)
		default:
			s.Log.Error(text)
		}
	}
	return first
}
