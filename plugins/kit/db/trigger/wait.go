package trigger

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

const (
	// The buffer is polled after a twentieth of the time for which it has been empty,
	// within these bounds. Any sooner, a trickle makes packets faster than they can be
	// applied. NOTIFY would make the application's commits take turns, and refuse two-phase ones.
	shortestPause, longestPause = 20 * time.Millisecond, time.Second
	// shapeEvery is how often to look for new tables and lost triggers.
	shapeEvery = 10 * time.Second
	// quietAfter is how long nobody must have written before the leftover is deleted.
	// It is no round number, so as not to fall in step with an application's timer.
	quietAfter = 6300 * time.Millisecond
)

// Wait implements [capture.Reader]. It polls until there are entries, or it is time to check the shape.
func (r *reader) Wait(ctx context.Context) (due bool, err error) {
	r.sweeper.keepWatch()
	for time.Since(r.site.checked) < shapeEvery && pause.For(ctx, min(max(time.Since(r.busy)/20, shortestPause), longestPause)) {
		list, err := r.site.queue.waiting(ctx, "", 1)
		if err != nil {
			return false, err
		}
		if len(list) > 0 {
			pause.For(ctx, r.site.block.env.Batch.Wait)
			r.trusted = r.site.checked.Add(shapeEvery)
			return true, nil
		}
		lost, err := r.sweepIfQuiet(ctx)
		if lost || err != nil {
			return lost, err
		}
	}
	if ctx.Err() != nil {
		return false, nil //nolint:nilerr // A wait that is ended has not failed.
	}
	if err := r.site.checkShape(ctx); err != nil {
		return false, err
	}
	return false, r.witnesses.check(ctx)
}

// sweepIfQuiet deletes the leftover if the application has paused. It reports
// whether the database has lost it instead, which the next read must look into.
func (r *reader) sweepIfQuiet(ctx context.Context) (lost bool, err error) {
	serial, ok := r.site.conn.(buffer.Serial)
	if _, left := r.flight.leftover(); !ok || !left {
		return false, nil
	}
	activity, err := serial.Activity(ctx)
	if err != nil || r.lull.length(activity) < quietAfter {
		return false, err
	}
	return r.sweeper.sweep(ctx)
}

// A lull is a time in which a database's [buffer.Serial.Activity] has stayed the same.
type lull struct {
	activity string
	began    time.Time
}

// length is given the present activity.
func (l *lull) length(activity string) time.Duration {
	if l.began.IsZero() || activity != l.activity {
		*l = lull{activity: activity, began: time.Now()}
	}
	return time.Since(l.began)
}
