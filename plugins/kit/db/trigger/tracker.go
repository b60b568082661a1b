package trigger

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// OpenTracker is the [conflict.OpenTracker] of a database that is captured by triggers.
func OpenTracker(ctx context.Context, conn tables.Conn, create bool) (conflict.Tracker, error) {
	open := tables.Existing
	if create {
		open = tables.Ensure
	}
	table, err := open(ctx, conn, buffer.RegisterLayout)
	if err != nil {
		return nil, err
	}
	return &tracker{register: buffer.Register{Table: table}}, nil
}

// A tracker shows a load the register and the buffers of its database.
type tracker struct {
	register buffer.Register
	records  []*buffer.Record
	// stamper keeps the descriptions of tables until the records are read again.
	stamper *stamper
}

func (t *tracker) Captures(ctx context.Context, conn tables.Conn) (conflict.Captures, error) {
	records, err := t.register.Records(ctx, conn)
	if err != nil {
		return nil, err
	}
	t.records, t.stamper = records, nil
	captures := make(conflict.Captures, len(records))
	for i, r := range records {
		captures[i] = conflict.Capture{Table: r.Table, Leg: conflict.Leg(r.Pipeline, r.Node), Author: r.Author}
		if r.Recopied {
			captures[i].RecopiedAt = r.Copy
		}
	}
	return captures, nil
}

func (t *tracker) Stamp(ctx context.Context, conn tables.Conn, store *conflict.Store, watch conflict.Watch) error {
	if t.stamper == nil {
		capturing, err := withTriggers(conn)
		if err != nil {
			return err
		}
		t.stamper = &stamper{store: store, conn: capturing, records: t.records}
	}
	t.stamper.watch = watch
	return t.stamper.run(ctx)
}

func (t *tracker) Additions(ctx context.Context, conn tables.Conn, table *tables.Table) ([]conflict.Addition, error) {
	var additions []conflict.Addition
	for _, r := range t.records {
		if r.Table != table.Name || r.Author == "" {
			continue
		}
		// Its extract may have yet to see the new columns.
		if r.Outgrown(table) {
			refs, err := conn.Tables(ctx)
			if err != nil {
				return nil, err
			}
			ref, found := tables.Named(refs, r.Buffer)
			if !found {
				continue
			}
			if err := r.NoteAdditions(ctx, conn, ref, table); err != nil {
				return nil, fmt.Errorf("read %s: %w", r.Buffer, err)
			}
		}
		for column, waited := range r.Added {
			additions = append(additions, conflict.Addition{Column: column, Author: r.Author, First: waited.First, Last: waited.Last})
		}
	}
	return additions, nil
}
