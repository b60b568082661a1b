package audit

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/core/internal/wake"
)

// A bell asks a worker to look for work, and tells others whether it has found none since.
type bell struct {
	signal wake.Signal
	looks  wake.Requests
}

// newBell returns one that has been rung, since an earlier run may have left work.
func newBell() *bell {
	b := &bell{signal: wake.NewSignal()}
	b.looks.Ask()
	return b
}

func (b *bell) ring() {
	b.looks.Ask()
	b.signal.Raise()
}

func (b *bell) answered() bool { return b.looks.Idle() }

// serve calls work after each ring, until ctx ends. work returns how long to wait for
// one before it is called anyway, or 0 for no limit.
func (b *bell) serve(ctx context.Context, work func() time.Duration) {
	for {
		look := b.looks.Latest()
		limit := work()
		if ctx.Err() != nil {
			return
		}
		b.looks.Done(look)
		if !b.signal.Wait(ctx, limit) {
			return
		}
	}
}
