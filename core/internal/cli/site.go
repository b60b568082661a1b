package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/amqp"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/sdk"
)

// A site is the nodes that this process runs, and what they need.
type site struct {
	flags *runFlags
	log   *slog.Logger

	services *service.Manager
	embedded embedded.Transport
	nodes    []*node.Node
	// plans are those that the nodes were started with.
	plans   []*config.Plan
	closers []func()
}

func (s *site) open(ctx context.Context, files []string) error {
	nodes, err := s.read(ctx, files)
	if err != nil {
		return err
	}
	s.services.Rest()
	for _, opts := range nodes {
		s.announce(opts.Plan)
	}
	for _, opts := range nodes {
		if err := s.openNode(opts); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) announce(p *config.Plan) {
	if p.Broker == "" {
		s.log.Info("running", "node", p.Node.Name, "transport", "embedded")
		return
	}
	s.log.Info("running", "node", p.Node.Name, "transport", "RabbitMQ", "broker", amqp.Address(config.BrokerURLs(p.Broker)...))
	for hub, broker := range p.Links {
		s.log.Info("fetching from a trusted hub", "node", p.Node.Name, "hub", hub, "broker", amqp.Address(config.BrokerURLs(broker)...))
	}
}

// read returns, for each chosen node, the options that come from the files.
func (s *site) read(ctx context.Context, files []string) ([]node.Options, error) {
	c, plans, err := s.plan(ctx, files)
	if err != nil {
		return nil, err
	}
	routes, ring := route.New(c), s.flags.ring(c)
	if err := checkEmbedded(routes, plans); err != nil {
		return nil, err
	}
	made, err := ring.MakeAll()
	if err != nil {
		return nil, err
	}
	if len(made) > 0 {
		s.log.Info("made identities", "nodes", strings.Join(made, ","), "folder", string(s.flags.keys()))
	}
	var nodes []node.Options
	for _, p := range plans {
		if s.flags.relay && (p.Node.Hub != "" || p.Broker == "") {
			return nil, usageError("--relay needs --node with a hub that has a broker, which %q is not", p.Node.Name)
		}
		self, err := ring.Self(p.Node.Name)
		if err != nil {
			return nil, exitError{exitUsage, err}
		}
		nodes = append(nodes, node.Options{Config: c, Plan: p, Routes: routes, Ring: ring, Self: self})
	}
	return nodes, nil
}

// plan reads the files, and evaluates them for the chosen nodes.
func (s *site) plan(ctx context.Context, files []string) (*config.Config, []*config.Plan, error) {
	c, problems, err := s.flags.load(files)
	if err != nil {
		return nil, nil, err
	}
	if c == nil {
		return nil, nil, s.judge(problems)
	}
	nodes, err := selectNodes(c, s.flags.nodes)
	if err != nil {
		return nil, nil, err
	}
	if s.services == nil {
		if s.services, err = s.flags.plugins.start(ctx, s.log); err != nil {
			return nil, nil, err
		}
		s.closers = append(s.closers, s.services.Close)
	}
	var plans []*config.Plan
	for _, n := range nodes {
		plans = append(plans, c.Plan(ctx, n, s.services, s.flags.broker, problems))
	}
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	if err := s.judge(problems); err != nil {
		return nil, nil, err
	}
	if len(c.Pipelines) == 0 {
		return nil, nil, usageError("the files define no pipeline")
	}
	return c, plans, nil
}

// judge tells of the files' problems, and returns an error if any is one. Once
// nodes run, they go where the rest of the log does, and the error has the first.
func (s *site) judge(problems *config.Problems) error {
	if len(s.nodes) == 0 {
		return showProblems(problems)
	}
	var first error
	for _, p := range problems.List() {
		text, level := strings.TrimSpace(p.Summary+". "+p.Detail), slog.LevelWarn
		if p.File != "" {
			text = fmt.Sprintf("%s line %d: %s", p.File, p.Line, text)
		}
		if p.Severity == "error" {
			if level = slog.LevelError; first == nil {
				first = errors.New(text)
				continue
			}
		}
		s.log.Log(context.Background(), level, text)
	}
	return first
}

// reload puts the running nodes under the files as they are now.
func (s *site) reload(ctx context.Context, files []string) error {
	nodes, err := s.read(ctx, files)
	if err != nil {
		return err
	}
	same := slices.EqualFunc(s.plans, nodes, func(old *config.Plan, next node.Options) bool {
		return old.Node.Name == next.Plan.Node.Name && old.Broker == next.Plan.Broker && maps.Equal(old.Links, next.Plan.Links)
	})
	if !same {
		s.log.Info("the nodes of this process or their brokers have changed, so all of it restarts")
		return errRestart
	}
	for i, n := range s.nodes {
		if err := n.Reload(ctx, nodes[i]); err != nil {
			s.log.Error("a pipeline could not be started; reload again once that is mended", "node", n.Name(), "cause", err)
		}
	}
	s.log.Info("reloaded the files")
	return nil
}

// checkEmbedded refuses a stream that would leave the embedded transport, since
// nothing could take its packets.
func checkEmbedded(routes *route.Table, plans []*config.Plan) error {
	inProcess := func(node string) bool {
		return slices.ContainsFunc(plans, func(p *config.Plan) bool { return p.Node.Name == node && p.Broker == "" })
	}
	for _, stream := range routes.Streams {
		inside := slices.IndexFunc(stream.Path, inProcess)
		outside := slices.IndexFunc(stream.Path, func(node string) bool { return !inProcess(node) })
		if inside >= 0 && outside >= 0 {
			return usageError("node %q has no broker, so it reaches only brokerless nodes of this process; but pipeline %q also passes %q. Give both a broker, or run both here without one",
				stream.Path[inside], stream.Pipeline.Name, stream.Path[outside])
		}
	}
	return nil
}

func (s *site) openNode(opts node.Options) (err error) {
	name := opts.Plan.Node.Name
	if opts.Store, err = s.openState(name); err != nil {
		return err
	}
	s.closers = append(s.closers, func() {
		if err := opts.Store.Close(); err != nil {
			s.log.Warn("the state folder did not close cleanly", "node", name, "cause", err)
		}
	})
	opts.Transport, opts.Links = s.connect(name, opts.Plan.Broker), map[string]transport.Transport{}
	for hub, broker := range opts.Plan.Links {
		opts.Links[hub] = s.connect(name, broker)
	}
	opts.Services, opts.Log = s.services, s.log
	opts.Once, opts.Idle, opts.RelayOnly = s.flags.once || s.flags.idle, s.flags.idle, s.flags.relay
	node, err := node.New(opts)
	s.nodes, s.plans = append(s.nodes, node), append(s.plans, opts.Plan)
	return err
}

// openState locks a node's folder. A process that only relays keeps nothing but
// a task log, and takes the first free folder of its kind.
func (s *site) openState(node string) (*store.Store, error) {
	dir := filepath.Join(s.flags.state, node)
	if !s.flags.relay {
		state, err := store.Open(dir)
		if errors.Is(err, store.ErrInUse) {
			err = fmt.Errorf("%w; for a hub, more processes may run with --relay", err)
		}
		return state, err
	}
	for i := 1; ; i++ {
		if state, err := store.Open(filepath.Join(dir, "relays", strconv.Itoa(i))); !errors.Is(err, store.ErrInUse) {
			return state, err
		}
	}
}

func (s *site) connect(node string, broker sdk.Secret) transport.Transport {
	if broker == "" {
		return &s.embedded
	}
	t := amqp.New(string(broker), node, s.log.With("node", node))
	s.closers = append(s.closers, t.Close)
	return t
}

// close stops the plugins before it unlocks the state that they write in.
func (s *site) close() {
	for _, closer := range s.closers {
		closer()
	}
}
