package capture

import (
	"context"
	"reflect"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// rowsPerEntry bounds the rows of one statement that share an entry.
const rowsPerEntry = 1000

// An installer brings triggers and records up to date, a table at a time.
type installer struct {
	*source
	conn   buffer.Conn
	at     *site
	plan   *plan
	author string
	// installed and records have the block's triggers and records that no table has claimed yet.
	installed []buffer.Installed
	records   map[string]*buffer.Record
	// vanished has the records that a table which appears may once have had.
	vanished []buffer.Record
	// succeeded has the tags whose records a renamed table has taken over.
	succeeded []string
}

func (s *source) newInstaller(ctx context.Context, conn buffer.Conn, at *site, p *plan) (in *installer, err error) {
	in = &installer{source: s, conn: conn, at: at, plan: p, records: map[string]*buffer.Record{}}
	records, err := s.furnish(ctx, conn, at)
	if err != nil {
		return nil, err
	}
	in.author = s.author(records)
	for _, r := range s.own(records) {
		in.records[r.Tag] = r
	}
	delete(in.records, buffer.HandoverTag)
	if in.installed, err = conn.Triggers(ctx, s.prefix); err != nil {
		return nil, err
	}
	in.vanished, err = in.findVanished(ctx)
	return in, err
}

func (in *installer) newWatch(tag string, t *tables.Table) *buffer.Watch {
	return &buffer.Watch{
		Buffer: in.at.buffer, Table: t, Prefix: in.prefix, Tag: tag, Pipeline: conflict.PipelineMark(in.env.Pipeline),
		Rows: min(max(in.env.Batch.Rows, 1), rowsPerEntry), Versioned: in.env.Versioned, KeysOnly: in.KeysOnly,
	}
}

// watch returns nil if the table must have no triggers.
func (in *installer) watch(ctx context.Context, u *snapshot.Unit) (_ *watched, err error) {
	t := u.Local
	x := &inspection{watched: &watched{Unit: u, index: rowkey.NewIndex(t, t.Key()), watch: in.newWatch(tagOf(u.Sent.Name), t)}}
	if x.design, err = in.conn.Design(ctx, x.watch); err != nil {
		return nil, err
	}
	if x.design.Refusal != "" {
		in.plan.refuse(u, x.design.Refusal)
		return nil, nil
	}
	for _, reason := range x.design.Doubts {
		in.plan.doubts = append(in.plan.doubts, sdk.Doubt{Table: u.Sent.Name, Reason: reason})
	}
	in.claimRecord(x)
	if x.marks, err = readMarks(ctx, in.conn, x.watch); err != nil {
		return nil, err
	}
	found, err := in.examine(ctx, x)
	if err != nil {
		return nil, err
	}
	return x.watched, in.update(ctx, x, found)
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
	if err := in.report(ctx, x.watched, found); err != nil {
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
		if r.Outdated, err = buffer.Highest(ctx, in.conn, in.at.buffer); err != nil {
			return err
		}
	}
	returned := r.Left != "" && x.renamedFrom == ""
	if returned || (r.Key != nil && rekeyed(r, t)) {
		r.Void = r.Outdated
	}
	if !copied {
		r.OrderCopy(r.Outdated)
	}
	if in.env.Versioned && !returned {
		if err := r.NoteAdditions(ctx, in.conn, in.at.buffer, t); err != nil {
			return err
		}
	}
	x.describe()
	return in.at.register.Put(ctx, in.conn, r)
}

func (in *installer) replaceTriggers(ctx context.Context, x *inspection, statements []string) error {
	if err := in.conn.Alter(ctx, append(x.design.SetUp, statements...)...); err != nil {
		return err
	}
	for _, warning := range x.design.Warnings {
		in.env.Log.Warn(warning, "table", x.Local.Name)
	}
	// The other marks stay as they were examined, so that the next survey sees any change since.
	marks, err := readMarks(ctx, in.conn, x.watch)
	if marks != nil && x.marks != nil {
		x.marks.Triggers = marks.Triggers
	}
	return err
}

// announce stores a record before its triggers exist, and between the batches of any
// load here, which must know of every buffer that holds a change to its rows.
func (in *installer) announce(ctx context.Context, r *buffer.Record, t *tables.Table) error {
	r.Table, r.Author = t.Name, in.author
	if in.at.store == nil {
		return nil
	}
	if err := in.conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := in.at.store.Lock(ctx, in.conn); err != nil {
		return err
	}
	if err := in.at.register.Put(ctx, in.conn, r); err != nil {
		return err
	}
	return in.conn.Commit(ctx)
}
