// Package amqp carries packets through RabbitMQ.
//
// Each node has one exchange, "xflow.NODE", bound to its quorum queues, so that
// the right to publish can be granted node by node.
package amqp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/sdk"
)

// deliveryLimit is out of reach. RabbitMQ 4 would otherwise drop a message after
// 20 redeliveries, and 3.10 would requeue at the back; -1 is not safe on both.
const deliveryLimit = int64(1_000_000_000)

// Transport is a node's two connections. A broker under an alarm stops reading
// from publishers, so acknowledgements need a connection of their own.
type Transport struct {
	out, in *link
	lock    *lock
	log     *slog.Logger

	mu         sync.Mutex
	publishers map[transport.Queue]*publisher
	// marks holds the flushes that wait for their marker.
	marks map[string]chan struct{}
	// faults holds why a queue cannot be consumed.
	faults map[transport.Queue]error
	// singles holds the links of the queues that are read one message at a time.
	singles map[transport.Queue]*link
}

// New starts to connect, and keeps reconnecting until Close. broker is one URL, or
// with commas between them those of a cluster, which are tried in turn.
func New(broker, node string, log *slog.Logger) *Transport {
	urls := config.BrokerURLs(sdk.Secret(broker))
	log = log.With("broker", Address(urls...))
	t := &Transport{
		out: (&link{urls: urls, name: "xflow " + node + " publishing", log: log}).start(),
		in:  (&link{urls: urls, name: "xflow " + node + " consuming", log: slog.New(slog.DiscardHandler), consumes: true}).start(),
		log: log, publishers: map[transport.Queue]*publisher{}, marks: map[string]chan struct{}{},
		faults: map[transport.Queue]error{}, singles: map[transport.Queue]*link{},
	}
	t.lock = newLock(t.in, node, log)
	return t
}

// Address returns a broker's URLs without their accounts and options.
func Address(urls ...string) string {
	shown := make([]string, len(urls))
	for i, text := range urls {
		shown[i] = "an invalid URL"
		// With a bare /, ? or # in a password, part of it is taken for the host and the path.
		if u, err := url.Parse(text); err == nil && !strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
			shown[i] = (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
		}
	}
	return strings.Join(shown, ",")
}

// Fault implements [transport.Transport].
func (t *Transport) Fault() transport.Fault {
	if t.lock.current() == lockTheirs {
		// It is an outage and not a refusal, since a dead process's lock ends by itself.
		return cmp.Or(t.in.state(), transport.Fault{Err: transport.ErrLocked})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, err := range t.faults {
		return transport.Fault{Err: err, Refusal: true}
	}
	fault := cmp.Or(t.out.state(), t.in.state())
	for _, l := range t.singles {
		fault = cmp.Or(fault, l.state())
	}
	return fault
}

// Close implements [transport.Transport].
func (t *Transport) Close() {
	var wg sync.WaitGroup
	wg.Go(t.out.close)
	wg.Go(t.in.close)
	t.mu.Lock()
	for _, l := range t.singles {
		wg.Go(l.close)
	}
	t.mu.Unlock()
	wg.Wait()
}

func exchangeOf(q transport.Queue) string { return "xflow." + q.Node }

// open returns a channel on which q exists. An account may lack the right to
// declare it, and then relies on one that has.
func open(ctx context.Context, l *link, q transport.Queue) (*amqp.Channel, error) {
	conn, err := l.get(ctx)
	if err != nil {
		return nil, err
	}
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	if err = declare(ch, q); brokerSaid(err, amqp.AccessRefused) {
		return conn.Channel()
	}
	return ch, err
}

// declaring holds a *sync.Mutex for each queue. RabbitMQ 3.10 confirms a second
// declaration while the first is still starting the queue, and then drops the
// connection that uses it.
var declaring sync.Map

func declare(ch *amqp.Channel, q transport.Queue) error {
	turn, _ := declaring.LoadOrStore(q, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	if err := ch.ExchangeDeclare(exchangeOf(q), amqp.ExchangeDirect, true, false, false, false, nil); err != nil {
		return err
	}
	args := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": deliveryLimit}
	if _, err := ch.QueueDeclare(q.String(), true, false, false, false, args); err != nil {
		return err
	}
	return ch.QueueBind(q.String(), q.Key(), exchangeOf(q), false, nil)
}

// brokerSaid reports whether err is the broker's own reply, with one of codes.
func brokerSaid(err error, codes ...int) bool {
	e, ok := errors.AsType[*amqp.Error](err)
	if !ok || e == nil || !e.Server {
		return false
	}
	for _, code := range codes {
		if e.Code == code {
			return true
		}
	}
	return false
}

// refused reports whether err is the broker's no, which asking again will not change.
func refused(err error) bool {
	return brokerSaid(err, amqp.AccessRefused, amqp.PreconditionFailed, amqp.NotAllowed)
}

// InProcess is always false.
func (*Transport) InProcess() bool { return false }
