package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// Scan implements [sdk.Scanner].
func (s *Source) Scan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error) error {
	if t.Name == "" && t.Attributes.Get(wire.HintDescribe) == "true" {
		return s.listHinted(ctx, emit)
	}
	return s.ScanUnits(ctx, t.Name, func(_ *Unit, run *sdk.Rows) error { return emit(run) })
}

// ScanUnits is [Source.Scan], and also says which unit each run is of.
func (s *Source) ScanUnits(ctx context.Context, name string, emit func(*Unit, *sdk.Rows) error) error {
	if s.settings.Query != "" && len(s.settings.Key) == 0 {
		return errors.New("a query can be compared only if its block has a key")
	}
	// It has a session of its own and plans afresh, so it also lists the tables that capture leaves out.
	link := tables.Link{Dialect: s.link.Dialect}
	defer link.Close()
	return link.Use(ctx, func(conn tables.Conn) error {
		units, err := s.Peek(ctx, conn)
		if err != nil {
			return err
		}
		if name == "" {
			for _, u := range units {
				if err := emit(u, &sdk.Rows{Table: u.Sent}); err != nil {
					return err
				}
			}
			return nil
		}
		i := slices.IndexFunc(units, func(u *Unit) bool { return u.Sent.Name == name })
		if i < 0 {
			return fmt.Errorf("table %q is not among the block's", name)
		}
		if units[i].query {
			// It ends with the session.
			if err := conn.Begin(ctx, tables.ReadOnly); err != nil {
				return err
			}
		}
		return s.scan(ctx, conn, units[i], func(run *sdk.Rows) error { return emit(units[i], run) })
	})
}

// ScanTable emits a table's rows under its own names, in runs within env's limits.
// It may emit while a statement is open on conn.
func ScanTable(ctx context.Context, env *sdk.Env, d tables.Dialect, conn tables.Conn, t *tables.Table, emit func(*sdk.Rows) error) error {
	u, err := newUnit(t.Name, t, t.Key(), tables.Alias{})
	if err != nil {
		return err
	}
	return New(env, Settings{}, d).scan(ctx, conn, u, emit)
}

// scan reads in steps where it can, since a long statement would keep SQLite's writers waiting.
func (s *Source) scan(ctx context.Context, conn tables.Conn, u *Unit, emit func(*sdk.Rows) error) error {
	c := newCopying(s.env, s.link.Dialect, conn, u)
	c.scanning = true
	c.emit = func(b *sdk.Batch) error {
		run := b.Rows[0]
		run.File = nil
		run.First, run.Last = false, false
		return emit(run)
	}
	key, err := c.steppingKey(ctx)
	if err != nil {
		return err
	} else if key != nil {
		return c.sendSteps(ctx, key)
	}
	run := &sdk.Rows{Table: u.Sent}
	err = conn.Query(ctx, tables.Statement(u.Local.Select), u.Local.Columns, func(values []sdk.Value) error {
		if c.full(run) {
			if err := emit(run); err != nil {
				return err
			}
			run.Reset()
		}
		return c.add(run, 0, values)
	})
	if err != nil {
		return err
	}
	return emit(run)
}
