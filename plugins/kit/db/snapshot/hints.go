package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// hinting wraps emit so that the first and the last run of a copy have the hints of [sdk.Column],
// and the first the table's description. They stay out of the unit and its spool, whose sameness they would spoil.
func (c *copying) hinting(ctx context.Context, key []*tables.Column, emit func(*sdk.Batch) error) func(*sdk.Batch) error {
	return func(b *sdk.Batch) error {
		run := *b.Rows[0]
		if !run.First && !run.Last {
			return emit(b)
		}
		if err := c.hint(ctx, key, &run); err != nil {
			return err
		}
		// A spool may be older than the table's layout.
		if run.First && lineage.Revision(run.Table) == c.history.Revision() {
			lineage.Attach(&run.Table, c.history)
		}
		return emit(&sdk.Batch{Rows: []*sdk.Rows{&run}})
	}
}

func (c *copying) hint(ctx context.Context, key []*tables.Column, run *sdk.Rows) error {
	run.Table.Columns = slices.Clone(run.Table.Columns)
	if run.First {
		d, err := c.draft(ctx, c.conn)
		if err != nil {
			return err
		}
		if d != nil && !slices.Equal(run.Table.Columns, c.Sent.Columns) {
			d = c.blank(errors.New("the table has been altered since its rows were read"))
		}
		// The copy deals with a row that cannot be read, and can do without the hints.
		if err := c.survey(ctx, key, run, d); err != nil && !Unreadable(err) {
			return fmt.Errorf("look for values that do not fit their columns' types: %w", err)
		}
		c.attach(&run.Table, d)
	}
	if err := c.noteLastIDs(ctx, run); err != nil {
		return fmt.Errorf("read its counters: %w", err)
	}
	return nil
}

// listHinted emits an empty run for each unit, with the hints that the first run of its copy would have.
func (s *Source) listHinted(ctx context.Context, emit func(*sdk.Rows) error) error {
	link := tables.Link{Dialect: s.link.Dialect}
	defer link.Close()
	return link.Use(ctx, func(conn tables.Conn) error {
		units, err := s.Peek(ctx, conn)
		if err != nil {
			return err
		}
		for _, u := range units {
			run, err := s.hinted(ctx, conn, u)
			if err != nil {
				return fmt.Errorf("describe %q: %w", u.Sent.Name, err)
			}
			if err := emit(run); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Source) hinted(ctx context.Context, conn tables.Conn, u *Unit) (*sdk.Rows, error) {
	if u.query {
		// It ends with the session.
		if err := conn.Begin(ctx, tables.ReadOnly); err != nil {
			return nil, err
		}
	}
	c := newCopying(s.env, s.link.Dialect, conn, u)
	c.scanning = true
	key, err := c.steppingKey(ctx)
	if err != nil {
		return nil, err
	}
	run := &sdk.Rows{Table: u.Sent, First: true}
	err = c.hint(ctx, key, run)
	run.First = false
	return run, err
}

// sentColumn returns the column of run that a local one travels as, or nil. A spool
// may be older than the table's layout.
func (c *copying) sentColumn(run *sdk.Rows, local *tables.Column) *sdk.Column {
	if i := slices.Index(c.Local.Columns, local); i >= 0 {
		if at := run.Table.Index(c.Sent.Columns[i].Name); at >= 0 {
			return &run.Table.Columns[at]
		}
	}
	return nil
}

func (c *copying) noteLastIDs(ctx context.Context, run *sdk.Rows) error {
	if c.query {
		return nil
	}
	counters, err := c.conn.ListCounters(ctx, c.Local)
	for _, counter := range counters {
		if sent := c.sentColumn(run, counter.Column); sent != nil {
			sent.SetLastID(counter.Last)
		}
		if counter.Unreadable != "" && run.Last {
			c.env.Log.Warn("a target may hand out again the ids of rows that were deleted: "+counter.Unreadable, "table", c.Local.Name)
		}
	}
	return err
}
