package capture

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/sdk"
)

// A copying adds to the runs of a copy what a plain one lacks.
type copying struct {
	*source
	conn buffer.Conn
	// foreseen has, by tag, the last entry that has been looked at for new rows.
	foreseen map[string]int64
}

func (s *source) newCopying(conn buffer.Conn) *copying {
	return &copying{source: s, conn: conn, foreseen: map[string]int64{}}
}

// complete emits a run with its versions, after any parents that it may need.
func (k *copying) complete(ctx context.Context, run *sdk.Rows, emit func(*sdk.Batch) error) (err error) {
	w := k.site.watched[tagOf(run.Table.Name)]
	if k.env.Versioned {
		if run, err = k.site.store.Attach(ctx, k.conn, w.index, run, sdk.Version{Clock: conflict.Original, Node: w.record.Author}); err != nil {
			return err
		}
	}
	p := &packer{env: k.env}
	if len(w.Local.Parents) > 0 && run.Len() > 0 {
		if err := k.foresee(ctx, w, p); err != nil {
			return fmt.Errorf("read %s: %w", k.name, err)
		}
	}
	b := p.take()
	b.Rows = append(b.Rows, run)
	return emit(b)
}

// foresee packs the rows that the tables before w have gained since their copies, or
// all of w's new rows would be set aside until the copy ends. The entries stay, and are
// sent again in their turn, so one that is missed or out of date here does no harm. Those
// in flight have had their turn, and would undo the changes that followed them.
func (k *copying) foresee(ctx context.Context, w *watched, p *packer) error {
	var tags, wanted []string
	lowest := int64(math.MaxInt64)
	for _, u := range k.copier.Units[:slices.Index(k.copier.Units, w.Unit)] {
		tag := tagOf(u.Sent.Name)
		after := max(k.foreseen[tag], k.site.watched[tag].record.Outdated)
		tags = append(tags, tag)
		wanted = append(wanted, fmt.Sprintf("tbl = '%s' AND seq > %d", tag, after))
		lowest = min(lowest, after)
	}
	highest, err := buffer.Highest(ctx, k.conn, k.site.buffer)
	if err != nil || highest <= lowest {
		return err
	}
	const farthest = 200
	wanted = wanted[max(0, len(wanted)-farthest):]
	where := fmt.Sprintf("WHERE seq > %d AND seq <= %d AND op = %d AND (%s)", lowest, highest, sdk.OpInsert, strings.Join(wanted, " OR "))
	list, err := k.waiting(ctx, k.conn, where, firstLimit)
	if err != nil {
		return err
	}
	seqs := buffer.Lowest(list, k.env.Batch)
	if len(seqs) < len(list) || len(list) >= firstLimit {
		highest = seqs[len(seqs)-1]
	}
	for _, tag := range tags {
		k.foreseen[tag] = max(k.foreseen[tag], highest)
	}
	if len(seqs) == 0 {
		return nil
	}
	entries, current, err := k.fetch(ctx, k.conn, seqs)
	if err != nil || !current {
		return err
	}
	for _, e := range entries {
		// An entry that cannot be read is dealt with in its turn.
		changes, _ := k.changesOf(k.conn, k.site.watched[e.Tag], e)
		for _, c := range changes {
			if err := p.addChange(c, lookup{}); err != nil {
				return err
			}
		}
	}
	return nil
}
