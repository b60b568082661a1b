// Package walsender is a connection in PostgreSQL's replication protocol. It keeps itself
// alive and notices a hang, and knows nothing of what its messages mean.
package walsender

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

const (
	// readAhead lets one system call take many small messages.
	readAhead = 256 << 10
	// CommandTimeout bounds a command that the server answers at once.
	CommandTimeout = time.Minute
	// closeTimeout bounds the wait for the server to take the last confirmation, and mostDiscarded
	// what is read meanwhile. A server that is sending a large transaction takes none.
	closeTimeout, mostDiscarded = 5 * time.Second, 16 << 20
)

// A Server opens replication connections, and is asked about them over others.
type Server interface {
	watchdog.Server
	// Dial opens a connection whose settings fix the text of values, and leave it in the database's own encoding.
	// Unless wrap is nil, its socket is [Paced], and its messages pass through the reader that wrap returns.
	Dial(ctx context.Context, wrap func(io.Reader) io.Reader) (*Session, error)
	// Stopping reports whether the server is shutting down.
	Stopping(ctx context.Context) bool
}

// A Session is a replication connection that takes commands.
type Session struct {
	*pgconn.PgConn
	// Name is for [watchdog.Server], and Backend is the process ID, which a pooler does not pass on.
	Name, Backend string
}

// A Message is one of the output plugin's, or else says how far the server has read.
type Message struct {
	// Data is nil in the second kind.
	Data []byte
	// Read is set in the second kind: each transaction that ends by then has been sent.
	Read pglogrepl.LSN
}

// A Conn streams from a slot. Only Confirm may run beside its other methods.
type Conn struct {
	// Backend is the ID of the server's process.
	Backend string

	socket    net.Conn
	frontend  *pgproto3.Frontend
	heartbeat *heartbeat
	// done is that of the context which interrupts reads, until unwatch is called.
	done    <-chan struct{}
	unwatch func() bool
}

// Open starts a slot's stream at the last position that was confirmed. The arguments are the output plugin's.
func Open(ctx context.Context, server Server, slot string, arguments ...string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, CommandTimeout)
	defer cancel()
	traffic := new(meter)
	session, err := server.Dial(ctx, func(r io.Reader) io.Reader {
		traffic.source = r
		return bufio.NewReaderSize(traffic, readAhead)
	})
	if err != nil {
		return nil, err
	}
	options := pglogrepl.StartReplicationOptions{Mode: pglogrepl.LogicalReplication, PluginArgs: arguments}
	if err := pglogrepl.StartReplication(ctx, session.PgConn, slot, 0, options); err != nil {
		_ = session.Close(ctx)
		return nil, err
	}
	// The driver's connection cannot be written while it is read.
	raw, err := session.Hijack()
	if err != nil {
		_ = session.Close(ctx)
		return nil, err
	}
	return &Conn{
		Backend: session.Backend, socket: raw.Conn, frontend: raw.Frontend, unwatch: func() bool { return true },
		heartbeat: startHeartbeat(server, session.Name, raw.Conn, traffic),
	}, nil
}

// Receive lends the next message until it is called again. If ctx ends first, nothing is lost.
func (c *Conn) Receive(ctx context.Context) (Message, error) {
	for {
		data, err := c.receiveData(ctx)
		if err != nil {
			return Message{}, err
		}
		switch data[0] {
		case pglogrepl.XLogDataByteID:
			record, err := pglogrepl.ParseXLogData(data[1:])
			return Message{Data: record.WALData}, err
		case pglogrepl.PrimaryKeepaliveMessageByteID:
			keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
			c.heartbeat.heard(keepalive)
			return Message{Read: keepalive.ServerWALEnd}, err
		}
	}
}

// receiveData returns the body of a CopyData message, which is not empty.
func (c *Conn) receiveData(ctx context.Context) ([]byte, error) {
	c.watch(ctx)
	for {
		message, err := c.frontend.Receive()
		if err != nil {
			if err := c.explain(ctx, err); err != nil {
				return nil, err
			}
			continue
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			if len(m.Data) > 0 {
				return m.Data, nil
			}
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, errStopping
		}
	}
}

// watch has the end of ctx interrupt a read. It costs nothing while the context stays the same.
func (c *Conn) watch(ctx context.Context) {
	if ctx.Done() == c.done {
		return
	}
	c.unwatch()
	c.done = ctx.Done()
	c.unwatch = context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Now()) })
}

// explain returns the cause of a failed read, or nil if an earlier context interrupted it.
func (c *Conn) explain(ctx context.Context, err error) error {
	if fault := c.heartbeat.fault.Load(); fault != nil {
		return *fault
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the replication connection to %s is lost: %w", c.socket.RemoteAddr(), err)
	}
	if err := c.socket.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	return ctx.Err()
}

// Confirm lets the server discard the log up to a position. It does not block.
func (c *Conn) Confirm(at pglogrepl.LSN) { c.heartbeat.confirm(at) }

// Ping asks the server how far it has read. It does not block.
func (c *Conn) Ping() { c.heartbeat.ping() }

// Close passes on the last confirmation. It ends the server's session if that does not promptly let go of the slot.
func (c *Conn) Close() {
	c.unwatch()
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
	err := c.heartbeat.stop()
	if err == nil {
		// To close with messages unread would reset the connection, and the server might miss what it was last sent.
		_, err = io.CopyN(io.Discard, c.socket, mostDiscarded)
	}
	_ = c.socket.Close()
	if !errors.Is(err, io.EOF) {
		c.heartbeat.endSession()
	}
}

// A meter counts the reads of a connection, for its heartbeat.
type meter struct {
	source io.Reader
	// begun and ended count reads, and filled those that gave something.
	begun, ended, filled atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	m.begun.Add(1)
	n, err := m.source.Read(p)
	if n > 0 {
		m.filled.Add(1)
	}
	m.ended.Add(1)
	return n, err
}
