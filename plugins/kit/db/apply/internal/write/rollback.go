package write

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// ErrRolledBack asks for the batch to be started again.
var ErrRolledBack = errors.New("a row has rolled the transaction back")

// exactRollbacks is how often a batch is started again for a single row.
const exactRollbacks = 20

// Rollbacks remembers, from one try at a batch to the next, the rows that end the
// transaction in refusing, as SQLite's RAISE(ROLLBACK) does.
type Rollbacks struct {
	count int
	// refused has the violations of those rows, and passed the rows known to be harmless.
	refused map[batch.Place]*tables.Violation
	passed  map[batch.Place]bool
}

// guard writes changes, and returns ErrRolledBack if one ends the transaction.
// From then on rows are written one at a time, until each is known.
func (r *Rollbacks) guard(ctx context.Context, conn tables.Conn, changes []*batch.Change, perform func([]*batch.Change) error) error {
	if r.count == 0 {
		_, err := r.performOrRestart(ctx, conn, changes, perform)
		return err
	}
	for _, c := range changes {
		if violation := r.refused[c.Place()]; violation != nil {
			return violation
		}
	}
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && r.passed[changes[0].Place()] && r.passed[changes[n].Place()] {
			n++
		}
		violation, err := r.performOrRestart(ctx, conn, changes[:n], perform)
		if violation != nil && r.count > exactRollbacks {
			err = errors.Join(err, r.sift(ctx, conn, changes[n:], perform))
		}
		if err != nil {
			return err
		}
		r.passed[changes[0].Place()] = true
		changes = changes[n:]
	}
	return nil
}

// performOrRestart returns, beside ErrRolledBack, the violation that ended the transaction.
func (r *Rollbacks) performOrRestart(ctx context.Context, conn tables.Conn, changes []*batch.Change, perform func([]*batch.Change) error) (*tables.Violation, error) {
	failure := perform(changes)
	violation := load.ViolationOf(failure)
	resumer, ok := conn.(tables.Resumer)
	if violation == nil || !ok {
		return nil, failure
	}
	ended, err := resumer.Resume(ctx)
	if err != nil {
		return nil, err
	}
	if !ended {
		return nil, failure
	}
	if r.count == 0 {
		r.refused = map[batch.Place]*tables.Violation{}
		r.passed = map[batch.Place]bool{}
	}
	r.count++
	if len(changes) == 1 {
		r.refused[changes[0].Place()] = violation
	}
	for _, c := range changes {
		delete(r.passed, c.Place())
	}
	return violation, ErrRolledBack
}

// sift finds many such rows in one try, in a transaction that will not be committed. They
// may lack only the rows that were rolled back, so they are retried as orphans are.
func (r *Rollbacks) sift(ctx context.Context, conn tables.Conn, changes []*batch.Change, perform func([]*batch.Change) error) error {
	for i, c := range changes {
		violation, err := r.performOrRestart(ctx, conn, changes[i:i+1], perform)
		if violation != nil {
			r.refused[c.Place()] = &tables.Violation{Cause: tables.Reference, Column: violation.Column, Message: violation.Message}
		} else if err != nil && load.ViolationOf(err) == nil {
			return err
		}
	}
	return nil
}
