package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func (t *transaction) remove(ctx context.Context, changes []*change) error {
	w := t.writerOf(changes[0].to)
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.found()
		if heir := t.heirs[c.place()]; heir != nil {
			if err := w.handOver(ctx, keys[i], heir); err != nil {
				return err
			}
		}
	}
	if w.target.Hides && !t.written.shookParentOf(w.table) {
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
		if w.plain() {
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
	return w.conn.Exec(ctx, tables.Statement("DELETE FROM ", w.target.From, " WHERE ").Among(w.key, keys))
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
	case n > int64(len(keys)) && w.loose():
		return tables.ErrSeveralRows
	case n == int64(len(keys)) && w.target.diverter(tables.OnDelete) == "" && !w.target.View:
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
	found, err := w.locate(ctx, w.key, keys)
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
	w.doubts.add(w.binding, fmt.Sprintf("rows that were deleted at the source may remain in table %q, hidden from this account by row security; "+
		"look for them as the table's owner, or let the account see every row", w.table.Name))
}

// empty carries out a truncation. It returns an objection if rows stay.
func (t *transaction) empty(ctx context.Context, b *binding) error {
	w := t.writerOf(b)
	if err := t.watchTruncation(ctx, b); err != nil {
		return err
	}
	if _, err := t.conn.Exec(ctx, tables.Statement("DELETE FROM ", b.target.From)); err != nil {
		return err
	}
	t.written.emptied(b.table)
	if !b.target.reacts() {
		return nil
	}
	if b.target.Hides {
		w.doubtHidden()
	}
	left, err := tables.Exists(ctx, t.conn, tables.Statement("SELECT 1 FROM ", b.target.From))
	switch {
	case err != nil || !left:
		return err
	case b.target.diverter(tables.OnDelete) != "":
		return w.skipped(tables.OnDelete)
	}
	return &tables.Objection{Message: "rows stay when all are deleted: " + b.target.suspects(tables.OnDelete)}
}
