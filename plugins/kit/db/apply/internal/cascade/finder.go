package cascade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// mostChildren bounds the rows that are followed from one set of changes.
const mostChildren = 200_000

// A finder finds the rows that foreign keys will change in one transaction.
type finder struct {
	Transaction
	// changes are those that the batch applies, in order.
	changes []*batch.Change
	// follows reports whether a child table is of interest.
	follows func(table string) (bool, error)
	// children has the foreign keys to each table, by its name.
	children map[string][]childTable
	refs     []tables.Ref
}

// A childTable is a foreign key of a table that is followed.
type childTable struct {
	tables.Dependant
	index *rowkey.Index
	// last has the batch's last change to each of its rows, by ID.
	last map[string]*batch.Change
}

func (f *finder) newChild(d tables.Dependant, table *tables.Table) childTable {
	index := rowkey.NewIndex(table, table.Key())
	return childTable{Dependant: d, index: index, last: lastChanges(index, f.changes)}
}

// lastChanges returns the last of some changes to each row of a table, by its ID.
func lastChanges(index *rowkey.Index, changes []*batch.Change) map[string]*batch.Change {
	last := map[string]*batch.Change{}
	for _, c := range changes {
		if !c.Keyed || c.To.Table.Name != index.Table.Name {
			continue
		}
		for _, values := range [][]sdk.Value{c.Found(), c.Key()} {
			key := make([]sdk.Value, len(index.Key))
			for i, column := range index.Key {
				if at := slices.Index(c.To.Key, c.To.Table.Column(column.Name)); at >= 0 {
					key[i] = values[at]
				}
			}
			last[index.ID(key)] = c
		}
	}
	return last
}

// awaits reports whether the batch has yet to change a row, once it has come to a place.
func (child childTable) awaits(key []sdk.Value, now batch.Place) bool {
	c := child.last[child.index.ID(key)]
	return c != nil && (c.Fault != nil || !c.Place().Before(now))
}

// childRows are the keys of some rows of a child table.
type childRows struct {
	childTable
	keys [][]sdk.Value
}

// A reach is the rows that a cascade will change, and the batch does not.
type reach struct {
	// from is the place of the change that sets it off.
	from batch.Place
	// deleted has children before their parents.
	deleted, updated []childRows
	// gone has the IDs of all the rows that it will delete.
	gone map[string]bool
	// seen counts the rows that it will change.
	seen int
}

// follow adds to r the children of some rows, which are to be deleted or else given other keys.
func (f *finder) follow(ctx context.Context, r *reach, parent *tables.Table, key []*tables.Column, keys [][]sdk.Value, deleted bool) error {
	if len(keys) == 0 {
		return nil
	}
	children, err := f.childrenOf(ctx, parent)
	if err != nil {
		return err
	}
	for _, child := range children {
		found, err := f.find(ctx, r, child, parent, key, keys)
		if err != nil {
			return fmt.Errorf("read table %q: %w", child.Name, err)
		}
		list := &r.updated
		if deleted && child.Deletes {
			list = &r.deleted
			for _, key := range found {
				r.gone[child.index.ID(key)] = true
			}
			if err := f.follow(ctx, r, child.index.Table, child.index.Key, found, true); err != nil {
				return err
			}
		}
		found = slices.DeleteFunc(found, func(key []sdk.Value) bool { return child.awaits(key, r.from) })
		if len(found) > 0 {
			*list = append(*list, childRows{child, found})
		}
	}
	return nil
}

// find returns the keys of the rows that refer to some of a parent's, but for those that r has as gone.
func (f *finder) find(ctx context.Context, r *reach, child childTable, parent *tables.Table, key []*tables.Column, keys [][]sdk.Value) (found [][]sdk.Value, err error) {
	referred := tables.Join(child.To, ", ", func(name string) string { return parent.Column(name).SQL })
	for chunk := range slices.Chunk(keys, tables.KeysPerStatement) {
		query := tables.Statement(f.Conn.Select(child.index.Key), child.SQL, " WHERE (", strings.Join(child.Columns, ", "), ") IN (SELECT ", referred, " FROM ", parent.SQL, " WHERE ")
		err := f.Conn.Query(ctx, query.Among(key, chunk).Add(")"), child.index.Key, func(row []sdk.Value) error {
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

func (f *finder) childrenOf(ctx context.Context, parent *tables.Table) (children []childTable, err error) {
	if known, listed := f.children[parent.Name]; listed {
		return known, nil
	}
	dependants, err := f.Conn.Dependants(ctx, parent)
	if err == nil && len(dependants) > 0 && f.refs == nil {
		f.refs, err = f.Conn.Tables(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("list the children of table %q: %w", parent.Name, err)
	}
	for _, d := range dependants {
		ref, found := tables.Named(f.refs, d.Name)
		unknown := slices.ContainsFunc(d.To, func(name string) bool { return parent.Column(name) == nil })
		followed, err := f.follows(d.Name)
		if err != nil {
			return nil, err
		}
		if !found || unknown || !followed {
			continue
		}
		table, err := f.Conn.Describe(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("describe table %q: %w", d.Name, err)
		}
		if table.Key() != nil {
			children = append(children, f.newChild(d, table))
		}
	}
	f.children[parent.Name] = children
	return children, nil
}
