package store

import (
	"database/sql"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
)

// An OutStream is the stored sending end of a stream.
type OutStream struct {
	Recipient string
	delivery.Sender
	// QueuedBytes and SignedBytes count from the start of the epoch.
	QueuedBytes, SignedBytes int64
	// Copying is set until a fresh copy is wholly in the outbox. Cursor is where
	// it goes on, and CopyEnd the number of its last packet.
	Copying bool
	Cursor  []byte
	CopyEnd uint64
	// Retired is set once an operator has given the recipient up. It gets nothing more.
	Retired bool
	// Receipt is the signed packet that last advanced Signed.
	Receipt []byte
}

// Backlog is the bytes that the recipient has yet to sign for.
func (o *OutStream) Backlog() int64 { return o.QueuedBytes - o.SignedBytes }

const streamColumns = `recipient, epoch, round, last, last_digest, sent, signed, signed_digest, aside,
	queued_bytes, signed_bytes, copying, copy_cursor, copy_end, retired, receipt`

func (o *OutStream) fields() []any {
	return []any{
		&o.Recipient, &o.Epoch, &o.Round, &o.Last, &o.LastDigest, &o.Sent, &o.Signed, &o.SignedDigest, &o.Aside,
		&o.QueuedBytes, &o.SignedBytes, &o.Copying, &o.Cursor, &o.CopyEnd, &o.Retired, &o.Receipt,
	}
}

// An Outbox is one task's part of the store. Its methods that change streams
// take copies, which the caller adopts only on success.
type Outbox struct {
	*Store
	task string
}

// Outbox returns the part of the store that belongs to task.
func (s *Store) Outbox(task string) Outbox { return Outbox{Store: s, task: task} }

// Streams returns the task's streams, including those no longer configured.
func (o Outbox) Streams() ([]OutStream, error) {
	return collect(o.reader, (*OutStream).fields, `SELECT `+streamColumns+` FROM out_streams WHERE task = ?`, o.task)
}

func (o Outbox) put(tx *sql.Tx, streams ...*OutStream) error {
	for _, s := range streams {
		_, err := tx.Exec(`REPLACE INTO out_streams (`+streamColumns+`, task) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`, append(s.fields(), o.task)...)
		if err != nil {
			return err
		}
	}
	return nil
}

// Save stores streams durably.
func (o Outbox) Save(streams ...*OutStream) error {
	return o.update(durable, func(tx *sql.Tx) error { return o.put(tx, streams...) })
}

// SaveProgress stores streams of which only Sent has changed.
func (o Outbox) SaveProgress(streams ...*OutStream) error {
	return o.update(lazy, func(tx *sql.Tx) error { return o.put(tx, streams...) })
}

// Free stores a stream whose Signed has advanced, and removes the packets that
// now every recipient has signed for.
func (o Outbox) Free(s *OutStream) error {
	var events []string
	var freed []signedEntry
	var aside uint64
	err := o.update(durable, func(tx *sql.Tx) (err error) {
		if err = orNone(tx.QueryRow(`SELECT aside FROM out_streams WHERE task = ? AND recipient = ?`, o.task, s.Recipient).Scan(&aside)); err != nil {
			return err
		}
		freed, err = collect(tx, func(e *signedEntry) []any { return []any{&e.packet, &e.upto, &e.seq, &e.event} },
			`DELETE FROM entries WHERE task = ? AND recipient = ? AND seq <= ? RETURNING packet, upto, seq, (SELECT event FROM packets WHERE id = packet)`, o.task, s.Recipient, s.Signed)
		if err != nil {
			return err
		}
		for _, e := range freed {
			s.SignedBytes = max(s.SignedBytes, e.upto)
			gone, err := collect(tx, only[string],
				`DELETE FROM packets WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE packet = ?1) RETURNING event`, e.packet)
			if err != nil {
				return err
			}
			events = append(events, gone...)
		}
		return o.put(tx, s)
	})
	if err != nil {
		return err
	}
	for _, event := range events {
		o.RemoveBody(event)
	}
	o.logSigned(s, freed, int(s.Aside-min(aside, s.Aside)))
	return nil
}

// Restart begins a new epoch, later than the receiver's. The packets not yet
// signed for open it, and a fresh copy is to follow them.
func (o Outbox) Restart(s *OutStream, receivers uint64) error {
	return o.update(durable, func(tx *sql.Tx) error {
		lost, err := o.restart(tx, s, receivers)
		if err != nil || lost == 0 {
			return err
		}
		return o.doubt(tx, "packets for "+s.Recipient+" are missing from the outbox. A fresh copy sends what the source still has, but no deletes; run xflow verify --repair for tables")
	})
}

// restart leaves out the packets whose bodies are gone, which would hold the new
// epoch for ever, and returns how many those were.
func (o Outbox) restart(tx *sql.Tx, s *OutStream, receivers uint64) (lost int, err error) {
	kept, err := collect(tx, func(p *Packet) []any { return []any{&p.ID, &p.Event, &p.Body.Length, &p.Body.SHA256} },
		`SELECT id, event, size, sha256 FROM entries JOIN packets ON id = packet
		 WHERE entries.task = ? AND recipient = ? ORDER BY seq`, o.task, s.Recipient)
	if err != nil {
		return 0, err
	}
	if _, err := tx.Exec(`DELETE FROM entries WHERE task = ? AND recipient = ?`, o.task, s.Recipient); err != nil {
		return 0, err
	}
	*s = OutStream{Recipient: s.Recipient, Sender: s.Sender, Copying: true}
	s.Restart(Clock(), receivers)
	for i, p := range kept {
		if missing(o.bodyPath(p.Event)) {
			lost++
			_, err = tx.Exec(`DELETE FROM packets WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE packet = ?1)`, p.ID)
		} else {
			err = o.enter(tx, s, &kept[i], true)
		}
		if err != nil {
			return 0, err
		}
	}
	return lost, o.put(tx, s)
}

// Clock returns the time as the number of a new epoch.
func Clock() uint64 { return uint64(max(time.Now().UnixMilli(), 1)) }
