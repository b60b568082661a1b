package trigger

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A queue is a buffer as a session sees it: with all that its inlets held, and without what
// has been emitted. It is used outside transactions.
type queue struct {
	conn   buffer.Conn
	ref    tables.Ref
	flight *flight
}

func (q queue) gather(ctx context.Context) error {
	gatherer, ok := q.conn.(buffer.Gatherer)
	if !ok {
		return nil
	}
	if err := gatherer.Gather(ctx, q.ref); err != nil {
		return fmt.Errorf("move changes to %s: %w", q.ref.Name, err)
	}
	return nil
}

// waiting lists at least the lowest limit entries that meet a condition and have not been
// emitted, if there are as many. The condition may be empty.
func (q queue) waiting(ctx context.Context, condition string, limit int) ([]buffer.Outline, error) {
	if err := q.gather(ctx); err != nil {
		return nil, err
	}
	// An entry leaves the flight only after the buffer, or for the leftover, so this must come first.
	flying, sent := q.flight.emittedEntries()
	where := ""
	switch {
	case sent > 0 && condition != "":
		where = fmt.Sprintf("WHERE seq > %d AND (%s)", sent, condition)
	case sent > 0:
		where = fmt.Sprintf("WHERE seq > %d", sent)
	case condition != "":
		where = "WHERE " + condition
	}
	list, err := buffer.List(ctx, q.conn, q.ref, where, len(flying)+limit)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", q.ref.Name, err)
	}
	return slices.DeleteFunc(list, func(o buffer.Outline) bool { return flying[o.Seq] }), nil
}

// highest returns a number that no committed entry exceeds, or 0 if there are none.
func (q queue) highest(ctx context.Context) (int64, error) {
	if err := q.gather(ctx); err != nil {
		return 0, err
	}
	return buffer.Highest(ctx, q.conn, q.ref)
}

// dropInlets drops those of a buffer, if the database has any, but for those of some tags.
func dropInlets(ctx context.Context, conn buffer.Conn, name string, keep []string) error {
	gatherer, ok := conn.(buffer.Gatherer)
	if !ok {
		return nil
	}
	return gatherer.DropInlets(ctx, name, keep)
}
