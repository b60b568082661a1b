package snapshot

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// An Estimator is a session that can tell about how many rows a table has.
type Estimator interface {
	// EstimateRows is called outside a transaction. It is quick however large the table is, and
	// does not wait for a lock on it. It returns 0 if it cannot tell.
	EstimateRows(ctx context.Context, t *tables.Table) int64
}

// An outlook is what a copy of some units has ahead of it.
type outlook struct {
	// sizes has the estimate of each unit that is yet to be begun, and rows their sum.
	sizes map[*Unit]int64
	rows  int64
}

func newOutlook(ctx context.Context, conn tables.Conn, units []*Unit) *outlook {
	o := &outlook{sizes: map[*Unit]int64{}}
	estimator, estimates := conn.(Estimator)
	for _, u := range units {
		var size int64
		if estimates && !u.query {
			size = max(estimator.EstimateRows(ctx, u.Local), 0)
		}
		o.sizes[u] = size
		o.rows += size
	}
	return o
}

// begin returns the progress of a unit that has sent no row.
func (o *outlook) begin(u *Unit) *sdk.Progress {
	size := o.sizes[u]
	delete(o.sizes, u)
	o.rows -= size
	return &sdk.Progress{Total: size, LaterTables: int64(len(o.sizes)), LaterRows: o.rows}
}
