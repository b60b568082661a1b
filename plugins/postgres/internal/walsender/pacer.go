package walsender

import (
	"bufio"
	"io"
	"net"
	"time"
)

const (
	// gathering is the least time between two reads that give little. It adds as much to a change's delay.
	gathering = 2 * time.Millisecond
	// A server that sends a flood of bytes each second is given longer. Once the socket's buffer
	// is full, the system joins the server's next messages, which costs it a quarter as much.
	flood, gatheringFlood = 8 << 20, 30 * time.Millisecond
	// little is below what the smallest socket buffers hold, so a server that is ahead is never kept waiting.
	little = 32 << 10
	// localBuffer holds two of loopback's packets. With less, the system would stall.
	localBuffer = 128 << 10
)

// Paced returns a socket that lets messages gather. The server sends each by itself, and a reader that keeps
// up would cost both ends a wake-up and a system call for each. It must be beneath any TLS, whose reads give
// one record however many are waiting.
func Paced(socket net.Conn) net.Conn {
	return &pacedSocket{Conn: socket, gathered: bufio.NewReaderSize(&pacer{source: socket}, readAhead)}
}

// NarrowIfLocal gives a socket on loopback a buffer that a flood soon fills. Over a network, that would limit its speed.
func NarrowIfLocal(socket net.Conn) {
	address, ok := socket.RemoteAddr().(*net.TCPAddr)
	if tcp, plain := socket.(*net.TCPConn); plain && ok && address.IP.IsLoopback() {
		// The system's own size is only slower.
		_ = tcp.SetReadBuffer(localBuffer)
	}
}

type pacedSocket struct {
	net.Conn
	gathered *bufio.Reader
}

func (s *pacedSocket) Read(buffer []byte) (int, error) { return s.gathered.Read(buffer) }

// A pacer waits after a read that has given little.
type pacer struct {
	source io.Reader
	due    time.Time
	// given counts the bytes that were read since the last wait began.
	given int64
	since time.Time
}

func (p *pacer) Read(buffer []byte) (int, error) {
	time.Sleep(time.Until(p.due))
	n, err := p.source.Read(buffer)
	p.given += int64(n)
	if n < little {
		now := time.Now()
		p.due = now.Add(waitAfter(p.given, now.Sub(p.since)))
		p.given, p.since = 0, now
	}
	return n, err
}

// waitAfter returns the wait that suits a server which has sent so many bytes in a time.
func waitAfter(bytes int64, in time.Duration) time.Duration {
	if float64(bytes) >= flood*max(in, gathering).Seconds() {
		return gatheringFlood
	}
	return gathering
}
