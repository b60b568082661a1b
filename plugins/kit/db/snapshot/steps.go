package snapshot

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// firstStep is how many rows are asked for before their size is known.
const firstStep = 64

// A cell is a stored value.
type cell struct {
	Type sdk.Type `json:"type"`
	Text []byte   `json:"text"`
}

// sendSteps has no statement open while it emits, so a slow recipient holds no lock.
func (c *copying) sendSteps(ctx context.Context, key []*tables.Column) error {
	var names []string
	for _, column := range key {
		names = append(names, column.Name)
	}
	if !slices.Equal(names, c.at.Key) {
		if c.until != nil {
			return nil // Read will start it again.
		}
		if err := c.restart(progress{Round: c.at.Round, Key: names}); err != nil {
			return err
		}
	}
	run := &sdk.Rows{Table: c.Sent}
	for rowSize := 0; ; {
		limit := firstStep
		if rowSize > 0 {
			limit = (c.env.Batch.Bytes-run.Size())/rowSize + 1
		}
		ended, err := c.step(ctx, key, run, max(1, min(limit, c.env.Batch.Rows-run.Len())))
		if err != nil {
			return err
		} else if ended {
			return c.send(run, c.until == nil)
		}
		if run.Len() == 0 {
			continue
		}
		rowSize = run.Size() / run.Len()
		if c.full(run) {
			if err := c.send(run, false); err != nil {
				return err
			}
			run.Reset()
		}
	}
}

// step reads up to limit rows into run, and reports whether it reached the end.
func (c *copying) step(ctx context.Context, key []*tables.Column, run *sdk.Rows, limit int) (ended bool, err error) {
	last, at := make([]cell, len(key)), make([]int, len(key))
	for i, column := range key {
		at[i] = slices.Index(c.Local.Columns, column)
	}
	count, taken := 0, 0
	err = c.conn.Query(ctx, c.next(new(tables.SQL), key, limit), c.Local.Columns, func(values []sdk.Value) error {
		count++
		if c.full(run) {
			return nil
		}
		taken++
		for i, j := range at {
			last[i] = cell{values[j].Type(), values[j].Append(last[i].Text[:0])}
		}
		return c.add(run, c.at.Number, values)
	})
	if taken > 0 {
		c.at.After, c.passed = last, 0
	}
	if Unreadable(err) && !c.scanning {
		if taken > 0 {
			return false, nil
		}
		return false, c.passUnreadable(ctx, key, err)
	}
	return count < limit && count == taken, err
}

// next appends the query for the rows that have yet to be read.
func (c *copying) next(s *tables.SQL, key []*tables.Column, limit int) *tables.SQL {
	s.Add(c.Local.Select)
	word := " WHERE "
	if c.at.After != nil {
		c.after(s.Add(word), key, c.at.After)
		word = " AND "
	}
	if c.until != nil {
		c.after(s.Add(word, "NOT "), key, c.until.After)
	}
	return c.conn.Limit(s.Add(" ORDER BY ", tables.List(key)), limit, c.passed)
}

// after appends the condition that a row's key sorts after cells.
func (c *copying) after(s *tables.SQL, key []*tables.Column, cells []cell) {
	values := make([]sdk.Value, len(cells))
	for i, cell := range cells {
		values[i] = sdk.Raw(cell.Type, cell.Text)
	}
	if c.rowValues {
		s.Add("((", tables.List(key), ") > (")
		for i, column := range key {
			s.Add(tables.Separator(i, ", ")).Value(column, values[i])
		}
		s.Add("))")
		return
	}
	s.Add("(")
	for i, column := range key {
		s.Add(tables.Separator(i, " OR ")).Equal(key[:i], values).Add(tables.Separator(i, " AND "), column.SQL, " > ").Value(column, values[i])
	}
	s.Add(")")
}
