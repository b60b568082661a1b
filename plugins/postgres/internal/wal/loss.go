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

// missed is a loss in a database that descends from the one that was read.
func missed(cause string) *logfeed.LostError { return &logfeed.LostError{Cause: cause} }

// behind is a loss in a database that may lack rows which only the target still has.
func behind(cause string) *logfeed.LostError { return &logfeed.LostError{Cause: cause, Behind: true} }

const wentBack = "the server's log has gone back, as after a restore"

// lossSince says why not all that follows a place can be read, or is nil.
func (s *slotState) lossSince(from logfeed.Place) *logfeed.LostError {
	id, was := s.identity, strings.Split(from.Identity, "/")
	switch {
	case len(was) != 4 || was[0] != id.system:
		return behind("the server is another one, or has been upgraded or restored from a dump")
	case was[2] != id.database:
		return behind("the database is another one, or has been made again")
	case was[1] > id.timeline:
		return behind("the server is on an earlier timeline, as after a restore")
	case was[1] < id.timeline:
		return missed("the server is on a later timeline, as after a failover")
	case was[3] != id.publication && pglogrepl.LSN(from.Offset) <= s.inserted:
		return missed("the publication was dropped")
	}
	return s.loss(pglogrepl.LSN(from.Offset))
}

// loss says why the slot cannot give all that follows an offset in this same log, or is nil.
func (s *slotState) loss(from pglogrepl.LSN) *logfeed.LostError {
	switch {
	case from > s.inserted:
		return behind(wentBack)
	case !s.exists || s.foreign || s.confirmed == 0:
		return missed("the replication slot is gone")
	case s.invalid || s.restart == 0:
		return missed("the server has invalidated the replication slot, as it does at max_slot_wal_keep_size")
	case s.confirmed > from:
		return missed("the replication slot has been moved on or made again, or the node's state has gone back")
	}
	return nil
}
