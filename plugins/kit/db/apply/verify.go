package apply

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/scan"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Scan implements [sdk.Scanner].
func (s *sink) Scan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error) error {
	return s.withScan(ctx, t, emit, func(_ tables.Conn, sc *scan.Scan) error {
		if s.settings.newest() && sc.Key != nil {
			return sc.AllWithVersions(ctx, s.link.Dialect, s.openTracker)
		}
		return sc.All(ctx, s.link.Dialect)
	})
}

// Match implements [sdk.Matcher].
func (s *sink) Match(ctx context.Context, rows *sdk.Rows) (sdk.Match, error) {
	m := sdk.Match{Rows: &sdk.Rows{Table: rows.Table}, Ownership: sdk.OwnershipOwn}
	keep := func(found *sdk.Rows) error {
		for _, row := range found.All() {
			m.Rows.Append(row)
		}
		return nil
	}
	err := s.withScan(ctx, rows.Table, keep, func(conn tables.Conn, sc *scan.Scan) (err error) {
		m.Rows.Table.Key = sc.KeyNames
		if m.Ownership, err = s.schema.Ownership(ctx, conn, sc.Table.Name); err != nil || sc.Key == nil {
			return err
		}
		return sc.Match(ctx, rows)
	})
	return m, err
}

// withScan calls f with a scan of the table that t's records go to. A table that
// create would make is empty, and f is not called.
func (s *sink) withScan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error, f func(tables.Conn, *scan.Scan) error) error {
	if s.settings.Creates() && s.link.Absent() {
		return nil
	}
	converter, err := convert.New(s.settings.Options)
	if err != nil {
		return err
	}
	// Verify can end only the doubts that no longer wait for changes.
	if err := s.awaited.GiveUp(ctx); err != nil {
		return err
	}
	return s.use(ctx, func(conn load.Conn) error {
		b, columns, err := s.schema.Find(ctx, conn, t)
		if b == nil {
			return err
		}
		return f(conn, scan.New(s.block.Env, conn, converter, b, columns, emit))
	})
}
