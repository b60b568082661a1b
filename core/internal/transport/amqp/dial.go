package amqp

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout = 20 * time.Second
	// failoverTimeout is for reaching a member of a cluster, when there are others to try.
	failoverTimeout = 5 * time.Second
	// heartbeat is the timeout that is asked for, unless the URL has its own.
	heartbeat = 10 * time.Second
)

// dial opens a connection. Unless it fails, the caller closes the socket.
func (l *link) dial(ctx context.Context, url string) (*amqp.Connection, *socket, error) {
	secure, err := tlsConfig(url)
	if err != nil {
		return nil, nil, err
	}
	// tlsConfig has parsed it already.
	uri, _ := amqp.ParseURI(url)
	dialer := net.Dialer{Timeout: dialTimeout}
	if len(l.urls) > 1 {
		dialer.Timeout = failoverTimeout
	}
	tcp, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, nil, err
	}
	// While dialling there is nothing to say goodbye to.
	defer context.AfterFunc(ctx, func() { _ = tcp.Close() })()

	sock := &socket{Conn: tcp, flow: &l.flow}
	conn, err := l.shakeHands(sock, url, secure)
	if err != nil {
		_ = tcp.Close()
		return nil, nil, explainTLS(err)
	}
	return conn, sock, nil
}

// shakeHands opens TLS, if secure is set, and then AMQP. TLS is not left to the
// library, since a single link must see the frames.
func (l *link) shakeHands(wire net.Conn, url string, secure *tls.Config) (*amqp.Connection, error) {
	if err := wire.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return nil, err
	}
	if secure != nil {
		client := tls.Client(wire, secure)
		if err := client.Handshake(); err != nil {
			return nil, err
		}
		wire = client
		url = "amqp" + url[len("amqps"):]
	}
	if l.single {
		wire = &rareHeartbeats{Conn: wire}
	}
	return amqp.DialConfig(url, amqp.Config{
		Heartbeat: heartbeat, Locale: "en_US", Properties: amqp.Table{"connection_name": l.name, "product": "xflow"},
		Dial: func(string, string) (net.Conn, error) { return wire, nil },
	})
}
