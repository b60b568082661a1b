package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ReadCounters implements [sdk.CounterReader].
func (s *Source) ReadCounters(ctx context.Context) (numbered []sdk.Table, err error) {
	link := tables.Link{Dialect: s.link.Dialect}
	defer link.Close()
	err = link.Use(ctx, func(conn tables.Conn) error {
		units, err := s.Peek(ctx, conn)
		if err != nil {
			return err
		}
		numbered = nil
		for _, u := range units {
			t, err := u.withCounters(ctx, conn)
			if err != nil {
				return fmt.Errorf("table %q: %w", u.Local.Name, err)
			}
			if slices.ContainsFunc(t.Columns, func(c sdk.Column) bool { return c.LastID() != 0 }) {
				numbered = append(numbered, t)
			}
		}
		return nil
	})
	return numbered, err
}

// withCounters returns the table as it travels, with its last ids.
func (u *Unit) withCounters(ctx context.Context, conn tables.Conn) (sdk.Table, error) {
	t := u.Sent
	if u.query {
		return t, nil
	}
	counters, err := conn.ListCounters(ctx, u.Local)
	if err != nil {
		return t, err
	}
	t.Columns = slices.Clone(t.Columns)
	for _, counter := range counters {
		i := slices.Index(u.Local.Columns, counter.Column)
		switch {
		case i < 0:
		case counter.Unreadable != "":
			return t, errors.New(counter.Unreadable)
		default:
			t.Columns[i].SetLastID(counter.Last)
		}
	}
	return t, nil
}
