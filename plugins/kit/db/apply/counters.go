package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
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
		parents, err := s.schema.Parents(ctx, conn, b.Table, columns)
		if err != nil {
			return err
		}
		moved.Attributes = t.Attributes.With(wire.HintStoredAs, b.Table.Name).With(wire.HintRefersTo, strings.Join(parents, "\x00"))
		for i, from := range t.Columns {
			last, err := passIDs(ctx, conn, b.Table, columns[i], from.LastID())
			if err != nil {
				return fmt.Errorf("column %q of %q: %w", from.Name, b.Table.Name, err)
			}
			moved.Columns[i].SetLastID(last)
		}
		return nil
	})
	return moved, err
}

// passIDs moves a column's counter past the source's last id, unless that is 0, and past the column's
// own values. It returns where the counter then stands, or 0 if there is none or nothing to pass.
func passIDs(ctx context.Context, conn tables.Conn, t *tables.Table, c *tables.Column, lastID int64) (last int64, err error) {
	if c == nil {
		return 0, nil
	}
	ids, err := extremeIDs(ctx, conn, t, c)
	if lastID != 0 {
		ids = append(ids, lastID)
	}
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	for _, id := range ids {
		stuck, err := conn.PassID(ctx, t, c, id)
		if err != nil {
			return 0, err
		}
		if stuck != "" {
			return 0, fmt.Errorf("it may hand out ids that the source has used: %s", stuck)
		}
	}
	counters, err := conn.ListCounters(ctx, t)
	for _, counter := range counters {
		if counter.Column == c {
			last = counter.Last
		}
	}
	return last, err
}

// extremeIDs returns the lowest and the highest value of an integer column that its sequence could hand out, which
// may count either way. A sequence takes no notice of rows that were put there by other means; other counters do.
func extremeIDs(ctx context.Context, conn tables.Conn, t *tables.Table, c *tables.Column) (ids []int64, err error) {
	if c.Sequence == nil || c.Type != sdk.TypeInt {
		return nil, nil
	}
	query := tables.Statement("SELECT min(", c.SQL, "), max(", c.SQL, ") FROM ", t.SQL, " WHERE ", c.SQL,
		fmt.Sprintf(" BETWEEN %d AND %d", c.Sequence.Least, c.Sequence.Most))
	err = conn.Query(ctx, query, []*tables.Column{c, c}, func(row []sdk.Value) error {
		for _, v := range row {
			if id, ok := v.Int(); ok {
				ids = append(ids, id)
			}
		}
		return nil
	})
	return ids, err
}
