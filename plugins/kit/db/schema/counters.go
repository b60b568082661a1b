package schema

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// PassCounters keeps the tables here from handing out the ids that a source has handed
// out, or warns that it cannot. It follows the commit, since MySQL needs DDL for it, and
// the rows often leave it nothing to do. A batch that is repeated repeats it.
// Without lastIDs it only warns.
func (s *Schema) PassCounters(ctx context.Context, conn tables.Conn, b *sdk.Batch, bindings []*Binding, lastIDs bool) error {
	for i, run := range b.Rows {
		if bound := bindings[i]; bound != nil {
			for _, c := range bound.Columns {
				if c.Sequence != nil {
					s.warnOfCounter(bound.Table, c, c.Sequence.Stuck)
				}
			}
		}
		hinted := slices.ContainsFunc(run.Table.Columns, func(c sdk.Column) bool { return c.LastID() != 0 })
		if !hinted || !run.Last || !lastIDs {
			continue
		}
		if err := s.passLastIDs(ctx, conn, run.Table); err != nil {
			return fmt.Errorf("pass the last id of %q: %w", run.Table.Name, err)
		}
	}
	return nil
}

// passLastIDs finds the table itself, as a run that is empty has no binding.
func (s *Schema) passLastIDs(ctx context.Context, conn tables.Conn, source sdk.Table) error {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return err
	}
	d := s.mapping.destination(source, refs)
	i, err := tables.Find(d.table, refs)
	if err != nil || i < 0 || tables.Own(d.table) {
		return nil //nolint:nilerr // A name that is missing or unclear is reported when rows come for it.
	}
	table, err := conn.Describe(ctx, refs[i])
	if err != nil {
		return err
	}
	for _, from := range source.Columns {
		c, _ := table.Find(d.column(from.Name))
		if c == nil || from.LastID() == 0 {
			continue
		}
		stuck, err := conn.PassID(ctx, table, c, from.LastID())
		if err != nil {
			return err
		}
		s.warnOfCounter(table, c, stuck)
	}
	return nil
}

func (s *Schema) warnOfCounter(t *tables.Table, c *tables.Column, stuck string) {
	if stuck != "" {
		s.mapping.block.WarnOnce("new rows here may get ids that the source has used: "+stuck, t.Name, "column", c.Name)
	}
}
