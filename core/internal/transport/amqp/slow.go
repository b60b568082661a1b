package amqp

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/xflow-etl/xflow/internal/pause"
)

// RabbitMQ drops a connection on which a write has waited 30 seconds for earlier ones,
// though bytes are flowing. The write may be the next message, or only a heartbeat, so a
// message that takes longer than that never arrives. Once that has happened, each queue
// of packets is read on a connection of its own, a single link, to which the broker has
// nothing to write during a message: it gets one at a time, and almost no heartbeats.

// sendTimeout is a little under the broker's default for tcp_listen_options.send_timeout. Tests lower both.
var sendTimeout = 25 * time.Second

const (
	// fastLink is the bytes a second at which all that is prefetched comes within sendTimeout.
	fastLink = 1 << 20
	// heartbeatSize is more than a heartbeat takes, even under TLS.
	heartbeatSize = 64
	// flowPause is the longest that data may pause and still count as flowing.
	flowPause = 10 * time.Second
	// rareHeartbeat is the timeout, in seconds, that the broker is given on a single link.
	rareHeartbeat = 4 * 60 * 60
)

// A flow is the latest unbroken run of data on a connection.
type flow struct {
	mu          sync.Mutex
	first, last time.Time
	// size is its bytes, and partial those that have come since the last whole message.
	size, partial int64
}

// read notes that n bytes have come.
func (f *flow) read(n int, now time.Time) {
	if n <= heartbeatSize {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Sub(f.last) > flowPause {
		f.first = now
		f.size, f.partial = 0, 0
	}
	f.last = now
	f.size += int64(n)
	f.partial += int64(n)
}

// delivered notes that a message has come whole.
func (f *flow) delivered() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.partial = 0
}

// overran reports whether a connection that has just ended did so in the middle of
// a message, after data had come slowly for as long as the broker allows.
func (f *flow) overran(now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	lasted := f.last.Sub(f.first)
	return f.partial > 0 && now.Sub(f.last) < flowPause && lasted >= sendTimeout && float64(f.size) < fastLink*lasted.Seconds()
}

// rareHeartbeats tells the broker a heartbeat timeout of rareHeartbeat. The library
// cannot ask for more than the broker offers, though the broker takes any.
type rareHeartbeats struct {
	net.Conn
	tuned bool
}

// A connection.tune-ok frame has tuneOKSize bytes. After tuneOK come the most
// channels, the largest frame, the heartbeat timeout in two bytes, and an end mark.
const (
	tuneOK     = "\x01\x00\x00\x00\x00\x00\x0c\x00\x0a\x00\x1f"
	tuneOKSize = 20
)

// Write relies on the library's writing one frame of the handshake at a time.
func (c *rareHeartbeats) Write(p []byte) (int, error) {
	if !c.tuned && len(p) == tuneOKSize && bytes.HasPrefix(p, []byte(tuneOK)) {
		c.tuned = true
		p = bytes.Clone(p)
		binary.BigEndian.PutUint16(p[tuneOKSize-3:], rareHeartbeat)
	}
	return c.Conn.Write(p)
}

// ping stands in for the broker's heartbeats on a single link, until ctx ends. It asks
// for a reply only after a whole period of silence, when no message is on its way.
func ping(ctx context.Context, conn *amqp.Connection, sock *socket, period time.Duration) {
	for seen := sock.reads.Load(); period > 0 && pause.For(ctx, period); seen = sock.reads.Load() {
		if sock.reads.Load() != seen {
			continue
		}
		if ch, err := conn.Channel(); err == nil {
			_ = ch.Close()
		}
	}
}
