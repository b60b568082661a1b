package send

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// limitEvery is how often a paused source is reminded of its log limit, as its process may have been restarted.
const limitEvery = 15 * time.Second

// awaitResume holds the task for as long as the pipeline is paused. It reports false if ctx ended first.
func (r *reader) awaitResume(ctx context.Context) bool {
	if !r.env.Pause.Paused() {
		return true
	}
	hold := r.env.sourceHolder()
	defer hold.Release()
	if !r.env.atHub {
		// A connection that nobody reads can keep a server from shutting down.
		r.source.Close()
	}
	for r.env.Pause.Paused() {
		r.keepLogLimit(ctx)
		// A node that runs only for a command must not fail it for a pipeline that it does not need.
		if !r.env.Idle || !r.reads.Idle() || !r.retries.Idle() || len(r.streams.owedCopies()) > 0 {
			hold.Set(pausing.ErrPaused.Error())
		}
		if !r.env.wakeReader.Wait(ctx, limitEvery) {
			return false
		}
	}
	return true
}

// keepLogLimit has a source that is not read go on bounding the log that its server keeps.
// Listing its tables does that. A fault shows when it is next read.
func (r *reader) keepLogLimit(ctx context.Context) {
	if r.env.Idle || r.env.atHub {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, limitEvery)
	defer cancel()
	if b, err := r.source.Backlog(ctx); err == nil && b.LimitBytes > 0 {
		_ = r.source.Scan(ctx, sdk.Table{}, func(service.Data) error { return nil })
	}
}
