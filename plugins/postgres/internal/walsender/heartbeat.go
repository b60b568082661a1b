package walsender

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

const (
	// askTimeout bounds a question about the session, with the connection that it needs.
	askTimeout = 10 * time.Second
	// strikes is how many pings in a row a server that is not working may leave unanswered.
	// One that will not say whether it is working gets mostStrikes.
	strikes, mostStrikes = 2, 60
)

var errStopping = errors.New("the server is shutting down, and has ended the replication connection")

// A heartbeat does all the writing on a stream, so that it goes on while nothing is read.
type heartbeat struct {
	server  Server
	session string
	socket  net.Conn
	traffic *meter

	// received is how far the server has said that it has read.
	confirmed, received atomic.Uint64
	// curious is set while the next status is to ask for an answer.
	curious atomic.Bool
	due     chan struct{}
	// fault is why the socket was closed, if this did so.
	fault atomic.Pointer[error]

	cancel context.CancelFunc
	// written gives the writer's error, and is closed, once that has ended.
	written chan error
}

func startHeartbeat(server Server, session string, socket net.Conn, traffic *meter) *heartbeat {
	ctx, cancel := context.WithCancel(context.Background())
	h := &heartbeat{
		server: server, session: session, socket: socket, traffic: traffic,
		due: make(chan struct{}, 1), cancel: cancel, written: make(chan error, 1),
	}
	interval := watchdog.Interval
	go func() {
		defer close(h.written)
		h.written <- h.write(ctx, interval)
	}()
	go h.watch(ctx, interval)
	return h
}

// stop tells the server that the connection ends.
func (h *heartbeat) stop() error {
	h.cancel()
	return <-h.written
}

func (h *heartbeat) confirm(at pglogrepl.LSN) {
	h.confirmed.Store(uint64(at))
	h.wake()
}

func (h *heartbeat) heard(keepalive pglogrepl.PrimaryKeepaliveMessage) {
	h.received.Store(uint64(keepalive.ServerWALEnd))
	if keepalive.ReplyRequested {
		h.wake()
	}
}

func (h *heartbeat) ping() {
	h.curious.Store(true)
	h.wake()
}

func (h *heartbeat) wake() {
	select {
	case h.due <- struct{}{}:
	default:
	}
}

// write sends a status when one is due and at each interval, and a last one when ctx ends.
//
// The server acts on a flushed position at once, so each is followed by a status that has none. While it has one,
// a server that is shutting down waits for it to reach the end of the log, and synchronous commits may wait for it too.
func (h *heartbeat) write(ctx context.Context, interval time.Duration) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var told uint64
	var out []byte
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-ticker.C:
		case <-h.due:
		}
		out = out[:0]
		if confirmed := h.confirmed.Load(); confirmed > told {
			out = appendStatus(out, confirmed, confirmed, false)
			told = confirmed
		}
		out = appendStatus(out, max(told, h.received.Load()), 0, h.curious.Swap(false))
		if last {
			out = append(out, "X\x00\x00\x00\x04"...)
		}
		if _, err := h.socket.Write(out); err != nil {
			return err
		}
	}
	return nil
}

// appendStatus appends a standby status update. The library's own would confirm
// the written position in place of a flushed one of 0.
func appendStatus(out []byte, written, flushed uint64, curious bool) []byte {
	const length = 4 + 1 + 4*8 + 1
	epoch := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	out = append(out, 'd', 0, 0, 0, length, pglogrepl.StandbyStatusUpdateByteID)
	for _, n := range [...]uint64{written, flushed, flushed, uint64(time.Since(epoch).Microseconds())} {
		out = binary.BigEndian.AppendUint64(out, n)
	}
	if curious {
		return append(out, 1)
	}
	return append(out, 0)
}

// watch closes a connection that has hung, or whose unread messages keep the server from shutting down.
func (h *heartbeat) watch(ctx context.Context, interval time.Duration) {
	var ended, filled int64
	unanswered := 0
	for pause.For(ctx, interval) {
		listening := h.traffic.begun.Load() > ended
		silent := h.traffic.filled.Load() == filled
		ended, filled = h.traffic.ended.Load(), h.traffic.filled.Load()
		var fault error
		switch {
		case !listening:
			unanswered = 0
			fault = h.checkStopping(ctx)
		case silent:
			unanswered, fault = h.checkHang(ctx, unanswered+1)
			h.ping()
		default:
			unanswered = 0
			h.ping()
		}
		if fault != nil && ctx.Err() == nil {
			h.fault.Store(&fault)
			_ = h.socket.Close()
			return
		}
	}
}

func (h *heartbeat) checkStopping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if h.server.Stopping(ctx) {
		return errStopping
	}
	return nil
}

// checkHang is given how many intervals in a row have been silent, and returns how many of them count.
func (h *heartbeat) checkHang(ctx context.Context, unanswered int) (int, error) {
	if unanswered <= strikes {
		return unanswered, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	filled := h.traffic.filled.Load()
	state := h.server.State(ctx, h.session)
	switch {
	case state == watchdog.Working || h.traffic.filled.Load() != filled:
		// A server that decodes a large transaction may answer nothing for long.
		return 0, nil
	case state == watchdog.Unknown && unanswered < mostStrikes:
		return unanswered, nil
	}
	const hung = "the replication connection to %s %w; check any proxy, pooler or firewall on the way"
	return unanswered, fmt.Errorf(hung, h.socket.RemoteAddr(), watchdog.ErrHung)
}

// endSession frees the slot of a server that may not hear of the connection's end.
func (h *heartbeat) endSession() {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	// Failing this, wal_sender_timeout ends it.
	_ = h.server.End(ctx, h.session)
}
