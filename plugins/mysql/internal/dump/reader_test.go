package dump

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// These tests are of what a server cannot be made to send in reasonable time, or at all.

func event(kind replication.EventType, end uint32, body []byte, summed bool) []byte {
	size := replication.EventHeaderSize + len(body)
	if summed {
		size += replication.BinlogChecksumLength
	}
	order := binary.LittleEndian
	data := append(make([]byte, 4), byte(kind), 1, 0, 0, 0)
	data = order.AppendUint32(order.AppendUint32(data, uint32(size)), end)
	data = append(append(data, 0, 0), body...)
	if summed {
		data = order.AppendUint32(data, crc32.ChecksumIEEE(data))
	}
	return data
}

func readerOf(offset uint64, events ...[]byte) *Reader {
	var wire []byte
	for _, e := range events {
		rest := append([]byte{mysql.OK_HEADER}, e...)
		for full := true; full; {
			n := min(len(rest), mysql.MaxPayloadLen)
			wire = append(binary.LittleEndian.AppendUint32(wire, uint32(n)), rest[:n]...)
			rest, full = rest[n:], n == mysql.MaxPayloadLen
		}
	}
	return &Reader{packets: packets{in: bufio.NewReader(bytes.NewReader(wire))}, file: "f.1", offset: offset, checksums: true}
}

func TestAnEventThatJustFillsAFrame(t *testing.T) {
	body := bytes.Repeat([]byte{7}, mysql.MaxPayloadLen-1-replication.EventHeaderSize-replication.BinlogChecksumLength)
	for _, complete := range []bool{false, true} {
		r := readerOf(4, event(replication.WRITE_ROWS_EVENTv2, 0, body, true), event(replication.XID_EVENT, 0, nil, true))
		e, err := r.Next()
		if err != nil || len(e.Body) != headSize {
			t.Fatalf("the first event gives %v", err)
		}
		if complete && (r.Complete(e) != nil || !bytes.Equal(e.Body, body)) {
			t.Error("it is not completed")
		}
		if e, err = r.Next(); err != nil || e.EventType != replication.XID_EVENT {
			t.Errorf("the next is %v, %v", e, err)
		}
	}
}

func TestOffsetsGoOnPastFourGibibytesAndWhereEventsHaveNone(t *testing.T) {
	r := readerOf(math.MaxUint32-29, event(replication.QUERY_EVENT, 0, nil, true), event(replication.XID_EVENT, 16, nil, true))
	for _, want := range []uint64{math.MaxUint32 - 6, 1<<32 + 16} {
		_, err := r.Next()
		if _, got := r.Place(); got != want || err != nil {
			t.Errorf("it is at %d, with %v; want %d", got, err, want)
		}
	}
}

func TestDamageIsFound(t *testing.T) {
	whole := event(replication.QUERY_EVENT, 0, []byte("COMMIT"), true)
	for i := range whole {
		damaged := slices.Clone(whole)
		damaged[i] ^= 0x10
		if _, err := readerOf(4, damaged).Next(); !errors.Is(err, ErrMalformed) && !errors.Is(err, replication.ErrChecksumMismatch) {
			t.Errorf("damage to byte %d gives %v", i, err)
		}
	}
}

func TestACompressedTransactionIsReadPieceByPiece(t *testing.T) {
	inner := append(event(replication.WRITE_ROWS_EVENTv2, 0, make([]byte, 3*headSize), false), event(replication.XID_EVENT, 0, nil, false)...)
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	r := readerOf(4, event(replication.TRANSACTION_PAYLOAD_EVENT, 900, encoder.EncodeAll(inner, []byte{2, 1, 0, 0}), true), event(replication.STOP_EVENT, 923, nil, true))
	for _, want := range []struct {
		kind replication.EventType
		end  uint64
	}{{replication.WRITE_ROWS_EVENTv2, 900}, {replication.XID_EVENT, 900}, {replication.STOP_EVENT, 923}} {
		e, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if _, end := r.Place(); e.EventType != want.kind || end != want.end || len(e.Body) > headSize {
			t.Errorf("%v of %d bytes ends at %d; want %v", e.EventType, len(e.Body), end, want)
		}
	}
}
