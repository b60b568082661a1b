package send

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/blocks"
	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/pausing"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/core/internal/transport"
	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	// fullTimeout is how long the outbox may be full before that is a hold. Waiting for a
	// recipient that keeps signing is no fault.
	fullTimeout = 5 * time.Second
	// shortPoll and longPoll pace the looks at what sends no signal.
	shortPoll = 5 * time.Millisecond
	longPoll  = 125 * time.Millisecond
)

// errDraining ends a read because the node is about to stop.
var errDraining = errors.New("the node is stopping")

// A drafter is the second half of the header generator: it passes batches through the
// transforms and routes, and hands the drafts to the packer once the outbox has room
// (backpressure). Only the holder of the reader's turn submits batches.
type drafter struct {
	env     *env
	streams *streams
	packer  *packer

	ledger     *aside.Ledger
	transforms transform.Chain
	recipients []string
	// routes holds the filters of the recipients that have one.
	routes map[string]transform.Chain
	// watch times a batch from the source to its draft.
	watch    monitor.Stopwatch
	watchers watchers
}

func newDrafter(e *env, ss *streams, p *packer, ledger *aside.Ledger) *drafter {
	d := &drafter{env: e, streams: ss, packer: p, ledger: ledger, routes: map[string]transform.Chain{}}
	flow := e.pipeline.Flows[e.origin]
	if e.atHub {
		d.transforms = e.Blocks.Chain(flow.AtHub)
	} else {
		d.transforms = e.Blocks.Chain(flow.AtSender)
	}
	for _, r := range e.Routes {
		d.recipients = append(d.recipients, r.To)
		if filter := e.pipeline.Routes[r.To]; filter != nil && r.Onward == "" {
			d.routes[r.To] = transform.Chain{{Stage: aside.NewStage(aside.KindRoute, r.To, len(d.transforms)), Instance: e.Blocks.Shared(filter)}}
		}
	}
	return d
}

// notes starts the changes that one commit makes to what is set aside.
func (dr *drafter) notes() aside.Notes { return dr.ledger.Notes(dr.env.origin) }

// submit is [drafter.submitTo] for a new batch, which passes every transform and goes to everyone.
func (dr *drafter) submit(ctx context.Context, d *draft, batch service.Data) error {
	return dr.submitTo(ctx, d, batch, dr.transforms, dr.recipients)
}

// submitTo passes a batch through a chain and the routes of its recipients, and gives the
// result to the packer as d. The batch stays the caller's.
func (dr *drafter) submitTo(ctx context.Context, d *draft, batch service.Data, chain transform.Chain, to []string) (err error) {
	if !dr.env.atHub && dr.env.Draining() {
		return errDraining
	}
	if dr.env.Pause.Paused() {
		return pausing.ErrPaused
	}
	defer dr.watch.Start()
	defer func() {
		if err != nil {
			d.release()
		}
	}()
	notes := dr.notes()
	if d.Aside == nil {
		d.Aside = notes.AsideChanges
	}
	notes.AsideChanges = d.Aside
	if d.copyFor != "" {
		to = []string{d.copyFor}
	}
	if len(batch.Bytes) > 0 {
		if err := dr.divide(ctx, d, notes, batch, chain, to); err != nil {
			return err
		}
		dr.watchers.show(d)
	}
	if d.copyFor != "" && len(dr.recipients) > 1 {
		dr.mindOthers(notes, d.copyFor)
	}
	if d.job != nil {
		// The aside limit does not hold a retry.
		d.job.End(d.Aside)
	} else if len(d.Aside.Added) > 0 {
		if err := dr.env.Quota.Room(); err != nil {
			return err
		}
	}
	if d.Advance != nil {
		d.Advance.Aside = len(d.Aside.Added)
	}
	dr.keepPace(ctx)
	if err := dr.awaitLock(ctx); err != nil {
		return err
	}
	if err := dr.awaitRoom(ctx); err != nil {
		return err
	}
	return dr.packer.add(ctx, d)
}

// mindOthers keeps the items that a copy for one recipient would supersede, as the others still lack
// them. Files may have a row twice, so there an item that stayed could undo a later row; that is told instead.
func (dr *drafter) mindOthers(notes aside.Notes, recipient string) {
	if len(dr.env.pipeline.Parses) == 0 {
		notes.OnlyFor(recipient)
	} else if notes.EndsWhatOthersLack(recipient) {
		dr.env.Log.Warn("rows that were set aside have gone to one recipient in its fresh copy; the others may lack them until each has had xflow resync",
			"task", dr.env.task, "peer", recipient)
	}
}

// divide makes a piece for each recipient with a route, and one for the rest.
func (dr *drafter) divide(ctx context.Context, d *draft, notes aside.Notes, batch service.Data, chain transform.Chain, to []string) error {
	defer func() {
		// The steps go with the first packet, so that they count once.
		steps := dr.watch.Take()
		if len(d.pieces) > 0 {
			d.pieces[0].steps = steps
		}
	}()
	batch, err := blocks.Transform(ctx, &dr.watch, chain, notes, batch)
	if err != nil {
		return err
	}
	defer batch.Release()
	var unrouted []string
	for _, recipient := range to {
		if dr.routes[recipient] == nil {
			unrouted = append(unrouted, recipient)
			continue
		}
		own, err := blocks.Transform(ctx, &dr.watch, dr.routes[recipient], notes, batch)
		if err != nil {
			return err
		}
		if err := d.add(own, recipient); err != nil {
			return err
		}
	}
	return d.add(batch.Share(), unrouted...)
}

// awaitLock holds the source while another process has the node's lock. The two may
// share a source, and what this one took would be lost if it were then thrown away.
func (dr *drafter) awaitLock(ctx context.Context) error {
	hold := dr.env.sourceHolder()
	defer hold.Release()
	for {
		err := dr.env.Link.Brokers.Locked()
		if err == nil {
			return nil
		}
		delay := shortPoll
		if errors.Is(err, transport.ErrLocked) {
			hold.Set(err.Error())
			delay = longPoll
		}
		if !pause.For(ctx, delay) {
			return ctx.Err()
		}
	}
}

// awaitRoom returns once every stream is under its outbox limit.
func (dr *drafter) awaitRoom(ctx context.Context) error {
	hold := dr.env.sourceHolder()
	defer hold.Release()
	start := time.Now()
	for {
		why := whyFull(dr.streams.snapshot(), dr.env.Link.Files().Plan.OutboxLimit)
		if why == "" {
			return nil
		}
		if dr.env.Draining() {
			return errDraining
		}
		if dr.env.Pause.Paused() {
			return pausing.ErrPaused
		}
		if time.Since(start) >= fullTimeout {
			hold.Set(why)
		}
		if !dr.env.roomFreed.Wait(ctx, longPoll) {
			return ctx.Err()
		}
	}
}

// whyFull says why the outbox can take no more, or is empty.
func whyFull(all []StreamState, limit int64) string {
	if !slices.ContainsFunc(all, func(s StreamState) bool { return !s.Retired }) {
		return "every recipient is retired; xflow resync brings one back"
	}
	var full []string
	for _, s := range all {
		if s.Backlog() >= limit {
			full = append(full, s.Recipient)
		}
	}
	if len(full) == 0 {
		return ""
	}
	return fmt.Sprintf("the outbox for %s has reached its limit of %s; if it is gone for good, xflow retire %s",
		strings.Join(full, " and "), humanize.IBytes(uint64(limit)), full[0])
}
