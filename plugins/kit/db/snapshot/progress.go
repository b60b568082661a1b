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

// The estimates are of what a copy of some units has ahead of it.
type estimates struct {
	// sizes has the estimate of each unit that is yet to be begun, and rows their sum.
	sizes map[*Unit]int64
	rows  int64
}

func newEstimates(ctx context.Context, conn tables.Conn, units []*Unit) *estimates {
	e := &estimates{sizes: map[*Unit]int64{}}
	estimator, can := conn.(Estimator)
	for _, u := range units {
		var size int64
		if can && !u.query {
			size = max(estimator.EstimateRows(ctx, u.Local), 0)
		}
		e.sizes[u] = size
		e.rows += size
	}
	return e
}

// begin returns the progress of a unit that has sent no row.
func (e *estimates) begin(u *Unit) *sdk.Progress {
	size := e.sizes[u]
	delete(e.sizes, u)
	e.rows -= size
	return &sdk.Progress{Total: size, LaterTables: int64(len(e.sizes)), LaterRows: e.rows}
}
