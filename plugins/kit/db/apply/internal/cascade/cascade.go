// Package cascade follows what a target's foreign keys do when a load deletes a row or changes
// its key. The change comes with those that its cascade made at its own node, but here it may
// reach other rows too. A [Resender] sends those to every node, and a [Watcher] doubts their tables.
package cascade

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Transaction is what this package needs of one try at a batch.
type Transaction struct {
	Block  *load.Block
	Conn   load.Conn
	Schema *schema.Schema
	Batch  *batch.Batch
	Doubts *batch.Doubts
}

// sourceName returns the name that the records of a local table have, as far as that is known.
func (t Transaction) sourceName(ctx context.Context, local string) (string, error) {
	if b := t.Batch.BindingOf(local); b != nil {
		return b.Source.Name, nil
	}
	return t.Schema.SourceName(ctx, t.Conn, t.Batch.Source.Origin, local)
}

func reason(parent, child string) string {
	return fmt.Sprintf("a change to table %q has cascaded to rows of table %q that its node may not have changed; run xflow verify --repair", parent, child)
}

func (t Transaction) doubtChildren(ctx context.Context, parent *schema.Binding, children ...childTable) error {
	for _, child := range children {
		name, err := t.sourceName(ctx, child.Name)
		if err != nil {
			return err
		}
		t.Doubts.AddTo(name, reason(parent.Table.Name, child.Name))
	}
	return nil
}

// doubtTruncation doubts the tables to which emptying a database's table is about to cascade,
// unless the batch empties them too.
func (f *finder) doubtTruncation(ctx context.Context, b *schema.Binding) error {
	if !b.Captured {
		return nil
	}
	children, err := f.childrenOf(ctx, b.Table)
	if err != nil {
		return err
	}
	for _, child := range children {
		if slices.ContainsFunc(f.changes, func(c *batch.Change) bool { return c.Action == batch.Truncate && c.To.Table.Name == child.Name }) {
			continue
		}
		refers, err := tables.Exists(ctx, f.Conn, tables.Statement("SELECT 1 FROM ", child.SQL, " WHERE ", child.Columns[0], " IS NOT NULL"))
		if err == nil && refers {
			err = f.doubtChildren(ctx, b, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reachOf returns the rows that some deletes, or changes of key, are about to alter in other tables.
func (f *finder) reachOf(ctx context.Context, changes []*batch.Change) (*reach, error) {
	b := changes[0].To
	var removed, moved [][]sdk.Value
	for _, c := range changes {
		if c.Action == batch.Delete && c.Heir == nil {
			removed = append(removed, c.Found())
		} else {
			moved = append(moved, c.Found())
		}
	}
	r := &reach{from: changes[0].Place(), gone: map[string]bool{}}
	if err := f.follow(ctx, r, b.Table, b.Key, removed, true); err != nil {
		return nil, err
	}
	return r, f.follow(ctx, r, b.Table, b.Key, moved, false)
}
