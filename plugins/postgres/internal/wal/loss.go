package wal

import (
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
)

// An identity names a log, as one publication shows it. A timeline has eight hexadecimal digits, so later ones sort later.
type identity struct{ system, timeline, database, publication string }

func (id identity) String() string {
	return strings.Join([]string{id.system, id.timeline, id.database, id.publication}, "/")
}

// parseIdentity returns the zero identity for any text that is not one.
func parseIdentity(text string) identity {
	parts := strings.Split(text, "/")
	if len(parts) != 4 {
		return identity{}
	}
	return identity{system: parts[0], timeline: parts[1], database: parts[2], publication: parts[3]}
}

// follows reports whether it is on a later timeline of the same server.
func (id identity) follows(was identity) bool {
	return id.system == was.system && id.timeline > was.timeline
}

// missed is a loss in a database that descends from the one that was read.
func missed(cause string) *logfeed.LostError { return &logfeed.LostError{Cause: cause} }

// unproven is a loss of the slot. A base backup that is started with no recovery has no slots, and keeps its timeline.
func unproven(cause string) *logfeed.LostError {
	return &logfeed.LostError{Cause: cause, Unproven: true}
}

// behind is a loss in a database that may lack rows which only the target still has.
func behind(cause string) *logfeed.LostError { return &logfeed.LostError{Cause: cause, Behind: true} }

const wentBack = "the server's log has gone back, as after a restore"

// lossSince says why not all that follows a place can be read, or is nil. The history is needed only on a later timeline.
func (s *slotState) lossSince(from logfeed.Place, h history) *logfeed.LostError {
	id, was := s.identity, parseIdentity(from.Identity)
	offset := pglogrepl.LSN(from.Offset)
	switch {
	case was.system != id.system:
		return behind("the server is another one, or has been upgraded or restored from a dump")
	case was.database != id.database:
		return behind("the database is another one, or has been made again")
	case was.timeline > id.timeline:
		return behind("the server is on an earlier timeline, as after a restore")
	case id.follows(was) && h[was.timeline] < offset:
		return behind("the server's timeline lacks some of the log that was read, as after a point-in-time recovery or a failover to a standby that lagged")
	case was.publication != id.publication:
		// A restore drops it before the tables, so they may still look as they were.
		return behind("the publication was dropped, as when a dump is restored")
	case id.follows(was):
		return missed("the server is on a later timeline, as after a failover")
	}
	return s.loss(offset)
}

// loss says why the slot cannot give all that follows an offset in this same log, or is nil.
func (s *slotState) loss(from pglogrepl.LSN) *logfeed.LostError {
	switch {
	case from > s.inserted:
		return behind(wentBack)
	case !s.exists || s.foreign || s.confirmed == 0:
		return unproven("the replication slot is gone")
	case s.invalid || s.restart == 0:
		return unproven("the server has invalidated the replication slot, as it does at max_slot_wal_keep_size")
	case s.confirmed > from:
		return unproven("the replication slot has been moved on or made again, or the node's state has gone back")
	}
	return nil
}
