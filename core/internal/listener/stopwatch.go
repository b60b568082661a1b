package listener

import (
	"context"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
)

// A stopwatch times the stages that one batch passes, for the task log.
type stopwatch struct {
	since time.Time
	steps []store.Step
}

// reset begins another batch.
func (w *stopwatch) reset() { *w = stopwatch{since: time.Now()} }

// start leaves the time since the last lap out of the next.
func (w *stopwatch) start() { w.since = time.Now() }

func (w *stopwatch) lap(kind sdk.Kind, name string, bytes int) {
	now := time.Now()
	w.steps, w.since = append(w.steps, store.Step{Kind: kind, Name: name, Bytes: int64(bytes), Took: now.Sub(w.since)}), now
}

// timed returns a function that ends the lap of a call, and passes on its results.
func (w *stopwatch) timed(kind sdk.Kind, name string) func(service.Data, error) (service.Data, error) {
	w.start()
	return func(out service.Data, err error) (service.Data, error) {
		if err == nil {
			w.lap(kind, name, len(out.Bytes))
		}
		return out, err
	}
}

// run is [transform.Chain.Run] with a lap for each step.
func (w *stopwatch) run(ctx context.Context, chain transform.Chain, notes aside.Notes, batch service.Data) (service.Data, error) {
	batch = batch.Share()
	for i, step := range chain {
		out, err := w.timed(aside.KindOf(&store.Aside{Stage: step.Stage.Name}))(chain[i:i+1].Run(ctx, notes, batch))
		if batch.Release(); err != nil {
			return service.Data{}, err
		}
		batch = out
	}
	return batch, nil
}

// parserName names the parse blocks, any of which may have made a batch.
func (o *outgoing) parserName() (name string) {
	for i, b := range o.pipeline.Parses {
		if i > 0 {
			name += "|"
		}
		name += b.Name
	}
	return name
}
