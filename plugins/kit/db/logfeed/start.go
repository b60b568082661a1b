package logfeed

import (
	"context"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/cursor"
	"github.com/xflow-etl/xflow/sdk"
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

func (s *surveyor) status(ctx context.Context, from Place) (Status, error) {
	status, err := s.log.Status(ctx, from)
	s.run = status.Run
	return status, err
}

// fresh reports whether the block has never read the log, so that nothing can have been missed.
func (s *surveyor) fresh(ctx context.Context) (bool, error) {
	if s.ledger.started() {
		return false, nil
	}
	status, err := s.status(ctx, Place{})
	if err != nil || status.Kept == 0 {
		return true, err
	}
	return settingUp(s.block.env)
}

// gap returns why the log cannot give all the changes that the block has not sent, or nil.
func (s *surveyor) gap(ctx context.Context, begun, fresh bool) (*LostError, error) {
	switch {
	case s.ledger.started():
		status, err := s.status(ctx, s.ledger.position.Place)
		if err != nil || status.Lost == "" {
			return s.ledger.lost, err
		}
		behind := status.Behind || (s.ledger.lost != nil && s.ledger.lost.Behind)
		unproven := status.Unproven && !sightedIn(s.block.env, status.Run)
		return &LostError{Cause: status.Lost, Behind: behind, Unproven: unproven}, nil
	case begun:
		return &LostError{Cause: otherMode}, nil
	case !fresh:
		return &LostError{Cause: "the node's state has lost its place in the log"}, nil
	}
	polled, err := cursor.HasPolled(ctx, s.block.env)
	if err != nil || !polled {
		return nil, err
	}
	return &LostError{Cause: otherMode}, nil
}

// start begins the log anew. If any of it was lost, every table is healed, or else is copied again if the database is behind.
func (s *surveyor) start(ctx context.Context, lost *LostError, warnings []string) error {
	before := s.ledger.position
	place, err := s.log.Start(ctx)
	if err != nil {
		return err
	}
	if !s.ledger.started() {
		// Its first position may be stored, and the log lost, before any reader has looked.
		if err := s.noteSighting(s.run); err != nil {
			return err
		}
	}
	for _, warning := range warnings {
		s.block.env.Log.Warn(warning)
	}
	s.ledger.position = position{Serial: before.Serial, Started: max(time.Now().UnixMicro(), before.Started+1), Place: place}
	s.ledger.lost = nil
	behind := lost != nil && lost.Behind
	// Offsets mean nothing in another log.
	for _, r := range s.ledger.sorted() {
		r.Outdated, r.Void = 0, 0
		r.Behind = r.Behind || behind
		if r.Making.Changed > before.Offset && !r.Left {
			s.ledger.healSparing(r.Sent, remadeUnread)
		}
		r.Making = making{Date: r.Making.Date}
		s.ledger.put(r)
	}
	s.ledger.putCatalog(catalog{Renamed: s.ledger.catalog.Renamed, Scanned: place.Offset})
	switch {
	case behind:
		s.block.env.Log.Warn("every table is copied again", "cause", lost.Cause)
		// Healing would delete rows of which a target may have the only copy.
		s.ledger.doubts = slices.DeleteFunc(s.ledger.doubts, func(d sdk.Doubt) bool { return d.Heal })
		s.ledger.doubt(sdk.Doubt{Reason: lost.Cause + ", so every table is copied again, and a copy removes no rows", Behind: true})
	case lost == nil:
	case lost.Cause == otherMode:
		// Nothing shows that it is the database which that mode read.
		s.ledger.healSparing("", missed(lost.Cause))
	case lost.Unproven:
		s.ledger.healSparing("", missed(lost.Cause)+", and xflow cannot rule out that the server was restored or replaced meanwhile")
	default:
		s.ledger.heal("", missed(lost.Cause))
	}
	switch {
	case before.Started == 0:
	case place.Identity == before.Identity:
		s.ledger.restart = max(s.ledger.restart, sameLog)
	default:
		s.ledger.restart = otherLog
	}
	return nil
}
