package trigger

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// Detach implements [capture.Detacher].
func (f *Feed) Detach(ctx context.Context, session tables.Conn, force bool) error {
	conn, err := withTriggers(session)
	if err != nil {
		return err
	}
	name := f.block.name
	ref, found, err := findBuffer(ctx, conn, name)
	if err != nil {
		return err
	}
	if found && !force {
		if err := f.refuseUnsent(ctx, queue{conn: conn, ref: ref, flight: f.flight}); err != nil {
			return err
		}
	}
	if err := forgetAll(ctx, f.block, conn); err != nil {
		return err
	}
	if err := dropInlets(ctx, conn, name, nil); err != nil {
		return err
	}
	if found {
		if err := conn.DropBuffer(ctx, ref); err != nil {
			return fmt.Errorf("drop table %s: %w", name, err)
		}
	}
	f.flight.resume(0, leftover{})
	return tables.Tidy(ctx, conn)
}

// refuseUnsent returns an error if the buffer has any entry that has not reached the outbox.
func (f *Feed) refuseUnsent(ctx context.Context, q queue) error {
	if err := f.resume(ctx); err != nil {
		return err
	}
	f.flight.rewind()
	if _, err := checkLeftover(ctx, q); err != nil {
		return err
	}
	list, err := q.waiting(ctx, "", 1)
	if len(list) > 0 {
		return fmt.Errorf("%s holds changes that have not been sent; send them with xflow run --once, or give them up with --force", f.block.name)
	}
	return err
}

// forgetAll removes a block's triggers and records.
func forgetAll(ctx context.Context, b block, conn buffer.Conn) error {
	triggers, err := conn.Triggers(ctx, b.prefix)
	if err != nil {
		return err
	}
	register, records, err := existingRecords(ctx, conn)
	if err != nil {
		return err
	}
	if err := dropTriggers(ctx, conn, triggers); err != nil {
		return err
	}
	for _, r := range b.own(records) {
		if err := register.Remove(ctx, conn, r); err != nil {
			return err
		}
		if r.Table != "" {
			b.env.Log.Info("a table is no longer captured", "table", r.Table)
		}
	}
	return nil
}

func dropTriggers(ctx context.Context, conn buffer.Conn, triggers []buffer.Installed) error {
	for _, t := range triggers {
		if err := conn.Alter(ctx, t.Drop); err != nil {
			return fmt.Errorf("drop trigger %s: %w", t.Name, err)
		}
	}
	return nil
}
