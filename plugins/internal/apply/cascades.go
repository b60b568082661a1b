package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/plugins/internal/versions"
	"github.com/xflow-etl/xflow/sdk"
)

// A delete or a change of key comes with the changes that its cascade made at its own node.
// Here it may reach other children too, of which that node did not know. Nothing that a load
// does is captured for its own pipeline, so those children are changed by statements of their
// own, which are captured and sent to every node.

// mostChildren bounds the rows that are followed from one set of changes.
const mostChildren = 200_000

// cascades follows the foreign keys of one transaction's tables under conflict = "newest".
type cascades struct {
	conn     loadConn
	captures []*buffer.Record
	// expected has the IDs of the rows that the batch itself changes.
	expected map[string]bool
	// children has the foreign keys to each table, by its name.
	children map[string][]childTable
	refs     []tables.Ref
}

// A childTable is a foreign key of a table that is captured here.
type childTable struct {
	tables.Dependant
	index *versions.Index
}

// childRows are the keys of some rows of a child table.
type childRows struct {
	childTable
	keys [][]sdk.Value
}

// A reach is the rows that a cascade will change, and the batch does not.
type reach struct {
	// deleted has children before their parents.
	deleted, updated []childRows
	// gone has the IDs of all the rows that it will delete.
	gone map[string]bool
	// seen counts the rows that it will change.
	seen int
}

// withCascades calls write, which deletes the rows of changes or gives them other keys.
func (t *transaction) withCascades(ctx context.Context, changes []*change, write func() error) error {
	if t.cascades == nil {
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
	r := &reach{gone: map[string]bool{}}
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
		t.doubtChildren(b, t.cascades.children[b.table.Name]...)
	}
	for _, rows := range r.updated {
		rows.keys = slices.DeleteFunc(rows.keys, func(key []sdk.Value) bool { return r.gone[rows.index.ID(key)] })
		column := rows.Columns[0]
		n, err := t.resendRows(ctx, trail, "UPDATE "+rows.SQL+" SET "+column+" = "+column, rows)
		if err != nil {
			return err
		}
		if n < int64(len(rows.keys)) {
			t.doubtChildren(b, rows.childTable)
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

func (t *transaction) doubtChildren(parent *binding, children ...childTable) {
	for _, child := range children {
		name := child.Name
		if b := t.bindingOf(child.Name); b != nil {
			name = b.source.Name
		}
		t.doubts.addTo(name, fmt.Sprintf("a change to table %q has cascaded to rows of table %q that its node may not have changed; run xflow verify --repair",
			parent.table.Name, child.Name))
	}
}

// follow adds to r the children of some rows, which are to be deleted or else given other keys.
func (k *cascades) follow(ctx context.Context, r *reach, parent *tables.Table, key []*tables.Column, keys [][]sdk.Value, deleted bool) error {
	if len(keys) == 0 {
		return nil
	}
	children, err := k.childrenOf(ctx, parent)
	if err != nil {
		return err
	}
	for _, child := range children {
		found, err := k.find(ctx, r, child, parent, key, keys)
		if err != nil {
			return fmt.Errorf("read table %q: %w", child.Name, err)
		}
		list := &r.updated
		if deleted && child.Deletes {
			list = &r.deleted
			for _, key := range found {
				r.gone[child.index.ID(key)] = true
			}
			if err := k.follow(ctx, r, child.index.Table, child.index.Key, found, true); err != nil {
				return err
			}
		}
		found = slices.DeleteFunc(found, func(key []sdk.Value) bool { return k.expected[child.index.ID(key)] })
		if len(found) > 0 {
			*list = append(*list, childRows{child, found})
		}
	}
	return nil
}

// find returns the keys of the rows that refer to some of a parent's, but for those that r has as gone.
func (k *cascades) find(ctx context.Context, r *reach, child childTable, parent *tables.Table, key []*tables.Column, keys [][]sdk.Value) (found [][]sdk.Value, err error) {
	referred := tables.Join(child.To, ", ", func(name string) string { return parent.Column(name).SQL })
	for chunk := range slices.Chunk(keys, tables.KeysPerStatement) {
		query := tables.Statement(k.conn.Select(child.index.Key), child.SQL, " WHERE (", strings.Join(child.Columns, ", "), ") IN (SELECT ", referred, " FROM ", parent.SQL, " WHERE ")
		err := k.conn.Query(ctx, query.Among(key, chunk).Add(")"), child.index.Key, func(row []sdk.Value) error {
			r.seen++
			if r.seen <= mostChildren && !r.gone[child.index.ID(row)] {
				found = append(found, sdk.Row{Values: row}.Clone().Values)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (k *cascades) childrenOf(ctx context.Context, parent *tables.Table) (children []childTable, err error) {
	if known, listed := k.children[parent.Name]; listed {
		return known, nil
	}
	dependants, err := k.conn.Dependants(ctx, parent)
	if err == nil && len(dependants) > 0 && k.refs == nil {
		k.refs, err = k.conn.Tables(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("list the children of table %q: %w", parent.Name, err)
	}
	for _, d := range dependants {
		ref, found := tables.Named(k.refs, d.Name)
		unknown := slices.ContainsFunc(d.To, func(name string) bool { return parent.Column(name) == nil })
		if !found || unknown || authorOf(k.captures, d.Name) == "" {
			continue
		}
		table, err := k.conn.Describe(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("describe table %q: %w", d.Name, err)
		}
		if table.Key() != nil {
			children = append(children, childTable{d, versions.NewIndex(table, table.Key())})
		}
	}
	k.children[parent.Name] = children
	return children, nil
}

// warnOfCascades names, once, the children that an ordinary update alters, which is not followed.
func (k *contest) warnOfCascades(ctx context.Context) error {
	for _, b := range k.bindings {
		if b == nil || b.table == nil || k.warned[tables.ID("cascades", b.table.Name)] || authorOf(k.captures, b.table.Name) == "" {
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
