// Package write runs the statements for changes, so that each does no more and no less than its
// record says, whatever triggers, rules and collations the table has.
package write

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var errNoRow = &tables.Violation{Cause: tables.Reference, Message: "it updates part of a row that the table does not have"}

// Cascades follows what foreign keys do to other rows than those of the changes.
type Cascades interface {
	// Around calls write, which deletes the rows of changes or gives them other keys.
	Around(ctx context.Context, changes []*batch.Change, write func() error) error
	// BeforeTruncation is called just before a table is emptied.
	BeforeTruncation(ctx context.Context, b *schema.Binding) error
}

// An Executor carries out the changes of one transaction, as they are given to it. Its methods
// return a [tables.Violation] for data that is refused, and may then have written a part.
type Executor struct {
	Conn     load.Conn
	Batch    *batch.Batch
	Doubts   *batch.Doubts
	Cascades Cascades
	// Owners is nil unless the rows of several nodes may collide.
	Owners *Owners
	// Clocks is nil unless the tables keep every version.
	Clocks *Clocks
	// Rollbacks lasts through all the tries at a batch.
	Rollbacks *Rollbacks
	// Versioned is set if versions have already judged the changes.
	Versioned bool

	writers map[*schema.Binding]*writer
	written journal
	// clock is nil until it is read. readAt has the time of each run whose records have none.
	clock  *clock
	readAt map[*sdk.Rows]retain.Micros
}

func (x *Executor) writerOf(b *schema.Binding) *writer {
	if x.writers == nil {
		x.writers = map[*schema.Binding]*writer{}
	}
	if x.writers[b] == nil {
		r := &reader{Binding: b, conn: x.Conn, index: rowkey.NewIndex(b.Table, b.Key), exact: x.Versioned}
		if b.Retained.History() {
			r.only = b.Retained.Current()
		}
		x.writers[b] = &writer{Binding: b, conn: x.Conn, reader: r, doubts: x.Doubts}
	}
	return x.writers[b]
}

// Write writes changes that join one another.
func (x *Executor) Write(ctx context.Context, changes []*batch.Change) error {
	b, origin := changes[0].To, x.Batch.Source.Origin
	collisions, err := x.Owners.assign(ctx, x.writerOf(b), origin, changes)
	if err != nil {
		return err
	}
	known := len(x.Doubts.List)
	err = x.Rollbacks.guard(ctx, x.Conn, changes, func(some []*batch.Change) error { return x.perform(ctx, some) })
	if err != nil {
		x.Doubts.List = x.Doubts.List[:known]
		if refusal := b.Target.Refusal; refusal != nil {
			return refusal(err)
		}
		return err
	}
	x.Owners.report(x.Doubts, b, origin, collisions)
	x.written.note(changes)
	return nil
}

// Taken reports whether another row has the key that a change would give to its own.
func (x *Executor) Taken(ctx context.Context, c *batch.Change) (bool, error) {
	return x.writerOf(c.To).has(ctx, c.Key(), c.Old)
}

func (x *Executor) perform(ctx context.Context, changes []*batch.Change) error {
	c := changes[0]
	switch {
	case c.To.Retained.History():
		return x.record(ctx, changes)
	case c.To.Retained.Marks() && c.Action == batch.Delete:
		return x.mark(ctx, changes)
	}
	w := x.writerOf(c.To)
	w.touch = c.Trail == batch.Resend
	switch c.Action {
	case batch.Delete:
		return x.Cascades.Around(ctx, changes, func() error { return x.remove(ctx, changes) })
	case batch.Upsert:
		return w.put(ctx, setOf(changes))
	case batch.Move:
		return x.Cascades.Around(ctx, changes, func() error { return x.move(ctx, c) })
	}
	found, err := w.update(ctx, setOf(changes), c.Key())
	if err != nil || found {
		return err
	}
	return lacksRow(c)
}

// lacksRow is what comes of a partial change whose row is not there.
func lacksRow(c *batch.Change) error {
	// A captured change with only its key has no row to bring; the next one for that key does.
	if c.To.Captured && !hasValues(c) {
		return nil
	}
	return errNoRow
}

// hasValues reports whether a change has a value of its row beside its key.
func hasValues(c *batch.Change) bool {
	for at, v := range c.Values {
		if v.Type() != sdk.TypeAbsent && !slices.Contains(c.To.KeyAt, at) && !c.To.OfChange(at) {
			return true
		}
	}
	return false
}
