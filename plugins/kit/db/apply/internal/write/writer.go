package write

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A writer writes the rows of one binding, and no others.
//
// A plain table is written by the database's own upsert. Any other is read first, so
// that each row gets just the statement that it needs, and what that touched is counted.
type writer struct {
	*schema.Binding
	conn   load.Conn
	reader *reader
	// touch is set while rows are to be written even if they have their values already.
	touch bool
	// collided is set once rows that seemed new were not.
	collided bool
	// dependants is good once listed is set.
	dependants []tables.Dependant
	listed     bool
	doubts     *batch.Doubts
}

// put inserts the rows of a set, or updates those that have their keys.
func (w *writer) put(ctx context.Context, set *tables.Set) error {
	switch {
	case w.Plain(), set.Key == nil && !w.Target.Reacts():
		return load.Put(ctx, w.conn, set)
	case set.Key == nil:
		return w.insert(ctx, set)
	case w.Target.Reacts():
	case !w.Loose():
		if err := w.conn.Put(ctx, set); !errors.Is(err, tables.ErrRowByRow) {
			return err
		}
	case set.Fresh && !w.collided && len(set.Rows) > 1 && set.Upsertable():
		// The index tells if it was wrong not to read first.
		violation, err := load.Attempt(ctx, w.conn, func() error { return w.insert(ctx, set) })
		if violation == nil {
			return err
		}
		w.collided = true
	}
	for rows := set.Rows; len(rows) > 0; {
		keys := w.distinctKeys(set.With(rows))
		if err := w.merge(ctx, set.With(rows[:len(keys)]), keys); err != nil {
			return err
		}
		rows = rows[len(keys):]
	}
	return nil
}

// distinctKeys returns the keys of as many of a set's first rows as one query can look
// for, up to the first that repeats one.
func (w *writer) distinctKeys(set *tables.Set) (keys [][]sdk.Value) {
	seen := map[string]bool{}
	for i := range min(len(set.Rows), tables.KeysPerStatement) {
		key := load.ValuesOf(set, i, w.Key)
		spelling := w.reader.index.Spelling(w.Key, key)
		if seen[spelling] {
			break
		}
		seen[spelling] = true
		keys = append(keys, key)
	}
	return keys
}

// merge writes rows whose keys differ.
func (w *writer) merge(ctx context.Context, set *tables.Set, keys [][]sdk.Value) error {
	upserts := !w.Target.Reacts() && set.Upsertable()
	columns := set.Columns
	if upserts {
		columns = w.Key
	}
	found, err := w.reader.locate(ctx, columns, keys)
	if err != nil {
		return err
	}
	var present, absent [][]sdk.Value
	for i, row := range set.Rows {
		if err := w.reader.obstacle(found[i]); err != nil {
			return err
		}
		switch {
		case found[i].own == 0:
			absent = append(absent, row)
		case upserts:
			present = append(present, row)
		default:
			if err := w.insert(ctx, set.With(absent)); err != nil {
				return err
			}
			absent = nil
			if err := w.rewrite(ctx, set.With(set.Rows[i:i+1]), keys[i], found[i].row); err != nil {
				return err
			}
		}
	}
	if len(present) > 0 {
		known := set.With(present)
		known.Fresh = false
		if err := load.Put(ctx, w.conn, known); err != nil {
			return err
		}
	}
	return w.insert(ctx, set.With(absent))
}

// insert writes rows that are new.
func (w *writer) insert(ctx context.Context, set *tables.Set) error {
	if len(set.Rows) == 0 {
		return nil
	}
	n, err := w.conn.Insert(ctx, set)
	if err != nil || n >= int64(len(set.Rows)) {
		return err
	}
	if set.Key == nil {
		if w.Target.View || w.Target.Routes {
			return nil
		}
		return w.skipped(tables.OnInsert)
	}
	keys := make([][]sdk.Value, len(set.Rows))
	for i := range keys {
		keys[i] = load.ValuesOf(set, i, w.Key)
	}
	found, err := w.reader.locate(ctx, w.Key, keys)
	if err != nil || !slices.ContainsFunc(found, func(f finding) bool { return f.own == 0 }) {
		return err
	}
	return w.skipped(tables.OnInsert)
}

// update gives a set's one row to the row that has key, and reports whether there is one.
func (w *writer) update(ctx context.Context, set *tables.Set, key []sdk.Value) (bool, error) {
	if w.Plain() {
		assigned := set.Assigned()
		for k, v := range load.ValuesOf(set, 0, w.Key) {
			if !v.Equal(key[k]) && !slices.Contains(assigned, w.Key[k]) {
				assigned = append(assigned, w.Key[k])
			}
		}
		n, err := load.Update(ctx, w.conn, set, assigned, w.Key, key)
		return n > 0, err
	}
	found, err := w.reader.locate(ctx, set.Columns, [][]sdk.Value{key})
	if err != nil || found[0].own == 0 {
		return false, err
	}
	if err := w.reader.obstacle(found[0]); err != nil {
		return false, err
	}
	return true, w.rewrite(ctx, set, key, found[0].row)
}

// rewrite gives a set's one row to the row of key, which has the values before. If they
// are the same, it writes nothing, so that no trigger fires.
func (w *writer) rewrite(ctx context.Context, set *tables.Set, key, before []sdk.Value) error {
	assigned, err := w.reader.differing(ctx, set.Columns, set.Rows[0], before)
	if err != nil || (len(assigned) == 0 && !w.touch) {
		return err
	}
	if w.Target.Stamps || w.touch {
		for _, c := range set.Assigned() {
			if !slices.Contains(assigned, c) {
				assigned = append(assigned, c)
			}
		}
	}
	n, err := load.Update(ctx, w.conn, set, assigned, w.Key, key)
	switch {
	case err != nil || n == 1:
		return err
	case n > 1 && w.Loose():
		return tables.ErrSeveralRows
	}
	after, err := w.reader.locate(ctx, set.Columns, [][]sdk.Value{key})
	switch {
	case err != nil:
		return err
	case after[0].own > 0 && slices.EqualFunc(before, after[0].row, sdk.Value.Equal):
		return w.skipped(tables.OnUpdate)
	case after[0].own == 0 && slices.EqualFunc(key, load.ValuesOf(set, 0, w.Key), sdk.Value.Equal) && !w.Target.View:
		// It has been deleted since it was read.
		return w.insert(ctx, set)
	}
	return nil
}

// skipped is what comes of a change that the table did not carry out. A trigger that
// wrote something else in its place would be undone by a violation, so its work stands.
func (w *writer) skipped(event tables.Events) error {
	verb := map[tables.Events]string{tables.OnInsert: "inserted", tables.OnUpdate: "updated", tables.OnDelete: "deleted"}[event]
	if name := w.Target.Diverter(event); name != "" {
		w.doubts.AddIfCaptured(w.Binding, fmt.Sprintf("rows were not %s in table %q, whose trigger or rule %q writes something else in their place; "+
			"if that is not meant, change it and run xflow verify --repair", verb, w.Table.Name, name))
		return nil
	}
	return &tables.Violation{Message: fmt.Sprintf("it was not %s, and the database gave no error: %s; change that, and retry the row", verb, w.Target.Suspects(event))}
}
