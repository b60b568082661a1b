package apply

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// move changes a row's key by an UPDATE, which keeps the row's children, as a delete
// and an insert would not.
func (t *transaction) move(ctx context.Context, c *change) error {
	w := t.writerOf(c.to)
	set := setOf([]*change{c})
	if c.to.captured {
		taken, err := w.has(ctx, c.key(), c.old)
		if err != nil {
			return err
		}
		if taken {
			return t.overtaken(ctx, c, set)
		}
	}
	found, err := w.update(ctx, set, c.old)
	if err != nil || found {
		return err
	}
	if !c.partial {
		return w.put(ctx, set)
	}
	found, err = w.update(ctx, set, c.key())
	if err != nil || found {
		return err
	}
	return c.lacksRow(set)
}

// overtaken finishes a captured change of key whose new row is here already, as it is
// when a copy has run ahead of the change, or the source replaced that row.
func (t *transaction) overtaken(ctx context.Context, c *change, set *tables.Set) error {
	w := t.writerOf(c.to)
	if err := w.handOver(ctx, c.old, c.key()); err != nil {
		return err
	}
	if err := w.remove(ctx, [][]sdk.Value{c.old}); err != nil {
		return err
	}
	// Beside a change that had been set aside, the row that is here is the later one,
	// unless their versions have just said otherwise.
	if t.batch.Rows[c.run].Retried && !t.newest() {
		return nil
	}
	return w.put(ctx, set)
}

// has reports whether the row of a key is here, and is not the row of another key too.
func (w *writer) has(ctx context.Context, key, other []sdk.Value) (bool, error) {
	query := tables.Statement("SELECT 1 FROM ", w.target.From, " WHERE ").Equal(w.key, key).Add(" AND NOT (").Equal(w.key, other).Add(")")
	found, err := tables.Exists(ctx, w.conn, query)
	if err != nil || !found || !w.loose() {
		return found, err
	}
	rows, err := w.locate(ctx, w.key, [][]sdk.Value{key})
	if err != nil {
		return false, err
	}
	return rows[0].own > 0, nil
}

// handOver makes the children of one row refer to another, as a change of its key would
// have, so that deleting it takes none of them along. Where the other row has those
// children already, they are left to go.
func (w *writer) handOver(ctx context.Context, from, to []sdk.Value) error {
	if !w.target.listed {
		var err error
		if w.target.dependants, err = w.conn.Dependants(ctx, w.table); err != nil {
			return err
		}
		w.target.listed = true
	}
	if len(w.target.dependants) == 0 {
		return nil
	}
	rows, err := w.locate(ctx, w.key, [][]sdk.Value{from, to})
	if err != nil || rows[0].own == 0 || rows[1].own == 0 {
		return err
	}
	for _, d := range w.target.dependants {
		statement := w.handOverSQL(d, from, to)
		if statement == nil {
			continue
		}
		_, err := attempt(ctx, w.conn, func() error {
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
		k := slices.IndexFunc(w.key, func(c *tables.Column) bool { return c.Name == name })
		if k < 0 {
			return nil
		}
		// The child's column takes values as its parent's does.
		column := *w.key[k]
		column.SQL = d.Columns[i]
		columns = append(columns, &column)
		at = append(at, k)
	}
	s := tables.Statement("UPDATE ", d.SQL, " SET ")
	for i, column := range columns {
		s.Add(tables.Separator(i, ", ")).Assign(column, to[at[i]])
	}
	return s.Add(" WHERE ").Equal(columns, pick(from, at))
}

// attempt undoes what f did if the database objects. It may be called within [transaction.try].
func attempt(ctx context.Context, conn tables.Conn, f func() error) (*tables.Objection, error) {
	if err := tables.Run(ctx, conn, "SAVEPOINT xflow_attempt"); err != nil {
		return nil, err
	}
	err := f()
	objection := objectionOf(err)
	switch {
	case err == nil:
	case objection == nil:
		return nil, err
	case tables.Run(ctx, conn, "ROLLBACK TO SAVEPOINT xflow_attempt") != nil:
		// The objection has ended the transaction, which is for the caller to find.
		return nil, objection
	}
	return objection, tables.Run(ctx, conn, "RELEASE SAVEPOINT xflow_attempt")
}
