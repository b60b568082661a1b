package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A delete or a change of key comes with the changes that its cascade made at its own node.
// Here it may reach other children too, of which that node did not know. Nothing that a load
// does is captured for its own pipeline, so under "newest" those children are changed by
// statements of their own, which are captured and sent to every node.

// withCascades calls write, which deletes the rows of changes or gives them other keys.
func (t *transaction) withCascades(ctx context.Context, changes []*change, write func() error) error {
	if !t.newest() {
		if err := t.watchCascades(ctx, changes); err != nil {
			return err
		}
		return write()
	}
	b, trail := changes[0].to, changes[0].trail
	var removed, moved [][]sdk.Value
	for _, c := range changes {
		if c.action == remove && t.heirs[c.place()] == nil {
			removed = append(removed, c.found())
		} else {
			moved = append(moved, c.found())
		}
	}
	r := &reach{from: changes[0].place(), gone: map[string]bool{}}
	if err := t.cascades.follow(ctx, r, b.table, b.key, removed, true); err != nil {
		return err
	}
	if err := t.cascades.follow(ctx, r, b.table, b.key, moved, false); err != nil {
		return err
	}
	for _, rows := range r.deleted {
		if _, err := t.resendRows(ctx, trail, "DELETE FROM "+rows.SQL, rows); err != nil {
			return err
		}
	}
	if err := write(); err != nil {
		return err
	}
	if r.seen > mostChildren {
		return t.doubtChildren(ctx, b, t.cascades.children[b.table.Name]...)
	}
	for _, rows := range r.updated {
		rows.keys = slices.DeleteFunc(rows.keys, func(key []sdk.Value) bool { return r.gone[rows.index.ID(key)] })
		column := rows.Columns[0]
		n, err := t.resendRows(ctx, trail, "UPDATE "+rows.SQL+" SET "+column+" = "+column, rows)
		if err == nil && n < int64(len(rows.keys)) {
			err = t.doubtChildren(ctx, b, rows.childTable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resendRows runs a statement on some rows so that it is captured, and then marks trail again.
func (t *transaction) resendRows(ctx context.Context, trail, statement string, rows childRows) (count int64, err error) {
	if err := t.mark(ctx, resend); err != nil {
		return 0, err
	}
	// Going back to a savepoint may undo the mark.
	t.marked = nil
	for chunk := range slices.Chunk(rows.keys, tables.KeysPerStatement) {
		n, err := t.conn.Exec(ctx, tables.Statement(statement, " WHERE ").Among(rows.index.Key, chunk))
		if err != nil {
			return 0, err
		}
		count += n
	}
	return count, t.mark(ctx, trail)
}

func (t *transaction) doubtChildren(ctx context.Context, parent *binding, children ...childTable) error {
	for _, child := range children {
		name, err := t.travellingName(ctx, child.Name)
		if err != nil {
			return err
		}
		t.doubts.addTo(name, fmt.Sprintf("a change to table %q has cascaded to rows of table %q that its node may not have changed; run xflow verify --repair",
			parent.table.Name, child.Name))
	}
	return nil
}

// travellingName returns the name that the records of a local table have, as far as that is known.
func (t *transaction) travellingName(ctx context.Context, local string) (string, error) {
	if b := t.bindingOf(local); b != nil {
		return b.source.Name, nil
	}
	for label, alias := range t.Aliases {
		if alias.Table == local {
			return label, nil
		}
	}
	r := resolver{sink: t.sink, conn: t.conn, origin: t.batch.Origin}
	source, err := r.claimant(ctx, local)
	return cmp.Or(source, local), err
}

// warnOfCascades names, once, the children that an ordinary update alters, which is not followed.
func (k *contest) warnOfCascades(ctx context.Context) error {
	for _, b := range k.bindings {
		if b == nil || b.table == nil || k.warned[tables.ID("cascades", b.table.Name)] || k.captures.Author(b.table.Name) == "" {
			continue
		}
		children, err := k.cascades.childrenOf(ctx, b.table)
		if err != nil {
			return err
		}
		k.warned[tables.ID("cascades", b.table.Name)] = true
		for _, child := range children {
			if slices.ContainsFunc(child.To, func(name string) bool { return !slices.Contains(b.key, b.table.Column(name)) }) {
				k.warnOnce("a foreign key refers to other columns than its parent's key, so nodes may come to differ if one changes a child "+
					"while another changes those columns; run xflow verify from time to time", child.Name, "parent", b.table.Name)
			}
		}
	}
	return nil
}
