package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/plugins/internal/versions"
	"github.com/xflow-etl/xflow/sdk"
)

// firstLimit is how many entries are listed before it is known how many make a batch.
const firstLimit = 2000

// waiting lists at least the lowest limit entries that are not in flight, if there are as many.
func (s *source) waiting(ctx context.Context, conn buffer.Conn, limit int) ([]buffer.Outline, error) {
	// An entry leaves the flight only after the buffer, so this set must be taken first.
	flying := s.flight.snapshot()
	list, err := buffer.List(ctx, conn, s.site.buffer, "", len(flying)+limit)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.name, err)
	}
	return slices.DeleteFunc(list, func(o buffer.Outline) bool { return flying[o.Seq] }), nil
}

// drain emits the entries that the buffer has now. It drops the site, and returns, if a table has changed.
func (s *source) drain(ctx context.Context, conn buffer.Conn, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	for end := int64(0); s.site != nil; {
		list, err := s.waiting(ctx, conn, s.limit)
		if err != nil || len(list) == 0 || (end > 0 && list[0].Seq > end) {
			return err
		}
		seqs, more := buffer.Choose(list, s.env.Batch), len(list) >= s.limit
		if more && len(seqs) == len(list) {
			// The list, and not the batch, was the limit, and may have cut a transaction.
			s.limit *= 4
			continue
		} else if more {
			s.limit = max(firstLimit, len(seqs)*3/2)
		}
		if err := s.take(ctx, conn, seqs, emit); err != nil {
			return err
		}
		if s.busy = time.Now(); s.site == nil || len(seqs) == len(list) {
			break
		}
		if end == 0 {
			if end, err = buffer.Highest(ctx, conn, s.site.buffer); err != nil || end == 0 {
				return err
			}
		}
	}
	return nil
}

// take emits some entries, unless the site is out of date.
func (s *source) take(ctx context.Context, conn buffer.Conn, seqs []int64, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	entries, current, err := s.fetch(ctx, conn, seqs)
	if err != nil || !current {
		s.site = nil
		return err
	}
	changes, err := s.decode(ctx, conn, entries)
	if err != nil || s.site == nil {
		return err
	}
	return s.send(ctx, conn, entries, changes, emit)
}

// fetch reads entries with their stamps, and reports whether the site still describes their tables.
func (s *source) fetch(ctx context.Context, conn buffer.Conn, seqs []int64) (entries []*buffer.Entry, current bool, err error) {
	if err := s.stamp(ctx, conn); err != nil {
		return nil, false, err
	}
	err = reading(ctx, conn, func() (err error) {
		if entries, err = buffer.Fetch(ctx, conn, s.site.buffer, seqs); err == nil {
			current, err = s.unchanged(ctx, conn, entries)
		}
		return err
	})
	return entries, current, err
}

func (s *source) stamp(ctx context.Context, conn buffer.Conn) error {
	if s.site.store == nil {
		return nil
	}
	stamper := &versions.Stamper{Store: s.site.store, Conn: conn}
	for _, w := range s.site.watched {
		stamper.Records = append(stamper.Records, w.record)
	}
	if err := conn.Begin(ctx, tables.Write); err != nil {
		return err
	}
	if err := stamper.Lock(ctx, conn); err != nil {
		return err
	}
	if err := stamper.Run(ctx); err != nil {
		return err
	}
	return conn.Commit(ctx)
}

// unchanged reports whether the entries' tables still have the layouts that their
// records give. Asked after the entries were read, it vouches for them all.
func (s *source) unchanged(ctx context.Context, conn buffer.Conn, entries []*buffer.Entry) (bool, error) {
	seen := map[string]bool{}
	for _, e := range entries {
		w := s.site.watched[e.Tag]
		if w == nil || seen[e.Tag] {
			continue
		}
		seen[e.Tag] = true
		if t, err := conn.Describe(ctx, w.Local.Ref); err != nil {
			return false, fmt.Errorf("describe table %q: %w", w.Local.Name, err)
		} else if !describes(w.record, t) {
			return false, nil
		}
	}
	return true, nil
}

// A change is one on its way to a batch.
type change struct {
	buffer.Change
	table   *watched
	version sdk.Version
	// entry is the position of its entry.
	entry int
}

// decode drops the site if it finds that a table needs another copy.
func (s *source) decode(ctx context.Context, conn buffer.Conn, entries []*buffer.Entry) (changes []change, err error) {
	dropped := 0
	for i, e := range entries {
		w := s.site.watched[e.Tag]
		if w == nil {
			dropped++
			continue
		} else if e.Seq <= w.record.Void {
			continue
		}
		list, err := s.changesOf(conn, w, e)
		if errors.Is(err, buffer.ErrNoKey) && e.Seq > w.record.Copied {
			return nil, s.copyAgain(ctx, conn, w)
		} else if err != nil && !errors.Is(err, buffer.ErrNoKey) {
			return nil, fmt.Errorf("entry %d of %s: %w", e.Seq, s.name, err)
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

func (s *source) changesOf(conn buffer.Conn, w *watched, e *buffer.Entry) ([]change, error) {
	list, err := conn.Changes(e, w.Local, !e.Doubtful && e.Seq > w.record.Outdated)
	changes, stamps := make([]change, len(list)), e.Versions()
	for i, c := range list {
		var v sdk.Version
		if s.env.Versioned && i < len(stamps) {
			v = stamps[i]
		}
		changes[i] = change{Change: c, table: w, version: buffer.JoinTrail(v, e.Trail)}
	}
	return changes, err
}

func (s *source) copyAgain(ctx context.Context, conn buffer.Conn, w *watched) (err error) {
	at := s.site
	s.site = nil
	s.env.Log.Warn("rows changed while the triggers could not name their key, so the table is copied again; "+
		"xflow verify --repair removes any rows that were deleted meanwhile", "table", w.Local.Name)
	if w.record.Copied, err = buffer.Highest(ctx, conn, at.buffer); err != nil {
		return err
	}
	w.record.Copy = time.Now().UnixMicro()
	return at.register.Put(ctx, conn, w.record)
}
