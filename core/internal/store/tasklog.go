package store

import (
	"database/sql"
	"strings"
	"time"
)

const (
	// logKeep is how many events the task log holds.
	logKeep = 200_000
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
	Resync    Action = "resync"
	Retiring  Action = "retired"
	Relayed   Action = "relayed"
	Applied   Action = "applied"
	Refused   Action = "refused"
	Held      Action = "held"
)

// An Event is a line of the task log.
type Event struct {
	Time              time.Time
	Action            Action
	Task, Peer, Event string
	Seq               uint64
	Bytes             int
	Detail            string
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
}

// FlushLog writes the events noted so far, and drops the oldest.
func (s *Store) FlushLog() error {
	s.logMu.Lock()
	events := s.pending
	s.pending = nil
	s.logMu.Unlock()
	if len(events) == 0 {
		return nil
	}
	return s.update(lazy, func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT INTO log (time, action, task, peer, event, seq, bytes, detail) VALUES (?,?,?,?,?,?,?,?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, e := range events {
			if _, err := insert.Exec(e.Time.UnixMicro(), e.Action, e.Task, e.Peer, e.Event, int64(e.Seq), e.Bytes, e.Detail); err != nil {
				return err
			}
		}
		_, err = tx.Exec(`DELETE FROM log WHERE id <= (SELECT max(id) FROM log) - ?`, logKeep)
		return err
	})
}
