package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var errNoRow = &tables.Objection{Cause: tables.Reference, Message: "it updates part of a row that the table does not have"}

// writeSet writes changes that join one another.
func (t *transaction) writeSet(ctx context.Context, changes []*change) error {
	c := changes[0]
	if c.action == remove {
		return t.remove(ctx, changes)
	}
	set := setOf(changes)
	if c.action == write {
		return put(ctx, t.conn, set)
	}
	if c.action == move {
		if done, err := t.overtaken(ctx, c, set); done || err != nil {
			return err
		}
		// An UPDATE keeps the row's children, which a delete and an insert would not.
		assigned := set.Assigned()
		for k, column := range set.Key {
			if !c.old[k].Equal(c.values[c.to.keyAt[k]]) && !slices.Contains(assigned, column) {
				assigned = append(assigned, column)
			}
		}
		if found, err := update(ctx, t.conn, set, set.Rows[0], assigned, set.Key, c.old); err != nil || found {
			return err
		}
		if !c.partial {
			return put(ctx, t.conn, set)
		}
	}
	found, err := update(ctx, t.conn, set, set.Rows[0], set.Assigned(), set.Key, c.key())
	// A captured change with only its key has no row to bring; the next one for that key does.
	if err == nil && !found && (!c.to.captured || len(set.Columns) > len(set.Key)) {
		return errNoRow
	}
	return err
}

// setOf leaves out the columns that are absent, which the changes agree on.
func setOf(changes []*change) *tables.Set {
	first := changes[0]
	set := &tables.Set{Table: first.to.table, Columns: first.to.columns, Key: first.to.key, Rows: make([][]sdk.Value, len(changes)), Fresh: true}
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
		if set.Rows[i], set.Fresh = c.values, set.Fresh && c.insert; first.partial {
			set.Rows[i] = pick(c.values, present)
		}
	}
	return set
}

// put merges a single row by UPDATE and then INSERT, for which every database
// gives its plainest reason.
func put(ctx context.Context, conn tables.Conn, set *tables.Set) error {
	if set.Key == nil || len(set.Rows) > 1 {
		if err := conn.Put(ctx, set); !errors.Is(err, tables.ErrRowByRow) {
			return err
		}
	}
	assigned, match := set.Assigned(), set.Match()
	at := make([]int, len(match))
	for i, c := range match {
		at[i] = slices.Index(set.Columns, c)
	}
	for i, row := range set.Rows {
		found, err := update(ctx, conn, set, row, assigned, match, pick(row, at))
		if err == nil && !found {
			err = conn.Put(ctx, &tables.Set{Table: set.Table, Columns: set.Columns, Rows: set.Rows[i : i+1]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// update gives the assigned columns their values from row, where match has key.
func update(ctx context.Context, conn tables.Conn, set *tables.Set, row []sdk.Value, assigned, match []*tables.Column, key []sdk.Value) (found bool, err error) {
	if len(assigned) == 0 {
		return tables.Exists(ctx, conn, tables.Statement("SELECT 1 FROM ", set.Table.SQL, " WHERE ").Equal(match, key))
	}
	s := tables.Statement("UPDATE ", set.Table.SQL, " SET ")
	for i, c := range assigned {
		s.Add(tables.Separator(i, ", ")).Assign(c, row[slices.Index(set.Columns, c)])
	}
	n, err := conn.Exec(ctx, s.Add(" WHERE ").Equal(match, key))
	return n > 0, err
}

func (t *transaction) remove(ctx context.Context, changes []*change) error {
	b, keys := changes[0].to, make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.found()
	}
	for chunk := range slices.Chunk(keys, tables.KeysPerStatement) {
		if _, err := t.conn.Exec(ctx, tables.Statement("DELETE FROM ", b.table.SQL, " WHERE ").Among(b.key, chunk)); err != nil {
			return err
		}
	}
	return nil
}

// overtaken finishes a captured change of key whose new row is here already, as it is
// when a copy has run ahead of the change, or the source replaced that row.
func (t *transaction) overtaken(ctx context.Context, c *change, set *tables.Set) (done bool, err error) {
	if !c.to.captured {
		return false, nil
	}
	other := tables.Statement("SELECT 1 FROM ", set.Table.SQL, " WHERE ").Equal(set.Key, c.key()).Add(" AND NOT (").Equal(set.Key, c.old).Add(")")
	if found, err := tables.Exists(ctx, t.conn, other); err != nil || !found {
		return false, err
	}
	// Beside a change that had been set aside, the row that is here is the later one.
	if err := t.remove(ctx, []*change{c}); err != nil || t.batch.Rows[c.run].Retried {
		return true, err
	}
	return true, put(ctx, t.conn, set)
}
