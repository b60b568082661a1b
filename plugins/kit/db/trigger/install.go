package trigger

import (
	"context"
	"reflect"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// rowsPerEntry bounds the rows of one statement that share an entry.
const rowsPerEntry = 1000

// An installer brings triggers and records up to date, a table at a time.
type installer struct {
	at     *site
	plan   *capture.Plan
	author string
	// installed and records have the block's triggers and records that no table has claimed yet.
	installed []buffer.Installed
	records   map[string]*buffer.Record
	// vanished has the records that a table which appears may once have had.
	vanished []buffer.Record
	// succeeded has the tags whose records a renamed table has taken over.
	succeeded []string
	// setUp is set once a table has been given its first marks.
	setUp bool
}

func newInstaller(ctx context.Context, at *site, p *capture.Plan) (*installer, error) {
	records, err := furnish(ctx, at)
	if err != nil {
		return nil, err
	}
	in := &installer{at: at, plan: p, author: at.block.author(records), records: map[string]*buffer.Record{}}
	for _, r := range at.block.own(records) {
		in.records[r.Tag] = r
	}
	delete(in.records, buffer.HandoverTag)
	in.installed, err = at.conn.Triggers(ctx, at.block.prefix)
	if err != nil {
		return nil, err
	}
	in.vanished, err = in.findVanished(ctx)
	if err != nil {
		return nil, err
	}
	return in, in.noteRenames(ctx)
}

func (in *installer) newWatch(tag string, t *tables.Table) *buffer.Watch {
	b := in.at.block
	left, _ := in.at.queue.flight.leftover()
	return &buffer.Watch{
		Buffer: in.at.queue.ref, Sent: left.Seq, Table: t, Prefix: b.prefix, Tag: tag, Pipeline: conflict.PipelineMark(b.env.Pipeline),
		Rows: min(max(b.env.Batch.Rows, 1), rowsPerEntry), Versioned: b.env.Versioned, KeysOnly: b.options.KeysOnly, Inlet: b.options.Inlets,
	}
}

// watch adds a table to the site, unless it must have no triggers.
func (in *installer) watch(ctx context.Context, u *snapshot.Unit) error {
	w := &watched{Table: capture.NewTable(u), watch: in.newWatch(buffer.TagOf(u.Sent.Name), u.Local)}
	design, err := in.at.conn.Design(ctx, w.watch)
	if err != nil {
		return err
	}
	if design.Refusal != "" {
		in.plan.Refuse(u, design.Refusal)
		return nil
	}
	in.plan.Doubt(u, design.Doubts)
	x := &inspection{watched: w, design: design}
	in.claimRecord(x)
	x.marks, err = readMarks(ctx, in.at.conn, w.watch)
	if err != nil {
		return err
	}
	found, err := in.examine(ctx, x)
	if err != nil {
		return err
	}
	if err := in.update(ctx, x, found); err != nil {
		return err
	}
	in.at.add(w)
	return nil
}

// update brings a table's triggers and record up to date, and orders the copy that it may need.
func (in *installer) update(ctx context.Context, x *inspection, found buffer.Finding) (err error) {
	r, t := x.record, x.Local
	statements := differences(x.design, x.triggers)
	copied := r.Copy != 0 && found.Effect == buffer.Harmless
	sound := copied && describes(r, t)
	if sound && len(statements) == 0 && r.Author == in.author && reflect.DeepEqual(r.Marks, x.marks) {
		return nil
	}
	// The doubt comes first, since what follows removes its traces.
	if err := in.at.block.report(ctx, x.watched, found); err != nil {
		return err
	}
	if err := in.announce(ctx, r, t); err != nil {
		return err
	}
	if len(statements) > 0 {
		if err := in.replaceTriggers(ctx, x, statements); err != nil {
			return err
		}
	}
	if !sound || (len(statements) > 0 && !x.design.Compatible) {
		// Whatever wrote under the old triggers has ended, or they could not have been replaced.
		r.Outdated, err = in.at.queue.highest(ctx)
		if err != nil {
			return err
		}
	}
	returned := r.Left != "" && x.renamedFrom == ""
	if returned || (r.Key != nil && r.Layout().Rekeyed(t)) {
		r.Void = r.Outdated
	}
	if !copied {
		r.OrderCopy(r.Outdated)
	}
	if in.at.block.env.Versioned && !returned {
		if err := r.NoteAdditions(ctx, in.at.conn, in.at.queue.ref, t); err != nil {
			return err
		}
	}
	in.setUp = in.setUp || r.Marks == nil
	x.describe()
	return in.at.register.Put(ctx, in.at.conn, r)
}

func (in *installer) replaceTriggers(ctx context.Context, x *inspection, statements []string) error {
	if err := in.at.conn.Alter(ctx, append(x.design.SetUp, statements...)...); err != nil {
		return err
	}
	for _, warning := range x.design.Warnings {
		in.at.block.env.Log.Warn(warning, "table", x.Local.Name)
	}
	// The other marks stay as they were examined, so that the next survey sees any change since.
	marks, err := readMarks(ctx, in.at.conn, x.watch)
	if marks != nil && x.marks != nil {
		x.marks.Triggers = marks.Triggers
	}
	return err
}

// announce stores a record before its triggers exist, and between the batches of any
// load here, which must know of every buffer that holds a change to its rows.
func (in *installer) announce(ctx context.Context, r *buffer.Record, t *tables.Table) error {
	r.Table, r.Author = t.Name, in.author
	if !in.at.block.env.Versioned {
		return nil
	}
	if err := in.at.conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := in.at.store.Lock(ctx, in.at.conn); err != nil {
		return err
	}
	if err := in.at.register.Put(ctx, in.at.conn, r); err != nil {
		return err
	}
	return in.at.conn.Commit(ctx)
}
