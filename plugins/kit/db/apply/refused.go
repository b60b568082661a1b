package apply

import (
	"context"
	"fmt"
	"slices"
)

// waiting reports whether c has a fault that another change in the batch may mend.
func (c *change) waiting() bool { return c.fault != nil && c.fault.order }

// retryRefused finds an order, if it can, in which the table takes the changes that it
// has refused. It may reorder changes.
func (t *transaction) retryRefused(ctx context.Context, changes []*change) error {
	if !t.failed.any {
		return nil
	}
	changes = slices.DeleteFunc(changes, func(c *change) bool { return !c.waiting() })
	// Rows that fail one at a time may pass as a set. Those known to lack a parent will not.
	t.failed.stirred = t.failed.stirred || slices.ContainsFunc(changes, func(c *change) bool { return !c.fault.orphan })
	// An order that is found by chance may take a round for each row.
	budget := 20*len(changes) + 10_000
	for round := 0; t.failed.stirred && len(changes) > 0 && budget > 0; round++ {
		t.failed.stirred = false
		if err := t.untangle(ctx, changes); err != nil {
			return err
		}
		changes = slices.DeleteFunc(changes, func(c *change) bool { return !c.waiting() })
		// A chain of deletes or of unique values that fails one way unravels the other.
		if round > 0 || (len(changes) > 0 && changes[0].action == remove) {
			slices.Reverse(changes)
		}
		changes = parentsFirst(changes)
		for _, c := range changes {
			c.fault, c.screened = nil, false
		}
		if err := t.pass(ctx, changes, false); err != nil {
			return err
		}
		budget -= len(changes)
		changes = slices.DeleteFunc(changes, func(c *change) bool { return !c.waiting() })
	}
	if t.failed.stirred {
		for _, c := range changes {
			c.fault.again = true
		}
	}
	if err := t.closeCircles(ctx, changes); err != nil {
		return err
	}
	return t.findReplacing(ctx)
}

// findReplacing marks the refused changes of key whose new key a row has already. A retry
// would take that row for a later one, so they are set aside with an update that writes it.
func (t *transaction) findReplacing(ctx context.Context) error {
	for i := range t.changes {
		c := &t.changes[i]
		if c.fault == nil || c.old == nil || c.action == remove || !c.to.captured || t.newest() {
			continue
		}
		// A retried one has had that update if it is altered.
		if t.batch.Rows[c.run].Retried && c.altered == nil {
			continue
		}
		var err error
		if c.replacing, err = t.writerOf(c.to).has(ctx, c.key(), c.old); err != nil {
			return fmt.Errorf("table %q: %w", c.to.table.Name, err)
		}
	}
	return nil
}
