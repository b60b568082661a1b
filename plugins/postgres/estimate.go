package postgres

import (
	"context"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// estimateSQL adds up a table's partitions. One that has never been analysed has only its count of live rows.
const estimateSQL = `WITH RECURSIVE tree(oid) AS (SELECT ?::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
	SELECT coalesce(sum(greatest(reltuples::bigint, pg_stat_get_live_tuples(oid))), 0) FROM tree JOIN pg_class USING (oid) WHERE relkind <> 'p'`

// EstimateRows implements [snapshot.Estimator].
func (c *conn) EstimateRows(ctx context.Context, t *tables.Table) int64 {
	rows, err := tables.Texts(ctx, c, estimateSQL, t.SQL)
	if err != nil || len(rows) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(rows[0][0], 10, 64)
	return n
}
