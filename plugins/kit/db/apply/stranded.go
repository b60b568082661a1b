package apply

import (
	"context"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A source that does not enforce its foreign keys keeps the children of a row that it deletes,
// and the same delete takes them away here.

// childlessFor is how long a table is believed to have no children, as MySQL is slow to list them.
const childlessFor = time.Minute

// watchCascades reports the rows that a database's deletes are about to change in other tables
// which the block loads, though the batch has no change for them.
func (t *transaction) watchCascades(ctx context.Context, changes []*change) error {
	b := changes[0].to
	if !b.captured || changes[0].action != remove || time.Since(t.childless[b.table.Name]) < childlessFor {
		return nil
	}
	t.followLoaded(ctx)
	keys := make([][]sdk.Value, len(changes))
	for i, c := range changes {
		keys[i] = c.found()
	}
	r := &reach{from: changes[0].place(), gone: map[string]bool{}}
	if err := t.cascades.follow(ctx, r, b.table, b.key, keys, true); err != nil {
		return err
	}
	if len(t.cascades.children[b.table.Name]) == 0 {
		t.childless[b.table.Name] = time.Now()
	}
	for _, rows := range slices.Concat(r.deleted, r.updated) {
		if !t.childrenCameFirst(changes) {
			t.warnOnce("a delete has cascaded here to rows for which no change has come so far; if the source does not enforce that "+
				"foreign key, run xflow verify --repair", rows.Name, "parent", b.table.Name)
			continue
		}
		if err := t.doubtChildren(ctx, b, rows.childTable); err != nil {
			return err
		}
	}
	return nil
}

// followLoaded sets t.cascades, if it is nil, to follow the tables that the block loads.
func (t *transaction) followLoaded(ctx context.Context) {
	if t.cascades != nil {
		return
	}
	loaded := func(table string) (bool, error) { return t.loads(ctx, t.conn, t.own.names, table) }
	t.cascades = &cascades{conn: t.conn.(loadConn), follows: loaded, children: map[string][]childTable{}}
	for i := range t.changes {
		t.cascades.changes = append(t.cascades.changes, &t.changes[i])
	}
}

// watchTruncation doubts the tables to which emptying a database's table is about to cascade,
// unless the batch empties them too.
func (t *transaction) watchTruncation(ctx context.Context, b *binding) error {
	if !b.captured {
		return nil
	}
	t.followLoaded(ctx)
	children, err := t.cascades.childrenOf(ctx, b.table)
	if err != nil {
		return err
	}
	for _, child := range children {
		if slices.ContainsFunc(t.cascades.changes, func(c *change) bool { return c.action == truncate && c.to.table.Name == child.Name }) {
			continue
		}
		refers, err := tables.Exists(ctx, t.conn, tables.Statement("SELECT 1 FROM ", child.SQL, " WHERE ", child.Columns[0], " IS NOT NULL"))
		if err == nil && refers {
			err = t.doubtChildren(ctx, b, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// childrenCameFirst reports whether all that a source's cascade did for some deletes must have come by
// the end of the batch. SQLite logs it before the delete, and any database before the row is back.
// Otherwise it may be in the next batch, or the sender may be of a release that does not see MySQL's.
func (t *transaction) childrenCameFirst(deletes []*change) bool {
	if slices.ContainsFunc(deletes[0].to.source.Columns, tables.Unenforced) {
		return true
	}
	if t.rewritten == nil {
		t.rewritten = map[string]place{}
		for _, c := range t.cascades.changes {
			if c.keyed && c.action != remove {
				t.rewritten[c.id(c.key())] = c.place()
			}
		}
	}
	return slices.ContainsFunc(deletes, func(c *change) bool { return c.place().before(t.rewritten[c.id(c.found())]) })
}
