package sqlite

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (c *conn) Put(ctx context.Context, s *tables.Set) error {
	tail := ""
	if s.Key != nil {
		if !s.Upsertable() {
			return tables.ErrRowByRow
		}
		tail = onConflict(s)
	}
	_, err := c.insert(ctx, "INSERT", s, tail)
	return err
}

func onConflict(s *tables.Set) string {
	action := "NOTHING"
	if assigned := s.Assigned(); len(assigned) > 0 {
		action = "UPDATE SET " + tables.Join(assigned, ", ", func(c *tables.Column) string { return c.SQL + " = excluded." + c.SQL })
	}
	return " ON CONFLICT (" + tables.List(s.Key) + ") DO " + action
}

// Insert implements [tables.Inspector].
func (c *conn) Insert(ctx context.Context, s *tables.Set) (count int64, err error) {
	if s.Target == nil || !s.Target.Resolves {
		return c.insert(ctx, "INSERT", s, "")
	}
	if len(s.Target.Triggers) == 0 {
		return c.insert(ctx, "INSERT OR ABORT", s, "")
	}
	for row := range slices.Chunk(s.Rows, 1) {
		n, err := s.Strictly(func(clause string) (int64, error) { return c.insert(ctx, "INSERT"+clause, s.With(row), "") })
		if err != nil {
			return 0, err
		}
		count += n
	}
	return count, nil
}

// insert writes a set with statements that start with verb and end with tail.
func (c *conn) insert(ctx context.Context, verb string, s *tables.Set, tail string) (count int64, err error) {
	head := verb + " INTO " + s.Table.SQL + " (" + tables.List(s.Columns) + ") VALUES "
	tuple := ",(" + strings.Repeat(",?", len(s.Columns))[1:] + ")"
	step := max(1, valuesPerInsert/len(s.Columns))
	whole := len(s.Rows) - len(s.Rows)%step
	for _, rows := range [][][]sdk.Value{s.Rows[:whole], s.Rows[whole:]} {
		if len(rows) == 0 {
			continue
		}
		step := min(step, len(rows))
		n, err := c.repeat(ctx, head+strings.Repeat(tuple, step)[1:]+tail, s.With(rows), step)
		if err != nil {
			return 0, classify(err)
		}
		count += n
	}
	return count, c.checkDeferred()
}

// repeat writes a set with one statement that takes step rows at a time.
func (c *conn) repeat(ctx context.Context, text string, s *tables.Set, step int) (count int64, err error) {
	statement, err := c.Prepare(text)
	if err != nil {
		return 0, err
	}
	defer statement.Close()
	args := make([]driver.NamedValue, 0, step*len(s.Columns))
	for chunk := range slices.Chunk(s.Rows, step) {
		args = args[:0]
		for _, row := range chunk {
			for i, v := range row {
				args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: stored(s.Columns[i], v)})
			}
		}
		result, err := statement.(driver.StmtExecContext).ExecContext(ctx, args)
		if err != nil {
			return 0, err
		}
		// SQLite always has a count.
		n, _ := result.RowsAffected()
		count += n
	}
	return count, nil
}
