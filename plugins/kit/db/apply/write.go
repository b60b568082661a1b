package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var errNoRow = &tables.Objection{Cause: tables.Reference, Message: "it updates part of a row that the table does not have"}

// writeSet writes changes that join one another. After an objection, part of them may
// have been written.
func (t *transaction) writeSet(ctx context.Context, changes []*change) error {
	b := changes[0].to
	collisions, err := t.claimRows(ctx, changes)
	if err != nil {
		return err
	}
	known := len(t.doubts.list)
	if err := t.writeGuarded(ctx, changes); err != nil {
		t.doubts.list = t.doubts.list[:known]
		if refusal := b.target.Refusal; refusal != nil {
			return refusal(err)
		}
		return err
	}
	t.noteCollisions(b, collisions)
	t.noteWritten(changes)
	return nil
}

func (t *transaction) perform(ctx context.Context, changes []*change) error {
	c := changes[0]
	w := t.writerOf(c.to)
	w.touch = c.trail == resend
	switch c.action {
	case remove:
		return t.withCascades(ctx, changes, func() error { return t.remove(ctx, changes) })
	case write:
		return w.put(ctx, setOf(changes))
	case move:
		return t.withCascades(ctx, changes, func() error { return t.move(ctx, c) })
	}
	set := setOf(changes)
	found, err := w.update(ctx, set, c.key())
	if err != nil || found {
		return err
	}
	return c.lacksRow(set)
}

// lacksRow is what comes of a partial change whose row is not there.
func (c *change) lacksRow(set *tables.Set) error {
	// A captured change with only its key has no row to bring; the next one for that key does.
	if c.to.captured && len(set.Columns) == len(set.Key) {
		return nil
	}
	return errNoRow
}

// setOf leaves out the columns that are absent, which the changes agree on.
func setOf(changes []*change) *tables.Set {
	first := changes[0]
	b := first.to
	set := &tables.Set{Table: b.table, Target: b.target.Target, Columns: b.columns, Key: b.key, Rows: make([][]sdk.Value, len(changes)), Fresh: true}
	var present []int
	if first.partial {
		for at, v := range first.values {
			if v.Type() != sdk.TypeAbsent {
				present = append(present, at)
			}
		}
		set.Columns = pick(set.Columns, present)
	}
	for i, c := range changes {
		set.Rows[i] = c.values
		if first.partial {
			set.Rows[i] = pick(c.values, present)
		}
		set.Fresh = set.Fresh && c.insert
	}
	return set
}

// put writes to a table that does just as it is told. It merges a single row by UPDATE
// and then INSERT, for which every database gives its plainest reason.
func put(ctx context.Context, conn tables.Conn, set *tables.Set) error {
	if set.Key == nil || len(set.Rows) > 1 {
		if err := conn.Put(ctx, set); !errors.Is(err, tables.ErrRowByRow) {
			return err
		}
	}
	match := set.Match()
	for row := range slices.Chunk(set.Rows, 1) {
		one := set.With(row)
		n, err := update(ctx, conn, one, set.Assigned(), match, valuesOf(one, 0, match))
		if err == nil && n == 0 {
			one.Key = nil
			err = conn.Put(ctx, one)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// valuesOf returns what row i of a set has in some of its columns.
func valuesOf(set *tables.Set, i int, columns []*tables.Column) []sdk.Value {
	values := make([]sdk.Value, len(columns))
	for k, c := range columns {
		values[k] = set.Rows[i][slices.Index(set.Columns, c)]
	}
	return values
}

// update gives the assigned columns their values from the set's one row, where match has
// key. It returns how many rows the database counted.
func update(ctx context.Context, conn tables.Conn, set *tables.Set, assigned, match []*tables.Column, key []sdk.Value) (int64, error) {
	if len(assigned) == 0 {
		found, err := tables.Exists(ctx, conn, tables.Statement("SELECT 1 FROM ", set.From(), " WHERE ").Equal(match, key))
		if !found {
			return 0, err
		}
		return 1, err
	}
	values := valuesOf(set, 0, assigned)
	return set.Strictly(func(clause string) (int64, error) {
		s := tables.Statement("UPDATE", clause, " ", set.From(), " SET ")
		for i, c := range assigned {
			s.Add(tables.Separator(i, ", ")).Assign(c, values[i])
		}
		return conn.Exec(ctx, s.Add(" WHERE ").Equal(match, key))
	})
}
