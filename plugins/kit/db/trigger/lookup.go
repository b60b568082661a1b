package trigger

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
)

// lookUp reads the present rows of the changes that have only keys, and of their rechecks.
func lookUp(ctx context.Context, conn buffer.Conn, changes []change) (*capture.Lookup, error) {
	present := new(capture.Lookup)
	for _, c := range changes {
		if !c.Whole {
			present.Want(c.table.Table, c.Values, c.Old)
		}
		for _, r := range c.rechecks {
			present.Want(c.table.Table, r.row)
		}
	}
	return present, present.Read(ctx, conn)
}
