package cursor

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// mostCounted bounds the rows that a table's backlog is counted to.
const mostCounted = 100_000

// Backlog implements [sdk.Backlogger]. It counts the rows above the highest that was sent, and
// only in tables whose cursor has an index, since any other count would cost as much as a poll.
func (s *Source) Backlog(ctx context.Context) (b sdk.Backlog, err error) {
	positions, err := readPositions(ctx, s.env)
	if err != nil || len(positions) == 0 {
		return b, err
	}
	link := tables.Link{Dialect: s.dialect}
	defer link.Close()
	err = withConn(ctx, &link, func(conn Conn) error {
		units, err := s.copier.Peek(ctx, conn)
		if err != nil {
			return err
		}
		list, err := s.settings.pollable(&capture.Plan{Units: units})
		if err != nil {
			return err
		}
		for _, t := range list {
			waiting, err := t.waiting(ctx, conn, positions[t.ID])
			if err != nil {
				return fmt.Errorf("count the changes to %q: %w", t.Sent.Name, err)
			}
			b.Changes += waiting
		}
		return nil
	})
	return b, err
}

func (t table) waiting(ctx context.Context, conn Conn, at position) (count int64, err error) {
	c := t.cursor
	if !at.Copied || at.Cursor != t.shape().Cursor || !c.narrows(conn) || t.Local.SQL == "" || t.Local.Derived {
		return 0, nil
	}
	if missing, err := t.missingIndex(ctx, conn); missing != "" || err != nil {
		return 0, err
	}
	ceiling, err := c.ceiling(ctx, conn)
	if err != nil {
		return 0, err
	}
	newestFirst := func(s *tables.SQL) { c.since(conn, s.Add(" AND "), at.High).Add(" ORDER BY ", c.SQL, " DESC") }
	err = c.ranks(ctx, conn, mostCounted, newestFirst, func(r rank) {
		if r > at.High && r <= c.reach(ceiling) {
			count++
		}
	})
	return count, err
}
