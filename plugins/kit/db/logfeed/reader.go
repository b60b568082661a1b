package logfeed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// shapeEvery is how often to look for the changes to the catalog that the log does not show.
	shapeEvery = 10 * time.Second
	// progressEvery is how often the position is stored while the log has nothing for the block.
	progressEvery = 3 * time.Second
)

// A reader is the [capture.Reader] of one site. It is also a [capture.Recorder], a [capture.Testator] and a [capture.Heir].
type reader struct {
	site      *site
	ledger    *ledger
	confirmer *confirmer
	watcher   *watcher

	// follower is nil until the first read.
	follower *follower
	// releases is the watcher's count when the reader was made.
	releases int64
	// recorded is set once what the survey found has been emitted.
	recorded bool
	// woken is set from when Wait finds something until the end of the next read.
	woken bool
	pace  pace
}

func newReader(at *site, l *ledger, c *confirmer, w *watcher, releases int64) *reader {
	return &reader{site: at, ledger: l, confirmer: c, watcher: w, releases: releases}
}

// Units implements [capture.Reader].
func (r *reader) Units() []*snapshot.Unit {
	units := make([]*snapshot.Unit, len(r.site.followed))
	for i, t := range r.site.followed {
		units[i] = t.Unit
	}
	return units
}

// Resume implements [capture.Reader]. The feed has already gone back to the stored position.
func (r *reader) Resume(ctx context.Context) error {
	fresh := !r.recorded
	if (fresh || r.woken) && !r.site.reshaped && time.Since(r.site.checked) < shapeEvery {
		return nil
	}
	return r.site.checkShape(ctx)
}

// Record implements [capture.Recorder].
func (r *reader) Record(ctx context.Context, emit capture.Emit) error {
	if r.recorded {
		return nil
	}
	if r.ledger.owes() {
		if err := r.ledger.emit(ctx, new(sdk.Batch), emit); err != nil {
			return err
		}
	}
	if err := r.watcher.noteSighting(r.site.run); err != nil {
		return err
	}
	r.recorded = true
	r.watcher.noteRead(r.ledger.position.Place)
	if r.watcher.releases.Load() != r.releases {
		return nil
	}
	// If the log had been given up, healing has now been asked for.
	return r.site.block.env.Review(ctx, limitTopic, nil)
}

// Read implements [capture.Reader].
func (r *reader) Read(ctx context.Context, emit capture.Emit) error {
	woken := r.woken
	r.woken = false
	r.pace.begin(time.Now())
	if err := r.Record(ctx, emit); err != nil {
		return err
	}
	// If the log was given up during the survey, only another can tell whether it has been started anew since.
	if r.watcher.freed.Load() || r.watcher.releases.Load() != r.releases {
		return capture.ErrReplan
	}
	if err := r.open(ctx); err != nil {
		return r.judge(ctx, err)
	}
	f := r.follower
	var refusal error
	err := f.drain(ctx, func(b *sdk.Batch, c sdk.Checkpoint) error {
		refusal = emit(b, c)
		return refusal
	})
	if err != nil {
		return cmp.Or(refusal, r.judge(ctx, err))
	}
	r.site.renewed = false
	r.pace.end(f.batcher.transactions)
	if f.moved() && (!woken || time.Since(f.flushed) >= progressEvery) {
		return f.flush(ctx, emit)
	}
	return nil
}

func (r *reader) open(ctx context.Context) error {
	if r.follower != nil {
		return nil
	}
	from := r.ledger.position
	stream, err := r.site.log.Stream(ctx, from.Position, r.site.list())
	if err != nil {
		return err
	}
	r.confirmer.attach(stream, from.Started)
	r.follower = newFollower(r.site, r.ledger, r.watcher, stream)
	return nil
}

// judge returns [capture.ErrReplan] in place of an error which shows that the log must be started anew.
func (r *reader) judge(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	if lost, ok := errors.AsType[*LostError](err); ok {
		r.ledger.lost = lost
	}
	// A log that is lost as soon as it is started holds the stream.
	if r.watcher.releases.Load() != r.releases || (r.ledger.lost != nil && !r.site.renewed) {
		return capture.ErrReplan
	}
	return err
}

// Wait implements [capture.Reader]. It follows the stream until that has a change,
// it is time to store the position, or it is time to check the shape.
func (r *reader) Wait(ctx context.Context) (due bool, err error) {
	f := r.follower
	if f == nil {
		return true, nil
	}
	if r.site.setUp {
		// The new survey that this needs is better done now than amid a large transaction.
		r.site.setUp = false
		return false, r.site.checkShape(ctx)
	}
	found, err := r.awaitChange(ctx)
	switch {
	case err != nil:
		return false, r.judge(ctx, err)
	case ctx.Err() != nil:
		return false, nil //nolint:nilerr // A wait that is ended has not failed.
	case found:
		pause.For(ctx, max(r.site.block.env.Batch.Wait, time.Until(r.pace.next())))
	case time.Since(r.site.checked) >= shapeEvery:
		return false, r.site.checkShape(ctx)
	case !f.moved():
		return false, nil
	}
	r.woken = true
	return true, nil
}

// awaitChange reports whether there is an event to read. It gives up when ctx ends, or something else is due.
func (r *reader) awaitChange(ctx context.Context) (found bool, err error) {
	f := r.follower
	waiting, cancel := context.WithDeadline(ctx, r.site.checked.Add(shapeEvery))
	defer cancel()
	progress := time.AfterFunc(shapeEvery, cancel)
	defer progress.Stop()
	for timed := false; !found && waiting.Err() == nil; {
		if !timed && f.moved() {
			progress.Reset(max(0, progressEvery-time.Since(f.flushed)))
			timed = true
		}
		found, err = f.skip(waiting)
		if err != nil && (waiting.Err() == nil || !errors.Is(err, waiting.Err())) {
			return false, err
		}
	}
	return found, nil
}

// Close ends the stream.
func (r *reader) Close() error {
	if r.follower == nil {
		return nil
	}
	r.confirmer.attach(nil, 0)
	return r.follower.stream.Close()
}
