package capture

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// furnish makes xflow's tables where they are missing, and returns the records of every block.
// What their absence shows is stored first, since no later survey could see it.
func (s *source) furnish(ctx context.Context, conn buffer.Conn, at *site) (records []*buffer.Record, err error) {
	if at.register.Table, err = tables.Ensure(ctx, conn, buffer.RegisterLayout); err != nil {
		return nil, err
	}
	if records, err = at.register.Records(ctx, conn); err != nil {
		return nil, err
	}
	own := s.own(records)
	if len(own) == 0 {
		if err := s.noteUnknownDatabase(ctx, conn, at.register); err != nil {
			return nil, err
		}
	}
	if at.buffer, err = s.findBuffer(ctx, conn); err != nil {
		return nil, err
	}
	if at.buffer.SQL == "" {
		if at.buffer, err = s.createBuffer(ctx, conn, at.register, own); err != nil {
			return nil, err
		}
	}
	if s.env.Versioned {
		at.store, err = conflict.Open(ctx, conn)
	}
	return records, err
}

// findBuffer returns an empty reference if there is none.
func (s *source) findBuffer(ctx context.Context, conn buffer.Conn) (tables.Ref, error) {
	refs, err := conn.Tables(ctx)
	ref, _ := tables.Named(refs, s.name)
	return ref, err
}

// createBuffer makes one whose numbers start again, so the records forget those of any before it.
func (s *source) createBuffer(ctx context.Context, conn buffer.Conn, register buffer.Register, own []*buffer.Record) (tables.Ref, error) {
	for _, r := range own {
		if r.Table == "" {
			continue
		}
		r.BufferLost = true
		r.Void, r.Former = 0, nil
		if err := register.Put(ctx, conn, r); err != nil {
			return tables.Ref{}, err
		}
	}
	if err := conn.CreateBuffer(ctx, s.name); err != nil {
		return tables.Ref{}, fmt.Errorf("create table %s, where changes wait: %w", s.name, err)
	}
	return s.findBuffer(ctx, conn)
}
