package write

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// move changes a row's key by an UPDATE, which keeps the row's children, as a delete
// and an insert would not.
func (x *Executor) move(ctx context.Context, c *batch.Change) error {
	w := x.writerOf(c.To)
	set := setOf([]*batch.Change{c})
	if c.To.Captured {
		taken, err := w.has(ctx, c.Key(), c.Old)
		if err != nil {
			return err
		}
		if taken {
			return x.overtaken(ctx, c, set)
		}
	}
	found, err := w.update(ctx, set, c.Old)
	if err != nil || found {
		return err
	}
	if !c.Partial {
		return w.put(ctx, set)
	}
	found, err = w.update(ctx, set, c.Key())
	if err != nil || found {
		return err
	}
	return lacksRow(c)
}

// overtaken finishes a captured change of key whose new row is here already, as it is
// when a copy has run ahead of the change, or the source replaced that row.
func (x *Executor) overtaken(ctx context.Context, c *batch.Change, set *tables.Set) error {
	w := x.writerOf(c.To)
	if err := w.handOver(ctx, c.Old, c.Key()); err != nil {
		return err
	}
	var err error
	if c.To.Retained.Marks() {
		err = x.mark(ctx, []*batch.Change{c})
	} else {
		err = w.remove(ctx, [][]sdk.Value{c.Old})
	}
	if err != nil {
		return err
	}
	// Beside a change that had been set aside, the row that is here is the later one,
	// unless their versions have just said otherwise.
	if x.Batch.Run(c).Retried && !x.Versioned {
		if !c.To.Retained.Marks() {
			return nil
		}
		// A row that is marked is no later one.
		if later, err := w.unmarked(ctx, []dated{{key: c.Key()}}); err != nil || len(later) > 0 {
			return err
		}
	}
	return w.put(ctx, set)
}

// has reports whether the row of a key is here, and is not the row of another key too.
func (w *writer) has(ctx context.Context, key, other []sdk.Value) (bool, error) {
	query := tables.Statement("SELECT 1 FROM ", w.Target.From, " WHERE ").Equal(w.Key, key).Add(" AND NOT (").Equal(w.Key, other).Add(")")
	found, err := tables.Exists(ctx, w.conn, query)
	if err != nil || !found || !w.Loose() {
		return found, err
	}
	rows, err := w.reader.locate(ctx, w.Key, [][]sdk.Value{key})
	if err != nil {
		return false, err
	}
	return rows[0].own > 0, nil
}

// handOver makes the children of one row refer to another, as a change of its key would
// have, so that deleting it takes none of them along. Where the other row has those
// children already, they are left to go.
func (w *writer) handOver(ctx context.Context, from, to []sdk.Value) error {
	if !w.listed {
		var err error
		if w.dependants, err = w.conn.Dependants(ctx, w.Table); err != nil {
			return err
		}
		w.listed = true
	}
	if len(w.dependants) == 0 {
		return nil
	}
	rows, err := w.reader.locate(ctx, w.Key, [][]sdk.Value{from, to})
	if err != nil || rows[0].own == 0 || rows[1].own == 0 {
		return err
	}
	for _, d := range w.dependants {
		statement := w.handOverSQL(d, from, to)
		if statement == nil {
			continue
		}
		_, err := load.Attempt(ctx, w.conn, func() error {
			_, err := w.conn.Exec(ctx, statement)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// handOverSQL returns nil for a foreign key that refers to other columns than the key's.
func (w *writer) handOverSQL(d tables.Dependant, from, to []sdk.Value) *tables.SQL {
	var columns []*tables.Column
	var at []int
	for i, name := range d.To {
		k := slices.IndexFunc(w.Key, func(c *tables.Column) bool { return c.Name == name })
		if k < 0 {
			return nil
		}
		// The child's column takes values as its parent's does.
		column := *w.Key[k]
		column.SQL = d.Columns[i]
		columns = append(columns, &column)
		at = append(at, k)
	}
	s := tables.Statement("UPDATE ", d.SQL, " SET ")
	for i, column := range columns {
		s.Add(tables.Separator(i, ", ")).Assign(column, to[at[i]])
	}
	return s.Add(" WHERE ").Equal(columns, load.Pick(from, at))
}
