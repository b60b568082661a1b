package amqp

import (
	"net"
	"sync/atomic"
	"time"
)

// A socket is a connection to a broker that counts as dead only when no byte at all
// has come for a while. The library's own deadline is for a whole frame, and is not
// renewed during a long publish, so it would end a link that is only slow.
type socket struct {
	net.Conn
	// silence is how long a read may wait, or 0 if that is not limited here.
	silence atomic.Int64
}

// watch limits the broker's silence to one and a half heartbeat timeouts, in which
// it sends three heartbeats. Until then the deadline of the handshake applies.
func (s *socket) watch(heartbeat time.Duration) {
	s.silence.Store(int64(heartbeat * 3 / 2))
	s.renew()
}

func (s *socket) renew() {
	if silence := time.Duration(s.silence.Load()); silence > 0 {
		// It fails only on a closed connection, whose read fails too.
		_ = s.Conn.SetReadDeadline(time.Now().Add(silence))
	}
}

// SetReadDeadline ignores the library's deadline.
func (s *socket) SetReadDeadline(time.Time) error { return nil }

// Read closes the socket when it fails. After missed heartbeats the library would
// otherwise wait for ever on a publish that is stuck in its write.
func (s *socket) Read(p []byte) (int, error) {
	s.renew()
	n, err := s.Conn.Read(p)
	if err != nil {
		_ = s.Close()
	}
	return n, err
}
