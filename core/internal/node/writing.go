package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A writing is one batch's progress through a loading node's transforms and
// sinks, kept across tries.
type writing struct {
	*incoming
	mark  sdk.Mark
	chain transform.Chain
	// sinks lists those that do not have the batch yet.
	sinks []*sink

	// batch is nil until the transforms have run.
	batch *service.Data
	notes aside.Notes
	// cleared is set once the items that the batch supersedes have gone.
	cleared bool
	// retrying is the stage of the items that a retry is of. The aside limit does not hold a retry.
	retrying string
	// stored counts the items that formatting has already committed.
	stored int
	watch  stopwatch
}

func (in *incoming) newWriting(m sdk.Mark) *writing {
	return &writing{incoming: in, mark: m, chain: in.transforms, sinks: in.target.sinks}
}

func (w *writing) newNotes() aside.Notes {
	notes := w.ledger.Notes(w.route.Origin)
	notes.Retrying = w.retrying
	return notes
}

func (w *writing) stageOf(s *sink) aside.Stage {
	stage := aside.NewStage(sdk.KindLoad, s.block.Name, len(w.transforms))
	stage.KeepsRows = s.block.KeepsRows
	return stage
}

func (w *writing) release() {
	if w.batch != nil {
		w.batch.Release()
	}
}

func (w *writing) write(ctx context.Context, input service.Data) error {
	if w.batch == nil {
		w.notes = w.newNotes()
		batch, err := w.watch.run(ctx, w.chain, w.notes, input)
		if err != nil {
			return err
		}
		w.batch = &batch
	}
	if !w.cleared {
		if err := w.clear(); err != nil {
			return err
		}
		w.cleared = true
	}
	for ; len(w.sinks) > 0; w.sinks = w.sinks[1:] {
		s, load := w.sinks[0], w.load
		if s.format != nil {
			load = w.loadFormatted
		}
		w.watch.start()
		if err := load(ctx, s, w.mark, *w.batch); err != nil {
			return fmt.Errorf("load %q: %w", s.block.Name, err)
		}
		w.watch.lap(sdk.KindLoad, s.block.Name, len(w.batch.Bytes))
	}
	return nil
}

// clear removes the items that the batch supersedes, before any sink has it.
// Were they kept until its position is stored, a retry after a crash or during a
// hold would put them over the newer rows. The sender still has the packet.
func (w *writing) clear() error {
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
	return w.node.store.Applied(nil, stale.AsideChanges)
}

func (w *writing) load(ctx context.Context, s *sink, m sdk.Mark, batch service.Data) error {
	list, err := s.write(ctx, m, w.route.Origin, batch)
	if err != nil {
		return err
	}
	return w.notes.Add(w.stageOf(s), batch.Bytes, list)
}

// loadFormatted loads records as files. Parts of files need no format, and go
// as a stream of their own.
func (w *writing) loadFormatted(ctx context.Context, s *sink, m sdk.Mark, batch service.Data) error {
	b, err := sdk.ReadBatch(batch.Bytes)
	if err != nil {
		return err
	}
	stored, err := s.format.Apply(ctx, m, w.route.Origin, b.Rows, func(kind sdk.Kind, list []*wire.Aside, commit func(*store.AsideChanges) error) error {
		if len(list) > 0 && w.retrying == "" {
			if err := w.node.roomAside(); err != nil {
				return err
			}
		}
		notes := w.ledger.Notes(w.route.Origin)
		if err := notes.Add(aside.NewStage(kind, s.block.Name, len(w.transforms)), nil, list); err != nil {
			return err
		}
		if err := commit(notes.AsideChanges); err != nil {
			return err
		}
		w.node.logAside(notes.AsideChanges)
		return nil
	})
	if err == nil && len(b.Parts) > 0 {
		m.Stream += "/files"
		var parts []byte
		if parts, err = (&sdk.Batch{Parts: b.Parts}).Bytes(); err == nil {
			err = w.load(ctx, s, m, service.Data{Bytes: parts})
		}
	}
	if err == nil {
		w.stored += stored
	}
	return err
}
