package watchdog

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// chunkSize is the most that is written at once, so that a slow write shows progress.
const chunkSize = 32 << 10

// A Conn is a network connection that tells whether it waits in silence.
type Conn struct {
	net.Conn
	// blocked counts the reads and writes in progress, and events their starts and ends.
	blocked, events atomic.Int64
	// unanswered counts the bytes that were written since any were read, and earlier
	// those of the turn before, since a server may reply before it has had them all.
	unanswered, earlier atomic.Int64
	// abandoned is set once the session is on the watchdog's list.
	abandoned atomic.Bool
	hang      atomic.Pointer[error]

	// dog and session are set by Watch.
	dog       *Watchdog
	session   string
	closed    chan struct{}
	closeOnce sync.Once
}

// Wrap returns a connection that can be watched, for a driver's dial function.
func Wrap(c net.Conn) *Conn { return &Conn{Conn: c, closed: make(chan struct{})} }

// Watch watches c, which carries session, until it is closed. Call it once, while c is idle.
func (w *Watchdog) Watch(c *Conn, session string) {
	c.dog, c.session = w, session
	go w.watch(c)
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.wait(c.Conn.Read, p)
	if n > 0 && c.unanswered.Load() > 0 {
		c.earlier.Store(c.unanswered.Swap(0))
	}
	return n, err
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		c.unanswered.Add(int64(len(chunk)))
		n, err := c.wait(c.Conn.Write, chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *Conn) wait(transfer func([]byte) (int, error), p []byte) (int, error) {
	c.events.Add(1)
	c.blocked.Add(1)
	n, err := transfer(p)
	c.blocked.Add(-1)
	c.events.Add(1)
	return n, c.Explain(err)
}

// Explain returns the reason for a hang in place of err, if there was one. It is for
// drivers that hide the network's errors.
func (c *Conn) Explain(err error) error {
	if hang := c.hang.Load(); hang != nil && err != nil {
		return *hang
	}
	return err
}

// Abandon has the session ended later, in case the server does not hear that the
// connection has closed. Call it if the session may hold locks.
func (c *Conn) Abandon() {
	if c.dog != nil && !c.abandoned.Swap(true) {
		c.dog.abandon(c.session)
	}
}

// Close closes the connection, and ends the watch on it.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

func (c *Conn) fail(hang error) {
	c.Abandon()
	c.hang.Store(&hang)
	_ = c.Close()
}
