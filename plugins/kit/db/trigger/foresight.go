package trigger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/sdk"
)

// A foresight sends new parents ahead of their turn, during a copy of their children.
type foresight struct {
	site *site
	// seen has, by tag, the last entry that has been looked at for new rows.
	seen map[string]int64
}

// pack packs the rows that the tables before w have gained since their copies, or
// all of w's new rows would be set aside until the copy ends. The entries stay, and are
// sent again in their turn, so one that is missed or out of date here does no harm. Those
// in flight have had their turn, and would undo the changes that followed them.
func (f *foresight) pack(ctx context.Context, w *watched, p *capture.Packer) error {
	at := f.site
	var tags, wanted []string
	lowest := int64(math.MaxInt64)
	for _, earlier := range at.ordered[:slices.Index(at.ordered, w)] {
		tag := earlier.record.Tag
		after := max(f.seen[tag], earlier.record.Outdated)
		tags = append(tags, tag)
		wanted = append(wanted, fmt.Sprintf("tbl = '%s' AND seq > %d", tag, after))
		lowest = min(lowest, after)
	}
	highest, err := at.queue.highest(ctx)
	if err != nil || highest <= lowest {
		return err
	}
	const farthest = 200
	wanted = wanted[max(0, len(wanted)-farthest):]
	condition := fmt.Sprintf("seq > %d AND seq <= %d AND op = %d AND (%s)", lowest, highest, sdk.OpInsert, strings.Join(wanted, " OR "))
	list, err := at.queue.waiting(ctx, condition, firstWindow)
	if err != nil {
		return err
	}
	seqs := buffer.Lowest(list, at.block.env.Batch)
	if len(seqs) < len(list) || len(list) >= firstWindow {
		highest = seqs[len(seqs)-1]
	}
	for _, tag := range tags {
		f.seen[tag] = max(f.seen[tag], highest)
	}
	if len(seqs) == 0 {
		return nil
	}
	entries, err := at.fetch(ctx, seqs)
	if errors.Is(err, capture.ErrReplan) {
		return nil // The copy goes on, and the next read finds the change.
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		// An entry that cannot be read is dealt with in its turn.
		changes, _ := changesOf(at, at.watched[e.Tag], e)
		for _, c := range changes {
			if !at.block.env.Versioned {
				// Out of its turn it is a row that was read, and no change with a place in time.
				c.version.Clock = 0
			}
			if err := packChange(p, c, new(capture.Lookup)); err != nil {
				return err
			}
		}
	}
	return nil
}
