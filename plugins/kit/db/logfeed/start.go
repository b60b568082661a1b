package logfeed

import (
	"cmp"
	"context"
	"time"
)

// A restart says whether a survey has had to start the log anew.
type restart int

const (
	continued restart = iota
	// sameLog means that some of the log was lost, and otherLog that the database may be another, or a restored one.
	sameLog
	otherLog
)

const otherMode = "the log was not read while the block had another mode"

// missed returns the reason for healing every table.
func missed(cause string) string { return cause + ", so changes may have been missed" }

// fresh reports whether the block has never read the log, so that nothing can have been missed.
func (s *surveyor) fresh(ctx context.Context) (bool, error) {
	if s.ledger.started() {
		return false, nil
	}
	status, err := s.log.Status(ctx, Place{})
	if err != nil || status.Kept == 0 {
		return true, err
	}
	return settingUp(s.block.env)
}

// gap returns why the log cannot give all the changes that the block has not sent, or "".
func (s *surveyor) gap(ctx context.Context, begun, fresh bool) (cause string, err error) {
	switch {
	case s.ledger.started():
		status, err := s.log.Status(ctx, s.ledger.position.Place)
		return cmp.Or(status.Lost, s.ledger.lost), err
	case begun:
		return otherMode, nil
	case !fresh:
		return "the node's state has lost its place in the log", nil
	}
	return "", nil
}

// start begins the log anew. Unless cause is "", it asks for every table to be healed.
func (s *surveyor) start(ctx context.Context, cause string, warnings []string) (restart, error) {
	before := s.ledger.position
	place, err := s.log.Start(ctx)
	if err != nil {
		return continued, err
	}
	for _, warning := range warnings {
		s.block.env.Log.Warn(warning)
	}
	s.ledger.position = position{Serial: before.Serial, Started: max(time.Now().UnixMicro(), before.Started+1), Place: place}
	s.ledger.lost = ""
	// Offsets mean nothing in another log.
	for _, r := range s.ledger.sorted() {
		r.Outdated, r.Void = 0, 0
		s.ledger.put(r)
	}
	s.ledger.putCatalog(catalog{Renamed: s.ledger.catalog.Renamed, Scanned: place.Offset})
	if cause != "" {
		s.ledger.heal("", missed(cause))
	}
	switch {
	case before.Started == 0:
		return continued, nil
	case place.Identity == before.Identity:
		return sameLog, nil
	}
	return otherLog, nil
}
