package order

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
)

// A retrier tries again the changes that a constraint has refused.
type retrier struct{ passer *passer }

func (r *retrier) retry(ctx context.Context, changes []*batch.Change) error {
	if !r.passer.anyFailed {
		return nil
	}
	changes = slices.DeleteFunc(changes, func(c *batch.Change) bool { return !c.Waiting() })
	// Rows that fail one at a time may pass as a set. Those known to lack a parent will not.
	r.passer.progressed = r.passer.progressed || slices.ContainsFunc(changes, func(c *batch.Change) bool { return !c.Fault.Orphan })
	// An order that is found by chance may take a round for each row.
	budget := 20*len(changes) + 10_000
	for round := 0; r.passer.progressed && len(changes) > 0 && budget > 0; round++ {
		r.passer.progressed = false
		if err := r.untangle(ctx, changes); err != nil {
			return err
		}
		changes = slices.DeleteFunc(changes, func(c *batch.Change) bool { return !c.Waiting() })
		// A chain of deletes or of unique values that fails one way unravels the other.
		if round > 0 || (len(changes) > 0 && changes[0].Action == batch.Delete) {
			slices.Reverse(changes)
		}
		changes = parentsFirst(changes)
		for _, c := range changes {
			c.Fault, c.Screened = nil, false
		}
		if err := r.passer.pass(ctx, changes, false); err != nil {
			return err
		}
		budget -= len(changes)
		changes = slices.DeleteFunc(changes, func(c *batch.Change) bool { return !c.Waiting() })
	}
	if r.passer.progressed {
		for _, c := range changes {
			c.Fault.Again = true
		}
	}
	if r.mayImprovise() {
		if err := r.closeCircles(ctx, changes); err != nil {
			return err
		}
	}
	return r.findReplacing(ctx)
}

// mayImprovise reports whether a row may have a null or a spare value on its way. A history would keep that.
func (r *retrier) mayImprovise() bool { return r.passer.executor.Clocks == nil }

// findReplacing marks the refused changes of key whose new key a row has already. A retry
// would take that row for a later one, so they are set aside with an update that writes it.
func (r *retrier) findReplacing(ctx context.Context) error {
	for i := range r.passer.batch.Changes {
		c := &r.passer.batch.Changes[i]
		if c.Fault == nil || c.Old == nil || c.Action == batch.Delete || !c.To.Captured || r.passer.executor.Versioned {
			continue
		}
		// A retried one has had that update if it is altered.
		if r.passer.batch.Run(c).Retried && c.Altered == nil {
			continue
		}
		var err error
		if c.Replacing, err = r.passer.executor.Taken(ctx, c); err != nil {
			return fmt.Errorf("table %q: %w", c.To.Table.Name, err)
		}
	}
	return nil
}
