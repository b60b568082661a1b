package mysql

import (
	"context"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

const estimateSQL = `SELECT coalesce(max(table_rows), 0) FROM information_schema.tables
	WHERE table_schema = database() AND table_name = ? AND table_type <> 'VIEW'`

// EstimateRows implements [snapshot.Estimator].
func (c *conn) EstimateRows(ctx context.Context, t *tables.Table) int64 {
	rows, err := tables.Texts(ctx, c, estimateSQL, t.Name)
	if err != nil || len(rows) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(rows[0][0], 10, 64)
	return n
}
