package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
		d, err := newCopying(s.env, s.link.Dialect, conn, u).surveyedDraft(ctx)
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

// surveyedDraft is [Unit.draft] with no boolean that has other values than 0 and 1.
func (c *copying) surveyedDraft(ctx context.Context) (*draft.Table, error) {
	d, err := c.draft(ctx, c.conn)
	flags := c.flags(d)
	if err != nil || flags == nil {
		return d, err
	}
	key, err := c.steppingKey(ctx)
	if err != nil {
		return nil, err
	}
	see := func(row []sdk.Value) {
		for _, f := range flags {
			f.see(row)
		}
	}
	if key == nil {
		return d, c.visitAll(ctx, see)
	}
	positions, conditions := c.misuses(flags)
	return d, c.visitTable(ctx, key, positions, strings.Join(conditions, " OR "), see)
}
