package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// doubts gathers those of one transaction, each once.
type doubts struct{ list []sdk.Doubt }

func (d *doubts) add(b *binding, reason string) { d.addTo(b.source.Name, reason) }

// addTo takes the name that a table's records have.
func (d *doubts) addTo(table, reason string) {
	doubt := sdk.Doubt{Table: table, Reason: reason}
	if !slices.Contains(d.list, doubt) {
		d.list = append(d.list, doubt)
	}
}

// addIfCaptured leaves out the records of files: a table may be meant to work them over.
func (d *doubts) addIfCaptured(b *binding, reason string) {
	if b.captured {
		d.add(b, reason)
	}
}

// A journal is what a transaction has written.
type journal struct {
	// changes are those to be read back, in order.
	changes []*change
	// shaken names the tables whose children may have been changed by a foreign key.
	shaken map[string]bool
	// thinned names those that have lost rows or keys, which may reach any descendant.
	thinned map[string]bool
}

// noteWritten keeps the changes of a database to a table that a trigger may alter.
func (t *transaction) noteWritten(changes []*change) {
	j, first := t.written, changes[0]
	if b := first.to; b.captured && b.key != nil && b.target.exposed {
		j.changes = append(j.changes, changes...)
	}
	if slices.ContainsFunc(changes, func(c *change) bool { return !c.insert }) {
		j.shaken[first.to.table.Name] = true
	}
	if first.action == remove || first.action == move {
		j.thinned[first.to.table.Name] = true
	}
}

func (j *journal) emptied(table *tables.Table) {
	j.changes = slices.DeleteFunc(j.changes, func(c *change) bool { return c.to.table == table })
	j.shaken[table.Name], j.thinned[table.Name] = true, true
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

// A place is that of a change's record in its batch.
type place struct{ run, row int }

func (c *change) place() place { return place{c.run, c.row} }

func (p place) before(q place) bool { return p.run < q.run || (p.run == q.run && p.row < q.row) }

// lastWritten returns the changes that should have left their rows as they are, by binding.
func (t *transaction) lastWritten() map[*binding][]*change {
	undone := map[place]bool{}
	for i := range t.changes {
		if c := &t.changes[i]; c.fault != nil {
			undone[c.place()] = true
		}
	}
	last, seen := map[*binding][]*change{}, map[[2]string]bool{}
	for _, c := range slices.Backward(t.written.changes) {
		if undone[c.place()] {
			continue
		}
		w := t.writerOf(c.to)
		id := [2]string{w.table.Name, w.foldedKey(c.key())}
		if !seen[id] && c.action != remove {
			last[c.to] = append(last[c.to], c)
		}
		seen[id] = true
		seen[[2]string{w.table.Name, w.foldedKey(c.found())}] = true
	}
	return last
}

// foldedKey is the same for the spellings that the source takes as one key.
func (w *writer) foldedKey(key []sdk.Value) string {
	key = slices.Clone(key)
	for k, at := range w.keyAt {
		if ignores := w.source.Columns[w.from[at]].Ignores(); ignores != 0 && key[k].Type() == sdk.TypeText {
			key[k] = sdk.Text(tables.Fold(key[k].String(), ignores))
		}
	}
	return w.index.Spelling(w.key, key)
}

// readBack compares the rows that triggers may have altered with what they were given,
// and reports all of the transaction's doubts. It comes before the commit, as a batch
// that has been committed is not looked at again.
func (t *transaction) readBack(ctx context.Context) error {
	if len(t.written.changes) > 0 {
		for b, changes := range t.lastWritten() {
			for chunk := range slices.Chunk(changes, tables.KeysPerStatement) {
				if err := t.compare(ctx, t.writerOf(b), chunk); err != nil {
					return fmt.Errorf("read back table %q: %w", b.table.Name, err)
				}
			}
		}
	}
	for _, doubt := range t.doubts.list {
		if err := t.env.Doubt(ctx, doubt); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) compare(ctx context.Context, w *writer, changes []*change) error {
	const advice = "; if that is not meant, change the trigger and run xflow verify --repair"
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.key()
	}
	found, err := w.locate(ctx, w.columns, keys)
	if err != nil {
		return err
	}
	reported := map[*tables.Column]bool{}
	for i, c := range changes {
		if found[i].own == 0 {
			if !c.partial && !w.target.Hides && !t.written.shookParentOf(w.table) && w.target.diverter(tables.OnInsert) == "" {
				t.doubts.add(w.binding, fmt.Sprintf("rows that were written to table %q are not there, so a trigger, a rule or a view has moved or hidden them", w.table.Name)+advice)
			}
			continue
		}
		differing, err := w.differing(ctx, w.columns, c.values, found[i].row)
		if err != nil {
			return err
		}
		for _, column := range differing {
			if !reported[column] && !t.written.follows(w.table, column) {
				t.doubts.add(w.binding, fmt.Sprintf("a trigger or rule has given column %q of table %q other values than the source's", column.Name, w.table.Name)+advice)
			}
			reported[column] = true
		}
	}
	return nil
}
