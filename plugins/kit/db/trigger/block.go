package trigger

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A block is an extract block's settings, and the names that it has in the database. It never changes.
type block struct {
	env     *sdk.Env
	options Options
	// name is the buffer's, and prefix starts the triggers'.
	id, name, prefix string
}

func newBlock(env *sdk.Env, o Options) block {
	id := buffer.BlockID(env)
	return block{env: env, options: o, id: id, name: tables.BufferPrefix + id, prefix: buffer.TriggerPrefix(env)}
}

func (b block) newRecord(tag string) *buffer.Record {
	return &buffer.Record{Node: b.env.Node, Pipeline: b.env.Pipeline, Buffer: b.name, Tag: tag}
}

// own returns the records of this block.
func (b block) own(records []*buffer.Record) []*buffer.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *buffer.Record) bool { return r.Buffer != b.name })
}

// author returns this database's name in versions. A node may have several databases,
// and the blocks that capture one must agree.
func (b block) author(records []*buffer.Record) string {
	if !b.env.Versioned {
		return ""
	}
	for _, r := range records {
		if r.Node == b.env.Node && r.Author != "" {
			return r.Author
		}
	}
	return b.env.Node + "/" + b.id[:4]
}

// report says that a table is to be copied, and raises a doubt if that may not be enough.
func (b block) report(ctx context.Context, w *watched, found buffer.Finding) error {
	switch {
	case found.Effect == buffer.Gap:
		w.record.Witnesses = nil
		b.env.Log.Warn("the table is copied again", "table", w.Local.Name, "cause", found.Cause)
		return b.doubt(ctx, w, found.Cause)
	case found.Effect == buffer.Stale:
		b.env.Log.Info("the table is copied again", "table", w.Local.Name, "cause", found.Cause)
	case w.record.Copy == 0:
		b.env.Log.Info("capturing changes", "table", w.Local.Name)
	}
	return nil
}

// doubt says that a table may have lost rows unseen.
func (b block) doubt(ctx context.Context, w *watched, cause string) error {
	if cause == wentBack {
		return b.env.Doubt(ctx, sdk.Doubt{Table: w.Sent.Name, Reason: cause + ", so it is copied again, and a copy removes no rows", Behind: true})
	}
	if b.env.Alters && !b.env.Versioned {
		// Migrations rebuild tables, and should need no operator. Where a restored dump would look the same, nothing is deleted.
		return b.env.Doubt(ctx, sdk.Doubt{Table: w.Sent.Name, Reason: cause, Heal: true, Behind: !w.Migrated})
	}
	reason := cause + ", so it is copied again; a copy removes no rows, and xflow verify --repair removes any that the source no longer has"
	return b.env.Doubt(ctx, sdk.Doubt{Table: w.Sent.Name, Reason: reason})
}

// existingRecords returns the register and the records of every block, and makes nothing.
func existingRecords(ctx context.Context, conn tables.Conn) (buffer.Register, []*buffer.Record, error) {
	table, err := tables.Existing(ctx, conn, buffer.RegisterLayout)
	if err != nil {
		return buffer.Register{}, nil, err
	}
	register := buffer.Register{Table: table}
	records, err := register.Records(ctx, conn)
	return register, records, err
}

// findBuffer reports whether the named buffer exists.
func findBuffer(ctx context.Context, conn tables.Conn, name string) (ref tables.Ref, found bool, err error) {
	refs, err := conn.Tables(ctx)
	ref, found = tables.Named(refs, name)
	return ref, found, err
}

// inReadOnly runs f in a transaction, at whose end a session forgets what it has described.
func inReadOnly(ctx context.Context, conn tables.Conn, f func() error) error {
	if err := conn.Begin(ctx, tables.ReadOnly); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return conn.Commit(ctx)
}
