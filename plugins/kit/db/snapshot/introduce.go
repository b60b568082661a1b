package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Introducing returns an emit for changes that come before the copies which some units are owed. It gives the
// runs of those units their descriptions, since a load makes a table of its first records. It is called outside a transaction.
func (s *Source) Introducing(ctx context.Context, conn tables.Conn, units []*Unit, emit func(*sdk.Batch, sdk.Checkpoint) error) (func(*sdk.Batch, sdk.Checkpoint) error, error) {
	state, _, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	descriptions := map[string]func(*sdk.Table){}
	for _, u := range units {
		if _, begun := state[u.ID]; begun {
			continue
		}
		d, err := u.surveyedDraft(ctx, conn)
		if err != nil {
			return nil, fmt.Errorf("describe table %q: %w", u.Local.Name, err)
		}
		descriptions[u.Sent.Name] = func(t *sdk.Table) { u.attach(t, d) }
	}
	return func(b *sdk.Batch, c sdk.Checkpoint) error {
		for i, run := range b.Rows {
			attach := descriptions[run.Table.Name]
			if attach == nil {
				continue
			}
			// A feed may use its batch again.
			described := *run
			attach(&described.Table)
			tables.SetCopyOwed(&described)
			b = &sdk.Batch{Rows: slices.Clone(b.Rows)}
			b.Rows[i] = &described
		}
		return emit(b, c)
	}, nil
}

// surveyedDraft is [Unit.draft] with no boolean that has other values than 0 and 1 in the table's first rows.
func (u *Unit) surveyedDraft(ctx context.Context, conn tables.Conn) (*draft.Table, error) {
	d, err := u.draft(ctx, conn)
	flags := u.flags(d)
	if err != nil || flags == nil {
		return d, err
	}
	columns := make([]*tables.Column, len(flags))
	for i, f := range flags {
		columns[i], flags[i].at = u.Local.Columns[f.at], i
	}
	query := conn.Limit(tables.Statement("SELECT ", tables.List(columns), " FROM ", u.Local.SQL), surveyStep, 0)
	return d, conn.Query(ctx, query, columns, func(row []sdk.Value) error {
		for _, f := range flags {
			f.see(row)
		}
		return nil
	})
}
