package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// doubtWiped looks for values that have lost to a column's default. A change that waited here
// while the column was added is sent with the row as it then is, and so claims a value that it
// never wrote. present has the rows of the losses, by ID.
func (k *contest) doubtWiped(ctx context.Context, present map[string][]sdk.Value) error {
	records := map[*binding][]conflict.Addition{}
	for _, l := range k.losses {
		b, row := l.bid.to, present[l.row.id]
		if row == nil || l.record.Op == sdk.OpDelete {
			continue
		}
		if _, known := records[b]; !known {
			list, err := k.own.tracker.Additions(ctx, k.conn, b.table)
			if err != nil {
				return err
			}
			records[b] = list
		}
		for _, r := range records[b] {
			if c := l.wiped(r, row); c != nil {
				k.doubts.add(b, fmt.Sprintf("changes that waited here while column %q was added have replaced another node's values in it with its default; "+
					"those are in this database's %s, so write them again, and run xflow verify", c.Name, tables.Conflicts))
			}
		}
	}
	return nil
}

// wiped returns a column that the winner is older than, and in which the loser had another value, or nil.
func (l loss) wiped(r conflict.Addition, row []sdk.Value) *tables.Column {
	b := l.bid.to
	for i, c := range b.columns {
		v := l.fitted[i]
		if v.Type() == sdk.TypeAbsent || l.winner.Node != r.Author || c.Name != r.Column || l.winner.Clock < r.First || l.winner.Clock > r.Last {
			continue
		}
		if !l.bid.index.Same(c, v, row[slices.Index(b.table.Columns, c)]) {
			return c
		}
	}
	return nil
}
