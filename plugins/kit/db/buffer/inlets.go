package buffer

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Gatherer is a [Conn] whose triggers can write to inlets: tables that each take the entries
// of one captured table, on their way to the buffer. It is for a database that locks the
// tables which a trigger writes together with the trigger's own. See [Watch.Inlet].
type Gatherer interface {
	// Gather moves to the buffer, in the order in which they were made, at least the entries
	// that are committed now. It is called outside a transaction, before each look at the buffer.
	Gather(ctx context.Context, buffer tables.Ref) error
	// DropInlets drops a buffer's inlets, but for those of some tags. No trigger writes to the others.
	DropInlets(ctx context.Context, buffer string, keep []string) error
}
