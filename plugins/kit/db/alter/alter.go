// Package alter has a load follow its source's changes of schema, as package lineage reports them.
//
// Before a batch is bound, a [Follower] gives records of an earlier layout the names that are here
// now, and with the setting alter it brings each table to its records' layout. A plan for that is
// made from what the table is at the time, so it is safe to repeat, even where DDL commits by itself.
// No statement drops a table or a column, or narrows a type.
//
// Without the setting, it tells which tables must wait, and the statements that would mend them.
package alter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Conn is a session that can alter its tables. Each method but Alter only returns
// statements, which are none if there is nothing to do. All are called outside a transaction.
type Conn interface {
	design.Designer
	// Alter runs statements, in one transaction if the database can. It waits only briefly for a lock.
	Alter(ctx context.Context, statements ...string) error
	// RenameTable gives a table a name as users write it.
	RenameTable(ctx context.Context, t tables.Ref, to string) ([]string, error)
	// Redefine keeps all of a column's definition that r does not concern.
	Redefine(ctx context.Context, t *tables.Table, c *tables.Column, r Redefinition) ([]string, error)
}

// A Redefinition lets a column take more than it did.
type Redefinition struct {
	// Type, unless it is empty, takes every value of the present one.
	Type string
	// Labels must all be allowed, if the column has an enumeration that its type's name does not list.
	Labels []string
	// Nullable drops NOT NULL, and NoDefault the default.
	Nullable, NoDefault bool
}

// Options are the settings of a load that bear on changes of schema.
type Options struct {
	// Alter is set if the load changes its tables, and Create if it makes those that are missing.
	Alter, Create bool
	// Peers is set if the tables are written, and so may be migrated, at several nodes.
	Peers bool
	convert.Options
}

// A Follower follows the tables of one load block. One goroutine at a time uses it.
type Follower struct {
	options Options
	block   *load.Block
	schema  *schema.Schema
	memory  *memory
	// settled has the layout of each table that last needed no change.
	settled map[tableID]sdk.Table
}

// A tableID is an origin's table, by the name that travels.
type tableID struct{ origin, table string }

// New returns the follower of a block.
func New(block *load.Block, s *schema.Schema, o Options) *Follower {
	return &Follower{
		options: o, block: block, schema: s, memory: &memory{dir: block.Env.DataDir},
		settled: map[tableID]sdk.Table{},
	}
}

// Forget has the next batch look at its tables afresh. Call it after any failure.
func (f *Follower) Forget() {
	clear(f.settled)
	f.memory = &memory{dir: f.block.Env.DataDir}
}

// Detach removes what the follower keeps.
func (f *Follower) Detach() error {
	f.Forget()
	if err := os.Remove(f.memory.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Prepare readies the tables for a batch, and returns the records to load and the tables that there then are.
// late is set if later batches may have been seen before it. It is called outside a transaction.
func (f *Follower) Prepare(ctx context.Context, conn tables.Conn, refs []tables.Ref, b *sdk.Batch, late bool) (*sdk.Batch, []tables.Ref, error) {
	if err := f.memory.learn(b); err != nil {
		return nil, nil, err
	}
	if !f.options.Alter && len(f.memory.notes) == 0 {
		return b, refs, nil
	}
	x := f.translator(conn, refs, b, late)
	for _, run := range leaders(b) {
		if err := f.follow(ctx, x, b, run); err != nil {
			return nil, nil, fmt.Errorf("table %q: %w", x.catalog.place(run.Table).Table(), err)
		}
	}
	out := &sdk.Batch{Parts: b.Parts, Origin: b.Origin}
	for _, run := range b.Rows {
		if lineage.Announces(run) {
			continue
		}
		run, err := x.translate(ctx, run)
		if err != nil {
			return nil, nil, err
		}
		out.Rows = append(out.Rows, run)
	}
	return out, x.catalog.refs, nil
}

func (f *Follower) translator(conn tables.Conn, refs []tables.Ref, b *sdk.Batch, late bool) *translator {
	return &translator{
		catalog: &catalog{conn: conn, schema: f.schema, refs: refs}, memory: f.memory, origin: b.Origin,
		late: late || slices.ContainsFunc(b.Rows, lineage.Announces), alters: f.options.Alter,
	}
}

// leaders returns, for each captured table of a batch, its first run that has the latest layout.
// A table that leaves a name comes before one that takes it.
func leaders(b *sdk.Batch) []*sdk.Rows {
	var list []*sdk.Rows
	at := map[string]int{}
	for _, run := range b.Rows {
		if run.Retried || run.Abort || len(run.Table.Columns) == 0 || !run.Table.Captured() {
			continue
		}
		if i, seen := at[run.Table.Name]; !seen {
			at[run.Table.Name] = len(list)
			list = append(list, run)
		} else if supersedes(run.Table, list[i].Table) {
			list[i] = run
		}
	}
	leaving := map[string][]*sdk.Rows{}
	for _, run := range list {
		// A history that is damaged has already failed the batch.
		history, _ := lineage.Of(run.Table)
		for _, name := range history.FormerNames() {
			leaving[name] = append(leaving[name], run)
		}
	}
	return tables.ParentsFirst(list, func(run *sdk.Rows) []*sdk.Rows { return leaving[run.Table.Name] })
}

// supersedes reports whether a layout is newer than one that came before it. A new key alone is no new revision.
func supersedes(later, earlier sdk.Table) bool {
	ahead := lineage.Revision(later) - lineage.Revision(earlier)
	return ahead > 0 || (ahead == 0 && !slices.Equal(later.Key, earlier.Key))
}

// plan returns nil for records whose layout the table has left behind.
func (f *Follower) plan(ctx context.Context, x *translator, run *sdk.Rows) (*plan, error) {
	read, err := x.translate(ctx, run.Like())
	if err != nil {
		return nil, err
	}
	revision := lineage.Revision(run.Table)
	n := f.memory.find(x.origin, read.Table.Name)
	if lineage.Revision(read.Table) != revision || (x.late && revision < n.Renamed) {
		return nil, nil
	}
	return planner{catalog: x.catalog, peers: f.options.Peers, alters: f.options.Alter}.plan(ctx, read, n)
}

// follow alters a run's table, or else refuses the batch if its rows must wait for someone else to.
func (f *Follower) follow(ctx context.Context, x *translator, b *sdk.Batch, run *sdk.Rows) error {
	id := tableID{x.origin, run.Table.Name}
	revision := lineage.Revision(run.Table)
	last, seen := f.settled[id]
	switch {
	case seen && lineage.Revision(last) == revision && slices.Equal(last.Columns, run.Table.Columns) && slices.Equal(last.Key, run.Table.Key):
		return nil
	case !f.options.Alter && (!f.options.Peers || f.memory.find(x.origin, run.Table.Name).Applied >= revision):
		return nil
	}
	p, err := f.plan(ctx, x, run)
	if p == nil {
		return err
	}
	e := &executor{block: f.block, catalog: x.catalog, memory: f.memory, plan: p, copies: beginsCopy(b, run.Table.Name)}
	if !f.options.Alter {
		reason, err := f.refusal(ctx, e, b)
		if reason != "" {
			return errors.New(reason)
		}
		return err
	}
	if p.obstacle != "" {
		return errors.New(p.blocked())
	}
	if err := e.run(ctx); err != nil {
		return errors.Join(err, f.memory.noteRefusal(x.origin, run.Table.Name, err.Error()))
	}
	if err := f.memory.noteRefusal(x.origin, run.Table.Name, ""); err != nil {
		return err
	}
	f.settled[id] = sdk.Table{Columns: slices.Clone(run.Table.Columns), Key: slices.Clone(run.Table.Key), Attributes: run.Table.Attributes}
	return nil
}

func beginsCopy(b *sdk.Batch, table string) bool {
	return slices.ContainsFunc(b.Rows, func(run *sdk.Rows) bool { return run.First && !run.Retried && run.Table.Name == table })
}
