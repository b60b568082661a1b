package golden

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/core/internal/transport/amqp"
	"github.com/xflow-etl/xflow/core/internal/transport/embedded"
	"github.com/xflow-etl/xflow/sdk"
)

// A network joins the nodes of one test. On a broker it has queues of its own,
// since real nodes of the same names may be using that broker.
type network struct {
	broker   string
	log      *slog.Logger
	embedded embedded.Transport
	// prefix has a dot, which no real node's name can.
	prefix string
	links  []transport.Transport

	mu   sync.Mutex
	used map[transport.Queue]bool
}

func newNetwork(broker string, log *slog.Logger) *network {
	return &network{broker: broker, log: log, prefix: "test-" + strings.ToLower(rand.Text()[:10]) + ".", used: map[transport.Queue]bool{}}
}

func (n *network) link(node string) transport.Transport {
	if n.broker == "" {
		return &n.embedded
	}
	link := amqp.New(n.broker, n.prefix+node, n.log.With("node", node))
	n.links = append(n.links, link)
	return renamed{link, n}
}

func (n *network) own(q transport.Queue) transport.Queue {
	n.mu.Lock()
	defer n.mu.Unlock()
	q.Node = n.prefix + q.Node
	n.used[q] = true
	return q
}

// close removes what the test has made on the broker.
func (n *network) close() {
	for _, link := range n.links {
		link.Close()
	}
	if len(n.used) == 0 {
		return
	}
	if err := n.remove(); err != nil {
		n.log.Error("the test's queues may be left on the broker", "queues", "xflow."+n.prefix+"*", "cause", err)
	}
}

func (n *network) remove() error {
	const patience = 5 * time.Second
	var conn *amqp091.Connection
	var err error
	for _, url := range config.BrokerURLs(sdk.Secret(n.broker)) {
		if conn, err = amqp091.DialConfig(url, amqp091.Config{Dial: amqp091.DefaultDial(patience), Heartbeat: patience}); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(patience)) }()
	ch, err := conn.Channel()
	for q := range n.used {
		if err == nil {
			_, err = ch.QueueDelete(q.String(), false, false, false)
			err = errors.Join(err, ch.ExchangeDelete(strings.TrimSuffix(q.String(), "."+q.Key()), false, false))
		}
	}
	return err
}

// renamed is a link that uses its network's own queues.
type renamed struct {
	transport.Transport
	network *network
}

func (r renamed) Publish(ctx context.Context, q transport.Queue, body []byte) transport.Confirm {
	return r.Transport.Publish(ctx, r.network.own(q), body)
}

func (r renamed) Consume(ctx context.Context, q transport.Queue, c transport.Consumer) {
	r.Transport.Consume(ctx, r.network.own(q), c)
}

func (r renamed) Flush(ctx context.Context, q transport.Queue) error {
	return r.Transport.Flush(ctx, r.network.own(q))
}
