package blocks

import (
	"context"
	"fmt"
	"iter"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
)

// Transform is [transform.Chain.Run] with a lap of watch for each step.
func Transform(ctx context.Context, watch *monitor.Stopwatch, chain transform.Chain, notes aside.Notes, batch service.Data) (service.Data, error) {
	batch = batch.Share()
	for i, step := range chain {
		watch.Start()
		out, err := chain[i:i+1].Run(ctx, notes, batch)
		batch.Release()
		if err != nil {
			return service.Data{}, err
		}
		kind, name := aside.KindOf(&store.Aside{Stage: step.Stage.Name})
		watch.Lap(kind, name, len(out.Bytes))
		batch = out
	}
	return batch, nil
}

// Wire passes data through wire stages, of which there is at least one, with a lap of watch
// for each. It releases what lies between them, but not its input.
func Wire(watch *monitor.Stopwatch, data service.Data, stages iter.Seq2[int, packet.Stage], run func(int, service.Data) (service.Data, error)) (service.Data, error) {
	var between service.Data
	for i, stage := range stages {
		watch.Start()
		out, err := run(i, data)
		between.Release()
		if err != nil {
			return service.Data{}, fmt.Errorf("%s %q: %w", stage.Kind, stage.Code, err)
		}
		watch.Lap(stage.Kind, stage.Code, len(out.Bytes))
		data, between = out, out
	}
	return data, nil
}
