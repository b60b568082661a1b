package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// hinting wraps emit so that the first and the last run of a copy have the hints of
// [sdk.Column]. They stay out of the unit and its spool, whose sameness they would spoil.
func (c *copying) hinting(ctx context.Context, key []*tables.Column, emit func(*sdk.Batch) error) func(*sdk.Batch) error {
	return func(b *sdk.Batch) error {
		run := *b.Rows[0]
		if !run.First && !run.Last {
			return emit(b)
		}
		run.Table.Columns = slices.Clone(run.Table.Columns)
		if run.First {
			// The copy deals with a row that cannot be read, and can do without the hints.
			if err := c.survey(ctx, key, &run); err != nil && !Unreadable(err) {
				return fmt.Errorf("look for values that do not fit their columns' types: %w", err)
			}
		}
		if err := c.noteLastIDs(ctx, &run); err != nil {
			return fmt.Errorf("read its counters: %w", err)
		}
		return emit(&sdk.Batch{Rows: []*sdk.Rows{&run}})
	}
}

// sentColumn returns the column of run that a local one travels as, or nil. A spool
// may be older than the table's layout.
func (c *copying) sentColumn(run *sdk.Rows, local *tables.Column) *sdk.Column {
	if i := slices.Index(c.Local.Columns, local); i >= 0 {
		if at := run.Table.Index(c.Sent.Columns[i].Name); at >= 0 {
			return &run.Table.Columns[at]
		}
	}
	return nil
}

func (c *copying) noteLastIDs(ctx context.Context, run *sdk.Rows) error {
	if c.query {
		return nil
	}
	counters, err := c.conn.ListCounters(ctx, c.Local)
	for _, counter := range counters {
		if sent := c.sentColumn(run, counter.Column); sent != nil {
			sent.SetLastID(counter.Last)
		}
		if counter.Unreadable != "" && run.Last {
			c.env.Log.Warn("a target may hand out again the ids of rows that were deleted: "+counter.Unreadable, "table", c.Local.Name)
		}
	}
	return err
}
