package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/position"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const restoredReason = "the target database has gone back, as if restored from a backup. " +
	"A fresh copy sends the rows again, but not the deletes since then"

// A restoreCheck raises the doubts about a target that has gone back, and so may hold rows that
// were deleted since. One that was wiped is made right by a fresh copy.
type restoreCheck struct {
	block          *load.Block
	schema         *schema.Schema
	fed            *position.Fed
	ignoresDeletes bool
}

// An arrival is a stream's next batch, and the position that the database has for that stream.
type arrival struct {
	stream     string
	origins    []string
	last, next position.Position
	// runs is nil if the batch has yet to come.
	runs []*sdk.Rows
}

// capturedTables lists those of some runs. Retried rows have a stream of their own, and do not count.
func capturedTables(runs []*sdk.Rows) (names []string) {
	for _, run := range runs {
		if run.Table.Captured() && !run.Retried {
			names = append(names, run.Table.Name)
		}
	}
	return names
}

// judge raises the doubts that an arrival calls for, and then returns what [position.Position.Compare] does.
func (c *restoreCheck) judge(ctx context.Context, conn tables.Conn, a arrival) (repeat bool, err error) {
	repeat, lost := a.last.Compare(a.next)
	if c.ignoresDeletes {
		return repeat, lost
	}
	var doubted []string
	switch {
	case a.last.Seq == 0:
		doubted, err = c.survivors(ctx, conn, a, lost != nil)
	case lost != nil && !a.last.Reached(a.next):
		doubted, err = c.schema.Fed(ctx, conn, a.origins, a.runs)
	}
	if err != nil {
		return false, err
	}
	// The doubts are kept first, since the loss is reported only once.
	for _, table := range doubted {
		if err := c.block.Env.Doubt(ctx, sdk.Doubt{Table: table, Reason: restoredReason, Behind: true}); err != nil {
			return false, err
		}
	}
	return repeat, lost
}

// survivors lists the stream's tables that have rows although the database has no position for it.
// There are none at a stream's true start. lost is set if the batch's number shows that this is not that.
func (c *restoreCheck) survivors(ctx context.Context, conn tables.Conn, a arrival, lost bool) ([]string, error) {
	names, err := c.fed.Tables(a.stream)
	if err != nil {
		return nil, err
	}
	if lost {
		registered, err := c.schema.Fed(ctx, conn, a.origins, a.runs)
		if err != nil {
			return nil, err
		}
		names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, registered))))
	}
	if len(names) == 0 {
		return nil, nil
	}
	// Another stream may have begun to fill a wiped database again.
	refilled, err := position.NewStore(c.block).Any(ctx, conn)
	if err != nil {
		return nil, err
	}
	return c.schema.Filled(ctx, conn, names, refilled)
}

// learn remembers the tables that a sound database knows of, which an older build may have loaded.
func (c *restoreCheck) learn(ctx context.Context, conn tables.Conn, stream string) error {
	if known, err := c.fed.Tables(stream); err != nil || len(known) > 0 {
		return err
	}
	names, err := c.schema.Fed(ctx, conn, c.block.Env.Origins, nil)
	return cmp.Or(err, c.fed.Add(stream, names))
}

// Resume implements [sdk.Resumer].
func (s *sink) Resume(ctx context.Context, last sdk.Mark) error {
	known := position.Position{Epoch: last.Epoch, Seq: last.Seq}
	next := position.Position{Epoch: last.Epoch, Seq: last.Seq + 1}
	if s.link.Absent() {
		_, lost := position.Position{}.Compare(next)
		return lost
	}
	return s.use(ctx, func(conn load.Conn) error {
		stored, err := s.own.positions.Peek(ctx, conn, last.Stream)
		if err != nil {
			return fmt.Errorf("read the position: %w", err)
		}
		if stored.Reached(known) {
			if err := s.restores.learn(ctx, conn, last.Stream); err != nil {
				return err
			}
			return s.complete(ctx, conn, new(sdk.Batch))
		}
		s.forget()
		_, err = s.restores.judge(ctx, conn, arrival{stream: last.Stream, origins: s.block.Env.Origins, last: stored, next: next})
		return err
	})
}
