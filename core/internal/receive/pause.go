package receive

import (
	"context"
	"math"

	"github.com/xflow-etl/xflow/core/internal/pausing"
)

// unlessPaused does some work once the pipeline is not paused. The sender is told of a pause as of any hold.
func (l *loader) unlessPaused(ctx context.Context, work func() error) error {
	for {
		if leave, ok := l.env.Pause.Enter(); ok {
			defer leave()
			return work()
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
