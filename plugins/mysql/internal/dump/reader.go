package dump

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// headSize is how much of an event is read unasked.
const headSize = 1 << 20

// ErrTooLarge is the error for what would take more memory than the caller allows.
var ErrTooLarge = errors.New("an event is too large to read")

// An Event is one of a log's. Its body is its own.
type Event struct {
	replication.EventHeader
	// Body has no checksum. It lacks Unread bytes at its end: see [Reader.Complete].
	Body   []byte
	Unread int
}

// Artificial reports whether the server made it up for the reader, so that it has no place in a file.
func (e *Event) Artificial() bool {
	return e.Flags&replication.LOG_EVENT_ARTIFICIAL_F != 0 || e.IsHeartbeat()
}

// IsHeartbeat reports whether it only says that the server is there.
func (e *Event) IsHeartbeat() bool {
	return e.EventType == replication.HEARTBEAT_EVENT || e.EventType == replication.HEARTBEAT_LOG_EVENT_V2
}

// A Reader gives a dump's events, with those of a compressed transaction in its place. After an error it is only closed.
type Reader struct {
	socket  net.Conn
	release func() bool
	packets packets

	file   string
	offset uint64
	// skipTo is the offset in the first file up to which events are not wanted.
	skipTo    uint64
	checksums bool

	// outer is the rest of the last event from the server. Within a compressed transaction,
	// inner is the rest of the last event from that.
	outer, inner body
	payload      io.Reader
	zstd         *zstd.Decoder
}

// Place returns where the last event ends, or the compressed transaction that has it.
func (r *Reader) Place() (file string, offset uint64) { return r.file, r.offset }

// Idle reports whether the next event has yet to arrive.
func (r *Reader) Idle() bool {
	return r.packets.in.Buffered() < r.outer.left+replication.EventHeaderSize
}

// Close ends the connection.
func (r *Reader) Close() {
	r.release()
	_ = r.socket.Close()
	if r.zstd != nil {
		r.zstd.Close()
	}
}

// Next waits for the next event.
func (r *Reader) Next() (*Event, error) {
	for {
		if r.payload != nil {
			e, err := r.inner.next(r.payload, false)
			if !errors.Is(err, io.EOF) {
				return e, err
			}
			r.payload = nil
		}
		e, err := r.receive()
		switch {
		case err != nil:
			return nil, err
		case r.offset <= r.skipTo && e.EventType != replication.FORMAT_DESCRIPTION_EVENT && !e.Artificial():
		case e.EventType != replication.TRANSACTION_PAYLOAD_EVENT:
			return e, nil
		default:
			if err := r.expand(e); err != nil {
				return nil, err
			}
		}
	}
}

// Complete reads the rest of the last event's body.
func (r *Reader) Complete(e *Event) error {
	if e.Unread == 0 {
		return nil
	}
	rest := &r.outer
	if r.payload != nil {
		rest = &r.inner
	}
	whole := make([]byte, len(e.Body)+e.Unread)
	head := copy(whole, e.Body)
	e.Body, e.Unread = whole, 0
	if _, err := io.ReadFull(rest, whole[head:]); err != nil {
		return err
	}
	return rest.finish()
}

// receive reads an event from the server, and keeps track of the place.
func (r *Reader) receive() (*Event, error) {
	if err := r.outer.finish(); err != nil {
		return nil, err
	}
	if err := r.packets.begin(); err != nil {
		return nil, err
	}
	e, err := r.outer.next(&r.packets, r.checksums)
	if err != nil {
		return nil, err
	}
	switch {
	case e.EventType == replication.ROTATE_EVENT && e.Artificial():
		// One comes before each file, whether or not the last one ended with its own.
		if r.file != "" {
			r.skipTo = 0
		}
		c := NewCursor(e.Body)
		r.offset = c.Uint(8)
		r.file = string(c.Rest())
		return e, c.Err()
	case e.EventType == replication.FORMAT_DESCRIPTION_EVENT:
		if len(e.Body) < replication.BinlogChecksumLength+1 {
			return nil, ErrMalformed
		}
		algorithm := e.Body[len(e.Body)-replication.BinlogChecksumLength-1]
		r.checksums = replication.BinlogChecksum(algorithm) == replication.BINLOG_CHECKSUM_ALG_CRC32
	}
	// A header has only the low 32 bits of an offset.
	switch step := e.LogPos - uint32(r.offset); {
	case e.Artificial():
	case e.LogPos == 0 && e.EventType != replication.FORMAT_DESCRIPTION_EVENT:
		r.offset += uint64(e.EventSize)
	case e.LogPos != 0 && int32(step) > 0:
		r.offset += uint64(step)
	}
	return e, nil
}

// expand starts to read the events in one of MySQL's compressed transactions.
func (r *Reader) expand(e *Event) (err error) {
	const endMark, compressionField, methodZstd, methodNone = 0, 2, 0, 255
	c := NewCursor(e.Body)
	method := uint64(methodNone)
	for field := c.Packed(); field != endMark; field = c.Packed() {
		value := NewCursor(c.Counted())
		if field == compressionField {
			method = value.Packed()
		}
	}
	r.payload = io.MultiReader(bytes.NewReader(c.Rest()), &r.outer)
	if c.Err() != nil || method == methodNone {
		return c.Err()
	}
	if method != methodZstd {
		return fmt.Errorf("a transaction is compressed by method %d, which this version does not know", method)
	}
	if r.zstd == nil {
		if r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	err = r.zstd.Reset(r.payload)
	r.payload = r.zstd
	return err
}

// A body reads what is left of an event, and checks the sum that follows.
type body struct {
	in   io.Reader
	left int
	// summed is set until the checksum has been read.
	summed bool
	sum    uint32
}

// next passes over the rest of the last event, and reads another. It returns [io.EOF] if there is none.
func (b *body) next(in io.Reader, summed bool) (*Event, error) {
	if err := b.finish(); err != nil {
		return nil, err
	}
	var header [replication.EventHeaderSize]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, err
	}
	e := new(Event)
	if e.Decode(header[:]) != nil {
		return nil, ErrMalformed
	}
	// A file's first event says whether there are checksums, so the last file has no say in it.
	summed = summed && e.EventType != replication.FORMAT_DESCRIPTION_EVENT
	*b = body{in: in, left: int(e.EventSize) - len(header), summed: summed, sum: crc32.ChecksumIEEE(header[:])}
	if summed {
		b.left -= replication.BinlogChecksumLength
	}
	if b.left < 0 {
		return nil, ErrMalformed
	}
	e.Body = make([]byte, min(b.left, headSize))
	if _, err := io.ReadFull(b, e.Body); err != nil {
		return nil, err
	}
	e.Unread = b.left
	if e.Unread > 0 {
		return e, nil
	}
	return e, b.finish()
}

func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.in.Read(p[:min(len(p), b.left)])
	b.left -= n
	b.sum = crc32.Update(b.sum, crc32.IEEETable, p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if b.left > 0 {
		return n, ErrMalformed
	}
	return n, nil
}

// finish reads to the end of the event. It may be called again.
func (b *body) finish() error {
	if b.left > 0 {
		if _, err := io.Copy(io.Discard, b); err != nil {
			return err
		}
	}
	if !b.summed {
		return nil
	}
	b.summed = false
	var sum [replication.BinlogChecksumLength]byte
	if _, err := io.ReadFull(b.in, sum[:]); err != nil {
		return err
	}
	if uint32(LittleEndian(sum[:])) != b.sum {
		return replication.ErrChecksumMismatch
	}
	return nil
}
