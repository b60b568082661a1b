package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (x *Executor) remove(ctx context.Context, changes []*batch.Change) error {
	w := x.writerOf(changes[0].To)
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.Found()
		if c.Heir != nil {
			if err := w.handOver(ctx, keys[i], c.Heir); err != nil {
				return err
			}
		}
	}
	if w.Target.Hides && !x.written.shookParentOf(w.Table) {
		if err := w.doubtUnseen(ctx, keys); err != nil {
			return err
		}
	}
	return w.remove(ctx, keys)
}

// remove deletes the rows of some keys, as far as they are here.
func (w *writer) remove(ctx context.Context, keys [][]sdk.Value) error {
	for chunk := range slices.Chunk(keys, tables.KeysPerStatement) {
		var err error
		if w.Plain() {
			_, err = w.delete(ctx, chunk)
		} else {
			err = w.removeChecked(ctx, chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) delete(ctx context.Context, keys [][]sdk.Value) (int64, error) {
	return w.conn.Exec(ctx, tables.Statement("DELETE FROM ", w.Target.From, " WHERE ").Among(w.Key, keys))
}

func (w *writer) removeChecked(ctx context.Context, keys [][]sdk.Value) error {
	keys, err := w.present(ctx, keys)
	if err != nil || len(keys) == 0 {
		return err
	}
	n, err := w.delete(ctx, keys)
	switch {
	case err != nil:
		return err
	case n > int64(len(keys)) && w.Loose():
		return tables.ErrSeveralRows
	case n == int64(len(keys)) && w.Target.Diverter(tables.OnDelete) == "" && !w.Target.View:
		return nil
	}
	left, err := w.present(ctx, keys)
	if err != nil || len(left) == 0 {
		return err
	}
	return w.skipped(tables.OnDelete)
}

// present returns those of some keys that have a row, which must be their only one.
func (w *writer) present(ctx context.Context, keys [][]sdk.Value) (present [][]sdk.Value, err error) {
	found, err := w.reader.locate(ctx, w.Key, keys)
	for i, f := range found {
		if f.own > 1 {
			return nil, tables.ErrSeveralRows
		}
		if f.own == 1 {
			present = append(present, keys[i])
		}
	}
	return present, err
}

// doubtUnseen is for deletes from a table whose row security may hide their rows.
func (w *writer) doubtUnseen(ctx context.Context, keys [][]sdk.Value) error {
	present, err := w.present(ctx, keys)
	if err == nil && len(present) < len(keys) {
		w.doubtHidden()
	}
	return err
}

func (w *writer) doubtHidden() {
	w.doubts.Add(w.Binding, fmt.Sprintf("rows that were deleted at the source may remain in table %q, hidden from this account by row security; "+
		"look for them as the table's owner, or let the account see every row", w.Table.Name))
}

// Empty carries out a truncation. It returns a violation if rows stay.
func (x *Executor) Empty(ctx context.Context, c *batch.Change) error {
	b := c.To
	w := x.writerOf(b)
	if b.Retained.Current() != "" {
		return x.retire(ctx, c)
	}
	if err := x.Cascades.BeforeTruncation(ctx, b); err != nil {
		return err
	}
	if _, err := x.Conn.Exec(ctx, tables.Statement("DELETE FROM ", b.Target.From)); err != nil {
		return err
	}
	x.written.emptied(b.Table)
	if !b.Target.Reacts() {
		return nil
	}
	if b.Target.Hides {
		w.doubtHidden()
	}
	left, err := tables.Exists(ctx, x.Conn, tables.Statement("SELECT 1 FROM ", b.Target.From))
	switch {
	case err != nil || !left:
		return err
	case b.Target.Diverter(tables.OnDelete) != "":
		return w.skipped(tables.OnDelete)
	}
	return &tables.Violation{Message: "rows stay when all are deleted: " + b.Target.Suspects(tables.OnDelete)}
}

// retire is Empty for a table whose rows stay.
func (x *Executor) retire(ctx context.Context, c *batch.Change) error {
	w := x.writerOf(c.To)
	x.written.emptied(w.Table)
	if w.Target.Hides {
		w.doubtHidden()
	}
	if w.Retained.History() {
		return x.endAll(ctx, c)
	}
	at, _ := x.timeOf(c)
	return w.markAll(ctx, at)
}
