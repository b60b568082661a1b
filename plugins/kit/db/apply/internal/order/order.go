// Package order writes a batch's changes in an order that the constraints accept.
//
// They first go as they came, in sets, which shrink where the database refuses until the row at
// fault stands alone. Those that failed are then tried again: parents before children, unique
// values in the order that frees them, and circles with a reference null or a spare value.
package order

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/supersede"
	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/write"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
)

// An Applier applies the changes of one transaction.
type Applier struct {
	passer  *passer
	retrier *retrier
}

// New returns one that writes through x.
func New(session *write.Session, x *write.Executor) *Applier {
	p := &passer{conn: x.Conn, batch: x.Batch, session: session, executor: x, pending: supersede.NewPending(x.Batch, x.Versioned)}
	return &Applier{passer: p, retrier: &retrier{passer: p}}
}

// Apply writes the next changes of the batch, in order. One that is refused gets a fault.
func (a *Applier) Apply(ctx context.Context, changes []*batch.Change) error {
	return a.passer.pass(ctx, changes, true)
}

// Retry is given all the changes once Apply has had them. It finds an order, if it can, in which the
// tables take those that they refused. It may reorder changes.
func (a *Applier) Retry(ctx context.Context, changes []*batch.Change) error {
	return a.retrier.retry(ctx, changes)
}
