package store

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// logRoom is about how many bytes the task log holds, and logOverhead what an
	// event takes apart from its text.
	logRoom     = 96 << 20
	logOverhead = 160
	// logPending bounds the events that wait while the disk refuses them.
	logPending = 10_000
	maxDetail  = 2000
)

// An Action is what an event of the task log records.
type Action string

// The actions.
const (
	Queued    Action = "queued"
	Published Action = "published"
	Resent    Action = "resent"
	Signed    Action = "signed"
	// Passed is a transforming hub's word that all beyond it have signed.
	Passed   Action = "passed"
	Resync   Action = "resync"
	Retiring Action = "retired"
	Relayed  Action = "relayed"
	Applied  Action = "applied"
	Refused  Action = "refused"
	Held     Action = "held"
	Released Action = "released"
)

// An Event is a line of the task log.
type Event struct {
	// ID orders a node's events. It is set when they are read.
	ID     int64
	Time   time.Time
	Action Action
	// Peer is the other node. In a Queued event it lists the recipients, with commas between.
	Task, Peer, Event string
	// Epoch and Seq are the packet's place in the stream with Peer. In a transforming
	// hub's Queued event they are the place of the packet that it was made from.
	Epoch, Seq uint64
	Bytes      int
	// Aside counts the items that the step set aside, or that a receipt first told of.
	Aside  int
	Detail string
	// Items and Steps are known only to a node that made or opened the packet.
	Items Items
	Steps []Step
	// Content, set when they are read, counts the items before any are left out.
	Content int
	// Receipt is set in the last of the Signed events that one receipt causes.
	Receipt []byte
}

// A Step is one stage's work on a packet.
type Step struct {
	Kind sdk.Kind `json:"kind"`
	Name string   `json:"name"`
	// Bytes is the size of its output, or of a sink's input.
	Bytes int64         `json:"bytes"`
	Took  time.Duration `json:"nanoseconds"`
}

// Log notes an event for the next [Store.FlushLog]. Delivery never depends on
// the log, so it never waits for it.
func (s *Store) Log(e Event) {
	e.Time = time.Now()
	e.Detail = strings.ToValidUTF8(e.Detail[:min(len(e.Detail), maxDetail)], "?")
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if len(s.pending) < logPending {
		s.pending = append(s.pending, e)
	}
	if w := s.watch.Load(); w != nil {
		w.signal.Raise()
	}
}

// A signedEntry is one that a receipt has freed.
type signedEntry struct {
	packet, upto int64
	seq          uint64
	event        string
}

// logSigned notes each packet that a stream's receipt has signed for.
func (o Outbox) logSigned(s *OutStream, freed []signedEntry, aside int) {
	slices.SortFunc(freed, func(a, b signedEntry) int { return cmp.Compare(a.seq, b.seq) })
	for i, f := range freed {
		e := Event{Action: Signed, Task: o.task, Peer: s.Recipient, Event: f.event, Epoch: s.Epoch, Seq: f.seq}
		if i == len(freed)-1 {
			e.Receipt, e.Aside = bytes.Clone(s.Receipt), aside
		}
		o.Log(e)
	}
}

// FlushLog writes the events noted so far, and drops the oldest.
func (s *Store) FlushLog() error {
	err := s.flushLog(logRoom)
	if w := s.watch.Load(); w != nil && err != nil {
		// The events may still be waiting.
		w.signal.Raise()
	}
	return err
}

func (s *Store) flushLog(room int64) error {
	s.logMu.Lock()
	idle := len(s.pending) == 0
	s.logMu.Unlock()
	if idle {
		return nil
	}
	return s.update(lazy, func(tx *sql.Tx) error {
		// They are taken within the transaction, so that two flushes keep them in order.
		s.logMu.Lock()
		events := s.pending
		s.pending = nil
		s.logMu.Unlock()
		var upto int64
		if err := orNone(tx.QueryRow(`SELECT upto FROM log ORDER BY id DESC LIMIT 1`).Scan(&upto)); err != nil {
			return err
		}
		insert, err := tx.Prepare(`INSERT INTO log (time, action, task, peer, event, epoch, seq, bytes, aside, detail, steps, items, receipt, upto)
			VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, e := range events {
			var steps []byte
			if len(e.Steps) > 0 {
				if steps, err = json.Marshal(e.Steps); err != nil {
					return err
				}
			}
			items, receipt := e.Items.text(), unpad(e.Receipt)
			upto += int64(logOverhead + len(e.Task) + len(e.Peer) + len(e.Detail) + len(steps) + len(items) + len(receipt))
			if _, err := insert.Exec(e.Time.UnixMicro(), e.Action, e.Task, e.Peer, e.Event, int64(e.Epoch), int64(e.Seq),
				e.Bytes, e.Aside, e.Detail, string(steps), items, receipt, upto); err != nil {
				return err
			}
		}
		_, err = tx.Exec(`DELETE FROM log WHERE id < (SELECT id FROM log WHERE upto > ? ORDER BY id LIMIT 1)`, upto-room)
		return err
	})
}

// unpad puts a NUL, which XML cannot hold, in place of the spaces that fill a
// message's header. They are half of a receipt.
func unpad(message []byte) []byte {
	const end = packet.HeaderSize - 1
	if len(message) <= end {
		return nil
	}
	return bytes.Join([][]byte{bytes.TrimRight(message[:end], " "), message[end:]}, []byte{0})
}

func pad(stored []byte) []byte {
	head, rest, ok := bytes.Cut(stored, []byte{0})
	if !ok || len(head) >= packet.HeaderSize {
		return nil
	}
	return bytes.Join([][]byte{head, rest}, bytes.Repeat([]byte{' '}, packet.HeaderSize-1-len(head)))
}
