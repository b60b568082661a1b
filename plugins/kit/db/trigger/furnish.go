package trigger

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// furnish makes xflow's tables where they are missing, and returns the records of every block.
// What their absence shows is stored first, since no later survey could see it.
func furnish(ctx context.Context, at *site) (records []*buffer.Record, err error) {
	at.register.Table, err = tables.Ensure(ctx, at.conn, buffer.RegisterLayout)
	if err != nil {
		return nil, err
	}
	records, err = at.register.Records(ctx, at.conn)
	if err != nil {
		return nil, err
	}
	own := at.block.own(records)
	if len(own) == 0 {
		if err := noteUnknownDatabase(ctx, at); err != nil {
			return nil, err
		}
	}
	at.queue.ref, err = ensureBuffer(ctx, at, own)
	if err != nil {
		return nil, err
	}
	if at.block.env.Versioned {
		at.store, err = conflict.Open(ctx, at.conn)
	}
	return records, err
}

// ensureBuffer makes one if it is missing. Its numbers start again, so the records forget those of any before it.
func ensureBuffer(ctx context.Context, at *site, own []*buffer.Record) (tables.Ref, error) {
	name := at.block.name
	ref, found, err := findBuffer(ctx, at.conn, name)
	if found || err != nil {
		return ref, err
	}
	for _, r := range own {
		if r.Table == "" {
			continue
		}
		r.BufferLost = true
		r.Void, r.Former = 0, nil
		if err := at.register.Put(ctx, at.conn, r); err != nil {
			return tables.Ref{}, err
		}
	}
	if err := at.conn.CreateBuffer(ctx, name); err != nil {
		return tables.Ref{}, fmt.Errorf("create table %s, where changes wait: %w", name, err)
	}
	ref, _, err = findBuffer(ctx, at.conn, name)
	return ref, err
}
