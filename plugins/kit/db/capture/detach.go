package capture

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// Detach implements [sdk.Detacher].
func (s *source) Detach(ctx context.Context, force bool) error {
	if s.link.Absent() {
		return nil
	}
	return s.use(ctx, func(conn buffer.Conn) error {
		s.site = nil
		refs, err := conn.Tables(ctx)
		if err != nil {
			return err
		}
		ref, found := tables.Named(refs, s.name)
		if found && !force {
			if list, err := buffer.List(ctx, conn, ref, "", 1); err != nil {
				return err
			} else if len(list) > 0 {
				return fmt.Errorf("%s holds changes that have not been sent; send them with xflow run --once, or give them up with --force", s.name)
			}
		}
		if err := s.forgetAll(ctx, conn); err != nil {
			return err
		}
		if found {
			if err := conn.DropBuffer(ctx, ref); err != nil {
				return fmt.Errorf("drop table %s: %w", s.name, err)
			}
		}
		s.flight.countFrom(0)
		return tables.Tidy(ctx, conn)
	})
}

func (s *source) forgetAll(ctx context.Context, conn buffer.Conn) error {
	triggers, err := conn.Triggers(ctx, s.prefix)
	if err != nil {
		return err
	}
	var register buffer.Register
	if register.Table, err = tables.Existing(ctx, conn, buffer.RegisterLayout); err != nil {
		return err
	}
	records, err := register.Records(ctx, conn)
	if err != nil {
		return err
	}
	if err := dropTriggers(ctx, conn, triggers); err != nil {
		return err
	}
	for _, r := range s.own(records) {
		if err := register.Remove(ctx, conn, r); err != nil {
			return err
		}
		if r.Table != "" {
			s.env.Log.Info("a table is no longer captured", "table", r.Table)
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
