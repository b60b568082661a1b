package dump

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

// A timed connection fails a read that has waited for longer than heartbeats allow.
type timed struct {
	net.Conn
	patience time.Duration
}

func (t timed) Read(p []byte) (int, error) {
	if err := t.SetReadDeadline(time.Now().Add(t.patience)); err != nil {
		return 0, err
	}
	n, err := t.Conn.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, fmt.Errorf("%w: the server has sent not even a heartbeat for %v", watchdog.ErrHung, t.patience)
	case errors.Is(err, io.EOF):
		return n, errClosed
	}
	return n, err
}

var errClosed = errors.New("the server closed the connection")

// packets reads the protocol's packets piece by piece, since one may hold a gigabyte.
type packets struct {
	in *bufio.Reader
	// left is what remains of the present frame, and continued is set if the packet has another.
	left      int
	continued bool
}

// begin passes over the rest of a packet, and starts the next, which Read then gives.
func (p *packets) begin() error {
	if _, err := io.Copy(io.Discard, p); err != nil {
		return err
	}
	p.continued = true
	var status [1]byte
	if _, err := io.ReadFull(p, status[:]); err != nil {
		return err
	}
	switch status[0] {
	case mysql.OK_HEADER:
		return nil
	case mysql.ERR_HEADER:
		return p.refusal()
	}
	return errClosed
}

func (p *packets) refusal() error {
	data, err := io.ReadAll(p)
	if err != nil {
		return err
	}
	c := NewCursor(data)
	refusal := &mysql.MyError{Code: uint16(c.Uint(2))}
	c.Take(len("#"))
	refusal.State = string(c.Take(5))
	refusal.Message = string(c.Rest())
	return refusal
}

// Read returns [io.EOF] at the end of the packet.
func (p *packets) Read(into []byte) (int, error) {
	for p.left == 0 {
		if !p.continued {
			return 0, io.EOF
		}
		var header [4]byte
		if _, err := io.ReadFull(p.in, header[:]); err != nil {
			return 0, err
		}
		p.left = int(LittleEndian(header[:3]))
		p.continued = p.left == mysql.MaxPayloadLen
	}
	n, err := p.in.Read(into[:min(len(into), p.left)])
	p.left -= n
	return n, err
}
