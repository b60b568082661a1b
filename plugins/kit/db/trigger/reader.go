package trigger

import (
	"context"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/sdk"
)

// A reader is the [capture.Reader] of one site.
type reader struct {
	site     *site
	flight   *flight
	sweeper  *sweeper
	disorder *disorder

	picker    picker
	witnesses witnesses
	foresight foresight
	lull      lull
	// leaves is set if entries stay in the buffer once they are sent, as a [leftover].
	leaves bool
	// trusted is the time until which a read need not begin with a look at the shape.
	// It is zero unless the survey is new, or Wait has just seen entries.
	trusted time.Time
	// busy is when there last were entries.
	busy time.Time
}

func newReader(at *site, f *flight, s *sweeper, d *disorder) *reader {
	_, serial := at.conn.(buffer.Serial)
	return &reader{
		site: at, flight: f, sweeper: s, disorder: d,
		picker:    picker{queue: at.queue, limits: at.block.env.Batch, window: firstWindow},
		witnesses: witnesses{site: at},
		foresight: foresight{site: at, seen: map[string]int64{}},
		// To give entries their versions is to write at each batch anyway.
		leaves:  serial && !at.block.env.Versioned,
		trusted: time.Now().Add(shapeEvery),
		busy:    time.Now(),
	}
}

// Units implements [capture.Reader].
func (r *reader) Units() []*snapshot.Unit {
	units := make([]*snapshot.Unit, len(r.site.ordered))
	for i, w := range r.site.ordered {
		units[i] = w.Unit
	}
	return units
}

// Resume implements [capture.Reader].
func (r *reader) Resume(ctx context.Context) error {
	taken := r.flight.rewind()
	if time.Now().After(r.trusted) {
		if err := r.site.checkShape(ctx); err != nil {
			return err
		}
	}
	if err := checkHandover(ctx, r.site, taken); err != nil {
		return err
	}
	if !r.leaves {
		// One may remain from before the pipeline had versions.
		if _, err := r.sweeper.sweep(ctx); err != nil {
			return err
		}
	}
	return r.witnesses.check(ctx)
}

// Read implements [capture.Reader].
func (r *reader) Read(ctx context.Context, emit capture.Emit) error {
	r.trusted = time.Time{}
	if err := r.witnesses.renew(ctx); err != nil {
		return err
	}
	if err := r.drain(ctx, emit); err != nil {
		return err
	}
	return r.witnesses.check(ctx)
}

// drain emits the entries that the buffer has now.
func (r *reader) drain(ctx context.Context, emit capture.Emit) error {
	// end is the last entry of the backlog, once that has taken more than one batch.
	var end int64
	for {
		list, more, err := r.picker.list(ctx)
		if err != nil {
			return err
		}
		if !more && r.flight.unused() {
			r.disorder.keepOnly(list)
		}
		if len(list) == 0 || (end > 0 && list[0].Seq > end) {
			return nil
		}
		choice, enough, err := r.picker.choose(ctx, list, more)
		if err != nil {
			return err
		}
		if !enough {
			continue
		}
		r.disorder.noteSplit(choice.Split)
		if err := r.take(ctx, choice.Seqs, emit); err != nil {
			return err
		}
		r.busy = time.Now()
		if !more && len(choice.Seqs) == len(list) {
			return nil
		}
		if end == 0 {
			end, err = r.site.queue.highest(ctx)
			if err != nil || end == 0 {
				return err
			}
		}
	}
}

// take emits some entries.
func (r *reader) take(ctx context.Context, seqs []int64, emit capture.Emit) error {
	entries, err := r.site.fetch(ctx, seqs)
	if err != nil {
		return err
	}
	changes, err := decode(ctx, r.site, entries)
	if err != nil {
		return err
	}
	if err := r.witnesses.follow(ctx, entries, changes); err != nil {
		return err
	}
	r.disorder.addRechecks(entries, changes)
	removals := removalsIn(changes)
	return send(ctx, r.site, entries, changes, func(b *sdk.Batch, completed []*buffer.Entry) error {
		if len(completed) == 0 {
			return emit(b, sdk.Checkpoint{})
		}
		checkpoint, err := checkpointOf(r.flight.add(completed, removals, r.leaves), r.disorder.splitTransactions())
		if err != nil {
			return err
		}
		return emit(b, checkpoint)
	})
}

// Complete implements [capture.Completer]. It gives a run its versions, and puts before it any parents that it may need.
func (r *reader) Complete(ctx context.Context, run *sdk.Rows) (_ *sdk.Batch, err error) {
	at := r.site
	w := at.watched[buffer.TagOf(run.Table.Name)]
	if at.block.env.Versioned {
		run, err = at.store.Attach(ctx, at.conn, w.Index, run, sdk.Version{Clock: conflict.Original, Node: w.record.Author})
		if err != nil {
			return nil, err
		}
	}
	p := capture.NewPacker(at.block.env)
	if len(w.Local.Parents) > 0 && run.Len() > 0 {
		if err := r.foresight.pack(ctx, w, p); err != nil {
			return nil, fmt.Errorf("read %s: %w", at.block.name, err)
		}
	}
	b := p.Take()
	b.Rows = append(b.Rows, run)
	return b, nil
}
