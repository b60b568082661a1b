package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	closeGrace = time.Second
	// usualMessage holds a fragment with its header and its recipients.
	usualMessage = packet.FragmentSize + 64<<10
)

// A link is one connection, made again whenever it breaks. The library's own
// recovery is not used: it keeps delivery tags that mean other messages.
type link struct {
	urls   []string
	name   string
	log    *slog.Logger
	cancel context.CancelFunc
	done   chan struct{}
	// consumes is set if nothing is published on the link.
	consumes bool
	// single is set if the link serves one queue, a message at a time; see slow.go.
	single bool
	flow   flow
	// overrun is set once a connection has ended because a message took too long.
	overrun atomic.Bool

	mu   sync.Mutex
	conn *amqp.Connection
	// up is closed once conn is set.
	up    chan struct{}
	fault transport.Fault
}

// start has a link, of which the urls, the name and the log are set, connect until it is closed.
func (l *link) start() *link {
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	l.done, l.up = make(chan struct{}), make(chan struct{})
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
		if l.flow.overran(time.Now()) {
			l.overrun.Store(true)
		}
		l.setFault(transport.Fault{Err: err, Refusal: loginRefused(err)})
		if time.Since(started) > backoff.Max {
			backoff.Reset()
		}
		if tries%len(l.urls) == 0 && !pause.For(ctx, backoff.Next()) {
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
	conn, sock, err := l.dial(ctx, url)
	if err != nil {
		return fmt.Errorf("cannot connect to the broker: %w", err)
	}
	defer sock.Close()
	if l.consumes {
		// The library starts each body in a buffer of at most this size, and copies a large one five times
		// over as that grows. Its only other use of the field is to split what is published.
		conn.Config.FrameSize = usualMessage
	}
	if timeout := conn.Config.Heartbeat; l.single {
		pinging, stop := context.WithCancel(ctx)
		defer stop()
		go ping(pinging, conn, sock, timeout)
		// A ping may come two timeouts after the last byte.
		sock.watch(timeout * 7 / 2)
	} else {
		// In that time the broker sends three heartbeats.
		sock.watch(timeout * 3 / 2)
	}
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
