package conflict

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// doubtCrossedCopies looks for copies of one table that two nodes have sent each other after
// schema changes. Their rows keep their versions, and an equal version wins, so where the
// values differ the nodes exchange them. The node that ordered its copy later can tell.
func (r *Resolver) doubtCrossedCopies(ctx context.Context) error {
	crossed := map[string]*candidate{}
	keys := map[*rowkey.Index][][]sdk.Value{}
	for _, b := range r.candidates {
		if r.crosses(b) {
			crossed[b.row.id] = b
			keys[b.index] = append(keys[b.index], b.row.key)
		}
	}
	for x, list := range keys {
		err := x.Find(ctx, r.Conn, list, func(id string, row []sdk.Value) {
			b := crossed[id]
			if b != nil && !(loss{candidate: b, fitted: b.Values}).idle(row) {
				r.Doubts.Add(b.To, "it was altered here and at another node at about one time, and their fresh copies differ, "+
					"so they may have exchanged values; run xflow verify --repair, with --node for the one that is right")
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// crosses reports whether a candidate ties with its row, and is part of a fresh copy that was ordered before this database's own.
func (r *Resolver) crosses(b *candidate) bool {
	if b.index == nil || b.Fault != nil {
		return false
	}
	theirs := snapshot.RecopiedAt(r.Batch.Run(b.Change))
	return theirs != 0 && b.Version == r.current[b.row.id] && slices.ContainsFunc(r.captures, func(c Capture) bool {
		return c.Table == b.To.Table.Name && c.Author != "" && c.RecopiedAt >= theirs
	})
}

// doubtWiped looks for values that have lost to a column's default. A change that waited here
// while the column was added is sent with the row as it then is, and so carries a value that it
// never wrote. present has the rows of the losses, by ID.
func (r *Resolver) doubtWiped(ctx context.Context, present map[string][]sdk.Value) error {
	additions := map[*schema.Binding][]Addition{}
	for _, l := range r.losses {
		b, row := l.candidate.To, present[l.row.id]
		if row == nil || l.record.Op == sdk.OpDelete {
			continue
		}
		if _, known := additions[b]; !known {
			list, err := r.Tracker.Additions(ctx, r.Conn, b.Table)
			if err != nil {
				return err
			}
			additions[b] = list
		}
		for _, a := range additions[b] {
			if c := l.wiped(a, row); c != nil {
				r.Doubts.Add(b, fmt.Sprintf("changes that waited here while column %q was added have replaced another node's values in it with its default; "+
					"those are in this database's %s, so write them again, and run xflow verify", c.Name, tables.Conflicts))
			}
		}
	}
	return nil
}

// wiped returns a column that the winner is older than, and in which the loser had another value, or nil.
func (l loss) wiped(a Addition, row []sdk.Value) *tables.Column {
	b := l.candidate.To
	for i, c := range b.Columns {
		v := l.fitted[i]
		if v.Type() == sdk.TypeAbsent || l.winner.Node != a.Author || c.Name != a.Column || l.winner.Clock < a.First || l.winner.Clock > a.Last {
			continue
		}
		if !l.candidate.index.Same(c, v, row[slices.Index(b.Table.Columns, c)]) {
			return c
		}
	}
	return nil
}
