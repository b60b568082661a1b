package site

import (
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/node"
	"github.com/xflow-etl/xflow/core/internal/route"
)

// A Layout is what one reading of the files means for a process.
type Layout struct {
	Config *config.Config
	// Plans has one for each node that the process runs.
	Plans  []*config.Plan
	Routes *route.Table
	Ring   *identity.Ring
}

// nodeOptions returns those of a node's options that come from the files.
func (l Layout) nodeOptions(plan *config.Plan) (node.Options, error) {
	self, err := l.Ring.Self(plan.Node.Name)
	if err != nil {
		return node.Options{}, UsageError{err}
	}
	return node.Options{Config: l.Config, Plan: plan, Routes: l.Routes, Ring: l.Ring, Self: self}, nil
}

// sameConnections reports whether another layout has the same nodes, on the same brokers.
func (l Layout) sameConnections(other Layout) bool {
	return slices.EqualFunc(l.Plans, other.Plans, func(a, b *config.Plan) bool {
		return a.Node.Name == b.Node.Name && a.Broker == b.Broker && maps.Equal(a.Links, b.Links)
	})
}

// checkEmbedded refuses a stream that would leave the embedded transport, since
// nothing could take its packets.
func (l Layout) checkEmbedded() error {
	inProcess := func(node string) bool {
		return slices.ContainsFunc(l.Plans, func(p *config.Plan) bool { return p.Node.Name == node && p.Broker == "" })
	}
	for _, stream := range l.Routes.Streams {
		inside := slices.IndexFunc(stream.Path, inProcess)
		outside := slices.IndexFunc(stream.Path, func(node string) bool { return !inProcess(node) })
		if inside >= 0 && outside >= 0 {
			return usageError("node %q has no broker, so it reaches only brokerless nodes of this process; but pipeline %q also passes %q. Give both a broker, or run both here without one",
				stream.Path[inside], stream.Pipeline.Name, stream.Path[outside])
		}
	}
	return nil
}

// checkNodes refuses a node that has no key of its own here, or that cannot run in a mode.
func (l Layout) checkNodes(mode Mode) error {
	for _, p := range l.Plans {
		if mode.Relay && (p.Node.Hub != "" || p.Broker == "") {
			return usageError("--relay needs --node with a hub that has a broker, which %q is not", p.Node.Name)
		}
		if _, err := l.nodeOptions(p); err != nil {
			return err
		}
	}
	return nil
}
