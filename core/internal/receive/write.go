package receive

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A write is one batch's progress through a loading node's transforms and sinks. It is
// kept across tries, so that no step that has succeeded is run again.
type write struct {
	env    *env
	ledger *aside.Ledger
	mark   sdk.Mark
	chain  transform.Chain
	// sinkStep counts the transforms that come before the sinks at this node.
	sinkStep int
	// sinks lists those that do not have the batch yet.
	sinks []*sink
	// holding, unless it is nil, keeps back the tables that a sink cannot take.
	holding *holding
	// retrying is the stage of the items that a retry is of. The aside limit does not hold a retry.
	retrying string

	// batch is nil until the transforms have run.
	batch *service.Data
	notes aside.Notes
	// cleared is set once the items that the batch supersedes have gone.
	cleared bool
	// stored counts the items that formatting has already committed.
	stored int
	watch  monitor.Stopwatch
}

func (w *write) run(ctx context.Context, input service.Data) error {
	if w.batch == nil {
		w.notes = w.newNotes()
		batch, err := blocks.Transform(ctx, &w.watch, w.chain, w.notes, input)
		if err != nil {
			return err
		}
		w.batch = &batch
	}
	if !w.cleared {
		if err := w.clearSuperseded(); err != nil {
			return err
		}
		w.cleared = true
	}
	for ; len(w.sinks) > 0; w.sinks = w.sinks[1:] {
		s, load := w.sinks[0], w.load
		if s.format != nil {
			load = w.loadFormatted
		} else if w.holding != nil {
			load = w.loadAllButHeld
		}
		w.watch.Start()
		if err := load(ctx, s, w.mark, *w.batch); err != nil {
			return fmt.Errorf("load %q: %w", s.block.Name, err)
		}
		w.watch.Lap(sdk.KindLoad, s.block.Name, len(w.batch.Bytes))
	}
	return nil
}

func (w *write) release() {
	if w.batch != nil {
		w.batch.Release()
	}
}

func (w *write) newNotes() aside.Notes {
	notes := w.ledger.Notes(w.env.route.Origin)
	notes.Retrying = w.retrying
	return notes
}

func (w *write) stageOf(s *sink) aside.Stage {
	stage := aside.NewStage(sdk.KindLoad, s.block.Name, w.sinkStep)
	stage.KeepsRows = s.block.KeepsRows
	return stage
}

// clearSuperseded removes the items that the batch supersedes, before any sink has it.
// Were they kept until its position is stored, a retry after a crash or during a
// hold would put them over the newer rows. The sender still has the packet.
func (w *write) clearSuperseded() error {
	stale := w.newNotes()
	stale.Superseded, stale.Truncated = slices.Clone(w.notes.Superseded), slices.Clone(w.notes.Truncated)
	for _, s := range w.sinks {
		if s.format != nil {
			continue
		}
		if err := stale.Add(w.stageOf(s), w.batch.Bytes, nil); err != nil {
			return err
		}
	}
	if len(stale.Superseded)+len(stale.Truncated) == 0 {
		return nil
	}
	return w.env.Store.Applied(nil, stale.AsideChanges)
}

func (w *write) load(ctx context.Context, s *sink, m sdk.Mark, batch service.Data) error {
	list, err := s.write(ctx, m, w.env.route.Origin, batch)
	if err != nil {
		return err
	}
	return w.notes.Add(w.stageOf(s), batch.Bytes, list)
}

func (w *write) loadAllButHeld(ctx context.Context, s *sink, m sdk.Mark, batch service.Data) error {
	return w.holding.load(ctx, s, m, batch, func(part service.Data) error { return w.load(ctx, s, m, part) })
}

// loadFormatted loads records as files. Parts of files need no format, and go
// as a stream of their own.
func (w *write) loadFormatted(ctx context.Context, s *sink, m sdk.Mark, batch service.Data) error {
	b, err := sdk.ReadBatch(batch.Bytes)
	if err != nil {
		return err
	}
	origin := w.env.route.Origin
	stored, err := s.format.Apply(ctx, m, origin, b.Rows, func(kind sdk.Kind, list []*wire.Aside, commit func(*store.AsideChanges) error) error {
		if len(list) > 0 && w.retrying == "" {
			if err := w.env.Quota.Room(); err != nil {
				return err
			}
		}
		notes := w.ledger.Notes(origin)
		if err := notes.Add(aside.NewStage(kind, s.block.Name, w.sinkStep), nil, list); err != nil {
			return err
		}
		if err := commit(notes.AsideChanges); err != nil {
			return err
		}
		w.env.Quota.Committed(notes.AsideChanges)
		return nil
	})
	if err != nil {
		return err
	}
	if len(b.Parts) > 0 {
		parts, err := (&sdk.Batch{Parts: b.Parts}).Bytes()
		if err != nil {
			return err
		}
		m.Stream += "/files"
		if err := w.load(ctx, s, m, service.Data{Bytes: parts}); err != nil {
			return err
		}
	}
	w.stored += stored
	return nil
}
