package node

import (
	"context"
	"slices"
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

// lap adds to a stage's step. A file that is parsed may be extracted in many batches first.
func (w *stopwatch) lap(kind sdk.Kind, name string, bytes int) {
	i := slices.IndexFunc(w.steps, func(s store.Step) bool { return s.Kind == kind && s.Name == name })
	if i < 0 {
		i, w.steps = len(w.steps), append(w.steps, store.Step{Kind: kind, Name: name})
	}
	w.steps[i].Bytes += int64(bytes)
	w.steps[i].Took += time.Since(w.since)
	w.start()
}

// handTo gives the steps so far to a draft's first packet, so that they count once.
func (w *stopwatch) handTo(d *draft) {
	if len(d.pieces) > 0 {
		d.pieces[0].watch = *w
	}
	w.reset()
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
