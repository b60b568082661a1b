package cascade

import (
	"context"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// childlessFor is how long a table is believed to have no children, as MySQL is slow to list them.
const childlessFor = time.Minute

// A Watcher serves one transaction of a load that has no versions. A source that does not enforce
// its foreign keys keeps the children of a row that it deletes, and the same delete takes them away here.
type Watcher struct {
	tx      Transaction
	awaited *Awaited
	// finder and rewritten are nil until they are needed.
	finder *finder
	// rewritten has the last place at which each row is written, by [batch.RowID].
	rewritten map[string]batch.Place
	// early are the rows that were changed before their own changes have come.
	early []earlyRows
}

type earlyRows struct {
	childRows
	parent string
}

// NewWatcher returns one that leaves in awaited what later batches may explain.
func NewWatcher(t Transaction, awaited *Awaited) *Watcher { return &Watcher{tx: t, awaited: awaited} }

// changes is not to be called while the batch is being prepared, so no change that may cascade is written until then.
func (w *Watcher) changes() []*batch.Change {
	changes := make([]*batch.Change, len(w.tx.Batch.Changes))
	for i := range changes {
		changes[i] = &w.tx.Batch.Changes[i]
	}
	return changes
}

// loaded returns a finder that follows the tables which the block loads.
func (w *Watcher) loaded(ctx context.Context) *finder {
	if w.finder == nil {
		follows := func(table string) (bool, error) { return w.tx.Schema.Loads(ctx, w.tx.Conn, table) }
		w.finder = &finder{Transaction: w.tx, changes: w.changes(), follows: follows, children: map[string][]childTable{}}
	}
	return w.finder
}

// BeforeTruncation doubts the tables that emptying one will cascade to.
func (w *Watcher) BeforeTruncation(ctx context.Context, b *schema.Binding) error {
	if !b.Captured {
		return nil
	}
	return w.loaded(ctx).doubtTruncation(ctx, b)
}

// Around calls write, which deletes the rows of changes or gives them other keys. It notes the
// rows that this alters in other tables which the block loads, though the batch has no change for them.
func (w *Watcher) Around(ctx context.Context, changes []*batch.Change, write func() error) error {
	b := changes[0].To
	if !b.Captured || time.Since(w.awaited.childless[b.Table.Name]) < childlessFor {
		return write()
	}
	f := w.loaded(ctx)
	r, err := f.reachOf(ctx, changes)
	if err != nil {
		return err
	}
	if len(f.children[b.Table.Name]) == 0 {
		w.awaited.childless[b.Table.Name] = time.Now()
	}
	if err := write(); err != nil {
		return err
	}
	for _, rows := range slices.Concat(r.deleted, r.updated) {
		switch {
		case changes[0].Action == batch.Delete && w.childrenCameFirst(changes):
			err = f.doubtChildren(ctx, b, rows.childTable)
		case !sendsCascades(b.Source):
			f.Block.WarnOnce("a change has cascaded here to rows for which no change has come so far; if the source does not enforce that "+
				"foreign key, run xflow verify --repair", rows.Name, "parent", b.Table.Name)
		case r.seen > mostChildren:
			err = f.doubtChildren(ctx, b, rows.childTable)
		default:
			w.early = append(w.early, earlyRows{rows, b.Table.Name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendsCascades reports whether the sender is sure to send what its cascades change. One of the
// first release, which does not declare its tables captured, may not.
func sendsCascades(source sdk.Table) bool { return sdk.Table{Attributes: source.Attributes}.Captured() }

// childrenCameFirst reports whether all that a source's cascade did for some deletes must have come by
// the end of the batch. SQLite logs it before the delete, and any database before the row is back.
// Otherwise it may be in the next batch.
func (w *Watcher) childrenCameFirst(deletes []*batch.Change) bool {
	if slices.ContainsFunc(deletes[0].To.Source.Columns, tables.Unenforced) {
		return true
	}
	if w.rewritten == nil {
		w.rewritten = map[string]batch.Place{}
		for _, c := range w.finder.changes {
			if c.Keyed && c.Action != batch.Delete {
				w.rewritten[c.ID(c.Key())] = c.Place()
			}
		}
	}
	return slices.ContainsFunc(deletes, func(c *batch.Change) bool { return c.Place().Before(w.rewritten[c.ID(c.Found())]) })
}

// Finish comes after the batch is written, and before its commit. It ends the wait for the rows
// whose changes the batch has brought, and begins it for those that it has cascaded to.
func (w *Watcher) Finish(ctx context.Context) error {
	a := w.awaited
	a.forgetIfGivenUp()
	if len(a.tables) == 0 && len(w.early) == 0 {
		return nil
	}
	a.receive(w.tx.Batch.Source.Rows, w.changes())
	for _, rows := range w.early {
		name, err := w.tx.sourceName(ctx, rows.Name)
		if err != nil {
			return err
		}
		doubt := sdk.Doubt{Table: name, Reason: reason(rows.parent, rows.Name)}
		if err := a.add(ctx, doubt, rows.index, rows.keys); err != nil {
			return err
		}
	}
	return a.report(ctx)
}
