package trigger

import (
	"context"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A leftover is the entries that have reached the outbox, and that the buffer of a
// [buffer.Serial] database still has. They are its lowest. Only the node knows of them, and
// the database's [buffer.Handover] does not count their batches until they are deleted.
type leftover struct {
	// Batch is the number of their last batch.
	Batch int64 `json:"batch"`
	// Seq and Clock are those of their last entry. A database that has gone back
	// to a backup may have given the number to another entry, but not the clock too.
	Seq   int64 `json:"seq"`
	Clock int64 `json:"clock"`
	// Removals is what they add to [buffer.Handover.Removals].
	Removals map[string]int64 `json:"removals,omitempty"`
}

// isIn reports whether a buffer has the leftover's last entry, and so the history that was sent.
func (l leftover) isIn(ctx context.Context, conn buffer.Conn, ref tables.Ref) (bool, error) {
	query := tables.Statement("SELECT 1 FROM ", ref.SQL, " WHERE seq = ", strconv.FormatInt(l.Seq, 10), " AND clock = ", strconv.FormatInt(l.Clock, 10))
	return tables.Exists(ctx, conn, query)
}

// A gauge adds up the size of a leftover as it grows, reading each entry once.
type gauge struct {
	seq, bytes int64
}

func (g *gauge) measure(ctx context.Context, conn buffer.Conn, ref tables.Ref, left leftover) (int64, error) {
	if left.Seq < g.seq {
		*g = gauge{}
	}
	// An entry takes this much beside the size that it states.
	const overhead = "50"
	query := tables.Statement("SELECT coalesce(sum(coalesce(size, 0) + ", overhead, "), 0) FROM ", ref.SQL,
		" WHERE seq > ", strconv.FormatInt(g.seq, 10), " AND seq <= ", strconv.FormatInt(left.Seq, 10))
	err := conn.Query(ctx, query, nil, func(row []sdk.Value) error {
		bytes, err := strconv.ParseInt(row[0].String(), 10, 64)
		*g = gauge{seq: left.Seq, bytes: g.bytes + bytes}
		return err
	})
	return g.bytes, err
}
