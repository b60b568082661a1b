package apply

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/sdk"
)

// doubtCrossedCopies looks for copies of one table that two nodes have sent each other after
// schema changes. Their rows keep their versions, and an equal version wins, so where the
// values differ the nodes exchange them. The node that ordered its copy later can tell.
func (k *contest) doubtCrossedCopies(ctx context.Context) error {
	crossed := map[string]*bid{}
	keys := map[*rowkey.Index][][]sdk.Value{}
	for _, b := range k.bids {
		if k.crosses(b) {
			crossed[b.row.id] = b
			keys[b.index] = append(keys[b.index], b.row.key)
		}
	}
	for x, list := range keys {
		err := x.Find(ctx, k.conn, list, func(id string, row []sdk.Value) {
			b := crossed[id]
			if b != nil && !(loss{bid: b, fitted: b.values}).idle(row) {
				k.doubts.add(b.to, "it was altered here and at another node at about one time, and their fresh copies differ, "+
					"so they may have exchanged values; run xflow verify --repair, with --node for the one that is right")
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// crosses reports whether a bid ties with its row, and is part of a fresh copy that was ordered before this database's own.
func (k *contest) crosses(b *bid) bool {
	if b.index == nil || b.fault != nil {
		return false
	}
	theirs := snapshot.RecopiedAt(k.batch.Rows[b.run])
	return theirs != 0 && b.version == k.standing[b.row.id] && slices.ContainsFunc(k.captures, func(r conflict.Capture) bool {
		return r.Table == b.to.table.Name && r.Author != "" && r.RecopiedAt >= theirs
	})
}
