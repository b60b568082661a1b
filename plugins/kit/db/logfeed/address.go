package logfeed

import (
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// formerAddressTopic is followed by a [note.Database]. A comparison ends no doubt of a review, so this
// one stands until an operator dismisses it, or the block is given that address again.
const formerAddressTopic = "former address "

// checkAddress raises a doubt if the block's address has been edited, and the old one may still keep a log
// for it. It must come before the note is replaced. from is where the block has read to, or zero if that is not known.
func (b block) checkAddress(ctx context.Context, log Log, from Place) error {
	before := lastNote(b.env)
	now := tables.ID(b.dialect.Address)
	if before.Limit <= 0 || before.Database == now {
		return nil
	}
	status, err := log.Status(ctx, from)
	if err != nil {
		return err
	}
	if err := b.env.Review(ctx, formerAddressTopic+now, nil); err != nil {
		return err
	}
	if status.Lost == "" || (from.Offset == 0 && status.Kept > 0) {
		// Both addresses lead to the same database.
		return nil
	}
	reason := fmt.Sprintf("its address was edited, and the database at the former one may still have a replication slot whose name "+
		"starts with %s, which xflow can no longer hold to log_limit; drop that slot before it fills the server's disk, and dismiss this doubt", b.name)
	return b.env.Review(ctx, formerAddressTopic+before.Database, []sdk.Doubt{{Reason: reason}})
}
