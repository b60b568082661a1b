package site

import (
	"log/slog"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/amqp"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/sdk"
)

// A Network gives each node of a site its transports.
type Network interface {
	Connect(*config.Plan) Links
}

// Links are the transports of one node.
type Links struct {
	Broker transport.Transport
	// Hubs holds, for each trusted hub on another broker, a way to that broker.
	Hubs map[string]transport.Transport
	// Loopback, if set, carries the streams from the node to itself.
	Loopback transport.Transport
}

// brokers is the network that the files describe. Nodes with no broker share the embedded transport.
type brokers struct {
	log      *slog.Logger
	embedded embedded.Transport
	opened   []transport.Transport
}

func (b *brokers) Connect(plan *config.Plan) Links {
	name := plan.Node.Name
	links := Links{Broker: b.open(name, plan.Broker), Hubs: map[string]transport.Transport{}}
	for hub, broker := range plan.Links {
		links.Hubs[hub] = b.open(name, broker)
	}
	return links
}

func (b *brokers) open(node string, broker sdk.Secret) transport.Transport {
	if broker == "" {
		return &b.embedded
	}
	t := amqp.New(string(broker), node, b.log.With("node", node))
	b.opened = append(b.opened, t)
	return t
}

// announce logs how a node is to be connected.
func (b *brokers) announce(plan *config.Plan) {
	if plan.Broker == "" {
		b.log.Info("running", "node", plan.Node.Name, "transport", "embedded")
		return
	}
	b.log.Info("running", "node", plan.Node.Name, "transport", "RabbitMQ", "broker", amqp.Address(config.BrokerURLs(plan.Broker)...))
	for hub, broker := range plan.Links {
		b.log.Info("fetching from a trusted hub", "node", plan.Node.Name, "hub", hub, "broker", amqp.Address(config.BrokerURLs(broker)...))
	}
}

func (b *brokers) close() {
	for _, t := range b.opened {
		t.Close()
	}
}
