package write

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Session is the savepoint and the trail of one transaction. Going back to a savepoint
// may undo a trail's mark, so they have one owner.
type Session struct {
	conn tables.Conn
	leg  conflict.Trail
	// saved is set while the savepoint stands at the present state.
	saved bool
	// marked is the trail that the triggers have been told of, if any.
	marked *string
	// Log, if set, is also given each trail, to write where the database's log shows it.
	Log func(context.Context, conflict.Trail) error
}

// NewSession follows a transaction that has begun, whose changes have come by leg.
func NewSession(conn tables.Conn, leg conflict.Trail) *Session { return &Session{conn: conn, leg: leg} }

// Mark tells the triggers here where the next changes have been, so that none of
// those pipelines captures them again.
func (s *Session) Mark(ctx context.Context, trail string) error {
	if s.marked != nil && *s.marked == trail {
		return nil
	}
	s.marked = &trail
	// Going back to an earlier savepoint would undo the mark.
	s.saved = false
	whole := conflict.Resent()
	if trail != batch.Resend {
		whole = conflict.Trail(trail).Extend(s.leg)
	}
	if err := s.conn.Mark(ctx, string(whole)); err != nil || s.Log == nil {
		return err
	}
	return s.Log(ctx, whole)
}

// Resend has what f writes captured and sent to every node, and then marks trail again.
func (s *Session) Resend(ctx context.Context, trail string, f func() error) error {
	if err := s.Mark(ctx, batch.Resend); err != nil {
		return err
	}
	// Going back to a savepoint may undo the mark.
	s.marked = nil
	if err := f(); err != nil {
		return err
	}
	return s.Mark(ctx, trail)
}

// Try undoes what f did if the database refuses its data.
func (s *Session) Try(ctx context.Context, f func() error) (*tables.Violation, error) {
	const name = "xflow"
	if !s.saved {
		if err := tables.Run(ctx, s.conn, s.conn.Savepoint(name)); err != nil {
			return nil, err
		}
	}
	err := f()
	violation := load.ViolationOf(err)
	s.saved = violation != nil
	switch {
	case violation != nil:
		if err := tables.Run(ctx, s.conn, s.conn.RollbackTo(name)); err != nil {
			return violation, fmt.Errorf("%s, which ended the transaction: %w", violation.Message, err)
		}
		return violation, nil
	case err != nil:
		return nil, err
	}
	return nil, tables.Run(ctx, s.conn, s.conn.Release(name))
}

// Trial undoes all that f did, through any number of tries, unless it says to keep it.
func (s *Session) Trial(ctx context.Context, f func() (keep bool, err error)) (bool, error) {
	const name = "xflow_trial"
	s.saved = false
	if err := tables.Run(ctx, s.conn, s.conn.Savepoint(name)); err != nil {
		return false, err
	}
	keep, err := f()
	s.saved, s.marked = false, nil
	if err == nil && !keep {
		err = tables.Run(ctx, s.conn, s.conn.RollbackTo(name))
	}
	if err != nil {
		return false, err
	}
	return keep, tables.Run(ctx, s.conn, s.conn.Release(name))
}
