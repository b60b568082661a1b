package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// passCounters keeps the tables here from handing out the ids that a source has handed
// out, or warns that it cannot. It follows the commit, since MySQL needs DDL for it, and
// the rows often leave it nothing to do. A batch that is repeated repeats it.
func (s *sink) passCounters(ctx context.Context, conn tables.Conn, b *sdk.Batch, bindings []*binding) error {
	for i, run := range b.Rows {
		if bound := bindings[i]; bound != nil {
			for _, c := range bound.columns {
				if c.Sequence != nil {
					s.warnOfCounter(bound.table, c, c.Sequence.Stuck)
				}
			}
		}
		// Peers that all hand out ids must keep them apart by ranges or by steps.
		hinted := slices.ContainsFunc(run.Table.Columns, func(c sdk.Column) bool { return c.LastID != 0 })
		if !hinted || !run.Last || s.newest() {
			continue
		}
		if err := s.passLastIDs(ctx, conn, run.Table); err != nil {
			return fmt.Errorf("pass the last id of %q: %w", run.Table.Name, err)
		}
	}
	return nil
}

// passLastIDs finds the table itself, as a run that is empty has no binding.
func (s *sink) passLastIDs(ctx context.Context, conn tables.Conn, source sdk.Table) error {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return err
	}
	d := s.destination(source, refs)
	// A name that is missing or unclear is reported when rows come for it.
	i, unclear := tables.Find(d.table, refs)
	if unclear != nil || i < 0 || tables.Own(d.table) {
		return nil //nolint:nilerr // See above.
	}
	table, err := conn.Describe(ctx, refs[i])
	if err != nil {
		return err
	}
	for _, from := range source.Columns {
		c, _ := table.Find(d.column(from.Name))
		if c == nil || from.LastID == 0 {
			continue
		}
		stuck, err := conn.PassID(ctx, table, c, from.LastID)
		if err != nil {
			return err
		}
		s.warnOfCounter(table, c, stuck)
	}
	return nil
}

func (s *sink) warnOfCounter(t *tables.Table, c *tables.Column, stuck string) {
	if stuck == "" {
		return
	}
	topic := "counter\x00" + t.Name + "\x00" + c.Name
	if !s.warned[topic] {
		s.warned[topic] = true
		s.env.Log.Warn("new rows here may get ids that the source has used: "+stuck, "table", t.Name, "column", c.Name)
	}
}

// withOptions drops a column's hint where the load has been told how to read its
// values, which the source judged without that help.
func (s *sink) withOptions(c sdk.Column) sdk.Column {
	moment := c.Type >= sdk.TypeDate && c.Type <= sdk.TypeTimestampTZ && c.Type != sdk.TypeTime
	number := c.Type >= sdk.TypeInt && c.Type <= sdk.TypeFloat
	told := (moment && (s.Zone != "" || s.DateOrder != "")) || (number && s.Decimal != "")
	if told && tables.Unenforced(c) && (c.Holds == sdk.TypeText || c.Holds >= sdk.TypeTimestamp) {
		c.Holds = sdk.TypeAbsent
	}
	return c
}
