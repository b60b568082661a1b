package sqlite

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// estimateSQL counts a table's first rows, and takes the rest of its rowids to be as dense as those.
const estimateSQL = `SELECT CAST(coalesce(count(*) * ((SELECT max(_rowid_) FROM %[1]s) - 1.0 * min(id) + 1) / (max(id) - 1.0 * min(id) + 1), 0) AS INTEGER)
	FROM (SELECT _rowid_ AS id FROM %[1]s ORDER BY 1 LIMIT 10000)`

// EstimateRows implements [snapshot.Estimator]. It cannot tell for a view, or a table without rowids.
func (c *conn) EstimateRows(ctx context.Context, t *tables.Table) (n int64) {
	if t.Derived {
		return 0
	}
	_ = c.Query(ctx, tables.Statement(fmt.Sprintf(estimateSQL, t.SQL)), nil, func(row []sdk.Value) error {
		n, _ = row[0].Int()
		return nil
	})
	return n
}
