package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Packet is what the outbox knows of one, apart from its place in streams.
type Packet struct {
	// ID orders the packets of a node.
	ID            int64
	Event, Origin string
	Created       time.Time
	Stages        packet.Stages
	Body          packet.Section
	DataKey       []byte
}

// Digest is the packet's name in a stream's chain.
func (p *Packet) Digest() string { return packet.Digest(p.Event, p.Body) }

// An Entry is a packet in one stream.
type Entry struct {
	Packet
	Seq    uint64
	Prev   string
	Replay bool
	// Upto is the bytes of the epoch, through this packet.
	Upto int64
}

// Addressed is a packet, and the streams that get it.
type Addressed struct {
	*Packet
	To []*OutStream
}

// A Batch is one checkpoint of a source, with its packets: none, one, or with
// routes one for each recipient.
type Batch struct {
	Packets []Addressed
	// Replay passes on a transforming hub's packet that came as a replay.
	Replay bool
	// Copy is the stream of a fresh copy, which goes on at Cursor unless it ends here.
	Copy     *OutStream
	EndsCopy bool
	Cursor   []byte

	State       []*wire.StateEntry
	Ack, Finish []byte

	Aside *AsideChanges
	Spool *SpoolChanges
	// Advance is a transforming hub's position in the stream that it reads.
	Advance *Advance
}

// Commit stores batches, each with all that belongs to it. The bodies must have
// been written.
func (o Outbox) Commit(batches []Batch, streams []*OutStream) error {
	if err := disk.SyncDir(o.bodyPath("")); err != nil {
		return err
	}
	var before, after commitCount
	err := o.updateFiles(func(tx *sql.Tx, gone *[]string) (err error) {
		for _, b := range batches {
			for _, p := range b.Packets {
				if err := o.add(tx, b, p); err != nil {
					return err
				}
			}
			if err := errors.Join(o.checkpoint(tx, b), b.Aside.write(tx, gone), b.Spool.write(tx, o.task, gone), b.Advance.write(tx)); err != nil {
				return err
			}
			if s := b.Copy; s != nil {
				s.Cursor, s.CopyEnd, s.Copying = b.Cursor, s.Last, !b.EndsCopy
			}
		}
		if before, after, err = o.countCommit(tx, batches); err != nil {
			return err
		}
		return o.put(tx, streams...)
	})
	if err == nil {
		o.moveWitness(before, after)
	}
	return err
}

func (o Outbox) add(tx *sql.Tx, b Batch, p Addressed) error {
	stages, err := json.Marshal(p.Stages)
	if err != nil {
		return err
	}
	result, err := tx.Exec(`INSERT INTO packets (task, event, created, origin, stages, size, sha256, data_key) VALUES (?,?,?,?,?,?,?,?)`,
		o.task, p.Event, p.Created.UnixMicro(), p.Origin, string(stages), p.Body.Length, p.Body.SHA256, p.DataKey)
	if err != nil {
		return err
	}
	if p.ID, err = result.LastInsertId(); err != nil {
		return err
	}
	for _, s := range p.To {
		if err := o.enter(tx, s, p.Packet, b.Replay || (s.Copying && b.Copy == nil)); err != nil {
			return err
		}
	}
	return nil
}

func (o Outbox) enter(tx *sql.Tx, s *OutStream, p *Packet, replay bool) error {
	seq, prev := s.Append(p.Digest())
	s.QueuedBytes += int64(p.Body.Length)
	_, err := tx.Exec(`INSERT INTO entries VALUES (?,?,?,?,?,?,?)`, o.task, s.Recipient, seq, p.ID, prev, replay, s.QueuedBytes)
	return err
}

// Entry returns the packet with a given number in a recipient's stream.
func (o Outbox) Entry(recipient string, seq uint64) (*Entry, error) {
	e := &Entry{Seq: seq}
	var created int64
	var stages []byte
	err := o.reader.QueryRow(`SELECT id, event, created, origin, stages, size, sha256, data_key, prev, replay, upto
		FROM entries JOIN packets ON id = packet WHERE entries.task = ? AND recipient = ? AND seq = ?`, o.task, recipient, seq).
		Scan(&e.ID, &e.Event, &created, &e.Origin, &stages, &e.Body.Length, &e.Body.SHA256, &e.DataKey, &e.Prev, &e.Replay, &e.Upto)
	if err == nil {
		e.Created, err = time.UnixMicro(created).UTC(), json.Unmarshal(stages, &e.Stages)
	}
	if err != nil {
		return nil, fmt.Errorf("packet %d for %s in the outbox: %w", seq, recipient, err)
	}
	return e, nil
}
