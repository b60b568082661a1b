package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/sdk"
)

// A change is one on its way to a batch.
type change struct {
	buffer.Change
	table   *watched
	version sdk.Version
	// entry is the position of its entry.
	entry int
	// rechecks are made once it has been packed.
	rechecks []recheck
}

// A recheck compares what the changes have made of a key with what the table has now.
type recheck struct {
	// row has the key. If written is set the changes left that row, and otherwise none.
	row     []sdk.Value
	written bool
	// mayBeGone is set if no later entry need say that the row was removed.
	mayBeGone bool
}

// decode returns [capture.ErrReplan] if the site is out of date, or a table needs another copy.
func decode(ctx context.Context, at *site, entries []*buffer.Entry) ([]change, error) {
	const keyless = "rows changed while its triggers could not name their key"
	dropped, shapeChecked := 0, false
	doubted := map[*watched]bool{}
	lists := make([][]change, len(entries))
	for i, e := range entries {
		w := at.tableOf(e)
		switch {
		case e.Tag == buffer.Emptied:
			return nil, mendEmptied(ctx, at, e)
		case w == nil:
			dropped++
			continue
		case e.Seq <= w.record.Void:
			continue
		case e.Op == sdk.OpTruncate && e.Doubtful && e.Seq > w.record.Copied:
			return nil, at.copyAgain(ctx, marks.NewStale("another trigger may have written to it while it was truncated"), w)
		case !shapeChecked && displaced(at.conn, w, e):
			// A new partition gets its triggers before any of its rows are sent.
			if err := at.checkShape(ctx); err != nil {
				return nil, err
			}
			shapeChecked = true
		}
		list, err := changesOf(at, w, e)
		switch {
		case err == nil:
		case !errors.Is(err, buffer.ErrNoKey):
			return nil, fmt.Errorf("entry %d of %s: %w", e.Seq, at.block.name, err)
		case e.Seq > w.record.Copied:
			return nil, at.copyAgain(ctx, marks.NewGap(keyless), w)
		case e.Op != sdk.OpInsert && w.record.Recopied && !doubted[w]:
			// The copy that covers it may have been ordered with no doubt.
			if err := at.block.doubt(ctx, w, keyless); err != nil {
				return nil, err
			}
			doubted[w] = true
		}
		for j := range list {
			list[j].entry = i
		}
		lists[i] = list
	}
	if dropped > 0 {
		at.block.env.Log.Warn("the waiting changes of a table that is no longer captured are dropped", "entries", dropped)
	}
	return slices.Concat(lists...), nil
}

// displaced reports whether an entry's rows were written to storage that the table
// did not have at the last survey.
func displaced(conn buffer.Conn, w *watched, e *buffer.Entry) bool {
	locator, ok := conn.(buffer.Locator)
	if !ok || w.record.Marks == nil {
		return false
	}
	place := locator.Place(e)
	return place != "" && w.record.Marks.Storage[place] == ""
}

func changesOf(at *site, w *watched, e *buffer.Entry) ([]change, error) {
	// Such rows may have gone with their partition, and left no entry.
	mayBeGone := e.Op != sdk.OpDelete && displaced(at.conn, w, e)
	list, err := at.conn.Changes(e, w.Local, !e.Doubtful && !mayBeGone && e.Seq > w.record.Outdated)
	changes, stamps := make([]change, len(list)), e.Versions()
	for i, c := range list {
		var v sdk.Version
		if at.block.env.Versioned && i < len(stamps) {
			v = stamps[i]
		} else if at.block.env.Timed && !at.block.env.Versioned {
			v.Clock = e.Clock
		}
		v.Trail = e.Trail
		changes[i] = change{Change: c, table: w, version: v}
		if mayBeGone {
			changes[i].rechecks = []recheck{{row: c.Values, written: true, mayBeGone: true}}
		}
	}
	return changes, err
}

// mendEmptied copies every table again, and only then deletes the entry that asked for it.
func mendEmptied(ctx context.Context, at *site, e *buffer.Entry) error {
	err := at.orderCopies(ctx, at.ordered, func(*watched) buffer.Finding {
		return marks.NewGap(at.block.name + ", where its changes wait, was emptied")
	})
	if err != nil {
		return err
	}
	return replanAfter(buffer.Delete(ctx, at.conn, at.queue.ref, []int64{e.Seq}))
}
