package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A journal is what a transaction has written.
type journal struct {
	// changes are those to be read back, in order.
	changes []*batch.Change
	// shaken names the tables whose children may have been changed by a foreign key.
	shaken map[string]bool
	// thinned names those that have lost rows or keys, which may reach any descendant.
	thinned map[string]bool
}

// note keeps the changes of a database to a table that a trigger may alter.
func (j *journal) note(changes []*batch.Change) {
	first := changes[0]
	if b := first.To; b.Captured && b.Key != nil && b.Target.Exposed {
		j.changes = append(j.changes, changes...)
	}
	if slices.ContainsFunc(changes, func(c *batch.Change) bool { return !c.Insert }) {
		j.shaken = with(j.shaken, first.To.Table.Name)
	}
	if first.Action == batch.Delete || first.Action == batch.Move {
		j.thinned = with(j.thinned, first.To.Table.Name)
	}
}

func (j *journal) emptied(table *tables.Table) {
	j.changes = slices.DeleteFunc(j.changes, func(c *batch.Change) bool { return c.To.Table == table })
	j.shaken = with(j.shaken, table.Name)
	j.thinned = with(j.thinned, table.Name)
}

// with adds a name to a set that may be nil.
func with(set map[string]bool, name string) map[string]bool {
	if set == nil {
		set = map[string]bool{}
	}
	set[name] = true
	return set
}

// reached reports whether a foreign key of a table may have changed or deleted its rows.
func (j *journal) reached(table *tables.Table, p tables.Parent) bool {
	return j.shaken[p.Table] || len(j.thinned) > 1 || (len(j.thinned) == 1 && !j.thinned[table.Name])
}

func (j *journal) shookParentOf(table *tables.Table) bool {
	return slices.ContainsFunc(table.Parents, func(p tables.Parent) bool { return j.reached(table, p) })
}

// follows reports whether a foreign key may have changed a column.
func (j *journal) follows(table *tables.Table, c *tables.Column) bool {
	return slices.ContainsFunc(table.Parents, func(p tables.Parent) bool { return j.reached(table, p) && slices.Contains(p.Columns, c.Name) })
}

// lastWritten returns the changes that should have left their rows as they are, by binding.
func (x *Executor) lastWritten() map[*schema.Binding][]*batch.Change {
	undone := map[batch.Place]bool{}
	for i := range x.Batch.Changes {
		if c := &x.Batch.Changes[i]; c.Fault != nil {
			undone[c.Place()] = true
		}
	}
	last, seen := map[*schema.Binding][]*batch.Change{}, map[[2]string]bool{}
	for _, c := range slices.Backward(x.written.changes) {
		if undone[c.Place()] {
			continue
		}
		w := x.writerOf(c.To)
		id := [2]string{w.Table.Name, w.foldedKey(c.Key())}
		if !seen[id] && c.Action != batch.Delete {
			last[c.To] = append(last[c.To], c)
		}
		seen[id] = true
		seen[[2]string{w.Table.Name, w.foldedKey(c.Found())}] = true
	}
	return last
}

// foldedKey is the same for the spellings that the source takes as one key.
func (w *writer) foldedKey(key []sdk.Value) string {
	key = slices.Clone(key)
	for k, at := range w.KeyAt {
		if ignores := w.Source.Columns[w.From[at]].Ignores(); ignores != 0 && key[k].Type() == sdk.TypeText {
			key[k] = sdk.Text(tables.Fold(key[k].String(), ignores))
		}
	}
	return w.reader.index.Spelling(w.Key, key)
}

// ReadBack compares the rows that triggers may have altered with what they were given, and doubts
// the tables in which they differ. It comes before the commit, as a batch that has been
// committed is not looked at again.
func (x *Executor) ReadBack(ctx context.Context) error {
	if len(x.written.changes) > 0 {
		for b, changes := range x.lastWritten() {
			for chunk := range slices.Chunk(changes, tables.KeysPerStatement) {
				if err := x.compare(ctx, x.writerOf(b), chunk); err != nil {
					return fmt.Errorf("read back table %q: %w", b.Table.Name, err)
				}
			}
		}
	}
	return nil
}

func (x *Executor) compare(ctx context.Context, w *writer, changes []*batch.Change) error {
	const advice = "; if that is not meant, change the trigger and run xflow verify --repair"
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.Key()
	}
	found, err := w.reader.locate(ctx, w.Columns, keys)
	if err != nil {
		return err
	}
	reported := map[*tables.Column]bool{}
	for i, c := range changes {
		if found[i].own == 0 {
			if !c.Partial && !w.Target.Hides && !x.written.shookParentOf(w.Table) && w.Target.Diverter(tables.OnInsert) == "" {
				x.Doubts.Add(w.Binding, fmt.Sprintf("rows that were written to table %q are not there, so a trigger, a rule or a view has moved or hidden them", w.Table.Name)+advice)
			}
			continue
		}
		differing, err := w.reader.differing(ctx, w.Columns, c.Values, found[i].row)
		if err != nil {
			return err
		}
		for _, column := range differing {
			// A copy of a row that is as it was makes no version, whatever it says of itself.
			unwritten := w.Retained.History() && w.OfChange(slices.Index(w.Columns, column))
			if !reported[column] && !unwritten && !x.written.follows(w.Table, column) {
				x.Doubts.Add(w.Binding, fmt.Sprintf("a trigger or rule has given column %q of table %q other values than the source's", column.Name, w.Table.Name)+advice)
			}
			reported[column] = true
		}
	}
	return nil
}
