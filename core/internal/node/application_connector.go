package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// apply is the application connector: it gives each packet in turn to the
// sinks, stores the position, and only then lets a receipt sign for it.
func (in *incoming) apply(ctx context.Context) {
	hold := in.node.holder(in.at)
	for hold.persist(ctx, func() error { return in.retryAll(ctx) }) && ctx.Err() == nil {
		p, ok := in.first(ctx)
		if !ok {
			if in.onward != nil {
				// A copy that the hub owes may have been waiting for this epoch.
				in.onward.due.raise()
			}
			in.applicable.wait(ctx, 0)
			continue
		}
		<-p.Value.parsed
		a := &application{Packet: p, writing: in.newWriting(sdk.Mark{Stream: in.route.Name(), Epoch: p.Epoch, Seq: p.Seq, Replay: p.Replay})}
		var lost error
		done := hold.persist(ctx, func() error {
			err := a.try(ctx)
			if errors.Is(err, sdk.ErrLost) {
				lost, err = err, nil
			} else if err != nil && ctx.Err() == nil {
				in.hold(err, a.tries)
			}
			return err
		})
		if a.release(); done {
			in.conclude(a, lost)
		}
	}
}

func (in *incoming) retryAll(ctx context.Context) error {
	for {
		job, err := in.retries.next()
		if job == nil {
			return err
		}
		if err := in.retry(ctx, job); err != nil {
			return err
		}
	}
}

func (in *incoming) first(ctx context.Context) (p delivery.Packet[*arrival], ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.parseAhead(ctx)
	if queue := in.state.Queue(); len(queue) > 0 && queue[0].Value.parsed != nil {
		return queue[0], true
	}
	return p, false
}

// hold tells the sender of a fault that has outlasted a plugin's restart.
func (in *incoming) hold(why error, tries int) {
	const triesBeforeTelling = 3
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.held = true; tries >= triesBeforeTelling && in.state.Receipt().Reason != why.Error() {
		in.state.Hold(why.Error())
		in.owe()
	}
}

// An application is the tries at one packet.
type application struct {
	*writing
	delivery.Packet[*arrival]
	tries int
	tally tally
	// aside counts the packet's items that were set aside.
	aside int
}

func (a *application) try(ctx context.Context) (err error) {
	p := a.Value
	if a.tries++; p.err != nil && a.tries > 1 {
		p.batch, p.err = a.parse(ctx, p)
	}
	if p.err != nil {
		return p.err
	}
	if a.tally, _, err = tallyOf(p.batch.Bytes); err != nil {
		return fmt.Errorf("protocol %q: %w", p.Before[0].Code, err)
	}
	at := &store.Advance{Place: a.retries.place, Position: delivery.Position{Epoch: a.Epoch, Seq: a.Seq, Digest: a.Digest}}
	if a.onward != nil {
		err = a.onward.forward(ctx, at, a.Replay, p.batch)
		a.aside = at.Aside
		return err
	}
	if err = a.write(ctx, p.batch); err == nil && len(a.notes.Added) > 0 {
		err = a.node.roomAside()
	}
	if errors.Is(err, errAsideFull) {
		return errors.Join(err, a.retryAll(ctx))
	} else if err != nil {
		return err
	}
	a.aside = len(a.notes.Added) + a.stored
	at.Aside = a.aside
	if err := a.node.store.Applied(at, a.notes.AsideChanges); err != nil {
		return err
	}
	a.noteApplied(a.notes.AsideChanges)
	return nil
}

// conclude takes a packet off the queue: applied, or with lost its epoch given up.
func (in *incoming) conclude(a *application, lost error) {
	n := in.node
	in.mu.Lock()
	defer in.mu.Unlock()
	if lost != nil {
		for _, p := range in.state.Queue() {
			if p.Epoch == a.Epoch {
				in.discard(p.Value)
			}
		}
		in.state.Lose(lost.Error())
	} else {
		in.state.Applied(a.aside)
		a.Value.ack()
		a.Value.batch.Release()
		if in.onward == nil {
			n.progress.add(in.at, "loaded", a.tally)
		}
		in.recordApplied(a)
	}
	in.stuck, in.held, in.stalled = 0, false, false
	in.measure()
	in.owe()
	in.unsettled.raise()
}
