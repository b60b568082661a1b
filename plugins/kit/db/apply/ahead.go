package apply

import (
	"context"
)

// firstAhead is how many records are fitted before the database gets any. It takes
// over four times as long to write a record as to fit one, so it is never kept waiting again.
const firstAhead = 2500

// plain reports whether the batch is large, and only rows of files or copies, with no versions to judge.
func (t *transaction) plain() bool {
	rows := 0
	for _, run := range t.batch.Rows {
		if rows += run.Len(); run.File == nil || run.Retried {
			return false
		}
	}
	return rows > 2*firstAhead && !t.newest()
}

// applyAhead is applyAll, with records being fitted while earlier ones are written.
func (t *transaction) applyAhead(ctx context.Context, histories []*history) (err error) {
	records, err := t.journalled()
	if err != nil {
		return err
	}
	if records.late() {
		return t.applyAll(ctx, t.prepare(histories, nil))
	}
	t.fitter.Reset()
	fitting, ready := *t, make(chan []*change, 16)
	fitting.fitter = t.ahead
	go func() {
		defer close(ready)
		ready <- fitting.prepare(histories, func(changes []*change) { ready <- changes })
	}()
	var done []*change
	// After an error this still waits, as the batch is borrowed.
	for changes := range ready {
		if err == nil {
			err = t.pass(ctx, changes[len(done):], true)
		}
		done = changes
	}
	if err != nil {
		return err
	}
	if err := t.fill(ctx, records); err != nil {
		return err
	}
	if err := t.retryRefused(ctx, done); err != nil {
		return err
	}
	return t.noteInJournal(records)
}
