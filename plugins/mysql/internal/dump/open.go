// Package dump reads the events of a binary log from a server, as a replica does.
//
// go-mysql logs in, and decodes the small events. Its own reader is not used, since that queues thousands
// of events, holds a compressed transaction whole, and connects again in the middle of a transaction.
package dump

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

// FirstOffset is where a file's events begin.
const FirstOffset = 4

// stallSeconds is how long the server waits for a reader that has stopped. It is finite because
// the server cannot purge a file that is being read, nor any later one.
const stallSeconds = 3600

// A Server is the way to one.
type Server struct {
	MariaDB bool
	// Login opens a connection. The context bounds only that.
	Login func(context.Context) (*client.Conn, error)
}

// A Request says what to read.
type Request struct {
	// File is "" for the first.
	File   string
	Offset uint64
	// Follow has the server wait for more at the end of the log. It then outlasts its reader by a heartbeat or two.
	Follow bool
}

// Open starts a dump, which ends with ctx. A refusal comes with the first events.
func (s Server) Open(ctx context.Context, from Request) (*Reader, error) {
	conn, err := s.Login(ctx)
	if err != nil {
		return nil, err
	}
	socket := conn.Conn.Conn
	r := &Reader{socket: socket, skipTo: from.Offset}
	r.release = context.AfterFunc(ctx, func() { _ = socket.Close() })
	patience := max(6*watchdog.Interval, 3*time.Second)
	r.packets.in = bufio.NewReaderSize(timed{socket, patience}, 64<<10)
	err = socket.SetDeadline(time.Now().Add(patience))
	if err == nil {
		err = request(conn, s.command(from), patience/20)
	}
	if err == nil {
		err = socket.SetDeadline(time.Time{})
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("ask for the binary log: %w", err)
	}
	return r, nil
}

func request(conn *client.Conn, command []byte, heartbeat time.Duration) error {
	// Naming any checksum says that the reader understands them. Each file then says which it has.
	settings := fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4,
		@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, net_write_timeout = %d`, heartbeat.Nanoseconds(), stallSeconds)
	if _, err := conn.Execute(settings); err != nil {
		return err
	}
	conn.ResetSequence()
	return conn.WritePacket(command)
}

// command returns the packet that starts a dump, with room for its header.
func (s Server) command(from Request) []byte {
	// A server ends a dump when another has the same ID. People choose small ones, or IP addresses, which lie below these.
	const leastID = 0xe0000000
	id := leastID + rand.Uint32N(math.MaxUint32-leastID)
	order := binary.LittleEndian
	packet := make([]byte, 4)
	offset := from.Offset
	if offset < FirstOffset || offset > math.MaxUint32 {
		// The protocol cannot express it, so the reader passes over what comes before.
		offset = FirstOffset
	}
	var flags uint16
	if s.MariaDB {
		// From 11.4 an event in a transaction has no offset, so each must be there to be counted.
		flags |= replication.BINLOG_SEND_ANNOTATE_ROWS_EVENT
	}
	if !from.Follow {
		flags |= replication.BINLOG_DUMP_NON_BLOCK
	}
	packet = append(packet, mysql.COM_BINLOG_DUMP)
	packet = order.AppendUint32(packet, uint32(offset))
	packet = order.AppendUint16(packet, flags)
	packet = order.AppendUint32(packet, id)
	return append(packet, from.File...)
}
