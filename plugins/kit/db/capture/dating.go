package capture

import (
	"context"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A clock is a session whose query gives the database's time in UTC, as its first field.
type clock interface{ ClockQuery() string }

// dating returns an emit that says when each run of a copy was read, if the pipeline needs times.
// A target can then tell which of the changes that follow are older than the copy's rows.
func dating[Place any](ctx context.Context, s *Source, emit func(*sdk.Batch, Place) error) func(*sdk.Batch, Place) error {
	if !s.env.Timed {
		return emit
	}
	return func(b *sdk.Batch, place Place) error {
		now, err := readClock(ctx, s.session.conn)
		if err != nil {
			return fmt.Errorf("read the database's clock: %w", err)
		}
		dated := &sdk.Batch{}
		for _, run := range b.Rows {
			own := *run
			tables.SetReadAt(&own, now)
			dated.Rows = append(dated.Rows, &own)
		}
		return emit(dated, place)
	}
}

// readClock returns, in Unix microseconds, a time that is later than that of any change so far.
func readClock(ctx context.Context, conn tables.Conn) (int64, error) {
	// SQLite's clock ticks once a millisecond, so a change may have the very time that is read.
	const margin = 500 * time.Microsecond
	c, ok := conn.(clock)
	if !ok {
		return time.Now().Add(margin).UnixMicro(), nil
	}
	rows, err := tables.Texts(ctx, conn, c.ClockQuery())
	if err != nil {
		return 0, err
	}
	now, err := time.Parse(time.DateTime, rows[0][0])
	return now.Add(margin).UnixMicro(), err
}
