package capture

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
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

// decode drops the site if it is out of date, or a table needs another copy.
func (s *source) decode(ctx context.Context, conn buffer.Conn, entries []*buffer.Entry) (changes []change, err error) {
	const keyless = "rows changed while its triggers could not name their key"
	dropped, shapeChecked := 0, false
	doubted := map[*watched]bool{}
	for i, e := range entries {
		w := s.site.tableOf(e)
		switch {
		case e.Tag == buffer.Emptied:
			return nil, s.mendEmptied(ctx, conn, e)
		case w == nil:
			dropped++
			continue
		case e.Seq <= w.record.Void:
			continue
		case e.Op == sdk.OpTruncate && e.Doubtful && e.Seq > w.record.Copied:
			return nil, s.copyOne(ctx, conn, w, stale("another trigger may have written to it while it was truncated"))
		case !shapeChecked && displaced(conn, w, e):
			// A new partition gets its triggers before any of its rows are sent.
			if err := s.checkShape(ctx, conn); err != nil || s.site == nil {
				return nil, err
			}
			shapeChecked = true
		}
		list, err := s.changesOf(conn, w, e)
		switch {
		case err == nil:
		case !errors.Is(err, buffer.ErrNoKey):
			return nil, fmt.Errorf("entry %d of %s: %w", e.Seq, s.name, err)
		case e.Seq > w.record.Copied:
			return nil, s.copyOne(ctx, conn, w, gap(keyless))
		case e.Op != sdk.OpInsert && w.record.Recopied && !doubted[w]:
			// The copy that covers it may have been ordered with no doubt.
			if err := s.doubt(ctx, w, keyless); err != nil {
				return nil, err
			}
			doubted[w] = true
		}
		for _, c := range list {
			c.entry = i
			changes = append(changes, c)
		}
	}
	if dropped > 0 {
		s.env.Log.Warn("the waiting changes of a table that is no longer captured are dropped", "entries", dropped)
	}
	return changes, nil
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

func (s *source) changesOf(conn buffer.Conn, w *watched, e *buffer.Entry) ([]change, error) {
	// Such rows may have gone with their partition, and left no entry.
	mayBeGone := e.Op != sdk.OpDelete && displaced(conn, w, e)
	list, err := conn.Changes(e, w.Local, !e.Doubtful && !mayBeGone && e.Seq > w.record.Outdated)
	changes, stamps := make([]change, len(list)), e.Versions()
	for i, c := range list {
		var v sdk.Version
		if s.env.Versioned && i < len(stamps) {
			v = stamps[i]
		}
		v.Trail = e.Trail
		changes[i] = change{Change: c, table: w, version: v}
		if mayBeGone {
			changes[i].rechecks = []recheck{{row: c.Values, written: true, mayBeGone: true}}
		}
	}
	return changes, err
}

func (s *source) copyOne(ctx context.Context, conn buffer.Conn, w *watched, found buffer.Finding) error {
	return s.copyAgain(ctx, conn, []*watched{w}, func(*watched) buffer.Finding { return found })
}

// mendEmptied copies every table again, and only then deletes the entry that asked for it.
func (s *source) mendEmptied(ctx context.Context, conn buffer.Conn, e *buffer.Entry) error {
	ref := s.site.buffer
	err := s.copyAgain(ctx, conn, s.all(), func(*watched) buffer.Finding {
		return gap(s.name + ", where its changes wait, was emptied")
	})
	if err != nil {
		return err
	}
	return buffer.Delete(ctx, conn, ref, []int64{e.Seq})
}
