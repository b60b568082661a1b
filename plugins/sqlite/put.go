package sqlite

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (c *conn) Put(ctx context.Context, s *tables.Set) error {
	if s.Key != nil && !s.Upsertable() {
		return tables.ErrRowByRow
	}
	step := max(1, valuesPerInsert/len(s.Columns))
	whole := len(s.Rows) - len(s.Rows)%step
	if err := c.insert(ctx, s, s.Rows[:whole], step); err != nil {
		return classify(err)
	}
	if err := c.insert(ctx, s, s.Rows[whole:], len(s.Rows)-whole); err != nil {
		return classify(err)
	}
	return c.checkDeferred()
}

// insert writes rows with one statement that takes step of them at a time.
func (c *conn) insert(ctx context.Context, s *tables.Set, rows [][]sdk.Value, step int) error {
	if len(rows) == 0 {
		return nil
	}
	tuple := ",(" + strings.Repeat(",?", len(s.Columns))[1:] + ")"
	text := "INSERT INTO " + s.Table.SQL + " (" + tables.List(s.Columns) + ") VALUES " + strings.Repeat(tuple, step)[1:]
	if assigned := s.Assigned(); s.Key != nil && len(assigned) == 0 {
		text += " ON CONFLICT (" + tables.List(s.Key) + ") DO NOTHING"
	} else if s.Key != nil {
		text += " ON CONFLICT (" + tables.List(s.Key) + ") DO UPDATE SET " +
			tables.Join(assigned, ", ", func(c *tables.Column) string { return c.SQL + " = excluded." + c.SQL })
	}
	statement, err := c.Prepare(text)
	if err != nil {
		return err
	}
	defer statement.Close()
	args := make([]driver.NamedValue, 0, step*len(s.Columns))
	for chunk := range slices.Chunk(rows, step) {
		args = args[:0]
		for _, row := range chunk {
			for i, v := range row {
				args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: stored(s.Columns[i], v)})
			}
		}
		if _, err := statement.(driver.StmtExecContext).ExecContext(ctx, args); err != nil {
			return err
		}
	}
	return nil
}
