// Package deferred builds the indexes and constraints of the tables that a load has made, once
// they have their rows.
//
// A [Builder] is told of a table before it is made, and when its copy ends. It works within the
// load's Write, so nothing is signed for before what it completes has been built. A source that is
// written to during its copy gives rows that break a constraint until their changes have come. Such an
// item stands as a doubt, and is built by the batch that mends the last of those rows.
package deferred

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Builder serves one block. Its methods are called outside a transaction, and [Builder.Forget] after any error.
type Builder struct {
	block  *load.Block
	ledger *ledger
	// obstacles has what kept each item from being built when it was last tried.
	obstacles map[itemID]*obstacle
	// unbuilt lists what could not be built, orphaned the foreign keys whose parents have not arrived,
	// and pending what has not been tried.
	unbuilt, orphaned, pending review
	// lacksParents is set if the last pass found such foreign keys.
	lacksParents bool
}

// An itemID is an entry's id and a position among its items.
type itemID struct {
	entry string
	at    int
}

// New returns the builder of a block.
func New(block *load.Block) *Builder {
	b := &Builder{block: block}
	b.Forget()
	return b
}

// Forget drops what is remembered of the database, which may have been replaced.
func (b *Builder) Forget() {
	b.ledger = &ledger{block: b.block}
	b.obstacles = map[itemID]*obstacle{}
	b.unbuilt = review{topic: "schema"}
	b.orphaned = review{topic: "schema parents"}
	b.pending = review{topic: sdk.TopicPending + " schema"}
}

// Mark returns the [design.Table.Mark] of a table that is about to be made.
func (b *Builder) Mark(ctx context.Context, conn tables.Conn, table string) (string, error) {
	if err := b.ledger.load(ctx, conn); err != nil {
		return "", err
	}
	e := b.ledger.find(table)
	if e == nil {
		e = &entry{id: tables.ID(rand.Text())}
	}
	return e.mark(), nil
}

// Intend stores what a table is to get. It comes after [Builder.Mark] and the table's rendering, and before
// it is made. copied is set if no copy is on its way.
func (b *Builder) Intend(ctx context.Context, conn tables.Conn, t *design.Table, copied bool) error {
	e := b.ledger.find(t.Layout.Name)
	remade := e != nil
	if !remade {
		e = new(entry)
	}
	*e = entry{id: strings.TrimPrefix(t.Mark, markPrefix), Table: t.Layout.Name, Copied: copied, schema: t.Schema.Clone()}
	b.ledger.add(e)
	e.schema.Omitted = nil
	clear(b.obstacles)
	if remade {
		if err := b.reopenReferences(ctx, conn, e); err != nil {
			return err
		}
	}
	return b.ledger.save(ctx, conn, e)
}

// reopenReferences is for a table that was dropped, which may have taken other tables' foreign keys with it.
func (b *Builder) reopenReferences(ctx context.Context, conn tables.Conn, parent *entry) error {
	for _, child := range b.ledger.entries {
		reopened := false
		for i, it := range child.Items {
			if it.Kind == design.KindForeignKey && child.schema.ForeignKeys[it.At].Parent == parent.schema.Origin {
				child.Items[i].Done = false
				reopened = true
			}
		}
		if reopened {
			if err := b.ledger.save(ctx, conn, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// Made returns the description of the table that the block has made for the one which
// the source calls origin, or nil. It follows [Builder.Mark].
func (b *Builder) Made(origin string) *ddl.Table {
	if e := b.ledger.first(func(e *entry) bool { return e.schema.Origin == origin }); e != nil {
		return e.schema
	}
	return nil
}

// Description returns that of a table which the block has made, by its name here, or else nil.
func (b *Builder) Description(ctx context.Context, conn tables.Conn, table string) (*ddl.Table, error) {
	if err := b.ledger.load(ctx, conn); err != nil {
		return nil, err
	}
	if e := b.ledger.find(table); e != nil {
		return e.schema, nil
	}
	return nil, nil
}

// Copying notes that a table has had the first rows of a copy of the one that the source calls
// origin. It reports whether the block made the table.
func (b *Builder) Copying(ctx context.Context, conn tables.Conn, table, origin string) (made bool, err error) {
	if err := b.ledger.load(ctx, conn); err != nil {
		return false, err
	}
	e := b.ledger.find(table)
	if e == nil || origin == e.schema.Origin || e.Begun {
		return e != nil, nil
	}
	design.Loosen(e.schema, design.Merged)
	b.listOmitted()
	return true, b.ledger.save(ctx, conn, e)
}

// Copied notes that a table has had all the rows of a copy.
func (b *Builder) Copied(ctx context.Context, conn tables.Conn, table string) error {
	if err := b.ledger.load(ctx, conn); err != nil {
		return err
	}
	e := b.ledger.find(table)
	if e == nil || e.Copied {
		return nil
	}
	e.Copied = true
	return b.ledger.save(ctx, conn, e)
}

// List logs what is not carried, unless this process has.
func (b *Builder) List(table string, omitted []ddl.Omission) {
	for _, o := range omitted {
		switch log := b.block.Env.Log; {
		case o.OfDatabase():
			if b.block.FirstTime("omitted", o.String()) {
				log.Warn(o.String())
			}
		case b.block.FirstTime("omitted", o.String(), table):
			log.Warn(o.String(), "table", table)
		}
	}
}

// Locate returns the name here of the table that a source's goes to.
type Locate func(source string, refs []tables.Ref) string

// Build builds all that can be built now, and reports the rest as doubts. It returns how many items it built.
// With nothing left to build it runs no statement.
func (b *Builder) Build(ctx context.Context, conn tables.Conn, dialect design.Dialect, locate Locate) (built int, err error) {
	if err := b.ledger.load(ctx, conn); err != nil {
		return 0, err
	}
	p := &pass{block: b.block, ledger: b.ledger, obstacles: b.obstacles, conn: conn, dialect: dialect, locate: locate}
	if err := p.run(ctx); err != nil {
		return 0, err
	}
	b.listOmitted()
	if err := b.unbuilt.update(ctx, b.block.Env, p.doubts); err != nil {
		return 0, err
	}
	b.lacksParents = len(p.orphans) > 0
	if err := b.orphaned.update(ctx, b.block.Env, p.orphans); err != nil {
		return 0, err
	}
	uncopied, err := p.uncopied(ctx)
	if err != nil {
		return 0, err
	}
	return p.built, b.pending.update(ctx, b.block.Env, uncopied)
}

// Postpone takes the place of [Builder.Build] while a copy is under way. It reports what waits for
// that copy's end, so that nothing takes the target for complete if the end never comes.
func (b *Builder) Postpone(ctx context.Context, conn tables.Conn) error {
	if err := b.ledger.load(ctx, conn); err != nil {
		return err
	}
	var doubts []sdk.Doubt
	if b.ledger.first((*entry).postponed) != nil || b.lacksParents {
		doubts = []sdk.Doubt{{Reason: "indexes and constraints are built when the first copy ends"}}
	}
	if err := b.pending.update(ctx, b.block.Env, doubts); err != nil || !b.lacksParents {
		return err
	}
	// The pass came amid this copy, as it does when the block starts, so the parents may yet arrive.
	return b.orphaned.update(ctx, b.block.Env, nil)
}

// listOmitted logs what a pass has found that it cannot carry.
func (b *Builder) listOmitted() {
	for _, e := range b.ledger.entries {
		b.List(e.Table, e.schema.Omitted)
		e.schema.Omitted = nil
	}
}
