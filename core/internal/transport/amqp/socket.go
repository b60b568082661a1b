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
	// reads counts those that have returned.
	reads atomic.Int64
	flow  *flow
}

// watch limits the broker's silence. Until then the deadline of the handshake applies.
func (s *socket) watch(silence time.Duration) {
	s.silence.Store(int64(silence))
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
	s.reads.Add(1)
	s.flow.read(n, time.Now())
	if err != nil {
		_ = s.Close()
	}
	return n, err
}
