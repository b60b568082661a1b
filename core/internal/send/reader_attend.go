package send

import (
	"context"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

// attend is called before anything that may put off the source's first read for long. It begins to list
// the source's tables, from when on one that keeps something in its database looks after that.
func (r *reader) attend(ctx context.Context) {
	if r.attended || r.source == nil {
		return
	}
	r.attended = true
	// A fault shows when the source is read.
	_ = r.source.Scan(ctx, sdk.Table{}, func(service.Data) error { return errInterrupted })
}

// checkSettings fails until the transforms' settings fit the source.
func (r *reader) checkSettings(ctx context.Context) error {
	err := r.guard.Ready(ctx)
	if err != nil {
		r.attend(ctx)
	}
	return err
}
