package apply

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// errRolledBack asks for the batch to be started again.
var errRolledBack = errors.New("a row has rolled the transaction back")

// exactRollbacks is how often a batch is started again for a single row.
const exactRollbacks = 20

// rollbacks remembers, from one try at a batch to the next, the rows that end the
// transaction in refusing, as SQLite's RAISE(ROLLBACK) does.
type rollbacks struct {
	count int
	// refused has the objections of those rows, and passed the rows known to be harmless.
	refused map[place]*tables.Objection
	passed  map[place]bool
}

// writeGuarded writes changes, and returns errRolledBack if one ends the transaction.
// From then on rows are written one at a time, until each is known.
func (t *transaction) writeGuarded(ctx context.Context, changes []*change) error {
	r := t.rollbacks
	if r.count == 0 {
		_, err := t.performOrRestart(ctx, changes)
		return err
	}
	for _, c := range changes {
		if objection := r.refused[c.place()]; objection != nil {
			return objection
		}
	}
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && r.passed[changes[0].place()] && r.passed[changes[n].place()] {
			n++
		}
		objection, err := t.performOrRestart(ctx, changes[:n])
		if objection != nil && r.count > exactRollbacks {
			err = errors.Join(err, t.sift(ctx, changes[n:]))
		}
		if err != nil {
			return err
		}
		r.passed[changes[0].place()] = true
		changes = changes[n:]
	}
	return nil
}

// performOrRestart returns, beside errRolledBack, the objection that ended the transaction.
func (t *transaction) performOrRestart(ctx context.Context, changes []*change) (*tables.Objection, error) {
	failure := t.perform(ctx, changes)
	objection := objectionOf(failure)
	resumer, ok := t.conn.(tables.Resumer)
	if objection == nil || !ok {
		return nil, failure
	}
	ended, err := resumer.Resume(ctx)
	if err != nil {
		return nil, err
	}
	if !ended {
		return nil, failure
	}
	r := t.rollbacks
	if r.count == 0 {
		r.refused = map[place]*tables.Objection{}
		r.passed = map[place]bool{}
	}
	r.count++
	if len(changes) == 1 {
		r.refused[changes[0].place()] = objection
	}
	for _, c := range changes {
		delete(r.passed, c.place())
	}
	return objection, errRolledBack
}

// sift finds many such rows in one try, in a transaction that will not be committed. They
// may lack only the rows that were rolled back, so they are retried as orphans are.
func (t *transaction) sift(ctx context.Context, changes []*change) error {
	for i, c := range changes {
		objection, err := t.performOrRestart(ctx, changes[i:i+1])
		if objection != nil {
			t.rollbacks.refused[c.place()] = &tables.Objection{Cause: tables.Reference, Column: objection.Column, Message: objection.Message}
		} else if err != nil && objectionOf(err) == nil {
			return err
		}
	}
	return nil
}
