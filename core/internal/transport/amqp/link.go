package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
)

const (
	dialTimeout = 20 * time.Second
	// failoverTimeout is for reaching a member of a cluster, when there are others to try.
	failoverTimeout = 5 * time.Second
	closeGrace      = time.Second
)

// A link is one connection, made again whenever it breaks. The library's own
// recovery is not used: it keeps delivery tags that mean other messages.
type link struct {
	urls   []string
	name   string
	log    *slog.Logger
	cancel context.CancelFunc
	done   chan struct{}

	mu   sync.Mutex
	conn *amqp.Connection
	// up is closed once conn is set.
	up    chan struct{}
	fault transport.Fault
}

func newLink(urls []string, name string, log *slog.Logger) *link {
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{urls: urls, name: name, log: log, cancel: cancel, done: make(chan struct{}), up: make(chan struct{})}
	go l.run(ctx)
	return l
}

func (l *link) run(ctx context.Context) {
	defer close(l.done)
	backoff := retry.Backoff{Min: 100 * time.Millisecond, Max: 3 * time.Second}
	for tries := 1; ; tries++ {
		started := time.Now()
		err := l.session(ctx, l.urls[(tries-1)%len(l.urls)])
		if ctx.Err() != nil {
			return
		}
		l.setFault(transport.Fault{Err: err, Refusal: loginRefused(err)})
		if time.Since(started) > backoff.Max {
			backoff.Reset()
		}
		if tries%len(l.urls) == 0 && !retry.Sleep(ctx, backoff.Next()) {
			return
		}
	}
}

// loginRefused reports whether an account or a certificate is at fault, and not the network.
func loginRefused(err error) bool {
	_, certificate := errors.AsType[certificateError](err)
	return certificate || refused(err) || errors.Is(err, amqp.ErrCredentials) || errors.Is(err, amqp.ErrVhost) || errors.Is(err, amqp.ErrSASL)
}

// session connects, and returns when the connection has ended.
func (l *link) session(ctx context.Context, url string) error {
	secure, err := tlsConfig(url)
	if err != nil {
		return fmt.Errorf("cannot connect to the broker: %w", err)
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	if len(l.urls) > 1 {
		dialer.Timeout = failoverTimeout
	}
	var sock *socket
	// While dialling there is nothing to say goodbye to.
	abort := func() bool { return false }
	conn, err := amqp.DialConfig(url, amqp.Config{
		Heartbeat: 10 * time.Second, Locale: "en_US", Properties: amqp.Table{"connection_name": l.name, "product": "xflow"},
		TLSClientConfig: secure,
		Dial: func(network, address string) (net.Conn, error) {
			c, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			sock = &socket{Conn: c}
			abort = context.AfterFunc(ctx, func() { _ = c.Close() })
			return sock, c.SetDeadline(time.Now().Add(dialTimeout))
		},
	})
	abort()
	if sock != nil {
		defer sock.Close()
	}
	if err != nil {
		return fmt.Errorf("cannot connect to the broker: %w", explainTLS(err))
	}
	sock.watch(conn.Config.Heartbeat)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	l.setConn(conn)
	defer l.setConn(nil)
	l.setFault(transport.Fault{})
	if len(l.urls) > 1 {
		l.log.Info("connected", "member", Address(url))
	}
	for {
		select {
		case err := <-closed:
			if err == nil {
				return errors.New("lost the broker")
			}
			return fmt.Errorf("lost the broker: %w", err)
		case b, open := <-blocked:
			switch {
			case !open:
				blocked = nil
			case b.Active:
				l.setFault(transport.Fault{Err: fmt.Errorf("the broker has an alarm, and takes no packets: %s", b.Reason)})
			default:
				l.setFault(transport.Fault{})
			}
		case <-ctx.Done():
			timer := time.AfterFunc(closeGrace, func() { _ = sock.Close() })
			_ = conn.Close()
			timer.Stop()
			return ctx.Err()
		}
	}
}

func (l *link) setConn(conn *amqp.Connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn = conn; conn != nil {
		close(l.up)
	} else {
		l.up = make(chan struct{})
	}
}

func (l *link) setFault(f transport.Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch old := l.fault.Err; {
	case f.Err == nil && old != nil:
		l.log.Info("the broker is back")
	case f.Err != nil && (old == nil || f.Refusal != l.fault.Refusal):
		l.log.Warn("waiting for the broker", "cause", f.Err)
	}
	l.fault = f
}

func (l *link) state() transport.Fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}

// get waits for the connection.
func (l *link) get(ctx context.Context) (*amqp.Connection, error) {
	for {
		l.mu.Lock()
		conn, up := l.conn, l.up
		l.mu.Unlock()
		if conn != nil {
			return conn, nil
		}
		select {
		case <-up:
		case <-l.done:
			return nil, amqp.ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *link) close() {
	l.cancel()
	<-l.done
}
