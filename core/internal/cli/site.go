package cli

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/listener"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/amqp"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
)

// A site is the nodes that this process runs, and what they need.
type site struct {
	flags *runFlags
	log   *slog.Logger

	config   *config.Config
	routes   *route.Table
	services *service.Manager
	embedded embedded.Transport
	nodes    []*listener.Node
	closers  []func()
}

func (s *site) open(ctx context.Context, args []string) error {
	plans, err := s.plan(ctx, args)
	if err != nil {
		return err
	}
	s.routes = route.New(s.config)
	if err := s.checkEmbedded(plans); err != nil {
		return err
	}
	for _, p := range plans {
		if p.Broker == "" {
			s.log.Info("running", "node", p.Node.Name, "transport", "embedded")
		} else {
			s.log.Info("running", "node", p.Node.Name, "transport", "RabbitMQ", "broker", amqp.Address(string(p.Broker)))
		}
	}
	ring := s.flags.ring(s.config)
	made, err := ring.MakeAll()
	if err != nil {
		return err
	}
	if len(made) > 0 {
		s.log.Info("made identities", "nodes", strings.Join(made, ","), "folder", string(s.flags.keys()))
	}
	for _, p := range plans {
		if err := s.openNode(p, ring); err != nil {
			return err
		}
	}
	return nil
}

// plan reads the files, and evaluates them for the chosen nodes.
func (s *site) plan(ctx context.Context, args []string) ([]*config.Plan, error) {
	c, problems, err := s.flags.load(args)
	if err != nil {
		return nil, err
	}
	if s.config = c; c == nil {
		return nil, showProblems(problems)
	}
	nodes, err := selectNodes(c, s.flags.nodes)
	if err != nil {
		return nil, err
	}
	if s.services, err = s.flags.plugins.start(ctx, s.log); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.services.Close)
	defer s.services.Rest()
	var plans []*config.Plan
	for _, n := range nodes {
		plans = append(plans, c.Plan(ctx, n, s.services, s.flags.broker, problems))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err := showProblems(problems); err != nil {
		return nil, err
	}
	if len(c.Pipelines) == 0 {
		return nil, usageError("the files define no pipeline")
	}
	return plans, nil
}

// checkEmbedded refuses a stream that would leave the embedded transport, since
// nothing could take its packets.
func (s *site) checkEmbedded(plans []*config.Plan) error {
	inProcess := func(node string) bool {
		return slices.ContainsFunc(plans, func(p *config.Plan) bool { return p.Node.Name == node && p.Broker == "" })
	}
	for _, stream := range s.routes.Streams {
		inside := slices.IndexFunc(stream.Path, inProcess)
		outside := slices.IndexFunc(stream.Path, func(node string) bool { return !inProcess(node) })
		if inside >= 0 && outside >= 0 {
			return usageError("node %q has no broker, so it reaches only brokerless nodes of this process; but pipeline %q also passes %q. Give both a broker, or run both here without one",
				stream.Path[inside], stream.Pipeline.Name, stream.Path[outside])
		}
	}
	return nil
}

func (s *site) openNode(p *config.Plan, ring *identity.Ring) error {
	name := p.Node.Name
	self, err := ring.Self(name)
	if err != nil {
		return exitError{exitUsage, err}
	}
	state, err := store.Open(filepath.Join(s.flags.state, name))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() {
		if err := state.Close(); err != nil {
			s.log.Warn("the state folder did not close cleanly", "node", name, "cause", err)
		}
	})
	var link transport.Transport = &s.embedded
	if p.Broker != "" {
		link = amqp.New(string(p.Broker), name, s.log.With("node", name))
		s.closers = append(s.closers, link.Close)
	}
	node, err := listener.New(listener.Options{
		Config: s.config, Plan: p, Routes: s.routes, Ring: ring, Self: self, Store: state,
		Services: s.services, Transport: link, Once: s.flags.once || s.flags.idle, Idle: s.flags.idle, Log: s.log,
	})
	s.nodes = append(s.nodes, node)
	return err
}

// close stops the plugins before it unlocks the state that they write in.
func (s *site) close() {
	for _, closer := range s.closers {
		closer()
	}
}
