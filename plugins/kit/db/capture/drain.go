package capture

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// firstLimit is how many entries are listed before it is known how many make a batch.
	firstLimit = 2000
	// shortSpan is how far apart the numbers of a short transaction's entries may be.
	shortSpan = 1000
)

// waiting lists at least the lowest limit entries that meet a condition and are not in flight, if there are as many.
func (s *source) waiting(ctx context.Context, conn buffer.Conn, where string, limit int) ([]buffer.Outline, error) {
	// An entry leaves the flight only after the buffer, so this set must be taken first.
	flying := s.flight.snapshot()
	list, err := buffer.List(ctx, conn, s.site.buffer, where, len(flying)+limit)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.name, err)
	}
	return slices.DeleteFunc(list, func(o buffer.Outline) bool { return flying[o.Seq] }), nil
}

// drain emits the entries that the buffer has now. It drops the site, and returns, if a table has changed.
func (s *source) drain(ctx context.Context, conn buffer.Conn, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	for end := int64(0); s.site != nil; {
		list, err := s.waiting(ctx, conn, "", s.limit)
		if err != nil {
			return err
		}
		more := len(list) >= s.limit
		if !more && s.flight.unused() {
			s.disorder.keepOnly(list)
		}
		if len(list) == 0 || (end > 0 && list[0].Seq > end) {
			return nil
		}
		choice, err := buffer.Choose(list, s.env.Batch, s.endings(ctx, conn, list, more))
		if err != nil {
			return fmt.Errorf("read %s: %w", s.name, err)
		}
		if more && !choice.Full {
			s.limit *= 4
			continue
		} else if more {
			s.limit = max(firstLimit, choice.Read*3/2+shortSpan)
		}
		s.disorder.noteSplit(choice.Split)
		if err := s.take(ctx, conn, choice.Seqs, emit); err != nil {
			return err
		}
		s.busy = time.Now()
		if s.site == nil || (!more && len(choice.Seqs) == len(list)) {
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

// endings returns the function that tells where the transactions of a list end. If the buffer
// has more than the list, a short one is seen whole unless it is near the end, and the long
// ones are found by one reading of the buffer, which serves until that backlog has been sent.
func (s *source) endings(ctx context.Context, conn buffer.Conn, list []buffer.Outline, more bool) func(buffer.Outline) (buffer.Ending, error) {
	at, fresh := s.site, false
	spanner, ok := conn.(buffer.Spanner)
	if !more || !ok {
		at.spans = nil
		return func(buffer.Outline) (buffer.Ending, error) { return buffer.Ends, nil }
	}
	return func(o buffer.Outline) (_ buffer.Ending, err error) {
		if o.Seq > list[len(list)-1].Seq-shortSpan {
			return buffer.Unknown, nil
		}
		if !fresh && (at.spans == nil || !at.spans.Covers(o)) {
			if at.spans, err = spanner.Spans(ctx, at.buffer, shortSpan); err != nil {
				return buffer.Unknown, err
			}
			fresh = true
		}
		if at.spans.Last[o.Txn] > o.Seq {
			return buffer.GoesOn, nil
		}
		return buffer.Ends, nil
	}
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
	if err := s.followWitnesses(ctx, conn, entries, changes); err != nil || s.site == nil {
		return err
	}
	s.disorder.addRechecks(entries, changes)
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
	stamper := &buffer.Stamper{Store: s.site.store, Conn: conn}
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
	reshaped, err := s.reshaped(ctx, conn)
	if err != nil {
		return false, err
	}
	seen := map[*watched]bool{}
	for _, e := range entries {
		w := s.site.tableOf(e)
		if w == nil || seen[w] {
			continue
		}
		seen[w] = true
		if t, err := conn.Describe(ctx, w.Local.Ref); err != nil {
			return false, fmt.Errorf("describe table %q: %w", w.Local.Name, err)
		} else if !describes(w.record, t) {
			return false, nil
		}
		if !reshaped {
			continue
		}
		if marks, err := readMarks(ctx, conn, w.watch); err != nil || !reflect.DeepEqual(marks, w.record.Marks) {
			return false, err
		}
	}
	return true, nil
}

// reshaped reports whether the database is a [buffer.Prompt] whose shape has changed since the survey.
func (s *source) reshaped(ctx context.Context, conn buffer.Conn) (bool, error) {
	if _, ok := conn.(buffer.Prompt); !ok {
		return false, nil
	}
	shape, err := conn.Shape(ctx)
	return shape != s.site.shape, err
}
