package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

func (t *transaction) leg() string { return buffer.Leg(t.env.Pipeline, t.batch.Origin) }

// mark tells the triggers here where the next changes have been, so that none of
// those pipelines captures them again.
func (t *transaction) mark(ctx context.Context, trail string) error {
	if t.marked != nil && *t.marked == trail {
		return nil
	}
	// Going back to an earlier savepoint would undo the mark.
	t.marked, t.saved = &trail, false
	if trail == resend {
		return t.conn.Mark(ctx, resendLeg)
	}
	return t.conn.Mark(ctx, buffer.Extend(trail, t.leg()))
}

// settle applies the changes that should take effect here.
func (t *transaction) settle(ctx context.Context, changes []*change) (err error) {
	if t.newest() {
		return t.applyNewest(ctx, changes)
	}
	if slices.ContainsFunc(changes, func(c *change) bool { return c.trail != "" }) {
		var register buffer.Register
		if register.Table, err = tables.Existing(ctx, t.conn, buffer.RegisterLayout); err != nil {
			return err
		}
		records, err := register.Records(ctx, t.conn)
		if err != nil {
			return err
		}
		changes = dropEchoes(changes, records)
	}
	return t.applyAll(ctx, changes)
}

// dropEchoes leaves out the changes that have come back to a table which they left.
func dropEchoes(changes []*change, records []*buffer.Record) []*change {
	legs := map[string][]string{}
	for _, r := range records {
		legs[r.Table] = append(legs[r.Table], buffer.Leg(r.Pipeline, r.Node))
	}
	return slices.DeleteFunc(changes, func(c *change) bool {
		echo := c.trail != "" && c.to.table != nil && slices.ContainsFunc(legs[c.to.table.Name], func(leg string) bool { return strings.Contains(c.trail, leg) })
		if echo {
			c.fault = nil
		}
		return echo
	})
}
