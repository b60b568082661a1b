package receive

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/xflow-etl/xflow/core/internal/pausing"
)

// unlessPaused does some work once the pipeline is not paused. Work that a pause cuts short returns
// [pausing.ErrPaused], and is done again after it. The sender is told of a pause as of any hold.
func (l *loader) unlessPaused(ctx context.Context, work func() error) error {
	for {
		if err := l.env.Pause.Do(work); !errors.Is(err, pausing.ErrPaused) {
			return err
		}
		hold := l.env.Holds.Holder(l.env.place())
		hold.Set(pausing.ErrPaused.Error())
		l.inbox.failed(pausing.ErrPaused, math.MaxInt)
		if !l.env.Pause.AwaitResume(ctx) {
			return ctx.Err()
		}
		hold.Release()
		l.inbox.recovered()
	}
}

// checkUnlessPaused runs the start check, in which a sink may build what a copy has left for later.
// It returns when to run it again, or 0.
func (l *loader) checkUnlessPaused(ctx context.Context) (again time.Duration) {
	if !l.check.open {
		return l.check.run(ctx)
	}
	// It fails only if ctx ends.
	_ = l.unlessPaused(ctx, func() error {
		again = l.check.run(ctx)
		return nil
	})
	return again
}

// releaseUnlessPaused is [loader.releaseHeld] for the time between packets.
func (l *loader) releaseUnlessPaused(ctx context.Context) (again time.Duration) {
	if !l.holding.waits() {
		return 0
	}
	// It fails only if ctx ends.
	_ = l.unlessPaused(ctx, func() (err error) {
		again, err = l.releaseHeld(ctx)
		return err
	})
	return again
}
