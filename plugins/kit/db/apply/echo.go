package apply

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
)

func (t *transaction) leg() conflict.Trail { return conflict.Leg(t.env.Pipeline, t.batch.Origin) }

// mark tells the triggers here where the next changes have been, so that none of
// those pipelines captures them again.
func (t *transaction) mark(ctx context.Context, trail string) error {
	if t.marked != nil && *t.marked == trail {
		return nil
	}
	// Going back to an earlier savepoint would undo the mark.
	t.marked, t.saved = &trail, false
	if trail == resend {
		return t.conn.Mark(ctx, string(conflict.Resent()))
	}
	return t.conn.Mark(ctx, string(conflict.Trail(trail).Extend(t.leg())))
}

// settle applies the changes that should take effect here.
func (t *transaction) settle(ctx context.Context, changes []*change) error {
	if t.newest() {
		return t.applyNewest(ctx, changes)
	}
	if slices.ContainsFunc(changes, func(c *change) bool { return c.trail != "" }) {
		tracker, err := t.openTracker(ctx, t.conn, false)
		if err != nil {
			return err
		}
		records, err := tracker.Captures(ctx, t.conn)
		if err != nil {
			return err
		}
		changes = dropEchoes(changes, records)
	}
	return t.applyAll(ctx, changes)
}

// dropEchoes leaves out the changes that have come back to a table which they left.
func dropEchoes(changes []*change, captures conflict.Captures) []*change {
	return slices.DeleteFunc(changes, func(c *change) bool {
		echo := c.to.table != nil && captures.Echo(c.to.table.Name, conflict.Trail(c.trail))
		if echo {
			c.fault = nil
		}
		return echo
	})
}
