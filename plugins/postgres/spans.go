package postgres

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var _ buffer.Spanner = (*conn)(nil)

// mostSpans bounds the memory that spans take.
const mostSpans = 200_000

// spansSQL gives the long transactions, those that its snapshot does not see, and the
// first of those that had not begun.
const spansSQL = `(SELECT 'long', txn, min(seq), max(seq) FROM %s GROUP BY txn HAVING max(seq) - min(seq) > %d ORDER BY 3 LIMIT %d)
	UNION ALL SELECT 'open', txid_snapshot_xip(txid_current_snapshot()), 0, 0
	UNION ALL SELECT 'next', txid_snapshot_xmax(txid_current_snapshot()), 0, 0`

func (c *conn) Spans(ctx context.Context, r tables.Ref, length int64) (*buffer.Spans, error) {
	spans := &buffer.Spans{Last: map[int64]int64{}}
	var open []int64
	var next, horizon int64
	err := c.Query(ctx, tables.Statement(fmt.Sprintf(spansSQL, r.SQL, length, mostSpans)), nil, func(row []sdk.Value) error {
		number := func(i int) int64 {
			n, _ := strconv.ParseInt(row[i].String(), 10, 64)
			return n
		}
		switch row[0].String() {
		case "long":
			spans.Last[number(1)] = number(3)
			horizon = max(horizon, number(2))
		case "open":
			open = append(open, number(1))
		default:
			next = number(1)
		}
		return nil
	})
	if len(spans.Last) < mostSpans {
		horizon = math.MaxInt64
	}
	spans.Covers = func(o buffer.Outline) bool { return o.Seq <= horizon && o.Txn < next && !slices.Contains(open, o.Txn) }
	return spans, err
}
