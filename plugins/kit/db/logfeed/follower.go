package logfeed

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A follower takes one stream's events to batches.
type follower struct {
	site     *site
	ledger   *ledger
	watcher  *watcher
	stream   Stream
	decoder  *decoder
	rereader *rereader
	batcher  *batcher
	// next, unless it is nil, is an event that has been taken from the stream, and not yet decoded.
	next *Event
	// flushed is when a checkpoint was last emitted.
	flushed time.Time
}

func newFollower(at *site, l *ledger, w *watcher, s Stream) *follower {
	return &follower{
		site: at, ledger: l, watcher: w, stream: s, decoder: newDecoder(at, l, s), batcher: newBatcher(at.block.env, l.position),
		rereader: &rereader{site: at, stream: s},
	}
}

func (f *follower) take(ctx context.Context) (*Event, error) {
	e := f.next
	if e == nil {
		return f.stream.Next(ctx)
	}
	f.next = nil
	return e, nil
}

// drain emits every transaction that has been committed.
func (f *follower) drain(ctx context.Context, emit capture.Emit) error {
	target, err := f.stream.Target(ctx)
	if err != nil {
		return err
	}
	// What came before the survey is emitted by itself. A later change to a table discards the batch in hand,
	// and a table that keeps changing would otherwise never have one emitted.
	for _, end := range []uint64{min(f.site.surveyed, target), target} {
		if err := f.readTo(ctx, end, emit); err != nil {
			return err
		}
		f.decoder.healUnexplained()
		if f.batcher.rows > 0 || f.ledger.owes() {
			if err := f.flush(ctx, emit); err != nil {
				return err
			}
		}
	}
	if err := f.decoder.await(ctx); err != nil {
		return err
	}
	outdated := f.decoder.outdated && (f.site.altered || f.site.reshaped)
	f.decoder.outdated = false
	if outdated {
		return f.site.checkShape(ctx)
	}
	return nil
}

// readTo packs the transactions up to an offset, and emits the batches that they fill.
func (f *follower) readTo(ctx context.Context, end uint64, emit capture.Emit) error {
	pack := func(s *step, present *capture.Lookup) error {
		full, err := f.batcher.add(s, present)
		if err != nil || !full {
			return err
		}
		return f.flush(ctx, emit)
	}
	var s step
	for f.decoder.reached < end {
		e, err := f.take(ctx)
		if err != nil {
			return err
		}
		ok, err := f.decoder.decode(ctx, e, &s)
		switch {
		case !ok:
		case !f.rereader.wants(&s):
			err = pack(&s, nil)
		case f.rereader.hold(&s):
			err = f.rereader.release(ctx, pack)
		}
		if err != nil {
			return err
		}
	}
	return f.rereader.release(ctx, pack)
}

func (f *follower) flush(ctx context.Context, emit capture.Emit) error {
	if err := f.decoder.await(ctx); err != nil {
		return err
	}
	// Asked after the rows were read, this vouches for them all.
	if f.site.altered || f.site.reshaped || f.batcher.reread {
		if err := f.site.checkTables(ctx, f.batcher.tables); err != nil {
			return err
		}
	}
	if err := f.site.checkLabels(ctx, f.batcher.tables); err != nil {
		return err
	}
	if err := f.batcher.flush(ctx, f.ledger, emit); err != nil {
		return err
	}
	f.flushed = time.Now()
	f.watcher.noteRead(f.ledger.position.Place)
	return nil
}

// moved reports whether the stream has gone beyond the ledger's position.
func (f *follower) moved() bool { return f.batcher.at.Offset > f.ledger.position.Offset }

// skip passes over the next event if it has nothing to send. It reports whether it has found one that may have.
func (f *follower) skip(ctx context.Context) (found bool, err error) {
	e, err := f.take(ctx)
	if err != nil {
		return false, err
	}
	if e.Kind != Begin && e.Kind != Commit && e.Kind != Progress {
		f.next = e
		return true, nil
	}
	var s step
	ok, err := f.decoder.decode(ctx, e, &s)
	if !ok {
		return false, err
	}
	_, err = f.batcher.add(&s, nil)
	f.watcher.noteRead(Place{Identity: f.ledger.position.Identity, Position: f.batcher.at})
	return false, err
}

// scan gives visit each event from a position to the present end of the log, for as long as
// it returns true, and confirms nothing. It returns the offset that it has reached.
func scan(ctx context.Context, log Log, from Position, list []*tables.Table, visit func(*Event) bool) (uint64, error) {
	s, err := log.Stream(ctx, from, list)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	target, err := s.Target(ctx)
	reached := from.Offset
	for err == nil && reached < target {
		var e *Event
		if e, err = s.Next(ctx); err != nil || !visit(e) {
			break
		}
		if e.Kind == Commit || e.Kind == Progress {
			reached = max(reached, e.Position.Offset)
		}
	}
	return reached, err
}
