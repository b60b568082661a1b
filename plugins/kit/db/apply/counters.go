package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// PassCounters implements [sdk.CounterMover].
func (s *sink) PassCounters(ctx context.Context, t sdk.Table) (sdk.Table, error) {
	moved := t
	moved.Columns = slices.Clone(t.Columns)
	err := s.use(ctx, func(conn load.Conn) error {
		b, columns, err := s.schema.Find(ctx, conn, t)
		if err != nil {
			return err
		}
		if b == nil {
			return fmt.Errorf("table %q has not been made", t.Name)
		}
		for i, from := range t.Columns {
			if from.LastID() == 0 {
				continue
			}
			last, err := passID(ctx, conn, b.Table, columns[i], from.LastID())
			if err != nil {
				return fmt.Errorf("column %q of %q: %w", from.Name, b.Table.Name, err)
			}
			moved.Columns[i].SetLastID(last)
		}
		return nil
	})
	return moved, err
}

// passID returns where the column's counter then stands, or 0 if it has none.
func passID(ctx context.Context, conn tables.Conn, t *tables.Table, c *tables.Column, id int64) (last int64, err error) {
	if c == nil {
		return 0, nil
	}
	stuck, err := conn.PassID(ctx, t, c, id)
	if err != nil {
		return 0, err
	}
	if stuck != "" {
		return 0, fmt.Errorf("it may hand out ids that the source has used: %s", stuck)
	}
	counters, err := conn.ListCounters(ctx, t)
	for _, counter := range counters {
		if counter.Column == c {
			last = counter.Last
		}
	}
	return last, err
}
