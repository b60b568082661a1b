package amqp

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/rig"
)

// patience bounds every wait. It is generous, since no test measures speed.
const patience = 2 * time.Minute

var (
	rabbit *rig.Rabbit
	inbox  = transport.Queue{Node: "n", Lane: transport.Normal}
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "xflow-amqp-")
	if err == nil {
		// The small buffer is what a slow network would leave the broker with.
		sendTimeout = 2 * time.Second
		rabbit, err = rig.StartRabbit(dir, 12, "tcp_listen_options.send_timeout = 4000", "tcp_listen_options.sndbuf = 32768")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	rabbit.Close()
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, ok func() bool) {
	t.Helper()
	if !rig.Eventually(patience, ok) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func connect(t *testing.T, broker string) *Transport {
	tr := New(broker, inbox.Node, slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(tr.Close)
	return tr
}

// through returns a proxy to a broker, and a URL that goes through it with a heartbeat timeout of two seconds.
func through(t *testing.T, broker string, secure bool) (*rig.Proxy, string) {
	u, err := url.Parse(broker)
	check(t, err)
	query := url.Values{"heartbeat": {"2"}}
	if secure {
		cert, key, err := rabbit.Authority.Issue(u.Path[1:])
		check(t, err)
		u.Scheme, u.Host = "amqps", rabbit.TLSAddress
		query.Set("cacertfile", rabbit.Authority.File)
		query.Set("certfile", cert)
		query.Set("keyfile", key)
	}
	proxy, err := rig.StartProxy(u.Host)
	check(t, err)
	t.Cleanup(proxy.Close)
	u.Host, u.RawQuery = proxy.Address, query.Encode()
	return proxy, u.String()
}

func publish(t *testing.T, tr *Transport, size int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, tr.Publish(ctx, inbox, make([]byte, size))(ctx))
}

// A reader counts what it has taken from the inbox.
type reader struct {
	bytes, subscriptions atomic.Int64
}

func read(t *testing.T, tr *Transport) *reader {
	r, done := &reader{}, make(chan struct{})
	go func() {
		defer close(done)
		tr.Consume(t.Context(), inbox, transport.Consumer{
			Attached: func() { r.subscriptions.Add(1) },
			Handle: func(m transport.Message) {
				m.Ack()
				r.bytes.Add(int64(len(m.Body)))
			},
		})
	}()
	t.Cleanup(func() {
		tr.Close()
		<-done
	})
	return r
}
