package walsender

import (
	"encoding/binary"
	"net"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"
)

// The server discards the log up to any flushed position that it is told of.
func TestOnlyWhatIsConfirmedIsReportedAsFlushed(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	h := &heartbeat{socket: near, due: make(chan struct{}, 1)}
	go func() { _ = h.write(t.Context(), 1<<62) }()
	backend := pgproto3.NewBackend(far, far)
	want := func(written, flushed uint64) {
		t.Helper()
		message, err := backend.Receive()
		if err != nil {
			t.Fatal(err)
		}
		data := message.(*pgproto3.CopyData).Data
		if w, f := binary.BigEndian.Uint64(data[1:]), binary.BigEndian.Uint64(data[9:]); len(data) != 34 || w != written || f != flushed {
			t.Fatalf("it reported %d as written and %d as flushed, not %d and %d", w, f, written, flushed)
		}
	}
	h.heard(pglogrepl.PrimaryKeepaliveMessage{ServerWALEnd: 900, ReplyRequested: true})
	want(900, 0)
	h.confirm(500)
	want(500, 500)
	want(900, 0)
	h.confirm(400)
	want(900, 0)
}
