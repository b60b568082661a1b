package capture

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// rowsPerEntry bounds the rows of one statement that share an entry.
const rowsPerEntry = 1000

// An installer brings triggers and records up to date, a table at a time.
type installer struct {
	*source
	conn   buffer.Conn
	at     *site
	author string
	// fresh is set if the buffer has just been made.
	fresh bool
	// installed lists the block's triggers that no table has claimed yet.
	installed []buffer.Installed
}

func (in *installer) watch(ctx context.Context, w *watched) error {
	r, t := w.record, w.Local
	design, err := in.conn.Design(ctx, &buffer.Watch{
		Buffer: in.at.buffer, Table: t, Prefix: in.prefix, Tag: r.Tag, Pipeline: buffer.PipelineMark(in.env.Pipeline),
		Rows: min(max(in.env.Batch.Rows, 1), rowsPerEntry), Versioned: in.env.Versioned, KeysOnly: in.KeysOnly,
	})
	if err != nil {
		return err
	}
	own := in.claim(r.Tag)
	statements := differences(design, own)
	lapsed := in.fresh || slices.ContainsFunc(r.Triggers, func(name string) bool { return !active(own, name, t.SQL) })
	if len(statements) == 0 && !lapsed && r.Copy != 0 && r.Author == in.author && describes(r, t) {
		return nil
	}
	if err := in.announce(ctx, r, t); err != nil {
		return err
	}
	if len(statements) > 0 {
		if err := in.conn.Alter(ctx, append(design.SetUp, statements...)...); err != nil {
			return err
		}
	}
	for _, warning := range design.Warnings {
		in.env.Log.Warn(warning, "table", t.Name)
	}
	// Whatever wrote under the old triggers has ended, or they could not have been replaced.
	if r.Outdated, err = buffer.Highest(ctx, in.conn, in.at.buffer); err != nil {
		return err
	}
	if in.fresh {
		r.Void = 0
	}
	if in.needsCopy(r, t, lapsed) {
		r.Copy, r.Copied = time.Now().UnixMicro(), r.Outdated
	}
	r.Columns, r.Key = layoutOf(t)
	r.Triggers = nil
	for _, trigger := range design.Triggers {
		if trigger.On == t.SQL {
			r.Triggers = append(r.Triggers, trigger.Name)
		}
	}
	return in.at.register.Put(ctx, in.conn, r)
}

// claim takes a table's triggers from those installed.
func (in *installer) claim(tag string) (own []buffer.Installed) {
	in.installed = slices.DeleteFunc(in.installed, func(t buffer.Installed) bool {
		mine := strings.HasPrefix(t.Name, in.prefix+tag)
		if mine {
			own = append(own, t)
		}
		return mine
	})
	return own
}

func active(installed []buffer.Installed, name, on string) bool {
	return slices.ContainsFunc(installed, func(t buffer.Installed) bool { return t.Name == name && t.On == on && !t.Disabled })
}

// differences returns the statements that turn the installed triggers into the design's. New
// ones come before old ones go, so that MySQL, which commits each, misses no change.
func differences(d *buffer.Design, installed []buffer.Installed) []string {
	var first, create, last []string
	for _, t := range d.Triggers {
		if !active(installed, t.Name, t.On) {
			create = append(create, t.Create...)
		}
	}
	for _, old := range installed {
		switch {
		case !old.Disabled && slices.ContainsFunc(d.Triggers, func(t buffer.Trigger) bool { return t.Name == old.Name && t.On == old.On }):
		case slices.ContainsFunc(d.Triggers, func(t buffer.Trigger) bool { return t.Name == old.Name }):
			first = append(first, old.Drop)
		default:
			last = append(last, old.Drop)
		}
	}
	return slices.Concat(first, create, last)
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

// needsCopy reports whether rows may have changed with no entry to say so.
func (in *installer) needsCopy(r *buffer.Record, t *tables.Table, lapsed bool) bool {
	const repair = "; xflow verify --repair removes any rows that were deleted meanwhile"
	switch {
	case r.Copy == 0:
		in.env.Log.Info("capturing changes", "table", t.Name)
	case rekeyed(r, t):
		r.Void = r.Outdated
		in.env.Log.Warn("the table has another key, so it is copied again"+repair, "table", t.Name)
	case lapsed:
		in.env.Log.Warn("the table has been without its triggers, so it is copied again"+repair, "table", t.Name)
	default:
		c := filled(r, t)
		if c == nil {
			return false
		}
		in.env.Log.Info("a column has new values in every row, so the table is copied again", "table", t.Name, "column", c.Name)
	}
	return true
}

// rekeyed reports whether the key differs by more than its columns' names.
func rekeyed(r *buffer.Record, t *tables.Table) bool {
	before := sdk.Table{Columns: r.Columns}
	return !slices.EqualFunc(r.Key, t.Key(), func(name string, c *tables.Column) bool {
		renamed := t.Column(name) == nil && before.Index(c.Name) < 0
		return (name == c.Name || renamed) && before.Columns[before.Index(name)].Type == c.Type
	})
}

// filled returns a column to which ALTER TABLE may have given values, or nil.
func filled(r *buffer.Record, t *tables.Table) *tables.Column {
	before := sdk.Table{Columns: r.Columns}
	for i, c := range t.Columns {
		j := before.Index(c.Name)
		// It was renamed if it stands where another stood, before the same neighbour.
		if j < 0 && i < len(r.Columns) && i < len(t.Columns)-1 && t.Column(r.Columns[i].Name) == nil && before.Index(t.Columns[i+1].Name) == i+1 {
			j = i
		}
		if (j < 0 && (c.Default || c.NotNull || c.Generated)) || (j >= 0 && (r.Columns[j].Type != c.Type || r.Columns[j].Scale != c.Scale)) {
			return c
		}
	}
	return nil
}
