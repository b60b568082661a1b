package receive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/sdk"
)

// A loader is the application connector: it gives each packet in turn to the sinks, stores
// the position, and only then lets a receipt sign for it. Retries come between packets.
type loader struct {
	env     *env
	inbox   *inbox
	decoder *decoder
	target  *Target
	check   *startCheck
	holding *holding

	transforms transform.Chain
	ledger     *aside.Ledger
	retries    *aside.Queue
	// writes counts the packets and the retries that the sinks have taken.
	writes atomic.Int64
}

func newLoader(e *env, in *inbox, d *decoder, target *Target, applied delivery.Position) (*loader, error) {
	ledger, err := e.Blocks.Ledger(e.storePlace())
	if err != nil {
		return nil, err
	}
	l := &loader{env: e, inbox: in, decoder: d, target: target, ledger: ledger, retries: aside.NewQueue(e.Store, e.storePlace(), e.wakeLoader)}
	if l.holding, err = newHolding(e, target, applied); err != nil {
		return nil, err
	}
	l.check = newStartCheck(e, in, target, applied)
	if r := e.route; r.Onward == "" {
		l.transforms = e.Blocks.Chain(r.Pipeline.Flows[r.Origin].AtLoader[r.To])
	}
	return l, nil
}

func (l *loader) remaining() (w Work) {
	if l.check.busy() {
		w |= Checking
	}
	if !l.retries.Idle() {
		w |= Retrying
	}
	if l.holding.waits() {
		w |= Unapplied
	}
	return w
}

func (l *loader) run(ctx context.Context) {
	hold := l.env.Holds.Holder(l.env.place())
	for {
		pause := l.checkUnlessPaused(ctx)
		if !l.finishRetries(ctx, hold) || ctx.Err() != nil {
			return
		}
		if again := l.releaseUnlessPaused(ctx); again > 0 && (pause == 0 || again < pause) {
			pause = again
		}
		if p, ok := l.inbox.first(ctx); ok {
			l.apply(ctx, hold, p)
			continue
		}
		if l.env.onward != nil {
			l.env.onward.UpstreamIdle()
		}
		l.env.wakeLoader.Wait(ctx, pause)
	}
}

// An attempt is what the tries at one packet have reached.
type attempt struct {
	packet queued
	write  *write
	tries  int
	tally  monitor.Tally
	// setAside counts the packet's items that were set aside.
	setAside int
}

// apply tries a packet until it has taken effect, its epoch is lost, or ctx ends.
func (l *loader) apply(ctx context.Context, hold *monitor.Holder, p queued) {
	<-p.Value.decoded
	a := &attempt{packet: p, write: l.newWrite(sdk.Mark{Stream: l.env.route.Name(), Epoch: p.Epoch, Seq: p.Seq, Replay: p.Replay})}
	a.write.holding = l.holding
	var lost error
	ended := hold.Persist(ctx, func() error {
		a.tries++
		err := l.unlessPaused(ctx, func() error { return l.try(ctx, a) })
		if errors.Is(err, sdk.ErrLost) {
			lost = err
			return nil
		}
		if err != nil && ctx.Err() == nil {
			l.inbox.failed(err, a.tries)
		}
		return err
	})
	a.write.release()
	switch {
	case !ended:
	case lost != nil:
		l.check.cancel()
		l.inbox.lost(lost)
	default:
		l.check.cancel()
		l.record(a)
		l.holding.applied()
		l.inbox.applied(a.setAside)
	}
}

func (l *loader) try(ctx context.Context, a *attempt) (err error) {
	e := l.env
	p, w := a.packet.Value, a.write
	if p.err != nil && a.tries > 1 {
		p.batch, p.err = l.decoder.decode(ctx, p)
	}
	if p.err != nil {
		return p.err
	}
	if a.tally, err = monitor.TallyOf(p.batch.Bytes); err != nil {
		return fmt.Errorf("protocol %q: %w", p.Before[0].Code, err)
	}
	at := &store.Advance{Place: e.storePlace(), Position: delivery.Position{Epoch: a.packet.Epoch, Seq: a.packet.Seq, Digest: a.packet.Digest}}
	if e.onward != nil {
		err = e.onward.Forward(ctx, at, a.packet.Replay, p.batch)
		a.setAside = at.Aside
		return err
	}
	if a.tries > 1 {
		// The packet may be waiting for the room that this makes.
		if _, err := l.releaseHeld(ctx); err != nil {
			return err
		}
	}
	err = w.run(ctx, p.batch)
	if err == nil && len(w.notes.Added) > 0 {
		err = e.Quota.Room()
	}
	if errors.Is(err, aside.ErrFull) {
		// Only a retry can make room, and it cannot wait for this packet.
		return errors.Join(err, l.retryAll(ctx))
	}
	if err != nil {
		return err
	}
	a.setAside = len(w.notes.Added) + w.stored
	at.Aside = a.setAside
	if err := e.Store.Applied(at, w.notes.AsideChanges); err != nil {
		return err
	}
	l.writes.Add(1)
	e.Quota.Committed(w.notes.AsideChanges)
	e.Retries.Fed(l.target.mender.Applied(w.batch.Bytes, w.notes.AsideChanges))
	return nil
}

// record counts and logs a packet that has taken effect.
func (l *loader) record(a *attempt) {
	e, p := l.env, a.packet
	steps := slices.Concat(p.Value.steps, a.write.watch.Steps)
	e.Meters.Applied(e.route, p.Size, monitor.Passage{Tally: a.tally, Steps: steps, AtHub: e.onward != nil})
	e.Store.Log(store.Event{
		Action: store.Applied, Task: e.route.Task, Peer: e.route.From, Event: p.Value.Event, Epoch: p.Epoch, Seq: p.Seq, Bytes: p.Size,
		Aside: a.setAside, Items: a.tally.Items, Steps: steps,
	})
}

// finishRetries does the retries that are due, and reports false if ctx ended first. One that
// fails keeps packets waiting too, so the sender is told of it as of any hold.
func (l *loader) finishRetries(ctx context.Context, hold *monitor.Holder) bool {
	if l.retries.Idle() && !hold.Held() {
		return true
	}
	failures := 0
	done := hold.Persist(ctx, func() error {
		err := l.unlessPaused(ctx, func() error { return l.retryAll(ctx) })
		if err != nil && ctx.Err() == nil {
			failures++
			l.inbox.failed(err, failures)
		}
		return err
	})
	if done && failures > 0 {
		l.inbox.recovered()
	}
	return done
}

func (l *loader) retryAll(ctx context.Context) error {
	for !l.env.Pause.Paused() {
		job, err := l.retries.Next()
		if job == nil {
			return err
		}
		if err := l.retry(ctx, job); err != nil {
			return err
		}
	}
	return pausing.ErrPaused
}

// retry applies a job's items, from the stage that set them aside. Its mark is
// of a stream of its own, in which each job is an epoch.
func (l *loader) retry(ctx context.Context, job *aside.Job) error {
	start := time.Now()
	batch, err := job.Bytes()
	if err != nil {
		return err
	}
	first := job.First()
	w := l.newWrite(sdk.Mark{Stream: l.env.route.Name() + "/retry", Epoch: uint64(job.Number), Seq: 1})
	defer w.release()
	w.retrying = first.Stage
	if kind, block := aside.KindOf(first); kind == sdk.KindTransform {
		w.chain = w.chain.From(first)
	} else {
		w.chain, w.sinks = nil, l.target.sinksNamed(block)
	}
	if len(w.sinks) == 0 {
		err = sdk.Lost(errors.New("its load block is no longer here"))
	} else {
		err = w.run(ctx, service.Data{Bytes: batch})
	}
	changes := w.notes.AsideChanges
	switch {
	case errors.Is(err, sdk.ErrLost):
		changes = l.ledger.Notes(l.env.route.Origin).AsideChanges
		job.Refuse(changes, err.Error())
	case err != nil:
		return err
	default:
		job.End(changes)
	}
	if err := l.env.Store.Applied(nil, changes); err != nil {
		return err
	}
	l.writes.Add(1)
	l.env.Quota.Committed(changes)
	l.env.Retries.Fed(l.target.mender.Retried(job, changes, time.Since(start)))
	return nil
}

// releaseHeld applies the records of the tables that need no longer wait. It returns when to try the others, or 0.
// It fails only if ctx ends or a pause cuts it short.
func (l *loader) releaseHeld(ctx context.Context) (again time.Duration, err error) {
	return l.holding.release(ctx, l.inbox, func(s *sink, m sdk.Mark, batch service.Data) error {
		if l.env.Pause.Paused() {
			return pausing.ErrPaused
		}
		w := l.newWrite(m)
		defer w.release()
		w.chain, w.sinks = nil, []*sink{s}
		if err := w.run(ctx, batch); err != nil {
			return err
		}
		changes := w.notes.AsideChanges
		if len(changes.Added) > 0 {
			if err := l.env.Quota.Room(); err != nil {
				return errors.Join(err, l.retryAll(ctx))
			}
		}
		if err := l.env.Store.Applied(nil, changes); err != nil {
			return err
		}
		l.writes.Add(1)
		l.env.Quota.Committed(changes)
		l.env.Retries.Fed(l.target.mender.Applied(batch.Bytes, changes))
		return nil
	})
}

func (l *loader) newWrite(m sdk.Mark) *write {
	return &write{env: l.env, ledger: l.ledger, mark: m, chain: l.transforms, sinkStep: len(l.transforms), sinks: l.target.sinks}
}
