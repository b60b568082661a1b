package logfeed

import (
	"context"
	"errors"
	"maps"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
)

// A transform that names a table, as a mask does, no longer applies once that is renamed. So a table's runs carry
// the names that its rows had before. Where the catalog gives tables no identities, only the log shows a rename.

// noteRenames reads ahead in the log for renames, so that they are known before any row is sent under a new name.
func (s *surveyor) noteRenames(ctx context.Context, at *site) error {
	c := s.ledger.catalog
	if c.Shape == at.shape || !s.ledger.anyAnonymous() {
		return nil
	}
	c.Renamed = maps.Clone(c.Renamed)
	if c.Renamed == nil {
		c.Renamed = map[string][]string{}
	}
	var left []string
	end, err := s.scanRenames(ctx, func(rename Rename) {
		s.follow(c.Renamed, rename)
		left = append(left, rename.From)
	})
	if lost, ok := errors.AsType[*LostError](err); ok {
		s.ledger.lost = lost
		return capture.ErrReplan
	}
	if err != nil {
		return err
	}
	if err := at.checkPresent(ctx, left); err != nil {
		return err
	}
	c.Scanned = max(c.Scanned, end)
	s.ledger.putCatalog(c)
	return nil
}

// scanRenames gives visit each rename that has not been noted, and returns the offset that it has reached.
func (s *surveyor) scanRenames(ctx context.Context, visit func(Rename)) (uint64, error) {
	var begin uint64
	return scan(ctx, s.log, s.ledger.position.Position, nil, func(e *Event) bool {
		if e.Kind == Begin {
			begin = e.Position.Offset
		}
		if e.Kind == Schema && begin > s.ledger.catalog.Scanned {
			for _, rename := range e.Renames {
				visit(rename)
			}
		}
		return true
	})
}

// anyAnonymous reports whether some table that is followed has no identity.
func (l *ledger) anyAnonymous() bool {
	for _, r := range l.records {
		if !r.Left && (r.Marks == nil || r.Marks.Identity == "") {
			return true
		}
	}
	return false
}

// follow moves a table's names to its new one.
func (s *surveyor) follow(renamed map[string][]string, rename Rename) {
	names := renamed[rename.From]
	for _, r := range s.ledger.records {
		if r.Table == rename.From && !r.Left {
			names = capture.MergeNames(names, r.names())
		}
	}
	delete(renamed, rename.From)
	if len(names) > 0 {
		renamed[rename.To] = names
	}
}
